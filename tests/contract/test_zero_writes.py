"""Rumen never writes a Mnestra row.

Everything here runs as a superuser, so that privileges are not what saves it.
"""

import asyncio
import hashlib
import json
import os
import signal
import threading
from contextlib import chdir

import psycopg
import pytest

from rumen.ledger.tables import VERSION_TABLE, metadata
from tests.sources.samples import write_samples
from tests.support.agent import agent, agent_over_stdio, call
from tests.support.cases import CERTIFICATE, IMAGE, LEFT_OPEN, POOL, furnish, plant, replace_search
from tests.support.commands import commands
from tests.support.database import GENERATIONS, vector
from tests.support.judge import judge
from tests.support.servers import endpoint, eventually
from tests.support.transcripts import repository

OURS = ["rumen_jobs", "rumen_insights", "rumen_questions", "rumen_alembic_version"]
_THEIRS = """
WITH theirs AS (
    SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname NOT IN ('pg_catalog', 'information_schema', 'pg_toast') AND c.relname <> ALL (%(ours)s)
      AND NOT EXISTS (SELECT FROM pg_index i JOIN pg_class t ON t.oid = i.indrelid
                      WHERE i.indexrelid = c.oid AND t.relname = ANY (%(ours)s)))
"""
_CATALOGUE = f"""{_THEIRS}
SELECT (oid, relname, relkind, relfilenode, relowner, relacl, relrowsecurity, reloptions)::text AS fact
FROM pg_class WHERE oid IN (TABLE theirs)
UNION ALL SELECT a::text FROM pg_attribute a WHERE attrelid IN (TABLE theirs)
UNION ALL SELECT d::text FROM pg_attrdef d WHERE adrelid IN (TABLE theirs)
UNION ALL SELECT c::text FROM pg_constraint c WHERE conrelid IN (TABLE theirs) OR confrelid IN (TABLE theirs)
UNION ALL SELECT t::text FROM pg_trigger t WHERE tgrelid IN (TABLE theirs)
UNION ALL SELECT p::text FROM pg_policy p WHERE polrelid IN (TABLE theirs)
UNION ALL SELECT p::text FROM pg_proc p WHERE pronamespace <> 'pg_catalog'::regnamespace
UNION ALL SELECT n::text FROM pg_namespace n
UNION ALL SELECT e::text FROM pg_extension e
UNION ALL SELECT d::text FROM pg_default_acl d
UNION ALL SELECT s::text FROM pg_db_role_setting s
ORDER BY 1
"""


class Detector:
    """Counts every writing statement on a table that is not Rumen's, and compares before and after."""

    def __init__(self, db):
        self.db = db
        query = f"{_THEIRS} SELECT oid::regclass::text AS name FROM pg_class WHERE oid IN (TABLE theirs)"
        self.tables = [row["name"] for row in db.rows(f"{query} AND relkind = 'r'", {"ours": OURS})]
        # A sequence, because it also remembers a write that was rolled back.
        db.execute("""
            CREATE SCHEMA detector; CREATE SEQUENCE detector.writes;
            CREATE FUNCTION detector.count() RETURNS trigger LANGUAGE plpgsql AS
                $$ BEGIN PERFORM nextval('detector.writes'); RETURN NULL; END $$""")
        for table in self.tables:
            db.execute(f"""
                CREATE TRIGGER detector BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON {table}
                    FOR EACH STATEMENT EXECUTE FUNCTION detector.count();
                ALTER TABLE {table} ENABLE ALWAYS TRIGGER detector""")
        self.before = self._state()

    def _state(self):
        # xmin shows a row that was rewritten with the same values, and xmax one that was locked.
        rows = "SELECT (xmin, xmax, t)::text FROM {} t ORDER BY 1"
        return {
            "statements": self.db.rows("SELECT last_value, is_called FROM detector.writes"),
            "contents": {table: self.db.rows(rows.format(table)) for table in self.tables},
            "catalogue": self.db.rows(_CATALOGUE, {"ours": OURS}),
        }

    def changes(self):
        return {name for name, now in self._state().items() if now != self.before[name]}


