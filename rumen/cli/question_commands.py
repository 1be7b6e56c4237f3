"""`rumen questions`."""

from typing import Annotated, Literal

import typer

from rumen.cli.invocation import invocation
from rumen.cli.options import Id, Limit, Project
from rumen.cli.output import listing
from rumen.present.listings import question_details, question_lines

State = Literal["open", "answered", "dismissed", "retracted", "all"]

app = typer.Typer(help="List questions, and answer them.")


@app.callback(invoke_without_command=True)
@app.command("list")
def list_(
    context: typer.Context,
    state: Annotated[State, typer.Option(help="Only those in this state.")] = "open",
    project: Project = None,
    limit: Limit = 20,
) -> None:
    """List questions, newest first."""
    if context.invoked_subcommand:
        return
    from rumen.ledger.stored_questions import list_questions, mark_asked
    from rumen.present.brief import project_rules

    this = invocation(context)
    with this.ledger() as ledger:
        names = project_rules(ledger, this.settings()).names(project)
        found = list_questions(ledger, states=[] if state == "all" else [state], projects=names, limit=limit)
        found = mark_asked(ledger, found)
    this.out.result(listing(map(question_lines, found), "No questions."), questions=found)


@app.command()
def show(context: typer.Context, id_: Id) -> None:
    """Show a question with what it rests on."""
    from rumen.ledger.stored_questions import get_question, mark_asked

    this = invocation(context)
    with this.ledger() as ledger:
        (question,) = mark_asked(ledger, [get_question(ledger, id_)])
    this.out.result(listing([question_details(question)]), question=question)


@app.command()
def answer(
    context: typer.Context, id_: Id, words: Annotated[list[str], typer.Argument(metavar="TEXT")]
) -> None:
    """Answer a question. A plain yes or no to a proposed rule decides it."""
    from rumen.rules import answers

    this = invocation(context)
    with this.ledger(judging=True) as ledger:
        answered = answers.answer(ledger, id_, " ".join(words))
    said = f"Your answer to question {str(answered.question.id)[:8]} is kept. {answered.note}"
    this.out.result([said.strip()], **vars(answered))


@app.command()
def dismiss(context: typer.Context, id_: Id) -> None:
    """Put a question away unanswered. It is not asked again."""
    from rumen.ledger import stored_questions

    this = invocation(context)
    with this.ledger() as ledger:
        question = stored_questions.dismiss(ledger, id_)
    this.out.result([f"Question {str(question.id)[:8]} is {question.state}."], question=question)
