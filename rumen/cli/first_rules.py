"""The end of `rumen setup` at a terminal: `learn` and `review`, for a project that the user picks."""

from collections import Counter

import typer

from rumen.cli.invocation import Invocation, invocation
from rumen.cli.learn_commands import learn
from rumen.cli.review import review
from rumen.errors import RumenError
from rumen.ledger.places import lasting_repositories
from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.sessions import known_project
from rumen.present.cards import one_line
from rumen.sources.opening import open_library
from rumen.text.phrases import count

_MAX_PROJECTS = 9


def offer_first_rules(context: typer.Context) -> bool:
    """Return whether the user picked a project. Whatever fails here, the set-up stands."""
    this = invocation(context)
    if not (project := _ask_for_project(this)):
        return False
    this.flags["learn"] = "off"  # so that `learn` asks for consent, even under RUMEN_LEARN
    try:
        learn(context, project=project)
    except typer.Exit:  # the user sent nothing. Rumen's own proposals can still be reviewed
        pass
    except RumenError as error:
        this.out.error(error.message, error.hint, error.exit_code)
    review(context, project=project)
    return True


def _ask_for_project(this: Invocation) -> str | None:
    with this.ledger() as ledger:
        known = lasting_repositories(ledger)
    with open_library(this.source_settings(), known=known) as library:
        sessions = Counter(known_project(ref.project) for ref in library.list_sessions(None, hashed=False))
    ranked = [name for name, number in sessions.most_common() if name and number >= MIN_SIGHTINGS]
    projects = {str(number): name for number, name in enumerate(ranked[:_MAX_PROJECTS], 1)}
    if not projects:
        return None
    menu = [
        f"  {key}  {one_line(name, 60)}, {count(sessions[name], 'session')}" for key, name in projects.items()
    ]
    this.out.result(["", "Your agent can word rules from a project's past now, for you to review.", *menu])
    while True:
        try:
            typed = typer.prompt("Which project? Type its number, or Enter for none", "", show_default=False)
        except typer.Abort:
            return None
        if (typed := typed.strip()) in projects or not typed:
            return projects.get(typed)
