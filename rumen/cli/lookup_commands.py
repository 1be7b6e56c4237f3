"""`rumen related`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from rumen import lookup
from rumen.cli.invocation import Invocation, MinSimilarity, Sources, invocation
from rumen.cli.output import listing
from rumen.errors import BlockedError, UsageError
from rumen.folders import local_sources_file
from rumen.model.sessions import MAX_TEXT_CHARS
from rumen.present.exports.siblings import retrieval_result
from rumen.present.listings import evidence_lines
from rumen.privacy.scrub import scrub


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
    this = invocation(context)
    this.out.as_json |= form == "json"
    this.given(min_similarity=min_similarity, sources=sources)
    text = " ".join(words or ())
    if text == "-" or (not words and not sys.stdin.isatty()):
        text = sys.stdin.buffer.read(4 * MAX_TEXT_CHARS + 1).decode("utf-8-sig", "replace")
    settings = this.source_settings()
    found = lookup.related(settings, text, project, limit, _stored(this))
    for note in found.notes:
        print(f"Note: {note}", file=sys.stderr)
    if form == "astramem":
        result = retrieval_result(scrub(text[:MAX_TEXT_CHARS]), found.matches)
        this.out.json({"ok": True, "result": result} if this.out.as_json else result)
        return
    nothing = f"No prior art at a similarity of {settings.min_similarity:g} or more."
    if miss := found.near_miss:
        nothing += f" The closest memory scored {miss.similarity:.3f}; a lower --min-similarity shows it."
    entries = (evidence_lines(item, f"{n}.", explained=explain) for n, item in enumerate(found.matches, 1))
    near_miss = miss and {"memory_id": miss.memory_id, "similarity": miss.similarity}
    this.out.result(listing(entries, nothing), matches=found.matches, near_miss=near_miss, notes=found.notes)


def _stored(this: Invocation) -> lookup.Stored:
    """A lookup also works with no ledger: before the first run, or on files alone."""
    if this.embedded == "local" and not Path(local_sources_file()).exists():
        return lookup.Stored()
    with suppress(UsageError, BlockedError), this.ledger() as ledger:
        return lookup.Stored.of(ledger)
    return lookup.Stored()
