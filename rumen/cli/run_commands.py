"""`rumen run`, and the single run that `scan`, `demo` and `setup` start too."""

import json
import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Annotated

import structlog
import typer

from rumen.atomic import replacing
from rumen.cli.invocation import Invocation, MinSimilarity, Sources, invocation
from rumen.cli.output import listing, progress_bar
from rumen.errors import OutageError, RumenError, UsageError
from rumen.folders import cache_folder, local_sources_file
from rumen.ledger.access import open_ledger
from rumen.ledger.stored_insights import list_insights
from rumen.present.listings import report_lines
from rumen.privacy.scrub import plain
from rumen.run.job import Options, run_job, stop_on_signals
from rumen.run.notify import ping
from rumen.run.privacy_checks import refuse_near_misses
from rumen.run.report import RunReport
from rumen.settings import Settings
from rumen.sources.kinds import from_anywhere, usual_histories
from rumen.sources.opening import open_library
from rumen.wiring.agents import MODULES, agent_named, last_heard_file
from rumen.wiring.table_reader import HIDING
from rumen.wiring.table_writer import as_strict_as_the_table

_EARLY_SNAGS = 3


def run(
    context: typer.Context,
    once: Annotated[bool, typer.Option("--once", help="Run now, and end.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Write nothing; show the ten best insights.")
    ] = False,
    redo: Annotated[bool, typer.Option("--redo", help="Also take sessions that are done or parked.")] = False,
    background: Annotated[bool, typer.Option("--background", hidden=True)] = False,  # a session has ended
    lookback: Annotated[
        str | None, typer.Option(help="Such as 72h (the default) or 30d; all backfills.")
    ] = None,
    min_similarity: MinSimilarity = None,
    max_sessions: Annotated[int | None, typer.Option(help="Take at most this many sessions a run.")] = None,
    sources: Sources = None,
    schedule: Annotated[str | None, typer.Option(help="Crontab syntax. Default: '0 3 * * *'.")] = None,
    timezone: Annotated[str | None, typer.Option(help="The schedule's zone. Default: the machine's.")] = None,
) -> None:
    if not once and (dry_run or redo):
        raise UsageError("--dry-run and --redo are for a single run.", "Add --once.")
    this = invocation(context)
    this.given(min_similarity=min_similarity, max_sessions=max_sessions, sources=sources)
    this.given(schedule=schedule, timezone=timezone)
    if background:
        _prepare_background_run(this)
    if lookback is not None:
        this.settings(lookback=lookback)  # refused now, rather than at three in the morning
    options = Options(lookback, redo, dry_run, prose_daily=background, stop=stop_on_signals())
    if not once:
        _serve(this, options)
        return
    report = run_once(this, options)
    values = report.as_dict()
    best = ([f"{row['confidence']:.2f}  {row['insight_text']}"] for row in report.preview)
    this.out.result([*report_lines(values), *(["", *listing(best)] if report.preview else [])], **values)
    raise typer.Exit(0 if report.ok else 1)


def sources_to_read(
    this: Invocation, kinds: Collection[str] | None = None, *, also_new: bool = False
) -> tuple[str, ...]:
    """The sources that are set. Else those of the last local run, and the usual histories of `kinds`."""
    known = this.sources()
    if this.settings().sources and not also_new:
        return known
    new = set(usual_histories()) - {spec.partition(":")[0] for spec in known}
    return (*known, *sorted(kind for kind in new if kinds is None or kind in kinds))


def read_all_history(this: Invocation, stop: Event | None = None) -> RunReport:
    """The first backfill. It calls no monitor, webhook or model."""
    this.flags |= {"healthcheck_url": None, "webhook_url": None, "llm": "off", "learn": "off"}
    if this.embedded:
        this.flags["embeddings"] = "none"
    return run_once(
        this, Options("all", stop=stop or stop_on_signals(), after_snags=lambda: _print_snags(this))
    )


def _print_snags(this: Invocation) -> None:
    """Print the commonest snags, which are known well before the prose has been compared."""
    with this.ledger() as ledger:
        found = list_insights(ledger, states=["open"], kind="recurring")
    snags = sorted((row.snag for row in found if row.snag), key=lambda snag: -snag.sessions_hit)
    if snags and not this.out.as_json:
        lines = [f"  {snag.sessions_hit} sessions: {snag.error}" for snag in snags[:_EARLY_SNAGS]]
        print(
            plain("\n".join(["Errors that recur most:", *lines, "Now comparing the sessions."])),
            file=sys.stderr,
        )


def _prepare_background_run(this: Invocation) -> None:
    """An agent's environment may lack a privacy setting. And a monitor must hear of nightly runs only."""
    cache = Path(cache_folder(None if this.embedded else this.settings().database()))
    strict = as_strict_as_the_table(this.settings(), cache)
    this.flags |= strict.model_dump(include={*HIDING, "project_aliases"})
    this.flags |= {"healthcheck_url": None, "webhook_url": None}
    kinds = [agent_named(name).SOURCE for name in MODULES if Path(last_heard_file(name)).exists()]
    this.flags["sources"] = sources_to_read(this, kinds)


def default_settings_except(*kept: str) -> dict[str, object]:
    return Settings.model_construct().model_dump(exclude={"env_file", *kept})


def run_once(this: Invocation, options: Options) -> RunReport:
    try:
        settings, ledger = this.source_settings(), this.ledger_settings()
    except RumenError:
        if not (options.dry_run or this.embedded == "demo"):
            with suppress(UsageError):  # the monitor's own address may be what is wrong
                ping(this.settings(**default_settings_except("healthcheck_url")), ok=False)
        raise
    with progress_bar() as progress:
        report = run_job(settings, replace(options, ledger=ledger, progress=progress))
    if not options.dry_run:
        _remember_sources(this)
    return report


def _remember_sources(this: Invocation) -> None:
    if this.embedded == "local":
        with replacing(Path(local_sources_file())) as draft:
            draft.write_text(json.dumps([from_anywhere(spec) for spec in this.sources()]))


def _serve(this: Invocation, options: Options) -> None:
    from rumen.run.schedule import serve  # slow to import, and a single run needs no scheduler

    settings, ledger = this.source_settings(), this.ledger_settings()
    try:  # a wrong setting ends the command now, while a server that is down may be back in time
        with (
            open_ledger(ledger, writing=True) as opened,
            open_library(settings, check_names=False) as library,
        ):
            refuse_near_misses(opened, library)
    except OutageError as error:
        structlog.get_logger().warning("database_away", error=str(error))
    _remember_sources(this)
    scheduled = replace(options, trigger="schedule", ledger=ledger)
    serve(settings, lambda: run_job(settings, scheduled), options.stop)
