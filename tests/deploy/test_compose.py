"""docker-compose.yml's own files, commands and variables, played through on a real Postgres."""

import os
import re
import signal
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from rumen.embedded.server import temporary_cluster
from rumen.llm.apis import DEFAULT_MODELS
from tests.support.command_line import COMMAND, cli
from tests.support.database import Database

ROOT = Path(__file__).parents[2]
PASSWORDS = {"POSTGRES_PASSWORD": "o'wner/p@ss", "WORKER_PASSWORD": "wor'ker:p@ss\\"}
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def environment(service, cluster):
    """The service's variables, with the host `db` standing for the test's server."""
    variables = {
        name: re.sub(r"\$\{(\w+):-(.*?)\}", lambda found: PASSWORDS.get(*found.groups()), value)
        for name, value in SERVICES[service]["environment"].items()
        if value is not None  # passed on from the shell, where it is set
    }
    if "RUMEN_DATABASE_URL" in variables:
        url = urlsplit(variables["RUMEN_DATABASE_URL"])
        assert url.hostname == "db"
        # The host comes from PGHOST. In the URL it would mark the embedded server, which ignores PGPASSWORD.
        variables["RUMEN_DATABASE_URL"] = f"postgresql://{url.username}@{url.path}"
    return variables | {"PGHOST": str(cluster.socket_folder)}


def mounts(service):
    pairs = (volume.split(":")[:2] for volume in SERVICES[service]["volumes"] if volume.startswith("./"))
    return {inside: ROOT / outside for outside, inside in pairs}


def psql(*arguments, env):
    program = Path(os.environ["RUMEN_PG_BIN"]) / "psql"
    done = subprocess.run([program, *arguments], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def migrate_and_grant(cluster):
    migrated = cli(*SERVICES["migrate"]["command"], env=environment("migrate", cluster))
    assert migrated.code == 0, migrated.err
    files = [mounts("role")[flag.removeprefix("--file=")] for flag in SERVICES["role"]["command"]]
    flags = SERVICES["role"]["entrypoint"][1:]
    psql(*flags, *(f"--file={file}" for file in files), env=environment("role", cluster))


@pytest.fixture(scope="module")
def stack():
    """What the image's entry point does, then the two one-shot services. Passwords are checked."""
    with temporary_cluster({"fsync": "off"}) as cluster:
        variables = environment("db", cluster)
        user, name, password = (variables[f"POSTGRES_{key}"] for key in ("USER", "DB", "PASSWORD"))
        admin = Database(cluster, "postgres")
        admin.execute(f"CREATE ROLE {user} LOGIN SUPERUSER PASSWORD $${password}$$")
        admin.execute(f"CREATE DATABASE {name} OWNER {user}")
        rules = Path(admin.value("SHOW hba_file"))
        rules.write_text(f"local all {user},rumen_worker scram-sha-256\n{rules.read_text()}")
        admin.close()
        cluster.restart()
        for _, script in sorted(mounts("db").items()):
            psql("-v", "ON_ERROR_STOP=1", "-f", script, cluster.url(name, user), env={"PGPASSWORD": password})
        migrate_and_grant(cluster)
        yield cluster


def test_the_worker_finds_the_samples_prior_art_after_a_second_up(stack):
    migrate_and_grant(stack)
    worker = environment("rumen", stack)
    assert cli("run", "--once", "--json", env=worker).json["insights_generated"] >= 4
    assert "prepare_threshold=None" in cli("brief", "--format", "markdown", env=worker).out
    assert cli("run", "--once", env=worker | {"PGPASSWORD": "wrong"}).code == 3


def test_the_scheduler_starts_and_stops_when_told_to(stack):
    command = [*COMMAND, *SERVICES["rumen"]["command"]]
    variables = {**os.environ, **environment("rumen", stack)}
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as scheduler:
        started = next((line for line in scheduler.stderr if "schedule" in line), "")
        scheduler.send_signal(signal.SIGTERM)
        scheduler.communicate(timeout=120)
    assert "0 3 * * *" in started
    assert scheduler.returncode == 0


def test_the_worker_can_be_given_a_model():
    worker = SERVICES["rumen"]
    assert {"RUMEN_LLM", "RUMEN_LEARN", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"} <= set(worker["environment"])
    assert worker["build"]["args"]["EXTRAS"].split(",") == list(DEFAULT_MODELS)


def test_postgres_is_published_on_loopback_only():
    [port] = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert port.startswith("127.0.0.1:")
