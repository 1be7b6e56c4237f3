"""Record a ledger with decided rules, and the block that was written from it, for `test_rules.py`.

Run it once, with the Python of a release that asks about rules, and an empty database with pgvector:

    RELEASE/.venv/bin/python tests/upgrade/record_rules.py DATABASE_URL tests/upgrade/FOLDER

The sessions are made up.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import psycopg
from psycopg.rows import dict_row
from record import NOW, TABLES, fill_mnestra

# Each is a failing command, its error, what was run before it passed, and the answer to the offer.
SNAGS = [
    ("npm run dev", "Error: Cannot find module 'vite'", "npm ci", "Yes, add it"),
    ("make docs", "Error: sphinx theme furo is not installed", "pip install furo", "no"),
    (
        "rails server",
        "ActiveRecord::PendingMigrationError: Migrations are pending",
        "rails db:migrate",
        "later",
    ),
    ("go test ./...", "Error: missing go.sum entry for module providing a package", "go mod tidy", None),
]


def transcript(hours, failing, error, remedy):
    session, turns = str(uuid4()), [("user", f"Tidy up screen {hours}.")]
    for number, (command, output) in enumerate([(failing, error), (remedy, ""), (failing, "")]):
        call = {"type": "tool_use", "id": str(number), "name": "Bash", "input": {"command": command}}
        result = {
            "type": "tool_result",
            "tool_use_id": str(number),
            "content": output,
            "is_error": bool(output),
        }
        turns += [("assistant", [call]), ("user", [result])]
    rows = []
    for number, (role, content) in enumerate(turns):
        time = NOW - timedelta(hours=hours, minutes=len(turns) - number)
        row = {
            "type": role,
            "sessionId": session,
            "timestamp": time.isoformat(),
            "cwd": "/home/ann/code/till",
        }
        rows.append(row | {"message": {"role": role, "content": content}})
    return f"-home-ann-code-till/{session}.jsonl", rows


def main(url, target, home):
    db = psycopg.connect(url, autocommit=True, row_factory=dict_row)
    env = {"HOME": str(home), "DATABASE_URL": url, "RUMEN_SOURCES": f"claude-code:{home}/projects"}

    def rumen(*words):
        command = [sys.executable, "-m", "rumen", *map(str, words), "--json"]
        return json.loads(
            subprocess.run(command, env=env, cwd=home, stdout=subprocess.PIPE, check=True).stdout
        )

    def answer(words, text):
        rumen("run", "--once", "--lookback", "all")
        query = "SELECT id FROM rumen_questions WHERE kind = 'make_rule' AND strpos(question, %s) > 0"
        if text:
            rumen("questions", "answer", db.execute(query, [words]).fetchone()["id"], text)

    fill_mnestra(db)
    (home / "projects").mkdir()
    rumen("migrate")
    answer("Should that become a rule", "yes")
    # An earlier snag is hit in more sessions, so it is offered first.
    files = dict(
        transcript(20 * session + number + 2, *snag[:3])
        for number, snag in enumerate(SNAGS)
        for session in range(6 - number)
    )
    for name, rows in files.items():
        (home / "projects" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / "projects" / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    for _, _, remedy, text in SNAGS:
        answer(remedy, text)

    rumen("rules", "--project", "till", "--output", "CLAUDE.md")
    stored = {
        "recorded_at": datetime.now(UTC).isoformat(),
        "revision": db.execute("TABLE rumen_alembic_version").fetchone()["version_num"],
        "transcripts": files,
        "tables": {
            name: [r["r"] for r in db.execute(f"SELECT to_jsonb(r) r FROM {name} r")] for name in TABLES
        },
        "rules": rumen("rules")["rules"],
        "block": (home / "CLAUDE.md").read_text(),
    }
    # A source is known by a hash of its path, which the tests replace with that of their own folder.
    place = hashlib.sha256(os.fsencode(home / "projects")).hexdigest()[:12]
    text = json.dumps(stored, ensure_ascii=False).replace(place, "$PLACE").replace(str(home), "$HOME")
    (target / "rules.json").write_text(text + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(sys.argv[2]), Path(folder).resolve())
