"""`rumen scan` and `rumen demo`: one run in the embedded Postgres, and its brief."""

import logging
import sys

import typer

from rumen.cli.brief_commands import print_brief
from rumen.cli.invocation import Invocation, Sources, invocation
from rumen.cli.learn_commands import material_of
from rumen.cli.run_commands import default_settings_except, read_all_history, run_once, sources_to_read
from rumen.embedded.sample_transcripts import RECORDED_ANSWER, write_sample
from rumen.errors import UsageError
from rumen.logs import configure_logs
from rumen.present import terminal
from rumen.present.brief import gather_brief, mark_shown
from rumen.present.listings import report_lines
from rumen.privacy.scrub import plain
from rumen.rules.learning import offers_of
from rumen.run.job import Options
from rumen.run.report import RunReport


def scan(context: typer.Context, sources: Sources = None) -> None:
    this = invocation(context)
    if this.embedded == "demo":
        raise UsageError("`rumen scan` keeps what it finds in the --local ledger.", "Leave out --demo.")
    this.embedded = "local"
    this.given(sources=sources)
    chosen = sources_to_read(this)
    if not chosen:
        raise UsageError(
            "No history of Claude Code, Codex, Gemini CLI or OpenCode was found in its usual place.",
            "Name one with --source KIND:PATH, or see sample data with `rumen demo`.",
        )
    this.flags["sources"] = chosen
    configure_logs(logging.WARNING)
    print(plain(f"Reading {', '.join(chosen)}. Nothing that is read leaves this machine."), file=sys.stderr)
    report = read_all_history(this)
    this.choose_local()
    hint = f"`{this.program} review` shows the rules that Rumen proposes. `rumen setup` wires your agents."
    _end_with_brief(this, report, hint)


def demo(context: typer.Context) -> None:
    this = invocation(context)
    this.embedded = "demo"
    # The same result for everyone, and nothing sent anywhere, whatever the user has set up.
    this.flags |= default_settings_except("database_url", "pg_bin")
    this.start_embedded(fresh=True)
    write_sample()
    report = run_once(this, Options())
    material = material_of(this, "billing", all_projects=False)
    with this.ledger() as ledger:
        material.propose(ledger, offers_of(RECORDED_ANSWER))
    hint = (
        "No model was called: the rule that a model worded comes from a recorded answer.\n"
        "This database stays. Try `rumen --demo review`, or `rumen --demo brief --format html`."
    )
    _end_with_brief(this, report, hint)


def _end_with_brief(this: Invocation, report: RunReport, hint: str) -> None:
    with this.ledger() as ledger:
        if this.out.as_json:
            brief = gather_brief(ledger, this.settings())
        else:
            brief = terminal.fit(gather_brief(ledger, this.settings(), limit=terminal.MOST_ITEMS))
        mark_shown(ledger, brief)
    values = report.as_dict()
    notes = [note.replace("`rumen ", f"`{this.program} ") for note in report.notes]
    this.out.result(
        [*report_lines(values | {"near_miss": None, "notes": notes}), hint, ""], **values, brief=brief
    )
    if not this.out.as_json:
        print_brief(brief, this.program)
    raise typer.Exit(0 if report.ok else 1)
