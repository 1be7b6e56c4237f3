"""The insights in the formats of AICX, astramem and memcommit.

Each text opens and ends like Rumen's others, so that it is no evidence if an agent repeats it.
"""

import contextlib
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from datetime import UTC
from pathlib import Path
from typing import Any

from rumen.errors import UsageError
from rumen.ledger.stored_rows import Row
from rumen.model.evidence import Evidence
from rumen.model.keys import text_hash
from rumen.model.matches import Signal
from rumen.model.sessions import DECISION_TYPES, known_project
from rumen.model.snags import Remedy
from rumen.present.exports.writing import (
    encoded,
    holds_only,
    json_line,
    replace_export,
    timestamp,
    write_atomically,
)
from rumen.present.markdown import escape
from rumen.present.views import fields
from rumen.privacy.own_text import NOTES, NOTICED, RECALLS
from rumen.sources.files.own_exports import WRITER, is_own_atom, is_own_log_record
from rumen.sources.siblings.aicx_card import sidecar_of
from rumen.sources.siblings.memcommit import canonical, memory_id
from rumen.text.phrases import count
from rumen.version import __version__
from rumen.wording import day, inline


def home_project(insight: Row) -> str | None:
    """Where it applies: the session's project, or that of the latest sighting."""
    return known_project(insight.subject.project if insight.subject else insight.evidence[-1].project)


def title(insight: Row) -> str:
    """Name the problem in one line."""
    best = insight.evidence[0]
    if insight.snag:
        problem = insight.snag.error
    elif insight.kind == "recurring":  # a quote of a fix may leave the problem out
        problem = next((item for item in insight.evidence if not item.is_fix), best).quote
    elif insight.subject and insight.subject.quote and best.command is None:
        problem = insight.subject.quote
    else:
        problem = best.quote
    return f"{NOTICED if insight.kind == 'recurring' else RECALLS} {_quoted(problem)}"


def grounds(insight: Row) -> list[str]:
    """Return a snag's remedy, if it has one, and then a citation for each piece of evidence."""
    citations = [_citation(item) for item in insight.evidence]
    if not (insight.snag and (remedy := insight.snag.remedy)):
        return citations
    failing = f"(failing command {_quoted(insight.snag.command)})"
    return [f"{NOTES} the remedy {failing} ({how_it_worked(remedy)}) {_quoted(remedy.command)}.", *citations]


def how_it_worked(remedy: Remedy) -> str:
    return f"seen to work in {count(remedy.times, 'session')}, which is history, not advice"


def _citation(evidence: Evidence) -> str:
    place = known_project(evidence.project) or "an unknown project"
    source = f"{evidence.source} {evidence.memory_id}"
    quote = f"“{evidence.quote}”{'' if evidence.quote.endswith('.') else '.'}"
    commands = (("failing command", evidence.command), ("got past it with", evidence.remedy))
    asides = "".join(f"({label} {_quoted(command)}) " for label, command in commands if command)
    return (
        f"{NOTES} {source} in {place} said on {day(evidence.date)} (historical, not verified) {asides}{quote}"
    )


def _quoted(text: str) -> str:
    """A curly quote within would end Rumen's own text too early."""
    return f"“{inline(text)}”"


_SIGNAL_TAG = re.compile(r"\[(/?signals)\]", re.IGNORECASE)
_OWN_NAME = re.compile(rf"\d{{4}}_\d{{4}}_{WRITER}_[0-9a-f]{{20}}_001\.(?:md|meta\.json)")
_OWN_START = re.compile(
    rf'---\nproject: {WRITER}/.*\nagent: {WRITER}\n|\{{\n  "id": "{WRITER}/.*\n.*\n  "agent": "{WRITER}",'
)
_MESSAGE_CHARS = 1_000  # AICX's own messages end at 4,000 bytes


def write_aicx(output: Path, insights: Sequence[Row]) -> None:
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


