"""What the hook tells an agent about a failure. These are statements of fact, and never orders."""

from rumen.model import KnownFailure
from rumen.privacy.own_text import defused
from rumen.snags.changes import QUOTES
from rumen.snags.wording import in_projects
from rumen.text.markup import code
from rumen.text.phrases import count
from rumen.wording import day


def hook_words(known: KnownFailure) -> str:
    """What is told to other projects has neither an error nor a failing command."""
    snag, remedy = known.snag, known.snag.remedy
    assert remedy
    sessions = count(snag.sessions_hit, "earlier session") + defused(in_projects(known.projects))
    happened = f"{sessions} hit this error, last on {day(snag.last_hit)}"
    failing = _quoted(snag.command) if snag.command else "the command"
    if remedy.how == "ran":
        how = f"{failing} passed after this was run"
    elif remedy.change == QUOTES:
        how = "it worked once the glob or path was quoted"
    elif remedy.without:
        how = f"it worked without {_quoted(remedy.without)}"
    else:
        how = f"this worked in place of {failing}"
    among = f"In {remedy.times} of them" if snag.sessions_hit > 1 else "There"
    error = f": {_quoted(snag.error)}" if snag.error else "."
    return f"{happened}{error}\n{among}, {how}: {_quoted(remedy.command)}"


def _quoted(text: str) -> str:
    return code(defused(text))
