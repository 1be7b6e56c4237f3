"""`rumen hook` and `rumen refresh`."""

from typing import Annotated

import typer

from rumen.cli.invocation import invocation
from rumen.text.phrases import count
from rumen.wiring.table_writer import refresh_hook_table


def hook(
    agent: Annotated[
        str | None, typer.Option(help="claude, codex, gemini or opencode. Default: by the event.")
    ] = None,
) -> None:
    """Declared for `--help`. main.py starts the hook itself, before typer is loaded."""


def refresh(context: typer.Context) -> None:
    this = invocation(context)
    with this.ledger() as ledger:
        known = refresh_hook_table(ledger, this.ledger_settings())
    this.out.result([f"The hook has a rule for {count(known, 'failure')}."], failures=known)
