"""`rumen brief`."""

import io
import json
import sys
from pathlib import Path
from typing import Annotated, Literal, TextIO

import typer
from rich.console import Console

from rumen.cli.invocation import AllProjects, Project, Since, invocation, moment
from rumen.errors import UsageError
from rumen.present import html, markdown, terminal
from rumen.present.brief import gather_brief, mark_shown
from rumen.present.items import Brief
from rumen.present.views import as_json
from rumen.rules.scope import scope_of

BriefFormat = Literal["terminal", "markdown", "html", "json"]


def brief(
    context: typer.Context,
    form: Annotated[BriefFormat, typer.Option("--format", help="How to show it.")] = "terminal",
    full: Annotated[bool, typer.Option("--full", help="On a terminal, show the evidence too.")] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, max=100_000, help="At most this many of each kind.")
    ] = None,
    project: Project = None,
    all_projects: AllProjects = False,
    since: Since = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write it to this file.")] = None,
    max_chars: Annotated[
        int | None, typer.Option(min=300, help="A size budget, for --format markdown.")
    ] = None,
) -> None:
    this = invocation(context)
    this.out.as_json |= form == "json" and not output
    if max_chars and form != "markdown":
        raise UsageError("--max-chars is for Markdown.", "Add --format markdown.")
    with this.ledger() as ledger:
        if all_projects or not project:
            project = scope_of(ledger, this.settings(), project=project, all_projects=all_projects).project
        on_terminal = form == "terminal" and not this.out.as_json
        most = limit or (terminal.MOST_ITEMS if on_terminal else 5)
        whole = gather_brief(ledger, this.settings(), limit=most, project=project, since=moment(since))
        if on_terminal and not (full or limit):
            whole = terminal.fit(whole)
        shown = markdown.fit(whole, max_chars, program=this.program)
        if output:  # first, because a question that could not be written was not asked
            _write(output, _page(whole, form, max_chars, this.program, full=full))
        shown = mark_shown(ledger, shown)
    if this.out.as_json or output:
        page = (
            {"page": _page(whole, form, max_chars, this.program)}
            if form in ("markdown", "html") and not output
            else {}
        )
        this.out.result([f"Wrote {output}."], **as_json(shown), **page)
    elif form == "terminal":
        print_brief(shown, this.program, full=full)
    else:
        sys.stdout.buffer.write(_page(whole, form, max_chars, this.program).encode())


def _page(brief: Brief, form: BriefFormat, max_chars: int | None, program: str, *, full: bool = False) -> str:
    if form == "terminal":
        print_brief(brief, program, page := io.StringIO(), full=full)
        return page.getvalue()
    if form == "json":
        return json.dumps({"ok": True, **as_json(brief)}) + "\n"
    if form == "html":
        return html.render(brief, program=program)
    return markdown.render(brief, max_chars, program=program)


def print_brief(brief: Brief, program: str, file: TextIO | None = None, *, full: bool = False) -> None:
    Console(file=file).print(terminal.render(brief, program=program, full=full))


def _write(path: Path, page: str) -> None:
    try:
        path.expanduser().write_text(page, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.", "Check --output.") from None
