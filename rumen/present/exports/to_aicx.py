"""AICX's v2 cards: one with its sidecar for each insight, all under `store/rumen/`."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from datetime import UTC
from pathlib import Path

from rumen.errors import UsageError
from rumen.model import StoredInsight, text_hash
from rumen.present.exports.citations import grounds, home_project
from rumen.present.exports.writing import encoded, timestamp, write_atomically
from rumen.present.markdown import escape
from rumen.sources.files.own_exports import WRITER
from rumen.sources.siblings.aicx_card import sidecar_of
from rumen.version import __version__

_SIGNAL_TAG = re.compile(r"\[(/?signals)\]", re.IGNORECASE)
_OWN_NAME = re.compile(rf"\d{{4}}_\d{{4}}_{WRITER}_[0-9a-f]{{20}}_001\.(?:md|meta\.json)")
_OWN_START = re.compile(
    rf'---\nproject: {WRITER}/.*\nagent: {WRITER}\n|\{{\n  "id": "{WRITER}/.*\n.*\n  "agent": "{WRITER}",'
)
_MESSAGE_CHARS = 1_000  # AICX's own messages end at 4,000 bytes


def write(output: Path, insights: Sequence[StoredInsight]) -> None:
    if output.exists() and not output.is_dir():
        raise UsageError(f"{output} is not a folder.", "The aicx export is a folder of cards: name a folder.")
    home = output / "store" / WRITER
    files = {home / path: text for insight in insights for path, text in _card(insight).items()}
    inside = os.path.realpath(output)
    for path in files:
        linked_away = not Path(os.path.realpath(path)).is_relative_to(inside)
        if linked_away or (os.path.lexists(path) and not _is_own(path)):
            why = f"leads out of {output} through a link" if linked_away else "is not Rumen's own card"
            raise UsageError(f"{path} {why}, so nothing was written.", "Choose another --output, or move it.")
    output.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        if not path.exists() or path.read_bytes() != encoded(text):
            write_atomically(path, [text])
    if Path(os.path.realpath(home)).is_relative_to(inside):
        for path in sorted(set(_own_files(home)) - files.keys()):
            _remove(path, home)


def _card(insight: StoredInsight) -> dict[Path, str]:
    """The sidecar comes first, so that AICX never finds a new card without one."""
    time = insight.created_at.astimezone(UTC)
    repo = re.sub(r"[^\w.-]+", "-", home_project(insight) or "")[:60].strip(".-") or "global"
    project, date, day = f"{WRITER}/{repo}", f"{time:%Y-%m-%d}", f"{time:%Y_%m%d}"
    text = insight.insight_text
    session = text_hash(str(insight.id))[:20]  # AICX shortens a longer one in the file name
    messages = [text, *grounds(insight)]
    lines = ["---", f"project: {project}", f"agent: {WRITER}", f"date: {date}", "schema: card.v2", "---", ""]
    lines += ["[signals]", "Insight:", f"- {_line(text)}", "[/signals]", ""]
    lines += [f"[{time:%H:%M:%S}] assistant: {_line(message)}" for message in messages]
    card = "\n".join(lines) + "\n"
    sidecar = {
        "id": f"{project}_{WRITER}_{date}_{session}",
        "project": project,
        "agent": WRITER,
        "date": date,
        "session_id": session,
        "kind": "reports",
        "schema_version": 2,
        "source": {"path": f"{WRITER}:{insight.id}"},
        "claim_scope": "session_close",
        "freshness_contract": "historical",
        "verification_state": "not_verified_by_aicx",
        "content_sha256": text_hash(card),
        "signals": [{"kind": "insight", "text": text, "extractor_version": f"{WRITER}@{__version__}"}],
        "completed_at": timestamp(insight.updated_at),
        "tags": [WRITER, insight.kind],
    }
    path = Path(repo, day, "reports", WRITER, f"{day}_{WRITER}_{session}_001.md")
    return {sidecar_of(path): json.dumps(sidecar, ensure_ascii=False, indent=2) + "\n", path: card}


def _line(text: str) -> str:
    """Text that can start neither a message nor a block of signals, nor act as Markdown."""
    return escape(_SIGNAL_TAG.sub(r"(\1)", text)[:_MESSAGE_CHARS])


def _is_own(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not _OWN_NAME.fullmatch(path.name):
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        return bool(_OWN_START.match(stream.read(1_000)))


def _own_files(home: Path) -> Iterator[Path]:
    paths = (Path(folder, name) for folder, _, names in os.walk(home) for name in names)
    return filter(_is_own, paths)


def _remove(path: Path, home: Path) -> None:
    path.unlink()
    with contextlib.suppress(OSError):  # the first folder that is not empty ends it
        for folder in path.parents:
            if folder.is_relative_to(home):
                folder.rmdir()
