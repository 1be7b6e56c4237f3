"""`rumen migrate` and `rumen doctor`."""

from typing import Annotated

import typer

from rumen.cli.invocation import Sources, invocation
from rumen.doctor import examine
from rumen.ledger import migrations
from rumen.postgres import Server
from rumen.text.phrases import count


def migrate(
    context: typer.Context,
    sql: Annotated[bool, typer.Option("--sql", help="Print the SQL instead. Needs no database.")] = False,
) -> None:
    this = invocation(context)
    if sql:
        script = migrations.migration_sql()
        this.out.result([script], sql=script)
        return
    done = migrations.migrate(Server.of(this.ledger_settings()))
    lines = [f"Rumen's tables are {'now' if done.applied else 'already'} at migration {done.revision}."]
    if done.adopted_insights is not None:
        lines.append(
            f"The TypeScript Rumen's tables were adopted, with {count(done.adopted_insights, 'insight')}."
        )
    this.out.result(lines, **vars(done))


def doctor(context: typer.Context, sources: Sources = None) -> None:
    this = invocation(context)
    this.given(sources=sources)
    ledger = this.ledger_settings()
    no_source = this.embedded == "local" and not this.sources()
    checks = examine(None if no_source else this.source_settings(), ledger)
    width = max(len(check.name) for check in checks.all)
    lines = (f"{check.level:<4}  {check.name:<{width}}  {check.detail}" for check in checks.all)
    this.out.result(lines, ok=not checks.exit_code, checks=[check.as_dict() for check in checks.all])
    raise typer.Exit(checks.exit_code)

    # Declared for `--help`. main.py starts the hook itself, before typer is loaded.
