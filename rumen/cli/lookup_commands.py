"""`rumen related`, `export` and `mcp`."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from rumen.cli.invocation import Invocation, MinSimilarity, Sources, invocation, listing
from rumen.errors import BlockedError, UsageError, install_hint
from rumen.folders import local_choice_file, local_sources_file
from rumen.model.sessions import MAX_TEXT_CHARS
from rumen.wiring.table_reader import HookSettings

if TYPE_CHECKING:
    from rumen.ledger.finding import Row

ExportFormat = Literal["astramem", "aicx", "memcommit", "jsonl", "markdown"]


def related(
    context: typer.Context,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[TEXT]", help="Default: standard input.")
    ] = None,
    project: Annotated[str | None, typer.Option(help="The project that you are working in.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100, help="Show at most this many.")] = 5,
    min_similarity: MinSimilarity = None,
    sources: Sources = None,
    form: Annotated[
        Literal["terminal", "json", "astramem"], typer.Option("--format", help="How to show it.")
    ] = "terminal",
    explain: Annotated[bool, typer.Option("--explain", help="Show each score signal by signal.")] = False,
) -> None:
    """Have I met this before? Looks for prior art now, and writes nothing."""
    from rumen import lookup
    from rumen.present.listings import evidence_lines
    from rumen.privacy.scrub import scrub

    this = invocation(context)
    this.out.as_json |= form == "json"
    this.given(min_similarity=min_similarity, sources=sources)
    text = " ".join(words or ())
    if text == "-" or (not words and not sys.stdin.isatty()):
        text = sys.stdin.buffer.read(4 * MAX_TEXT_CHARS + 1).decode("utf-8-sig", "replace")
    settings = this.source_settings()
    found = lookup.related(settings, text, project, limit, _failure_rows(this))
    for note in found.notes:
        print(f"Note: {note}", file=sys.stderr)
    if form == "astramem":
        from rumen.present.exports.siblings import retrieval_result

        result = retrieval_result(scrub(text[:MAX_TEXT_CHARS]), found.matches)
        this.out.json({"ok": True, "result": result} if this.out.as_json else result)
        return
    nothing = f"No prior art at a similarity of {settings.min_similarity:g} or more."
    if miss := found.near_miss:
        nothing += f" The closest memory scored {miss.similarity:.3f}; a lower --min-similarity shows it."
    entries = (evidence_lines(item, f"{n}.", explained=explain) for n, item in enumerate(found.matches, 1))
    near_miss = miss and {"memory_id": miss.memory_id, "similarity": miss.similarity}
    this.out.result(listing(entries, nothing), matches=found.matches, near_miss=near_miss, notes=found.notes)


def _failure_rows(this: Invocation) -> "list[Row]":
    """A lookup also works with no ledger: before the first run, or on files alone."""
    from rumen.ledger.finding import failure_rows

    if this.embedded == "local" and not Path(local_sources_file()).exists():
        return []
    with suppress(UsageError, BlockedError), this.ledger() as ledger:
        return failure_rows(ledger)
    return []


def export(
    context: typer.Context,
    form: Annotated[ExportFormat, typer.Option("--format", help="What to write.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file; for aicx, the folder.")],
) -> None:
    """Write the insights and questions for a sibling store, or for people and scripts."""
    from rumen.ledger.stored_insights import list_insights, with_answers
    from rumen.ledger.stored_questions import list_questions
    from rumen.present.exports.export import export as write

    this = invocation(context)
    with this.ledger() as ledger:
        insights, questions = with_answers(ledger, list_insights(ledger)), list_questions(ledger)
    counts = write(form, output, insights[::-1], questions[::-1])
    written = ", ".join(f"{name}: {number:,}" for name, number in counts.items())
    this.out.result([f"Wrote {output} ({written})."], format=form, output=str(output), **counts)


def mcp(
    context: typer.Context,
    sources: Sources = None,
    auto: Annotated[
        bool, typer.Option("--auto", help="Choose the database as the hook does, or else --local.")
    ] = False,
    from_setup: Annotated[bool, typer.Option("--from-setup", hidden=True)] = False,  # marks set-up's entries
) -> None:
    """Serve the brief, prior art, questions and feedback to an agent, over stdio."""
    try:
        from rumen.wiring.mcp import build_server
    except ImportError as error:
        raise UsageError(f"The MCP SDK is not installed ({error.name}).", install_hint("mcp")) from None

    this = invocation(context)
    this.given(sources=sources)
    if auto and not (this.embedded or this.database_url):
        this.settings()  # a wrong one is named here, where the hook would be silent
        this.database_url = HookSettings([f"--env-file={this.env_file or ''}"]).url
        if not this.database_url and any(map(os.path.exists, (local_sources_file(), local_choice_file()))):
            this.embedded = "local"
    if not this.embedded:
        this.settings().database()
    build_server(this.source_settings, this.ledger_settings).run()
