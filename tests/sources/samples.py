"""Small stores of each kind, written as their tools would write them."""

import hashlib
import json
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

NOW = datetime.now(UTC).replace(microsecond=0)

POOL_ERROR = (
    "sqlalchemy.exc.TimeoutError: QueuePool limit of size 5 overflow 10 reached, connection timed out"
)
POOL_FIX = (
    "Fixed TimeoutError: QueuePool limit of size 5 overflow 10 reached, connection timed out, "
    "by closing the SQLAlchemy session in a finally block."
)
CORS_ERROR = (
    "CORS preflight fails: No Access-Control-Allow-Origin header is present on the requested resource"
)
CORS_FIX = f"{CORS_ERROR}. Fixed by registering CORSMiddleware before the auth middleware."


def ago(days=0, **length):
    return NOW - timedelta(days=days, **length)


def iso(time):
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def millis(time):
    return int(time.timestamp() * 1000)


def uid(name):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, str(name)))


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def write_tables(path, schema, **tables):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        fill(connection, schema, **tables)
        connection.commit()
    return path


def fill(connection, schema, **tables):
    connection.execute("PRAGMA journal_mode = WAL").fetchall()
    for statement in filter(str.strip, schema.split(";")):
        connection.execute(statement)
    for table, rows in tables.items():
        for row in rows:
            marks = ", ".join("?" * len(row))
            connection.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", list(row.values()))


def file_hashes(folder):
    """Every file but SQLite's own -wal and -shm, which a read-only open may create."""
    files = (
        path for path in folder.rglob("*") if path.is_file() and not path.name.endswith(("-wal", "-shm"))
    )
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


# Claude Code


def claude_rows(session, project, start, *turns):
    """A turn is (role, content), or (role, content, other fields)."""
    rows = []
    for n, (role, content, *more) in enumerate(turns):
        row = {"type": role, "sessionId": session, "uuid": uid(f"{session}{n}"), "version": "2.0.14"}
        row |= {"cwd": f"/home/ann/code/{project}", "timestamp": iso(start + timedelta(minutes=n))}
        rows.append(row | {"message": {"role": role, "content": content}} | (more[0] if more else {}))
    return rows


def tool_call(output, name="Bash", command="pytest", is_error=False):
    call = uid(f"{name}{command}{output}")
    result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": is_error}
    use = {"type": "tool_use", "id": call, "name": name, "input": {"command": command}}
    return ("assistant", [use]), ("user", [result])


def write_transcript(folder, session, project, start, *turns):
    path = folder / f"-home-ann-code-{project}" / f"{session}.jsonl"
    return write_lines(path, claude_rows(session, project, start, *turns))


# AstraMem

ASTRAMEM = """
CREATE TABLE schema_version (version INTEGER);
INSERT INTO schema_version VALUES (64);
CREATE TABLE sessions (id TEXT PRIMARY KEY, repo TEXT, project TEXT, started_at INTEGER, ended_at INTEGER);
CREATE TABLE memories (
    id TEXT PRIMARY KEY, type TEXT, text TEXT, repo TEXT, project TEXT, agent TEXT, session_id TEXT,
    created_at INTEGER, valid_to INTEGER, superseded_by TEXT, scope TEXT DEFAULT 'private',
    archived INTEGER DEFAULT 0
)"""


def astramem_row(name, text, time, **columns):
    row = {"id": uid(name), "type": "lesson", "text": text, "project": "shop", "created_at": millis(time)}
    return row | columns


def atom(name, text, time, project="shop", session=None, **fields):
    return {
        "schema": "astramem/atom@2",
        "id": uid(name),
        "type": "lesson",
        "text": text,
        "evidence": "seen in a test run",
        "confidence": 0.9,
        "importance": 0.5,
        "provenance": {"tool": "claude-code", "session_id": session, "project": project},
        "valid_from": iso(time),
        "valid_to": None,
        "scope": "private",
        "content_hash": hashlib.sha256(text.encode()).hexdigest(),
        "created_at": iso(time),
        "updated_at": iso(time),
    } | fields


