"""`rumen brief` and `rumen review`."""

import io
import json
import sys
from pathlib import Path
from typing import Annotated, Literal, TextIO

import typer

from rumen.cli.invocation import AllProjects, Limit, Project, Since, invocation, moment
from rumen.errors import UsageError
from rumen.model.brief import Brief
from rumen.text.phrases import count

BriefFormat = Literal["terminal", "markdown", "html", "json"]
_WITHOUT_A_TERMINAL = (
    "list --state proposed",
    "accept ID [--line TEXT] [--everywhere]",
    "reject ID",
    "--output FILE",
)


def brief(
    context: typer.Context,
    form: Annotated[BriefFormat, typer.Option("--format", help="How to show it.")] = "terminal",
    limit: Limit = 5,
    project: Project = None,
    since: Since = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write it to this file.")] = None,
    max_chars: Annotated[
        int | None, typer.Option(min=300, help="A size budget, for --format markdown.")
    ] = None,
) -> None:
    """The morning page: proposed rules, rules that are not working, fixes and open questions."""
    from rumen.present import markdown
    from rumen.present.brief import gather_brief, mark_shown

    this = invocation(context)
    this.out.as_json |= form == "json" and not output
    if max_chars and form != "markdown":
        raise UsageError("--max-chars is for Markdown.", "Add --format markdown.")
    with this.ledger() as ledger:
        whole = gather_brief(ledger, this.settings(), limit=limit, project=project, since=moment(since))
        shown = markdown.fit(whole, max_chars, program=this.program)
        if output:  # first, because a question that could not be written was not asked
            _write(output, _page(whole, form, max_chars, this.program))
        shown = mark_shown(ledger, shown)
    if this.out.as_json or output:
        page = (
            {"page": _page(whole, form, max_chars, this.program)}
            if form in ("markdown", "html") and not output
            else {}
        )
        this.out.result([f"Wrote {output}."], **_fields(shown), **page)
    elif form == "terminal":
        print_brief(shown, this.program)
    else:
        sys.stdout.buffer.write(_page(whole, form, max_chars, this.program).encode())


def _fields(brief: Brief) -> dict[str, object]:
    from pydantic_core import to_jsonable_python

    values: dict[str, object] = to_jsonable_python(brief)
    return values


def _page(brief: Brief, form: BriefFormat, max_chars: int | None, program: str) -> str:
    from rumen.present import html, markdown

    if form == "terminal":
        print_brief(brief, program, page := io.StringIO())
        return page.getvalue()
    if form == "json":
        return json.dumps({"ok": True, **_fields(brief)}) + "\n"
    if form == "html":
        return html.render(brief, program=program)
    return markdown.render(brief, max_chars, program=program)


def print_brief(brief: Brief, program: str, file: TextIO | None = None) -> None:
    from rich.console import Console

    from rumen.present import terminal

    Console(file=file).print(terminal.render(brief, program=program))


def _write(path: Path, page: str) -> None:
    try:
        path.expanduser().write_text(page, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.", "Check --output.") from None


def review(context: typer.Context, project: Project = None, all_projects: AllProjects = False) -> None:
    """Go through the proposed rules: one key accepts, edits, rejects or skips each."""
    from rumen.ledger.stored_rules import list_rules
    from rumen.rules.scope import scope_of

    this = invocation(context)
    with this.ledger() as ledger:
        scope = scope_of(ledger, this.settings(), project=project, all_projects=all_projects)
        proposals = list_rules(ledger, states=["proposed"], projects=scope.names)
        elsewhere = len(list_rules(ledger, states=["proposed"])) - len(proposals)
    where = f" in {scope.project}" if scope.project else ""
    lines = [f"{count(len(proposals), 'proposal') if proposals else 'No proposals'} to review{where}."]
    others = (
        [f"Other projects have {elsewhere}: `{this.program} review --all-projects`."] if elsewhere else []
    )
    if proposals and sys.stdin.isatty() and sys.stdout.isatty() and not this.out.as_json:
        from rumen.cli.review import review_rules

        review_rules(this, scope, proposals)
        this.out.result(others)
        return
    commands = [f"{this.program} rules {words}" for words in _WITHOUT_A_TERMINAL]
    if proposals:
        lines += ["The review needs a terminal. Without one, use:", *(f"  {line}" for line in commands)]
    this.out.result([*lines, *others], rules=proposals, commands=commands)
