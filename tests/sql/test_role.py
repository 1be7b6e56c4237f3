"""sql/role.sql, run as on a hosted Postgres: by an owner who is no superuser."""

import psycopg
import pytest
from psycopg.errors import InsufficientPrivilege, RaiseException

from rumen.bundled import bundled
from rumen.embedded.server import temporary_cluster
from rumen.ledger.migrations import migrate
from rumen.postgres import Server
from tests.support.database import GENERATIONS, LAYERS, Database

ROLE = (bundled("sql") / "role.sql").read_text()
PROBLEM = "Redis evicted the mail queue's job keys under the allkeys-lru maxmemory policy, and jobs vanished."
RIGHTS = """
SELECT c.relname || ' ' || privilege_type AS held FROM pg_class c, aclexplode(c.relacl)
WHERE grantee = 'rumen_worker'::regrole
"""


class Host:
    """One database, seen by its superuser, its owner and the worker."""

    def __init__(self, cluster):
        self.admin, self.owner, self.worker = (Database(cluster, "hosted") for _ in range(3))
        self.owner.url = cluster.url("hosted", "keeper")
        self.worker.url = cluster.url("hosted", "rumen_worker")

    def install(self, generation, vector_schema="public"):
        self.admin.execute(f"CREATE EXTENSION vector SCHEMA {vector_schema}")
        for layer in LAYERS[generation]:
            self.owner.load(layer)
        self.owner.memory(f"{PROBLEM} Fixed by setting the policy to noeviction.")
        self.owner.session(PROBLEM)
        migrate(Server.of(self.owner.settings()))

    def worker_does_the_job(self):
        result = self.worker.cli("run", "--once", "--json")
        return result.code == 0 and result.json["insights_generated"] == len(self.owner.insights()) == 1


@pytest.fixture(scope="module")
def own_cluster():
    """Roles belong to a whole server, so these tests do not share one."""
    with temporary_cluster({"fsync": "off"}) as cluster:
        yield cluster


@pytest.fixture
def host(own_cluster):
    with psycopg.connect(own_cluster.url(), autocommit=True) as admin:
        admin.execute("CREATE ROLE keeper LOGIN CREATEROLE")
        admin.execute("CREATE DATABASE hosted OWNER keeper")
        admin.execute("REVOKE ALL ON DATABASE hosted FROM PUBLIC")
        host = Host(own_cluster)
        yield host
        for database in (host.admin, host.owner, host.worker):
            database.close()
        admin.execute("DROP DATABASE hosted WITH (FORCE)")
        admin.execute("DROP ROLE IF EXISTS rumen_worker, keeper")


@pytest.mark.parametrize("generation", GENERATIONS)
def test_the_role_runs_the_whole_job(host, generation):
    host.install(generation)
    host.owner.execute(ROLE)
    assert host.worker_does_the_job()
    assert host.worker.cli("insights", "useful", host.owner.insights()[0]["id"]).code == 0
    assert host.worker.cli("doctor").code == 0


@pytest.mark.parametrize("generation", ["002", "036"])
def test_the_role_cannot_write_to_mnestra_or_destroy_insights(host, generation):
    host.install(generation)
    host.owner.execute(ROLE)
    for statement in (
        "INSERT INTO memory_items (content) VALUES ('x')",
        "INSERT INTO memory_sessions (summary) VALUES ('x')",
        "UPDATE memory_items SET content = 'x'",
        "UPDATE memory_sessions SET summary = 'x'",
        "DELETE FROM memory_items",
        "TRUNCATE memory_sessions",
        "DELETE FROM rumen_insights",
        "UPDATE rumen_alembic_version SET version_num = 'x'",
        "CREATE TABLE extra ()",
    ):
        with pytest.raises(InsufficientPrivilege):
            host.worker.execute(statement)


def test_a_second_run_restores_exactly_the_intended_rights(host):
    host.install("018")
    host.owner.execute(ROLE)
    host.owner.load("mnestra-036")  # an upgrade: a new search function, and row security
    host.owner.execute("GRANT UPDATE ON memory_items TO rumen_worker")
    assert host.worker.cli("run", "--once").code == 3
    host.owner.execute(ROLE)
    ledger = ("rumen_jobs", "rumen_insights", "rumen_questions")
    assert {row["held"] for row in host.admin.rows(RIGHTS)} == {
        *(f"{table} SELECT" for table in ("memory_items", "memory_sessions", "rumen_alembic_version")),
        "memory_relationships SELECT",
        *(f"{table} {right}" for table in ledger for right in ("SELECT", "INSERT", "UPDATE")),
        "rumen_jobs DELETE",
    }
    assert host.worker_does_the_job()


@pytest.mark.parametrize(
    "loss",
    [
        "REVOKE ALL ON memory_relationships FROM rumen_worker",
        "DROP POLICY rumen_worker ON memory_relationships",
    ],
)
def test_a_role_that_cannot_read_the_links_works_and_is_warned(host, loss):
    def links():
        result = host.worker.cli("doctor", "--json")
        assert result.code == 0
        return next(check["level"] for check in result.json["checks"] if check["name"] == "links")

    host.install("036")
    host.owner.execute(ROLE)
    host.owner.execute(loss)
    assert host.worker_does_the_job()
    assert links() == "warn"
    host.owner.execute(ROLE)
    assert links() == "ok"


def test_other_schemas_and_every_overload(host):
    host.owner.execute('CREATE SCHEMA "My Memory"; CREATE SCHEMA extensions')
    host.owner.execute('ALTER ROLE keeper SET search_path = "My Memory", extensions')
    host.owner.close()
    host.install("018", "extensions")
    host.owner.execute("""
        CREATE FUNCTION memory_hybrid_search(words text) RETURNS int LANGUAGE sql RETURN 1;
        REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA "My Memory" FROM PUBLIC;
        GRANT EXECUTE ON FUNCTION standin_boost TO PUBLIC""")
    host.owner.execute(ROLE)
    assert host.worker.value("SELECT memory_hybrid_search('x')") == 1
    assert host.worker_does_the_job()


def test_a_schema_that_the_owner_cannot_share_is_named(host):
    host.admin.execute("CREATE SCHEMA extensions; GRANT USAGE ON SCHEMA extensions TO keeper")
    host.owner.execute("SET search_path = public, extensions")
    host.install("036", "extensions")
    with pytest.raises(RaiseException, match="keeper may not grant USAGE on the schema extensions"):
        host.owner.execute(ROLE)
    host.admin.execute("CREATE ROLE rumen_worker LOGIN; GRANT USAGE ON SCHEMA extensions TO rumen_worker")
    host.owner.execute(ROLE)
    assert host.worker_does_the_job()


def test_it_asks_for_the_migration_first(host):
    with pytest.raises(RaiseException, match="rumen migrate"):
        host.owner.execute(ROLE)
    assert host.admin.value("SELECT to_regrole('rumen_worker')") is None
