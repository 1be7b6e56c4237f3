"""A MemCommit log of its own: a schema, then one transaction for each insight."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from rumen.errors import UsageError
from rumen.model import Evidence, StoredInsight
from rumen.present.exports.citations import grounds, title
from rumen.present.exports.writing import holds_only, replace_export, timestamp
from rumen.sources.files.own_exports import WRITER, is_own_log_record
from rumen.sources.siblings.memcommit import canonical, memory_id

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


def write(output: Path, insights: Sequence[StoredInsight]) -> None:
    if output.suffix != ".jsonl":
        raise UsageError(
            f"Rumen writes the log as JSON Lines, and MemCommit would not read {output.name} as that.",
            "End --output in .jsonl.",
        )
    replace_export(output, "memcommit", holds_only(is_own_log_record), _log(insights))


def _log(insights: Sequence[StoredInsight]) -> Iterator[str]:
    """Written afresh each time: appending `retract` would keep the withdrawn quote in the file."""
    lsn, written = count(1), set()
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


def _memories(insight: StoredInsight) -> list[_Memory]:
    evidence = [_evidence(item) for item in insight.evidence]
    body = {
        "text": insight.insight_text,
        "similarity": insight.similarity,
        "projects": list(insight.projects),
    }
    if snag := insight.snag:
        body["snag"] = {
            "error": snag.error,
            "command": snag.command,
            "sessions_hit": snag.sessions_hit,
            "remedy": snag.remedy and asdict(snag.remedy),
        }
    finding = _memory(f"rumen_{insight.kind}", str(insight.id), body, [item["id"] for item in evidence])
    path = f"{WRITER}/{insight.kind}/{insight.id}"
    note = {
        "path": path,
        "title": title(insight),
        "text": "\n\n".join([insight.insight_text, *grounds(insight)]),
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
