"""AstraMem's atom@2, and its retrieval result."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from rumen.model import DECISION_TYPES, Evidence, Signal, StoredInsight, known_project, text_hash
from rumen.present.exports.citations import grounds, home_project
from rumen.present.exports.writing import holds_only, json_line, replace_export, timestamp
from rumen.sources.files.own_exports import WRITER, is_own_atom
from rumen.version import __version__

# Every revision of the retrieval result knows the original seven types; only the newest knows more.
_TYPES = {name: name for name in ("fact", "lesson", "command", "todo", "note", "event")}
_TYPES |= dict.fromkeys(DECISION_TYPES, "decision") | {"bug_fix": "lesson"}


def write(output: Path, insights: Sequence[StoredInsight]) -> None:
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


def _atom(insight: StoredInsight) -> dict[str, object]:
    return {
        "schema": "astramem/atom@2",
        "id": str(insight.id),
        "type": "lesson",
        "text": insight.insight_text,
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
        "content_hash": text_hash(insight.insight_text),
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