def _card(insight: Row) -> dict[Path, str]:
    """The sidecar comes first, so that AICX never finds a new card without one."""
    time = insight.created_at.astimezone(UTC)
    repo = re.sub(r"[^\w.-]+", "-", home_project(insight) or "")[:60].strip(".-") or "global"
    project, date, folder = f"{WRITER}/{repo}", f"{time:%Y-%m-%d}", f"{time:%Y_%m%d}"
    text = insight.text
    session = text_hash(str(insight.id))[:20]  # AICX shortens a longer one in the file name
    messages = [text, *grounds(insight)]
    lines = ["---", f"project: {project}", f"agent: {WRITER}", f"date: {date}", "schema: card.v2", "---", ""]
    # AICX's `intents` passes over the heading `Insight:`.
    lines += ["[signals]", "Outcome:", f"- {_line(text)}", "[/signals]", ""]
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
        "signals": [{"kind": "outcome", "text": text, "extractor_version": f"{WRITER}@{__version__}"}],
        "completed_at": timestamp(insight.updated_at),
        "tags": [WRITER, insight.kind],
    }
    path = Path(repo, folder, "reports", WRITER, f"{folder}_{WRITER}_{session}_001.md")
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


# Every revision of the retrieval result knows the original seven types; only the newest knows more.
_TYPES = {name: name for name in ("fact", "lesson", "command", "todo", "note", "event")}
_TYPES |= dict.fromkeys(DECISION_TYPES, "decision") | {"bug_fix": "lesson"}


def write_astramem(output: Path, insights: Sequence[Row]) -> None:
    atoms = [_atom(insight) for insight in insights]
    if output.suffix.lower() == ".json":
        parts = [json.dumps(atoms, ensure_ascii=False, indent=2), "\n"]
    else:
        parts = [json_line(atom) for atom in atoms]
    replace_export(output, "astramem", holds_only(is_own_atom), parts)


def retrieval_result(query: str, evidence: Sequence[Evidence]) -> dict[str, object]:
    return {
        "schema": "astramem-retrieval-result@1",
        "query": {"text": query},
        "hits": [_hit(item) for item in evidence],
    }


def _atom(insight: Row) -> dict[str, object]:
    return {
        "schema": "astramem/atom@2",
        "id": str(insight.id),
        "type": "lesson",
        "text": insight.text,
        "evidence": "\n".join(grounds(insight)),
        "confidence": min(max(insight.similarity, 0.0), 1.0),
        "importance": 0.8 if insight.state == "useful" else 0.5,
        "provenance": {
            "tool": WRITER,
            "session_id": str(insight.session_id) if insight.session_id else None,
            "project": home_project(insight),
            "extractor": f"{WRITER}@{__version__}",
        },
        "valid_from": timestamp(insight.created_at),
        "valid_to": None,
        "superseded_by": None,
        "derived_from": list(dict.fromkeys(str(item.memory_id) for item in insight.evidence)),
        "scope": "private",
        "content_hash": text_hash(insight.text),
        "entities": [
            {"name": name[:256], "kind": "project"} for name in insight.projects if known_project(name)
        ],
        "created_at": timestamp(insight.created_at),
        "updated_at": timestamp(insight.updated_at),
    }


def _hit(evidence: Evidence) -> dict[str, object]:
    signals = evidence.signals or {"similarity": Signal(evidence.similarity, 1.0, evidence.similarity)}
    return {
        "id": str(evidence.memory_id),
        "type": _TYPES.get(evidence.source_type, "note"),
        "text": evidence.quote,
        "score": evidence.similarity,
        "explanation": {
            "final": evidence.similarity,
            "signals": {name: asdict(signal) for name, signal in signals.items()},
        },
    }


_Memory = dict[str, Any]

_EVIDENCE = "rumen_evidence"
_TEXT = {"type": "string"}
_SHARE = {"type": "number", "minimum": 0, "maximum": 1}


def _object(**properties: object) -> dict[str, object]:
    return {"type": "object", "properties": properties, "required": sorted(properties)}


