"""A test's own database: filling it as Mnestra would, and running Rumen against it."""

import json
import os
import subprocess
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
from psycopg import sql
from psycopg.rows import dict_row

import rumen
from rumen.settings import Settings
from tests.support.command_line import COMMAND, cli

STORES = Path(__file__).parent.parent / "stores"
LAYERS = {
    "empty": [],
    "contract": ["contract"],
    "002": ["mnestra-002"],
    "018": ["mnestra-002", "mnestra-018"],
    "036": ["mnestra-002", "mnestra-018", "mnestra-036"],
}
GENERATIONS = ["contract", "002", "018", "036"]


def ago(**length):
    return datetime.now(UTC) - timedelta(**length)


def vector(*leading):
    return json.dumps([*leading, *[0] * (1536 - len(leading))])


class Database:
    def __init__(self, cluster, name):
        self.cluster = cluster
        self.name = name
        self.url = cluster.url(name)
        self._connection = None

    def execute(self, query, parameters=None):
        if self._connection is None or self._connection.closed:
            self._connection = psycopg.connect(self.url, autocommit=True, row_factory=dict_row)
        return self._connection.execute(query, parameters)

    def close(self):
        if self._connection:
            self._connection.close()

    def load(self, name):
        self.execute((STORES / f"{name}.sql").read_text())

    def rows(self, query, parameters=None):
        return self.execute(query, parameters).fetchall()

    def value(self, query, parameters=None):
        return next(iter(self.execute(query, parameters).fetchone().values()))

    def insert(self, table, **values):
        """Insert the values for which this generation of the table has a column."""
        query = "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass"
        present = {row["attname"] for row in self.rows(query, [table])}
        values = {name: value for name, value in values.items() if name in present}
        statement = sql.SQL("INSERT INTO {} ({}) VALUES ({}) RETURNING id").format(
            sql.Identifier(table),
            sql.SQL(", ").join(map(sql.Identifier, values)),
            sql.SQL(", ").join(sql.Placeholder() * len(values)),
        )
        return self.value(statement, list(values.values()))

    def memory(self, content, project="shop", days=90, source_type="bug_fix", session=None, **columns):
        """A memory from `days` ago, linked to the session with the id `session` where the store can."""
        values = {"embedding": vector(1), "created_at": ago(days=days), "session_id": session}
        values["source_session_id"] = session and f"hook-{session}"
        values |= {"content": content, "project": project, "source_type": source_type, **columns}
        return self.insert("memory_items", **values)

    def session(self, summary, project="billing", hours=2, mirror=True, **columns):
        """An hour's session that ended `hours` ago. Like Mnestra's hook, it is stored as a memory too."""
        key, end = uuid.uuid4(), ago(hours=hours)
        values = {"id": key, "session_id": f"hook-{key}", "summary": summary, "project": project}
        values |= {"created_at": end, "started_at": end - timedelta(hours=1), "ended_at": end, **columns}
        key = self.insert("memory_sessions", **values)
        if mirror and summary:
            link = {"source_session_id": values["session_id"], "created_at": end - timedelta(seconds=1)}
            self.memory(summary, project, source_type="session_summary", session=key, **link)
        return key

    def settings(self, **values):
        return Settings(**{"database_url": self.url, **values})

    def run(self, *, redo=False, dry_run=False, lookback=None, **settings):
        """One run, in this process."""
        return rumen.run_once(self.settings(**settings), redo=redo, dry_run=dry_run, lookback=lookback)

    def cli(self, *arguments, env=None, stdin=""):
        return cli(*arguments, env={"DATABASE_URL": self.url, **(env or {})}, stdin=stdin)

    def spawn(self, *arguments, env=None):
        return subprocess.Popen(
            [*COMMAND, *arguments],
            env={**os.environ, "DATABASE_URL": self.url, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def insights(self, kind="prior_art"):
        return self.rows("SELECT * FROM rumen_insights WHERE kind = %s ORDER BY created_at, id", [kind])

    def questions(self):
        return self.rows("SELECT * FROM rumen_questions ORDER BY created_at, id")

    def jobs(self):
        return self.rows("SELECT * FROM rumen_jobs ORDER BY started_at, id")

    def ledger_text(self):
        """Everything in the three tables, for showing that something is not there."""
        tables = ("rumen_jobs", "rumen_insights", "rumen_questions")
        return "\n".join(row["t"] for name in tables for row in self.rows(f"SELECT t::text FROM {name} t"))
