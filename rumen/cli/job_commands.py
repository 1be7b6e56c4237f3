"""`rumen jobs`."""

from typing import Annotated

import typer

from rumen.cli.invocation import Limit, invocation
from rumen.ledger import stored_jobs
from rumen.ledger.stored_jobs import list_jobs
from rumen.present.listings import job_line, run_lines

_NONE_YET = "No jobs yet. Start with `rumen run --once`."


jobs = typer.Typer()


@jobs.callback(invoke_without_command=True)
@jobs.command("list")
def jobs_list(context: typer.Context, limit: Limit = 20) -> None:
    """List jobs, newest first."""
    if context.invoked_subcommand:
        return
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