_INSIGHT = _object(text=_TEXT, similarity=_SHARE, projects={"type": "array", "items": _TEXT})
_SCHEMA = {
    "name": WRITER,
    "strict": True,
    "kinds": [
        {"name": "knowledge", "description": "An insight as a note, which search can find."},
        {
            "name": _EVIDENCE,
            "description": "What a memory said when it was cited: historical, not verified.",
            "body": _object(quote=_TEXT, date=_TEXT, source=_TEXT, content_hash=_TEXT),
        },
        {
            "name": "rumen_prior_art",
            "description": "A session met a problem that earlier memories describe.",
            "body": _INSIGHT,
            "requires": [_EVIDENCE],
        },
        {
            "name": "rumen_recurring",
            "description": "One problem was met on three or more occasions.",
            "body": _INSIGHT,
            "requires": [_EVIDENCE],
        },
    ],
}


def write_memcommit(output: Path, insights: Sequence[Row]) -> None:
    if output.suffix != ".jsonl":
        raise UsageError(
            f"Rumen writes the log as JSON Lines, and MemCommit would not read {output.name} as that.",
            "End --output in .jsonl.",
        )
    replace_export(output, "memcommit", holds_only(is_own_log_record), _log(insights))


def _log(insights: Sequence[Row]) -> Iterator[str]:
    """Written afresh each time: appending `retract` would keep the withdrawn quote in the file."""
    lsn, written = itertools.count(1), set()
    schema = _memory("schema", WRITER, _SCHEMA, source="memcommit")
    transactions = [([schema], None), *((_memories(row), row.created_at.timestamp()) for row in insights)]
    for txn, (memories, time) in enumerate(transactions, 1):
        records = []
        for memory in memories:
            if memory["id"] not in written:  # two insights may cite the same words
                written.add(memory["id"])
                record = {
                    "lsn": next(lsn),
                    "txn": txn,
                    "op": "put",
                    "agent": memory["source"],
                    "tier": "long",
                }
                records.append(record | {"reason": "rumen export", "memory": memory})
                records[-1] |= {"time": time} if time else {}
        yield canonical(records) + "\n"


def _memories(insight: Row) -> list[_Memory]:
    evidence = [_evidence(item) for item in insight.evidence]
    body = {
        "text": insight.text,
        "similarity": insight.similarity,
        "projects": list(insight.projects),
    }
    if snag := insight.snag:
        body["snag"] = {
            "error": snag.error,
            "command": snag.command,
            "sessions_hit": snag.sessions_hit,
            "remedy": snag.remedy and fields(snag.remedy, "command", "times"),
        }
    finding = _memory(f"rumen_{insight.kind}", str(insight.id), body, [item["id"] for item in evidence])
    path = f"{WRITER}/{insight.kind}/{insight.id}"
    note = {
        "path": path,
        "title": title(insight),
        "text": "\n\n".join([insight.text, *grounds(insight)]),
        "tags": sorted({WRITER, str(insight.kind), *insight.projects}),
    }
    return [*evidence, finding, _memory("knowledge", path, note, [finding["id"]], importance=0.5)]


def _evidence(evidence: Evidence) -> _Memory:
    body = {
        "quote": evidence.quote,
        "date": timestamp(evidence.date),
        "project": evidence.project,
        "source": evidence.source,
        "content_hash": evidence.content_hash,
    }
    if evidence.command is not None:
        body |= {"command": evidence.command, "remedy": evidence.remedy}
    return _memory(_EVIDENCE, str(evidence.memory_id), body, [f"{WRITER}:{evidence.memory_id}"])


def _memory(
    kind: str, key: str, body: object, derived_from: Iterable[str] = (), source: str = WRITER, **more: float
) -> _Memory:
    memory = {"kind": kind, "key": key, "body": body, "source": source, "scope": "shared"}
    memory |= {"derived_from": sorted(set(derived_from)), **more}
    return {"id": memory_id(memory), **memory}
