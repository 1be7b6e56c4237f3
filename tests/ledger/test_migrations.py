"""The three tables: their shape, their protection, and how they come to be."""

import hashlib
import json
import uuid

import psycopg
import pytest
from alembic.script import ScriptDirectory

from rumen.bundled import bundled
from rumen.ledger.tables import REVISION, metadata
from tests.support.cases import furnish, plant
from tests.support.command_line import cli

TABLES = [*metadata.tables, "rumen_alembic_version"]
SHAPE = """
SELECT (table_name, column_name, udt_name, is_nullable, column_default)::text AS fact
FROM information_schema.columns WHERE table_name LIKE 'rumen%'
UNION ALL SELECT indexdef FROM pg_indexes WHERE tablename LIKE 'rumen%'
UNION ALL SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid::regclass::text LIKE 'rumen%'
ORDER BY 1
"""
# Users' databases were made by exactly these files. Add a migration; never edit one.
LANDED = {
    "0001_three_tables.py": "8faeac6348b21ced",
    "0002_model_summary.py": "01457e3dfd7bcede",
    "0003_snags.py": "877ec104c2e78aeb",
    "0004_lasting_verdicts.py": "8d7e4f514aed63ef",
    "0005_rules.py": "a02d36e24f43a49b",
    "0006_one_kind_of_row.py": "863e34721cdc3cf0",
    "0007_more_rule_states.py": "e119c9eb63d25e45",
    "0008_failures_as_facts.py": "f8f22211eb2bd1ed",
    "0009_handover.py": "428956b1f2cd72f3",
    "0010_find_the_handover.py": "c5d4aab0514148e7",
    "0011_repositories.py": "ea0a3aa89bd08ae7",
    "0012_judgments.py": "f61891adf05b3d2c",
}


def test_a_migration_that_has_landed_is_unchanged():
    files = sorted((bundled("alembic") / "versions").glob("*.py"))
    assert {path.name: hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in files} == LANDED


def test_the_migrations_produce_the_declared_tables(db):
    assert ScriptDirectory(str(bundled("alembic"))).get_current_head() == REVISION
    for name, table in metadata.tables.items():
        assert {column.name for column in db.execute(f"TABLE {name}").description} == set(table.c.keys())


def test_fresh_adopted_and_printed_give_one_shape(db, make_db):
    adopted, printed = make_db(migrated=False), make_db(migrated=False)
    adopted.load("rumen-ts")
    assert adopted.cli("migrate").code == 0
    script = cli("migrate", "--sql").out
    printed.execute(script)
    printed.execute(script)  # finds nothing left to do
    assert db.rows(SHAPE) == adopted.rows(SHAPE) == printed.rows(SHAPE)
    assert printed.run().ok


def test_of_two_migrations_at_once_one_applies_and_both_succeed(make_db):
    db = make_db(migrated=False)
    processes = [db.spawn("migrate", "--json") for _ in range(3)]
    results = [json.loads(process.communicate()[0]) for process in processes]
    assert sorted((one["ok"], one["applied"]) for one in results) == [
        (True, False),
        (True, False),
        (True, True),
    ]


def test_tables_further_down_the_search_path_are_adopted_where_they_are(make_db):
    db = make_db(migrated=False)
    db.load("rumen-ts")
    db.execute("CREATE SCHEMA rumen")  # the role's name, so it comes first
    assert db.cli("migrate", "--json").json["adopted_insights"] == 0
    assert db.value("SELECT count(*) FROM pg_tables WHERE schemaname = 'rumen'") == 0


def test_a_later_releases_tables_are_left_alone(db):
    db.execute("UPDATE rumen_alembic_version SET version_num = '9999'; ALTER TABLE rumen_jobs ADD later text")
    for command in (["migrate"], ["run", "--once"], ["rules", "add", "Keep prices in cents."]):
        refused = db.cli(*command)
        assert (refused.code, "Upgrade Rumen" in refused.err) == (3, True)
    assert (db.jobs(), db.questions()) == ([], [])


def test_supabases_web_roles_get_nothing(make_db):
    db = make_db(migrated=False)
    for role in ("anon", "authenticated"):
        db.execute(f"DO $$ BEGIN CREATE ROLE {role}; EXCEPTION WHEN duplicate_object THEN END $$")
    db.execute("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO anon, authenticated, PUBLIC")
    db.cli("migrate")
    for table in TABLES:
        assert db.value("SELECT relrowsecurity FROM pg_class WHERE relname = %s", [table])
        for role in ("anon", "authenticated", "public"):
            assert not db.value(
                "SELECT has_table_privilege(%s, %s, 'SELECT, INSERT, UPDATE, DELETE')", [role, table]
            )


def test_a_role_that_may_not_create_tables_is_blocked(make_db):
    db, role = make_db(migrated=False), f"r{uuid.uuid4().hex}"
    db.execute(f"CREATE ROLE {role} LOGIN")
    result = db.cli("migrate", env={"DATABASE_URL": db.cluster.url(db.name, role)})
    assert (result.code, "owner" in result.err) == (3, True)


@pytest.mark.parametrize(
    "change",
    [
        "evidence = '[]'",
        "evidence = NULL",
        "evidence = '{}'",
        "source_memory_ids = '{}'",
        "session_id = NULL",
        "kind = 'recurring'",
    ],
)
def test_no_writer_can_leave_an_insight_without_what_it_rests_on(db, change):
    plant(furnish(db))
    db.run()
    with pytest.raises(psycopg.errors.CheckViolation):
        db.execute(f"UPDATE rumen_insights SET {change}")
    assert db.execute(f"UPDATE rumen_insights SET {change}, state = 'retracted'").rowcount == 1
