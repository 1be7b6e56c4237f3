"""`rumen insights` and `rumen questions`."""

from typing import Annotated, Literal

import typer

from rumen.cli.invocation import Id, Limit, Project, Since, invocation, moment
from rumen.cli.output import listing
from rumen.errors import UsageError
from rumen.ledger import stored_insights, stored_questions
from rumen.ledger.places import project_rules
from rumen.ledger.stored_insights import (
    Verdict,
    dismiss_adopted,
    get_insight,
    judge,
    list_insights,
    with_answers,
)
from rumen.ledger.stored_questions import get_question, list_questions, mark_asked
from rumen.ledger.stored_rules import list_rules
from rumen.model.findings import InsightKind
from rumen.present.cards import short_id
from rumen.present.listings import insight_details, insight_lines, question_details, question_lines
from rumen.rules import answers
from rumen.text.phrases import count

State = Literal["open", "useful", "dismissed", "retracted", "all"]

insights = typer.Typer()


@insights.callback(invoke_without_command=True)
@insights.command("list")
def list_(
    context: typer.Context,
    state: Annotated[State | None, typer.Option(help="Default: open and useful.")] = None,
    kind: Annotated[InsightKind | None, typer.Option(help="Only this kind.")] = None,
    project: Project = None,
    since: Since = None,
    limit: Limit = 20,
) -> None:
    """List insights, newest first."""
    if context.invoked_subcommand:
        return
    this = invocation(context)
    states = ["open", "useful"] if state is None else [] if state == "all" else [state]
    with this.ledger() as ledger:
        names = project_rules(ledger, this.settings()).names(project)
        found = list_insights(
            ledger, states=states, kind=kind, projects=names, since=moment(since), limit=limit, lessons=True
        )
        found = with_answers(ledger, found)
    nothing = "No insights. `rumen jobs show` says what the last run did."
    this.out.result(listing(map(insight_lines, found), nothing), insights=found)


@insights.command()
def show(context: typer.Context, id_: Id) -> None:
    """Show an insight's evidence, and explain each score signal by signal."""
    this = invocation(context)
    with this.ledger() as ledger:
        insight, accepted = get_insight(ledger, id_), list_rules(ledger, states=["accepted"])
    this.out.result(listing([insight_details(insight, accepted)]), insight=insight)


@insights.command()
def useful(context: typer.Context, id_: Id) -> None:
    """Mark an insight as useful. It leaves the brief."""
    _judge(context, id_, "useful")


@insights.command()
def dismiss(
    context: typer.Context,
    id_: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="The id, or a unique prefix of it.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why it was no help.")] = None,
    adopted: Annotated[
        bool, typer.Option("--adopted", help="Dismiss all of the TypeScript Rumen's.")
    ] = False,
) -> None:
    """Dismiss an insight. It does not come back, in these words or others."""
    if adopted == bool(id_):
        raise UsageError("Dismiss needs either an ID or --adopted.", "`rumen insights` lists the ids.")
    if id_:
        _judge(context, id_, "dismissed", reason)
        return
    this = invocation(context)
    with this.ledger() as ledger:
        dismissed = dismiss_adopted(ledger, reason)
    this.out.result(
        [f"Dismissed {count(dismissed, 'insight')} of the TypeScript Rumen."], dismissed=dismissed
    )


@insights.command()
def reopen(context: typer.Context, id_: Id) -> None:
    """Take back a verdict."""
    _judge(context, id_, "open")


@insights.command()
def forget(context: typer.Context, id_: Id) -> None:
    """Erase an insight's quotes for good. It never comes back."""
    this = invocation(context)
    with this.ledger(judging=True) as ledger:
        insight, others = stored_insights.forget(ledger, id_)
    lines = [f"Insight {short_id(insight.id)} is forgotten: its quotes are erased."]
    if others:
        lines.append(f"These quote one of its sources too: {', '.join(short_id(other) for other in others)}.")
    this.out.result(lines, insight=insight, also_quoted_by=others)


@insights.command()
def stats(context: typer.Context) -> None:
    """Show the useful share by similarity, to help choose a threshold."""
    this = invocation(context)
    with this.ledger() as ledger:
        bands = stored_insights.stats(ledger)
    lines = ["similarity  useful  dismissed  open  useful share"]
    for band in bands:
        share = "-" if band.useful_share is None else f"{band.useful_share:.0%}"
        verdicts = f"{band.useful:>6}  {band.dismissed:>9}  {band.open:>4}"
        lines.append(f"{band.low:.2f}-{band.high:.2f}   {verdicts}  {share:>12}")
    lines.append("Set RUMEN_MIN_SIMILARITY to the lowest band that is still worth your time.")
    this.out.result(lines if bands else ["No insights yet."], bands=bands)


def _judge(context: typer.Context, id_: str, verdict: Verdict, reason: str | None = None) -> None:
    this = invocation(context)
    with this.ledger(judging=True) as ledger:
        insight = judge(ledger, id_, verdict, reason)
    this.out.result([f"Insight {short_id(insight.id)} is now {insight.state}."], insight=insight)


QuestionState = Literal["open", "answered", "dismissed", "retracted", "all"]

questions = typer.Typer()


@questions.callback(invoke_without_command=True)
@questions.command("list")
def questions_list(
    context: typer.Context,
    state: Annotated[QuestionState, typer.Option(help="Only those in this state.")] = "open",
    project: Project = None,
    limit: Limit = 20,
) -> None:
    """List questions, newest first."""
    if context.invoked_subcommand:
        return
    this = invocation(context)
    with this.ledger() as ledger:
        names = project_rules(ledger, this.settings()).names(project)
        found = list_questions(ledger, states=[] if state == "all" else [state], projects=names, limit=limit)
        found = mark_asked(ledger, found)
    this.out.result(listing(map(question_lines, found), "No questions."), questions=found)


@questions.command("show")
def show_question(context: typer.Context, id_: Id) -> None:
    """Show a question with what it rests on."""
    this = invocation(context)
    with this.ledger() as ledger:
        (question,) = mark_asked(ledger, [get_question(ledger, id_)])
    this.out.result(listing([question_details(question)]), question=question)


@questions.command()
def answer(
    context: typer.Context, id_: Id, words: Annotated[list[str], typer.Argument(metavar="TEXT")]
) -> None:
    """Answer a question. A plain yes or no to a proposed rule decides it."""
    this = invocation(context)
    with this.ledger(judging=True) as ledger:
        answered = answers.answer(ledger, id_, " ".join(words))
    said = f"Your answer to question {short_id(answered.question.id)} is kept. {answered.note}"
    this.out.result([said.strip()], **vars(answered))


@questions.command("dismiss")
def dismiss_question(context: typer.Context, id_: Id) -> None:
    """Put a question away unanswered. It is not asked again."""
    this = invocation(context)
    with this.ledger(judging=True) as ledger:
        question = stored_questions.dismiss(ledger, id_)
    this.out.result([f"Question {short_id(question.id)} is {question.shown_state}."], question=question)