def envelope(session, project, time, *turns, **fields):
    return {
        "event": "session_end",
        "session_id": session,
        "project_id": project,
        "captured_at": iso(time),
        "client_scrub_applied": True,
        "client_scrub_hits": 0,
        "client_version": "0.6.0",
        "client_scrub_version": "1",
        "wire_version": "v1.0",
        **({"turns": [{"role": role, "text": text} for role, text in turns]} if turns else {}),
    } | fields


# AICX


def write_card(root, session, project, start, *turns, number=1, version=2, signals=(), **fields):
    date, day = f"{start:%Y-%m-%d}", f"{start:%Y_%m%d}"
    header = f"---\nproject: acme/{project}\nagent: codex\ndate: {date}\nschema: card.v2\n---"
    lines = [header if version == 2 else f"[project: acme/{project} | agent: codex | date: {date}]", ""]
    if signals:
        lines += ["[signals]", *(f"{kind.title()}:\n- {text}" for kind, text in signals), "[/signals]", ""]
    for n, (role, text) in enumerate(turns):
        lines.append(f"[{start + timedelta(seconds=n):%H:%M:%S}] {role}: {text}")
    data = ("\n".join(lines) + "\n").encode()
    name = f"{day}_codex_{session[:20]}_{number:03}.md"
    card = root / "store" / "acme" / project / day / "conversations" / "codex" / name
    card.parent.mkdir(parents=True, exist_ok=True)
    card.write_bytes(data)
    sidecar = {"id": card.stem, "project": f"acme/{project}", "agent": "codex", "date": date}
    sidecar |= {"session_id": session, "kind": "conversations"}
    if version == 2:
        sidecar |= {"schema_version": 2, "content_sha256": hashlib.sha256(data).hexdigest()}
        sidecar |= {"signals": [{"kind": kind, "text": text} for kind, text in signals]}
    card.with_suffix(".meta.json").write_text(json.dumps(sidecar | fields, indent=2))
    return card


def write_catalog(root, *sessions, **fields):
    """A session is its agent and its transcript."""
    rows = [
        {
            "schema": "aicx.catalog.session.v1",
            "session_id": file.stem,
            "agent": agent,
            "source_path": str(file),
        }
        for agent, file in sessions
    ]
    return write_lines(root / "catalog" / "sessions.jsonl", [row | fields for row in rows])


# MemCommit


def memcommit_id(memory):
    parts = [memory[name] for name in ("kind", "key", "body", "source", "scope", "derived_from")]
    parts += [memory["importance"]] if memory.get("importance") else []
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "m:" + hashlib.sha256(text.encode()).hexdigest()[:16]


class Log:
    def __init__(self):
        self.records = []

    def put(self, kind, key, body, time, scope="shared", tier="short"):
        memory = {
            "kind": kind,
            "key": key,
            "body": body,
            "source": "coder",
            "scope": scope,
            "derived_from": [],
        }
        return self.apply("put", {"id": memcommit_id(memory), **memory}, time, tier=tier)

    def apply(self, op, memory, time=NOW, **fields):
        number = len(self.records) + 1
        record = {"lsn": number, "txn": number, "op": op, "agent": "coder", "reason": "", "memory": memory}
        self.records.append(record | {"time": time.timestamp(), **fields})
        return memory

    def note(self, path, text, time, **options):
        return self.put(
            "knowledge", path, {"path": path, "title": "", "text": text, "tags": []}, time, **options
        )

    def trace(self, run, start, *turns, inputs=None, **options):
        body = {"agent": "coder", "task": "session", "run": run, "inputs": inputs or {}}
        trace = self.put("trace", run, body, start, **options)
        for n, (role, text) in enumerate(turns, 1):
            step = {"trace": trace["id"], "step": n, "parent": None, "to": "", "role": role, "content": text}
            self.put("message", f"{run}/{n}", step, start + timedelta(minutes=n), **options)
        return trace

    def write(self, path):
        if path.suffix == ".jsonl":
            return write_lines(path, ([record] for record in self.records))
        rows = [{"lsn": r["lsn"], "txn": r["txn"], "record": json.dumps(r)} for r in self.records]
        schema = "CREATE TABLE records (lsn INTEGER PRIMARY KEY, txn INTEGER, record TEXT)"
        return write_tables(path, schema, records=rows)


