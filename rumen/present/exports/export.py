"""`rumen export`: the same rows always give the same bytes, and only at `output`."""

from collections.abc import Sequence
from pathlib import Path

from rumen.errors import BlockedError, UsageError
from rumen.model import StoredInsight, StoredQuestion
from rumen.present.exports import everything, to_aicx, to_astramem, to_memcommit
from rumen.sources.files.disk import expand

FORMATS = ("astramem", "aicx", "memcommit", "jsonl", "markdown")

_SIBLINGS = {"astramem": to_astramem.write, "aicx": to_aicx.write, "memcommit": to_memcommit.write}
_COMPLETE = {"jsonl": everything.write_jsonl, "markdown": everything.write_markdown}


def export(
    format: str, output: Path, insights: Sequence[StoredInsight], questions: Sequence[StoredQuestion]
) -> dict[str, int]:
    """Write the export, and return how many insights and questions were written."""
    if format not in FORMATS:
        raise UsageError(f"There is no export format called {format!r}.", f"Use one of {', '.join(FORMATS)}.")
    if str(output) == "-":
        raise UsageError("An export is not written to stdout.", "Give --output a file's or folder's path.")
    output = expand(str(output))
    try:
        if format in _COMPLETE:
            _COMPLETE[format](output, insights, questions)
            return {"insights": len(insights), "questions": len(questions)}
        # Another tool would serve whatever it is given as true.
        live = _fit_to_share(insights)
        _SIBLINGS[format](output, live)
    except OSError as error:
        raise BlockedError(
            f"Cannot write the export to {output}: {error.strerror}.",
            "Check its permissions and the free space, or choose another --output.",
        ) from None
    return {"insights": len(live), "questions": 0}


def _fit_to_share(insights: Sequence[StoredInsight]) -> list[StoredInsight]:
    """Keep the useful insights, and open ones that do not retell a dismissed recurring problem."""
    dismissed = [row for row in insights if row.kind == "recurring" and row.state == "dismissed"]
    cited = [item for row in dismissed for item in row.evidence]
    told = {item.memory_id for item in cited if item.command is None}
    # A snag is one error of its sessions, and says nothing of their other problems.
    errors = {item.quote for item in cited if item.command is not None}

    def retells(row: StoredInsight) -> bool:
        best = row.evidence[0]
        same_error = best.command is not None and best.quote in errors
        return row.kind == "prior_art" and (same_error or bool(told & {row.session_id, best.memory_id}))

    ours = (row for row in insights if row.kind and row.evidence)
    return [row for row in ours if row.state == "useful" or (row.state == "open" and not retells(row))]
