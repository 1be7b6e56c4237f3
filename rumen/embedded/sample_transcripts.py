"""Made-up Claude Code transcripts for the demo, with one snag and one instruction that keep coming up."""

import json
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import NAMESPACE_URL, uuid5

from rumen.folders import data_home

_FOLDER = "/home/sam/code/billing"
# The request, the module that it changes, and whether the agent ran the tests before it installed anything.
_SESSIONS = (
    ("Add a purchase order field to quotes.", "quotes", True),
    ("Let accountants download a statement as a spreadsheet.", "statements", False),
    ("Show the reverse charge notice for customers abroad.", "notices", True),
    ("Support seats that are added in the middle of a month.", "seats", True),
    ("Rename the trial plan to Starter.", "plans", False),
    ("Send a receipt after a bank transfer arrives.", "receipts", True),
)
_REMINDERS = {
    "quotes": "Good. Put that in the changelog too.",
    "statements": "Did you note this in CHANGELOG.md?",
    "seats": "you forgot the changelog again",
    "receipts": "Fine, but add a changelog entry before you stop.",
}
# A model wrote this answer for these sessions. The digest's ids follow from the words above.
RECORDED_ANSWER = """{"rules": [{
    "line": "Add an entry to `CHANGELOG.md` with every change, before you report it as done.",
    "evidence": ["s6hcxg", "smfso4", "ssdhdx", "sys26p"]
}]}"""


def sample_source() -> str:
    return f"claude-code:{_home()}"


def write_sample() -> None:
    """Afresh each time, because the sample ages."""
    shutil.rmtree(_home(), ignore_errors=True)
    folder = _home() / _FOLDER.replace("/", "-")
    folder.mkdir(parents=True)
    for number, (request, module, slips) in enumerate(_SESSIONS):
        session = str(uuid5(NAMESPACE_URL, f"rumen:sample:{module}"))
        start = datetime.now(UTC) - timedelta(days=2 * (len(_SESSIONS) - number) - 1)
        common = {"sessionId": session, "cwd": _FOLDER}
        rows = (
            common
            | {"type": role, "timestamp": (start + timedelta(minutes=at)).isoformat()}
            | {"message": {"role": role, "content": content}}
            for at, (role, content) in enumerate(_messages(request, module, slips=slips))
        )
        (folder / f"{session}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def _messages(request: str, module: str, *, slips: bool) -> Iterator[tuple[str, object]]:
    slip = [("make test", "ModuleNotFoundError: No module named 'pytest'", True), ("uv sync", "", False)]
    calls = [*slip * slips, ("make test", "8 passed in 0.41s", False)]
    yield "user", request
    for number, (command, output, failed) in enumerate(calls):
        id_ = f"{module}:{number}"
        yield "assistant", [{"type": "tool_use", "id": id_, "name": "Bash", "input": {"command": command}}]
        yield "user", [{"type": "tool_result", "tool_use_id": id_, "content": output, "is_error": failed}]
    yield "assistant", "Done, and the tests pass."
    if module in _REMINDERS:
        yield "user", _REMINDERS[module]
        yield "assistant", "Added."


def _home() -> Path:
    return Path(data_home()) / "demo-transcripts"
