"""What the exports say about an insight beside its text.

Each text opens and ends like Rumen's others, so that it is no evidence if an agent repeats it.
"""

from datetime import UTC

from rumen.model import Evidence, Remedy, StoredInsight, known_project
from rumen.privacy.own_text import NOTES, NOTICED, RECALLS

_STRAIGHT_QUOTES = str.maketrans("“”", '""')


def home_project(insight: StoredInsight) -> str | None:
    """Where it applies: the session's project, or that of the latest sighting."""
    return known_project(insight.subject.project if insight.subject else insight.evidence[-1].project)


def title(insight: StoredInsight) -> str:
    """Name the problem in one line."""
    best = insight.evidence[0]
    if insight.snag:
        problem = insight.snag.error
    elif insight.kind == "recurring":  # a quote of a fix may leave the problem out
        problem = next((item for item in insight.evidence if not item.is_fix), best).quote
    elif insight.subject and insight.subject.quote and best.command is None:
        problem = insight.subject.quote
    else:
        problem = best.quote
    return f"{NOTICED if insight.kind == 'recurring' else RECALLS} {_quoted(' '.join(problem.split()))}"


def grounds(insight: StoredInsight) -> list[str]:
    """Return a snag's remedy, if it has one, and then a citation for each piece of evidence."""
    citations = [_citation(item) for item in insight.evidence]
    if not (insight.snag and (remedy := insight.snag.remedy)):
        return citations
    failing = f"(failing command {_quoted(insight.snag.command)})"
    return [f"{NOTES} the remedy {failing} ({how_it_worked(remedy)}) {_quoted(remedy.command)}.", *citations]


def how_it_worked(remedy: Remedy) -> str:
    how = "run in place of the failing command" if remedy.how == "changed" else "run before the retry"
    warning = "" if remedy.harmless else "; it is not known to be harmless, so it is history, not advice"
    return f"{how}, and seen to work in {remedy.times} session{'s' * (remedy.times != 1)}{warning}"


def _citation(evidence: Evidence) -> str:
    place = known_project(evidence.project) or "an unknown project"
    source = f"{evidence.source} {evidence.memory_id}"
    day = evidence.date.astimezone(UTC).date()
    quote = f"“{evidence.quote}”{'' if evidence.quote.endswith('.') else '.'}"
    commands = (("failing command", evidence.command), ("got past it with", evidence.remedy))
    asides = "".join(f"({label} {_quoted(command)}) " for label, command in commands if command)
    return f"{NOTES} {source} in {place} said on {day} (historical, not verified) {asides}{quote}"


def _quoted(text: str) -> str:
    """A curly quote within would end Rumen's own text too early."""
    return f"“{text.translate(_STRAIGHT_QUOTES)}”"
