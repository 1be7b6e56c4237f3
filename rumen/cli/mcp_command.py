"""`rumen mcp`. Every session of an agent starts it, so it imports no database driver."""

from typing import Annotated

import typer

from rumen.cli.invocation import Sources, invocation
from rumen.errors import UsageError, install_hint
from rumen.wiring.table_reader import HookSettings


def mcp(
    context: typer.Context,
    sources: Sources = None,
    auto: Annotated[
        bool, typer.Option("--auto", help="Choose the database as the hook does, or else --local.")
    ] = False,
    from_setup: Annotated[bool, typer.Option("--from-setup", hidden=True)] = False,  # marks set-up's entries
) -> None:
    try:
        from rumen.wiring.mcp import build_server
    except ImportError as error:
        raise UsageError(f"The MCP SDK is not installed ({error.name}).", install_hint("mcp")) from None

    this = invocation(context)
    this.given(sources=sources)
    if auto and not (this.embedded or this.database_url):
        this.settings()  # a wrong one is named here, where the hook would be silent
        this.use_database(HookSettings([f"--env-file={this.env_file or ''}"]).database)
    elif not this.embedded and this.is_local_by_default():
        this.embedded = "local"
    if not this.embedded:
        this.settings().database()
    build_server(this.source_settings, this.ledger_settings).run()
