"""Record what a release stores and offers, for `test_releases.py` to hold later releases to.

Run it once, with that release's Python and an empty database that has pgvector:

    RELEASE/.venv/bin/python tests/upgrade/record.py DATABASE_URL tests/upgrade/VERSION

The sessions are made up, and so are the replies of the model.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from uuid import uuid4

import psycopg
import surface
from psycopg.rows import dict_row

TABLES = ["memory_sessions", "memory_items", "rumen_jobs", "rumen_insights", "rumen_questions"]
NOW = datetime.now(UTC).replace(microsecond=0)
SUMMARY = "Both notes describe the same failure."
OPEN = " No fix found yet, it is still failing."
POOL = "The webhook worker runs out of database connections: QueuePool limit overflow errors in retry storms."
IMAGE = (
    "Our Docker container exits with exec format error on the arm64 server; the image was built for amd64."
)
ACME = "Certbot renewal fails with an ACME challenge 404: nginx redirects the well-known path to https."
FONT = "The invoice PDF renderer crashes with a missing glyph error when a Cyrillic surname is printed."
NOTES = [
    f"{POOL} Fixed by closing the SQLAlchemy session in a finally block.",
    f"{IMAGE} Fixed by publishing a multi-platform manifest through buildx.",
    f"{ACME} Fixed by serving that location before the redirect.",
    f"{FONT} Fixed by embedding the DejaVu font.",
    "Invoices are numbered per tenant, and a cancelled invoice keeps its number.",
    "The mobile app caches avatars for a day and falls back on initials.",
    "Feature flags live in a YAML file that is read once at start-up.",
    "The audit trail is append-only, partitioned by month.",
    "Shipping labels are printed as ZPL through the warehouse kiosk.",
    "Coupons cannot be combined with the referral credit.",
]
# Each is a project, the hours since it ended, and its summary.
SESSIONS = [
    ("billing", 60, POOL),
    ("blog", 40, "QueuePool limit overflow errors: in retry storms the webhook worker has no connections."),
    ("kiosk", 30, IMAGE + OPEN),
    ("portal", 20, ACME + OPEN),
    ("ledgers", 10, FONT + OPEN),
]
SHARP = (
    "The thumbnail service crashes on start after the Node upgrade, because sharp cannot load libvips.",
    "npm start",
    "Error: Could not load the sharp module using the linuxmusl-x64 runtime: libvips-cpp.so.42 is missing",
)
LOCALE = (
    "The nightly CSV importer crashes on supplier files with umlauts when cron starts it.",
    "python import_suppliers.py",
    "UnicodeDecodeError: 'ascii' codec can't decode byte 0xc3 in position 14: ordinal not in range(128)",
)
# Each is a project, the hours since it ended, the problem, and the agent's last words.
TRANSCRIPTS = [
    ("gallery", 480, SHARP, "Fixed by reinstalling sharp with the musl libvips binaries in the image."),
    ("avatars", 50, SHARP, "The sharp module still cannot load libvips on musl."),
    ("banners", 26, SHARP, "The sharp module cannot load libvips." + OPEN),
    ("stock", 450, LOCALE, "Fixed by opening the supplier CSV files with an explicit utf-8 encoding."),
    ("orders", 8, LOCALE, "The CSV importer cannot decode the umlauts." + OPEN),
]
# In order, on the ledger as it was recorded. INSIGHT and QUESTION stand for open ones.
CALLS = [
    *("migrate", "doctor", "jobs list", "jobs show", "brief", "insights list", "insights stats"),
    *("insights show INSIGHT", "questions list", "questions show QUESTION", "questions answer QUESTION Yes"),
    *("questions dismiss QUESTION", "insights useful INSIGHT", "insights dismiss INSIGHT --reason Old"),
    *("insights reopen INSIGHT", "insights dismiss --adopted", f"related '{IMAGE}'"),
    *("export --format jsonl --output export.jsonl", "run --once --redo --dry-run", "run --once"),
    *("insights show zz", "run --once --lookback soon", "run --once --source jsonl:missing.jsonl"),
]


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        text = json.dumps({"text": SUMMARY, "citations": [1]})
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"content": [{"type": "text", "text": text}]}).encode())


def fill_mnestra(db):
    for layer in ("002", "018", "036"):
        db.execute((Path(__file__).parent.parent / "stores" / f"mnestra-{layer}.sql").read_text())
    memory = """INSERT INTO memory_items (content, source_type, project, created_at, source_session_id)
                VALUES (%s, %s, %s, %s, %s)"""
    session = """INSERT INTO memory_sessions (session_id, project, summary, created_at, ended_at)
                 VALUES (%s, %s, %s, %s, %s)"""
    for number, note in enumerate(NOTES):
        kind = "bug_fix" if "Fixed" in note else "fact"
        db.execute(memory, [note, kind, "shop", NOW - timedelta(days=90 + 9 * number), None])
    for project, hours, summary in SESSIONS:
        key, end = str(uuid4()), NOW - timedelta(hours=hours)
        db.execute(memory, [summary, "session_summary", project, end, key])
        db.execute(session, [key, project, summary, end, end])


def transcript(project, hours, problem, ending):
    (request, command, error), session = problem, str(uuid4())
    turns = [
        ("user", request),
        ("assistant", [{"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": command}}]),
        ("user", [{"type": "tool_result", "tool_use_id": "1", "content": error, "is_error": True}]),
        ("assistant", ending),
    ]
    rows = []
    for number, (role, content) in enumerate(turns):
        time = NOW - timedelta(hours=hours, minutes=len(turns) - number)
        row = {"type": role, "sessionId": session, "uuid": str(uuid4()), "timestamp": time.isoformat()}
        row |= {"parentUuid": rows[-1]["uuid"] if rows else None, "cwd": f"/home/ann/code/{project}"}
        rows.append(row | {"message": {"role": role, "content": content}})
    return f"-home-ann-code-{project}/{session}.jsonl", rows


def main(url, target, home):
    db = psycopg.connect(url, autocommit=True, row_factory=dict_row)
    model = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    env = {"HOME": str(home), "DATABASE_URL": url, "RUMEN_SOURCES": f"claude-code:{home}/projects"}

    def rumen(*words, check=True, **more):
        command = [sys.executable, "-m", "rumen", *map(str, words), "--json"]
        return subprocess.run(command, env=env | more, cwd=home, stdout=subprocess.PIPE, check=check)

    def row(table, project, kind):
        query = f"SELECT id FROM rumen_{table} WHERE projects[1] = %s AND kind = %s"
        return db.execute(query, [project, kind]).fetchone()["id"]

    fill_mnestra(db)
    files = dict(transcript(*one) for one in TRANSCRIPTS)
    for name, rows in files.items():
        (home / "projects" / name).parent.mkdir(parents=True)
        (home / "projects" / name).write_text("".join(json.dumps(one) + "\n" for one in rows))

    rumen("migrate")
    access = {"ANTHROPIC_API_KEY": "none", "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{model.server_port}"}
    rumen("run", "--once", "--lookback", "12h", RUMEN_LLM="anthropic", **access)
    rumen("run", "--once", "--lookback", "72h")
    rumen("run", "--once", "--lookback", "all")
    rumen("insights", "useful", row("insights", "kiosk", "prior_art"))
    rumen("insights", "useful", row("insights", "avatars", "prior_art"))
    rumen("insights", "dismiss", row("insights", "portal", "prior_art"), "--reason", "Another server.")
    rumen("insights", "dismiss", row("insights", "shop", "recurring"))
    rumen("questions", "answer", row("questions", "kiosk", "apply_fix"), "Yes, buildx did it.")
    rumen("questions", "answer", row("questions", "orders", "apply_fix"), "Partly: one file is Latin-1.")

    stored = {
        "recorded_at": datetime.now(UTC).isoformat(),
        "revision": db.execute("TABLE rumen_alembic_version").fetchone()["version_num"],
        "transcripts": files,
        "tables": {
            name: [r["r"] for r in db.execute(f"SELECT to_jsonb(r) r FROM {name} r")] for name in TABLES
        },
    }
    ids = {
        "INSIGHT": row("insights", "ledgers", "prior_art"),
        "QUESTION": row("questions", "ledgers", "apply_fix"),
    }
    replies = {}
    for call in CALLS:
        for name, id_ in ids.items():
            call = call.replace(name, str(id_))
        done = rumen(*shlex.split(call), check=False)
        replies[call] = surface.reply(done.returncode, done.stdout)
    columns = [one["fact"] for one in db.execute(surface.COLUMNS)]
    offered = {"declared": surface.declared(), "columns": columns, "replies": replies}

    # A source is known by a hash of its path, which the tests replace with that of their own folder.
    place = hashlib.sha256(os.fsencode(home / "projects")).hexdigest()[:12]
    for name, value in (("stored", stored), ("surface", offered)):
        text = json.dumps(value, indent=1, ensure_ascii=False)
        (target / f"{name}.json").write_text(text.replace(place, "$PLACE").replace(str(home), "$HOME") + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(sys.argv[2]), Path(folder).resolve())
