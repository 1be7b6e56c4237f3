"""The command in each scheduling recipe does the job."""

import configparser
import os
import plistlib
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.command_line import COMMAND

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
PROBLEM = "Redis evicted the mail queue's job keys under the allkeys-lru maxmemory policy, and jobs vanished."


@pytest.fixture
def store(db):
    db.memory(f"{PROBLEM} Fixed by setting the policy to noeviction.")
    db.session(PROBLEM)
    return db


@pytest.fixture
def home(tmp_path, store):
    """An account with Rumen installed for the user, and its settings file in place."""
    home = tmp_path / "a home"
    for folder in (".local/bin", ".config/rumen", "Library/Logs"):
        (home / folder).mkdir(parents=True)
    program = home / ".local/bin/rumen"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    program.chmod(0o755)
    (home / ".config/rumen/rumen.env").write_text(f"RUMEN_DATABASE_URL={store.url}\n")
    return home


def as_user(home, command, **variables):
    """Schedulers pass on next to no environment."""
    bare = {"HOME": str(home), "PATH": os.defpath, "XDG_CONFIG_HOME": str(home / ".config")}
    return subprocess.run(command, env=bare | variables, capture_output=True, text=True)


def test_kubernetes_pods_share_the_work(store):
    job = yaml.safe_load((DEPLOY / "kubernetes/cronjob.yaml").read_text())["spec"]["jobTemplate"]["spec"]
    [container] = job["template"]["spec"]["containers"]
    pods = [store.spawn(*container["args"]) for _ in range(job["parallelism"])]
    for pod in pods:
        pod.communicate()
    assert [pod.returncode for pod in pods] == [0, 0]
    assert sum(job["sessions_processed"] for job in store.jobs()) == len(store.insights()) == 1


def test_systemd(store):
    unit = configparser.ConfigParser()
    unit.read(DEPLOY / "systemd/rumen.service")
    assert store.cli(*shlex.split(unit["Service"]["ExecStart"])[1:]).code == 0
    assert len(store.insights()) == 1


def test_launchd(store, home):
    agent = plistlib.loads((DEPLOY / "launchd/local.rumen.plist").read_bytes())
    assert as_user(home, agent["ProgramArguments"]).returncode == 0
    assert len(store.insights()) == 1
    assert (home / "Library/Logs/rumen.log").read_text()


def test_cron(store, home):
    [line] = re.findall(r"^0 3 \* \* \* (.+)$", (ROOT / "docs/running.md").read_text(), re.MULTILINE)
    assert as_user(home, ["/bin/sh", "-c", line]).returncode == 0
    assert len(store.insights()) == 1


def test_github_actions_with_unset_secrets_and_no_memory_in_its_log(store, home):
    step = yaml.safe_load((DEPLOY / "github/rumen.yml").read_text())["jobs"]["run"]["steps"][-1]
    assert "RUMEN_DATABASE_URL" in step["env"]
    secrets = dict.fromkeys(step["env"], "") | {"RUMEN_DATABASE_URL": store.url}
    done = as_user(home, ["/bin/sh", "-c", step["run"]], PATH=str(home / ".local/bin"), **secrets)
    assert done.returncode == 0
    assert len(store.insights()) == 1
    assert "allkeys" not in done.stdout + done.stderr


def test_the_image_is_built_from_files_that_exist_and_are_not_ignored():
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    copied = {name for line in copies for name in line.split()}
    assert copied == set(re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert [name for name in copied if not (ROOT / name).exists()] == []
