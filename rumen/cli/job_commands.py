"""`rumen jobs`."""

from typing import Annotated

import typer

from rumen.cli.invocation import invocation
from rumen.cli.options import Limit

_NONE_YET = "No jobs yet. Start with `rumen run --once`."

app = typer.Typer(help="List jobs, and explain a run.")


@app.callback(invoke_without_command=True)
@app.command("list")
def list_(context: typer.Context, limit: Limit = 20) -> None:
    """List jobs, newest first."""
    if context.invoked_subcommand:
        return
    from rumen.ledger.stored_jobs import list_jobs
    from rumen.present.run_summary import job_line

    this = invocation(context)
    with this.ledger() as ledger:
        found = list_jobs(ledger, limit)
    this.out.result([job_line(job) for job in found] or [_NONE_YET], jobs=found)


@app.command()
def show(
    context: typer.Context,
    id_: Annotated[str | None, typer.Argument(metavar="[ID]", help="Default: the newest job.")] = None,
) -> None:
    """Explain, in plain words, the run that a job was part of."""
    from rumen.ledger import stored_jobs
    from rumen.present.run_summary import run_lines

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