def _filled(db):
    furnish(db)
    db.execute("CREATE TABLE neighbour (note text); INSERT INTO neighbour VALUES ('not ours either')")
    plant(db, POOL, summary_embedding=vector(1))
    plant(db, CERTIFICATE)
    db.memory(IMAGE.memory, days=60)
    db.session(IMAGE.session + LEFT_OPEN, "blog", hours=5)
    db.session("The thumbnail resizer crashes with a heap overflow on TIFF files." + LEFT_OPEN, hours=240)
    for wish in ("mind the pool", "the pool, again", "what about the pool?"):
        db.session(f"[user] {wish}\n[assistant] Done.", hours=9)
    db.memory("An item of a session that has no summary.", session=db.session(None), days=0.1)
    return db


def _hashes(folder):
    files = (
        path for path in folder.rglob("*") if path.is_file() and not path.name.endswith(("-wal", "-shm"))
    )
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


@pytest.mark.parametrize("store", GENERATIONS)
def test_no_command_writes_to_a_store(make_db, store, tmp_path):
    db = _filled(make_db(store, migrated=False))
    assert db.value("SELECT rolsuper FROM pg_roles WHERE rolname = current_user")
    (files := tmp_path / "sources").mkdir()
    sources = [flag for spec in write_samples(files) for flag in ("--source", spec)]
    detector, hashes, covered = Detector(db), _hashes(files), {"mcp"}
    assert {"memory_items", "memory_sessions", "neighbour"} <= set(detector.tables)

    def run(command, *arguments, stdin="", **env):
        result = db.cli(*command.split(), *arguments, env=env, stdin=stdin)
        assert result.code == 0, (command, result)
        covered.add(command)

    run("migrate")
    run("run", "--once", "--dry-run")
    with endpoint() as web:
        run("run", "--once", RUMEN_WEBHOOK_URL=web.url, RUMEN_HEALTHCHECK_URL=web.url)
    run("run", "--once", "--redo", "--lookback", "all", *sources, RUMEN_EMBEDDINGS="stored")
    insight, question = str(db.insights()[0]["id"]), str(db.questions()[0]["id"])
    for command in (
        "brief",
        "status",
        "jobs list",
        "jobs show",
        "insights list",
        "insights stats",
        "questions list",
    ):
        run(command)
    for verb in ("show", "useful", "dismiss", "reopen"):
        run(f"insights {verb}", insight)
    run("questions show", question)
    run("questions dismiss", question)
    run("questions answer", question, "Yes.")
    run("insights forget", str(db.insights()[-1]["id"]))
    run("doctor", *sources)
    run("related", POOL.session, *sources)
    run("export", "--format", "jsonl", "--output", tmp_path / "export.jsonl")
    run("rules add", "Keep prices in cents.", "--project", "shop")
    rule = str(db.value("SELECT id FROM rumen_questions WHERE rule ->> 'author' = 'user'"))
    for verb in ("reject", "accept"):
        run(f"rules {verb}", rule)
    run("rules edit", rule, "Keep every price in cents.")
    run("rules export", "--output", tmp_path / "rules.json")
    run("rules import", tmp_path / "rules.json")
    with chdir(repository(tmp_path / "till")):
        run("rules move", "shop")
    run("rules list", "--all-projects")
    run("rules", "--project", "shop", "--output", tmp_path / "CLAUDE.md")
    run("rules try", "--all-projects", stdin='{"before_finish": true}')
    run("review")
    cited = [item["id"] for item in db.cli("digest", "--all-projects", "--json").json["items"]]
    answer = json.dumps({"rules": [{"line": "Mind the pool.", "evidence": cited}]})
    run("digest", "--all-projects")
    run("rules propose", "--all-projects", stdin=answer)
    with endpoint() as model:
        model.reply = {"choices": [{"message": {"content": answer}}]}
        run("learn", "--with", "openai", "--all-projects", OPENAI_BASE_URL=model.url)
        run("run", "--once", RUMEN_LEARN="openai", OPENAI_BASE_URL=model.url)
        assert len(model.requests) == 2
        assert db.value(
            "SELECT count(*) FROM rumen_insights WHERE fingerprint LIKE 'lesson:%' AND confidence > 0"
        )
    with judge({"same": True, "text": "Again.", "fix": POOL.fix}, {"same": False}) as model:
        run("run", "--once", "--redo", "--lookback", "all", RUMEN_LLM="openai", OPENAI_BASE_URL=model.url)
    assert db.value("SELECT count(summary) FROM rumen_insights")
    assert db.value("SELECT count(*) FROM rumen_jobs WHERE report -> 'outcomes' ? 'vetoed'")
    run("refresh", RUMEN_SOURCES=",".join(sources[1::2]))
    event = {"hook_event_name": "PostToolUseFailure", "tool_name": "Bash", "error": "make: not found"}
    run("hook", stdin=json.dumps(event | {"tool_input": {"command": "make"}}))
    run("scan", "--source", "mnestra", *sources, XDG_DATA_HOME=str(tmp_path / "data"))
    (tmp_path / "home/.codex").mkdir(parents=True)
    own = {"HOME": "home", "XDG_CONFIG_HOME": "config", "XDG_DATA_HOME": "data"}
    for flags in (sources, ["--remove"]):
        run("setup", "--yes", *flags, **{name: str(tmp_path / folder) for name, folder in own.items()})
    if is_newest := store == GENERATIONS[-1]:  # the demo reads no store of the user's, so once is enough
        run("demo", XDG_DATA_HOME=str(tmp_path / "data"))
    run("run", "--once", RUMEN_EXCLUDE_PROJECTS="shop")  # which retracts
    asyncio.run(_use_every_tool(db, question, agent_over_stdio if is_newest else agent))
    _run_on_a_schedule(db)

    assert covered == {*commands(), "rules"} - (set() if is_newest else {"demo"})
    assert db.value("SELECT count(*) FROM rumen_insights WHERE state = 'retracted'")
    assert detector.changes() == set()
    assert _hashes(files) == hashes


