"""`rumen hook` and `rumen refresh`."""

import typer

from rumen.cli.invocation import invocation


def hook() -> None:
    """Answer one Claude Code hook event on stdin with what worked before, or nothing. Always exits 0."""
    # Declared for `--help`. main.py starts the hook itself, before typer is loaded.


def refresh(context: typer.Context) -> None:
    """Bring the table that this machine's hook answers from up to date."""
    from rumen.text.phrases import count
    from rumen.wiring.table_writer import refresh_hook_table

    this = invocation(context)
    with this.ledger() as ledger:
        sources = this.source_settings() if this.sources() else None
        known = refresh_hook_table(ledger, this.ledger_settings(), sources)
    this.out.result([f"The hook knows {count(known, 'failure')}."], failures=known)