# Sirius

SIRIUS = """
PRAGMA user_version = 1;
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT);
INSERT INTO meta VALUES ('schema_version', '1');
CREATE TABLE iterations (
    id INTEGER PRIMARY KEY, worker_id TEXT, issue_ref TEXT, entities TEXT, started_at TEXT, ended_at TEXT,
    outcome TEXT, gate_result TEXT, receipt_id INTEGER
);
CREATE TABLE receipts (id INTEGER PRIMARY KEY, kind TEXT, ref TEXT, symbols TEXT, created_at TEXT);
CREATE TABLE policy_events (
    id INTEGER PRIMARY KEY, iteration_id INTEGER, kind TEXT, detail TEXT, created_at TEXT
)
"""


def write_sirius(repo, *iterations, receipts=()):
    """An iteration is (issue, symbols, end, outcome). Sirius's loop logs no event of its gate."""
    rows, events = [], []
    for issue, symbols, end, outcome in iterations:
        result = {"completed": "pass", "gate_failed": "fail"}.get(outcome)
        row = {"worker_id": "w1", "issue_ref": issue, "entities": json.dumps(symbols), "outcome": outcome}
        row |= {"started_at": iso((end or NOW) - timedelta(minutes=10)), "ended_at": end and iso(end)}
        rows.append(row | {"gate_result": result})
        event = {"kind": "concurrency", "detail": json.dumps({"decision": "RelyOnGate"})}
        events += [event | {"iteration_id": len(rows), "created_at": row["started_at"]}]
    path = repo / ".sirius" / "sirius.db"
    return write_tables(path, SIRIUS, iterations=rows, policy_events=events, receipts=receipts)


def write_samples(folder: Path) -> list[str]:
    """One source of each kind. Today's sessions meet problems that other kinds hold the fix for."""
    claude = folder / "claude" / "projects"
    request = ("user", "The invoice worker dies with a QueuePool timeout after a few minutes.")
    write_transcript(claude, uid("invoices"), "billing", ago(hours=3), request, *tool_call(POOL_ERROR))

    memories = [
        astramem_row("pool", POOL_FIX, ago(90), session_id=uid("checkout")),
        astramem_row("cents", "Prices are stored as integer cents.", ago(120), type="decision"),
    ]
    sessions = [{"id": uid("checkout"), "project": "shop", "started_at": millis(ago(90, hours=1))}]
    astramem = write_tables(
        folder / "astramem" / "memory.sqlite", ASTRAMEM, memories=memories, sessions=sessions
    )

    write_card(folder / "aicx", uid("cors"), "dashboard", ago(hours=5), ("user", CORS_ERROR))

    log = Log()
    log.note("web/cors", CORS_FIX, ago(60))
    log.trace("run-1", ago(40), ("user", "Rename the newsletter template."), ("assistant", "Renamed it."))
    memcommit = log.write(folder / "memcommit" / "log.db")

    symbols = ["tax::round_half_even", "invoice::apply_discount"]
    failures = [(f"LED-{days}", symbols, ago(days, hours=2), "gate_failed") for days in (50, 25, 0)]
    write_sirius(folder / "ledger", *failures, ("LED-7", ["report::render_pdf"], ago(10), "completed"))

    row = {"id": uid("cron"), "content": "Nightly backups run at 02:00 UTC.", "source_type": "fact"}
    jsonl = write_lines(folder / "mnestra.jsonl", [row | {"project": "ops", "created_at": iso(ago(200))}])
    return [
        f"astramem:{astramem}",
        f"aicx:{folder / 'aicx'}",
        f"memcommit:{memcommit}",
        f"sirius:{folder / 'ledger'}",
        f"claude-code:{claude}",
        f"jsonl:{jsonl}",
    ]