async def _use_every_tool(db, question, connect):
    db.run(redo=True)
    insight = str(db.value("SELECT id FROM rumen_insights WHERE state = 'open'"))
    calls = {
        "get_brief": {},
        "find_prior_art": {"text": POOL.session},
        "list_questions": {},
        "list_rules": {},
        "get_digest": {"project": "billing"},
        "propose_rules": {"rules": [], "project": "billing"},
        "answer_question": {"id": question, "answer": "No."},
        "give_feedback": {"id": insight, "verdict": "useful"},
    }
    async with connect(db) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == set(calls)
        for tool, arguments in calls.items():
            await call(client, tool, **arguments)


def _run_on_a_schedule(db):
    scheduled = "SELECT count(*) FROM rumen_jobs WHERE triggered_by = 'schedule'"

    def stop_after_a_run():
        try:
            eventually(lambda: db.value(scheduled))
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_after_a_run, daemon=True).start()
    assert db.cli("run", "--schedule", "* * * * * *").code == 0
    assert db.value(scheduled)


def test_the_ledger_knows_three_tables():
    assert {*metadata.tables, VERSION_TABLE} == set(OURS)


@pytest.mark.parametrize(
    ("write", "noticed"),
    [
        ("UPDATE memory_items SET content = content", {"statements", "contents"}),
        ("DELETE FROM memory_sessions WHERE false", {"statements"}),
        ("BEGIN; INSERT INTO neighbour VALUES ('x'); ROLLBACK", {"statements"}),
        ("SELECT FROM memory_sessions FOR UPDATE", {"contents"}),
        ("CREATE INDEX ON memory_items (project)", {"catalogue"}),
        ("GRANT SELECT ON memory_items TO PUBLIC", {"catalogue"}),
        ("CREATE TABLE rumen_cache (id int)", {"catalogue"}),
    ],
)
def test_the_detector_fires_on_a_deliberate_write(db, write, noticed):
    detector = Detector(_filled(db))
    assert detector.changes() == set()
    db.execute(write)
    assert detector.changes() == noticed


def test_a_search_that_tries_to_write_is_refused(make_db):
    db = _filled(make_db("contract"))
    replace_search(db, "UPDATE memory_items SET source_type = 'recalled'")
    detector = Detector(db)

    result = db.cli("run", "--once", "--json")

    assert result.code == 1
    assert "read-only transaction" in result.json["errors"][0]
    assert db.cli("related", POOL.session).code == 1
    assert detector.changes() == set()
    with psycopg.connect(db.url) as careless:  # the function does write, for a caller that lets it
        careless.execute("SELECT * FROM memory_hybrid_search('pool', NULL, 1, NULL)")
    assert detector.changes() == {"statements", "contents"}
