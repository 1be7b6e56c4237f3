"""`rumen export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from rumen.cli.invocation import invocation
from rumen.ledger.stored_insights import list_insights, with_answers
from rumen.ledger.stored_questions import list_questions
from rumen.present.exports.export import export as write

ExportFormat = Literal["astramem", "aicx", "memcommit", "jsonl", "markdown"]


def export(
    context: typer.Context,
    form: Annotated[ExportFormat, typer.Option("--format", help="What to write.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file; for aicx, the folder.")],
) -> None:
    this = invocation(context)
    with this.ledger() as ledger:
        insights, questions = with_answers(ledger, list_insights(ledger)), list_questions(ledger)
    counts = write(form, output, insights[::-1], questions[::-1])
    written = ", ".join(f"{name}: {number:,}" for name, number in counts.items())
    this.out.result([f"Wrote {output} ({written})."], format=form, output=str(output), **counts)
