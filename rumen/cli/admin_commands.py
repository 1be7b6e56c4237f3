"""Looking after an installation: `rumen migrate`, `doctor`, `hook`, `refresh` and `jobs`."""

from typing import Annotated

import typer

from rumen.cli.invocation import Limit, Sources, invocation


def migrate(
    context: typer.Context,
    sql: Annotated[bool, typer.Option("--sql", help="Print the SQL instead. Needs no database.")] = False,
) -> None:
    """Create Rumen's three tables, or adopt the TypeScript Rumen's with their rows."""
    from rumen.ledger import migrations
    from rumen.postgres import Server
    from rumen.text.phrases import count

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
    """Check the connection, the store, the privileges and recent runs."""
    from rumen.doctor import examine

    this = invocation(context)
    this.given(sources=sources)
    ledger = this.ledger_settings()
    no_source = this.embedded == "local" and not this.sources()
    checks = examine(None if no_source else this.source_settings(), ledger)
    width = max(len(check.name) for check in checks.all)
    lines = (f"{check.level:<4}  {check.name:<{width}}  {check.detail}" for check in checks.all)
    this.out.result(lines, ok=not checks.exit_code, checks=[check.as_dict() for check in checks.all])
    raise typer.Exit(checks.exit_code)


def hook(
    agent: Annotated[
        str | None, typer.Option(help="claude, codex, gemini or opencode. Default: by the event.")
    ] = None,
) -> None:
    """Answer one event of an agent on stdin with your accepted rules, or nothing. Always exits 0."""
    # Declared for `--help`. main.py starts the hook itself, before typer is loaded.


def refresh(context: typer.Context) -> None:
    """Bring the table that this machine's hook answers from up to date."""
    from rumen.text.phrases import count
    from rumen.wiring.table_writer import refresh_hook_table

    this = invocation(context)
    with this.ledger() as ledger:
        known = refresh_hook_table(ledger, this.ledger_settings())
    this.out.result([f"The hook has a rule for {count(known, 'failure')}."], failures=known)


_NONE_YET = "No jobs yet. Start with `rumen run --once`."

jobs = typer.Typer(help="List jobs, and explain a run.")


@jobs.callback(invoke_without_command=True)
@jobs.command("list")
def jobs_list(context: typer.Context, limit: Limit = 20) -> None:
    """List jobs, newest first."""
    if context.invoked_subcommand:
        return
    from rumen.ledger.stored_jobs import list_jobs
    from rumen.present.listings import job_line

    this = invocation(context)
    with this.ledger() as ledger:
        found = list_jobs(ledger, limit)
    this.out.result([job_line(job) for job in found] or [_NONE_YET], jobs=found)


@jobs.command("show")
def show_job(
    context: typer.Context,
    id_: Annotated[str | None, typer.Argument(metavar="[ID]", help="Default: the newest job.")] = None,
) -> None:
    """Explain, in plain words, the run that a job was part of."""
    from rumen.ledger import stored_jobs
    from rumen.present.listings import run_lines

    this = invocation(context)
    with this.ledger() as ledger:
        job = (
            stored_jobs.get_job(ledger, id_)
            if id_
            else stored_jobs.last_job(ledger, ours=True) or stored_jobs.last_job(ledger)
        )
        run = stored_jobs.run_of(ledger, job) if job else []
    explanation = list(run_lines(run)) if run else [_NONE_YET]
    this.out.result(explanation, job=job, run=run, explanation=explanation)
