"""What the sibling formats say about an insight beside its text."""

from datetime import UTC

from rumen.model import Evidence, StoredInsight, known_project
from rumen.text.own_text import NOTES


def home_project(insight: StoredInsight) -> str | None:
    """Where it applies: the session's project, or that of the latest sighting."""
    return known_project(insight.subject.project if insight.subject else insight.evidence[-1].project)


def citation(evidence: Evidence) -> str:
    """It opens and ends like Rumen's other texts, so that it is no evidence if an agent repeats it."""
    place = known_project(evidence.project) or "an unknown project"
    source = f"{evidence.source} {evidence.memory_id}"
    day = evidence.date.astimezone(UTC).date()
    quote = f"“{evidence.quote}”{'' if evidence.quote.endswith('.') else '.'}"
    return f"{NOTES} {source} in {place} said on {day} (historical, not verified) {quote}"
