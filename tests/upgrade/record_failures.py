"""Record a ledger whose accepted rules answer failures of every kind, for `test_failures.py`.

Run it once, with the Python of a release that takes a model's rules, and an empty database with pgvector:

    RELEASE/.venv/bin/python tests/upgrade/record_failures.py DATABASE_URL tests/upgrade/FOLDER

The sessions are made up, and old enough for their agent to have deleted them.
"""

import json
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import psycopg
from psycopg.rows import dict_row
from record_rules import transcript

TABLES = ["rumen_jobs", "rumen_insights", "rumen_questions"]
FOLDER = "/home/ann/code/till"
# Each is a failing command, its output, a telling part of that, and a model's line. Rumen words the first.
SNAGS = [
    ("npm run dev", "Error: Cannot find module 'vite'", "vite", None),
    ("timeout 9 make", "zsh: command not found: timeout", "found: timeout", "There is no `timeout` here."),
    ("ruff check .", "app/cart.py:1:8: F401 `os` imported but unused", "F401", "Drop unused imports."),
    ("go test ./...", "--- FAIL: TestTax (0.01s)\nFAIL", "TestTax", "TestTax needs the rates table."),
    (
        "cargo build",
        "error[E0308]: mismatched types\n --> src/cart.rs:4:9\nerror: could not compile `till`",
        "mismatched",
        "Prices in the cart are cents.",
    ),
    (
        "psql shop",
        "psql: error: connection to server at 127.0.0.1, port 5432 failed: Connection refused",
        "5432",
        "Start the database first.",
    ),
    ("till sync", "Syncing\nThe register is closed for the day", "register", "Open the register to sync."),
    ("cat -A notes", "cat: illegal option -- A\nusage: cat [-belnstuv]", "illegal", "Use `cat -v`."),
]


def main(url, target, home):
    db = psycopg.connect(url, autocommit=True, row_factory=dict_row)
    env = {"HOME": str(home), "DATABASE_URL": url, "RUMEN_SOURCES": f"claude-code:{home}/projects"}

    def rumen(*words, stdin=None):
        command = [sys.executable, "-m", "rumen", *map(str, words), "--json"]
        given = json.dumps(stdin).encode()
        done = subprocess.run(command, env=env, cwd=home, input=given, stdout=subprocess.PIPE, check=True)
        return json.loads(done.stdout)

    files = dict(
        transcript(24 * (32 + session) + 2 * number, command, output, "ls" if line else "npm ci")
        for number, (command, output, _, line) in enumerate(SNAGS)
        for session in range(3)
    )
    for name, rows in files.items():
        (home / "projects" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / "projects" / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    rumen("migrate")
    rumen("run", "--once", "--lookback", "all")
    items = rumen("digest", "--all-projects")["items"]
    worded = [
        {"line": line, "evidence": [item["id"] for item in items if part in item["text"]]}
        for _, _, part, line in SNAGS
        if line
    ]
    assert not rumen("rules", "propose", "--all-projects", stdin={"rules": worded})["refused"]
    for rule in rumen("rules")["rules"]:
        rumen("rules", "accept", rule["id"])
    rumen("rules", "add", "Keep prices in cents.", "--project", "till")
    rumen("run", "--once")

    answers = []
    for number, (command, output, _, _) in enumerate(SNAGS):
        event = {"hook_event_name": "PostToolUseFailure", "session_id": str(number), "cwd": FOLDER}
        event |= {"tool_name": "Bash", "tool_input": {"command": command}, "error": f"Exit code 1\n{output}"}
        told = rumen("hook", stdin=event)["hookSpecificOutput"]["additionalContext"]
        (line,) = (rule["line"] for rule in rumen("rules")["rules"] if rule["line"] in told)
        answers.append({"event": event, "line": line})
    stored = {
        "recorded_at": datetime.now(UTC).isoformat(),
        "revision": db.execute("TABLE rumen_alembic_version").fetchone()["version_num"],
        "transcripts": files,
        "tables": {
            name: [r["r"] for r in db.execute(f"SELECT to_jsonb(r) r FROM {name} r")] for name in TABLES
        },
        "rules": rumen("rules")["rules"],
        "answers": answers,
    }
    # A source is known by a hash of its path, which the tests replace with that of their own folder.
    place, stored["machine"] = stored["tables"]["rumen_insights"][0]["evidence"][0]["place"].split("@")
    text = json.dumps(stored, ensure_ascii=False).replace(place, "$PLACE").replace(str(home), "$HOME")
    (target / "failures.json").write_text(text + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(sys.argv[2]), Path(folder).resolve())
