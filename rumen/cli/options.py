"""Options that several commands have."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from rumen.errors import UsageError

Id = Annotated[str, typer.Argument(metavar="ID", help="The id, or a unique prefix of it.")]
Limit = Annotated[int, typer.Option(min=1, max=100_000, help="Show at most this many.")]
Project = Annotated[str | None, typer.Option(help="Only what involves this project.")]
AllProjects = Annotated[bool, typer.Option("--all-projects", help="Not only this repository.")]
Since = Annotated[str | None, typer.Option(help="Only what is newer: a duration such as 7d, or a date.")]
MinSimilarity = Annotated[float | None, typer.Option(help="The threshold, from 0 to 1. Default: 0.7.")]
Sources = Annotated[
    list[str] | None,
    typer.Option("--source", metavar="KIND[:PATH]", help="Also read this store. Repeatable."),
]


def moment(since: str | None) -> datetime | None:
    """A date without a zone is in the machine's."""
    from rumen.settings import parse_duration

    if since is None:
        return None
    try:
        length = parse_duration(since)
        return datetime.now(UTC) - length if length else None
    except ValueError:
        pass
    try:
        return datetime.fromisoformat(since.strip()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(
            "--since is neither a duration nor a date.", "Write it like 7d or 2026-03-01."
        ) from None
