"""What the hook tells an agent about a failure. These are statements of fact, and never orders."""

from rumen.model import KnownFailure
from rumen.synthesize.snag_wording import in_projects
from rumen.synthesize.wording import day
from rumen.text.markup import code
from rumen.text.phrases import count


def hook_words(known: KnownFailure) -> str:
    snag, remedy = known.snag, known.snag.remedy
    assert remedy
    sessions = count(snag.sessions_hit, "earlier session")
    happened = f"{sessions}{in_projects(known.projects)} hit this error, last on {day(snag.last_hit)}"
    if remedy.how == "ran":
        how = f"{code(snag.command)} passed after this was run"
    elif remedy.without:
        how = f"it worked without {code(remedy.without)}"
    else:
        how = f"this worked in place of {code(snag.command)}"
    among = f"In {remedy.times} of them" if snag.sessions_hit > 1 else "There"
    lines = [f"{happened}: {code(snag.error)}", f"{among}, {how}: {code(remedy.command)}"]
    if remedy.risky:
        lines.append("Warning: that command destroys or bypasses something, and may not be safe here.")
    return "\n".join(lines)
