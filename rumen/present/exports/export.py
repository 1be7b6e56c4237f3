"""`rumen export`: the same rows always give the same bytes, and only at `output`.

JSON Lines and Markdown hold every insight and question in every state.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rumen.errors import BlockedError, UsageError
from rumen.ledger.stored_rows import Row
from rumen.model.evidence import Evidence, Subject
from rumen.present.exports import siblings
from rumen.present.exports.siblings import how_it_worked
from rumen.present.exports.writing import holds_only, json_line, replace_export
from rumen.present.markdown import escape
from rumen.present.views import as_json
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN
from rumen.sources.files.disk import expand
from rumen.sources.files.own_exports import MARKDOWN_MARK, ROW_SCHEMA_PREFIX, is_own_markdown, is_own_row
from rumen.wording import day


def write_jsonl(output: Path, insights: Sequence[Row], questions: Sequence[Row]) -> None:
    rows = (
        {"schema": f"{ROW_SCHEMA_PREFIX}{'insight' if row.is_insight else 'question'}@1"} | as_json(row)
        for row in (*insights, *questions)
    )
    replace_export(output, "jsonl", holds_only(is_own_row), map(json_line, rows))


def write_markdown(output: Path, insights: Sequence[Row], questions: Sequence[Row]) -> None:
    blocks = [MARKDOWN_MARK, f"# {BRIEF_OPEN}", f"## Insights ({len(insights)})"]
    blocks += ["\n".join(_insight(row)) for row in insights]
    blocks += [f"## Questions ({len(questions)})", *("\n".join(_question(row)) for row in questions)]
    replace_export(output, "markdown", _is_markdown_export, ["\n\n".join([*blocks, BRIEF_CLOSE]), "\n"])


def _is_markdown_export(path: Path) -> bool:
    """Someone's notes below the last line make it theirs."""
    return is_own_markdown(path) and path.read_bytes().rstrip().endswith(BRIEF_CLOSE.encode())


def _insight(row: Row) -> Iterator[str]:
    yield from _top(row)
    yield f"- **Similarity**: {row.similarity:.2f}"
    if snag := row.snag:
        yield f"- **Error** ({snag.sessions_hit} sessions): {escape(snag.error)}"
        yield f"- **Command**: {escape(snag.command)}"
        if snag.remedy:
            yield f"- **Remedy** ({escape(how_it_worked(snag.remedy))}): {escape(snag.remedy.command)}"
    if row.dismiss_reason:
        yield f"- **Dismissed because**: {escape(row.dismiss_reason)}"
    yield from _grounds(row)
    for answer in row.answers:
        yield f"- **Answer** ({day(answer.answered_at)}): {escape(answer.question)} {escape(answer.answer)}"


def _question(row: Row) -> Iterator[str]:
    yield from _top(row)
    if row.context:
        yield f"- **Context**: {escape(row.context)}"
    if row.insight_id:
        yield f"- **Insight**: `{row.insight_id}`"
    yield from _grounds(row)
    if row.answer:
        yield f"- **Answer**{f' ({day(row.answered_at)})' if row.answered_at else ''}: {escape(row.answer)}"


def _top(row: Row) -> Iterator[str]:
    kind = (row.kind or "adopted").replace("_", " ")
    yield from (f"### {day(row.created_at)}: {escape(kind)} ({row.shown_state})", "", escape(row.text), "")
    yield f"- **Id**: `{row.id}`"
    if row.projects:
        yield f"- **Projects**: {escape(', '.join(row.projects))}"


def _grounds(row: Row) -> Iterator[str]:
    if subject := row.subject:
        yield f"- **Session** ({_place(subject)}, `{subject.session_id}`): {escape(subject.quote)}"
    for item in row.evidence:
        source = f"{_place(item)}, `{item.memory_id}`, {item.similarity:.2f}"
        yield f"- **Evidence** ({source}): {escape(item.quote)}"
        if item.command:
            yield f"  - Command: {escape(item.command)}"
        if item.remedy:
            yield f"  - Remedy: {escape(item.remedy)}"
        if item.shared_words:
            yield f"  - Shared words: {escape(', '.join(item.shared_words))}"
    if row.source_memory_ids and not row.evidence:
        yield f"- **Memories**: {', '.join(f'`{id_}`' for id_ in row.source_memory_ids)}"


def _place(item: Evidence | Subject) -> str:
    return escape(", ".join(filter(None, (item.project, day(item.date), item.source))))


FORMATS = ("astramem", "aicx", "memcommit", "jsonl", "markdown")

_SIBLINGS = {
    "astramem": siblings.write_astramem,
    "aicx": siblings.write_aicx,
    "memcommit": siblings.write_memcommit,
}
_COMPLETE = {"jsonl": write_jsonl, "markdown": write_markdown}


def export(format: str, output: Path, insights: Sequence[Row], questions: Sequence[Row]) -> dict[str, int]:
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


def _fit_to_share(insights: Sequence[Row]) -> list[Row]:
    """Keep the useful insights, and open ones that do not retell a dismissed recurring problem."""
    dismissed = [row for row in insights if row.kind == "recurring" and row.state == "dismissed"]
    cited = [item for row in dismissed for item in row.evidence]
    told = {item.memory_id for item in cited if item.command is None}
    # A snag is one error of its sessions, and says nothing of their other problems.
    errors = {item.quote for item in cited if item.command is not None}

    def retells(row: Row) -> bool:
        best = row.evidence[0]
        same_error = best.command is not None and best.quote in errors
        return row.kind == "prior_art" and (same_error or bool(told & {row.session_id, best.memory_id}))

    ours = (row for row in insights if row.kind and row.evidence)
    return [row for row in ours if row.state == "useful" or (row.state == "open" and not retells(row))]
