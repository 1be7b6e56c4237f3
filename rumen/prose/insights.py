"""The two kinds of insight: prior art for one session, and a problem that keeps coming back."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from statistics import median

from rumen.model.evidence import Evidence, Subject
from rumen.model.findings import Finding, InsightKind
from rumen.model.keys import fingerprint
from rumen.model.matches import MIN_SIGHTINGS, Relation
from rumen.model.sessions import DECISION_TYPES, TRANSCRIPT_TYPES, known_project
from rumen.privacy.own_text import NOTICED, RECALLS
from rumen.prose import statements
from rumen.prose.quotes import compose, evidence_of, subject_of
from rumen.prose.statements import SAVED_AGAIN, by_statement, shared_terms
from rumen.text import cues
from rumen.wording import day, in_projects, listed, where_and_when

MAX_SIGHTINGS = 20
MIN_SPAN = timedelta(weeks=3)
NO_FIX = "No fix was recognised."  # the memory may well hold one, in words that no pattern knows
_PROBLEM_TYPES = frozenset({"bug_fix", "bugfix", "bug", "error", "incident", "gotcha"})


def prior_art(relation: Relation) -> Finding | None:
    if not relation.matches:
        return None
    subject = subject_of(relation)
    evidence = tuple(evidence_of(match, relation.matches[0]) for match in relation.matches)
    summary = relation.matches[evidence.index(leading("prior_art", evidence))].summary
    return Finding(
        kind="prior_art",
        key=fingerprint("prior_art", relation.session.ref.key),
        text=restate("prior_art", subject, evidence, summary),
        summary=summary,
        score=max(item.similarity for item in evidence),
        evidence=evidence,
        subject=subject,
    )


def recurring(relation: Relation) -> Finding | None:
    seen = [evidence_of(match) for match in relation.sightings]
    evidence = merge_sightings((), seen)
    if not still_recurs(evidence) or 2 * sum(map(_is_problem, seen)) < len(seen):
        return None
    return Finding(
        kind="recurring",
        key=fingerprint("recurring", " ".join(map(_occasion, evidence[:MIN_SIGHTINGS]))),
        text=restate("recurring", None, evidence),
        score=median(item.similarity for item in evidence),
        evidence=evidence,
    )


def still_recurs(evidence: Sequence[Evidence]) -> bool:
    """Three sessions, or else three occasions across two projects or three weeks.

    Sessions that only go on with each other's work are no sightings. Of notes that cannot be told.
    """
    occasions = merge_sightings((), evidence)
    if len(occasions) < MIN_SIGHTINGS:
        return False
    if sum(item.source_type in TRANSCRIPT_TYPES for item in occasions) >= MIN_SIGHTINGS:
        return True
    projects = {known_project(item.project) for item in occasions} - {None}
    return len(projects) >= 2 or occasions[-1].date - occasions[0].date >= MIN_SPAN


def same_problem(known: Sequence[Evidence], new: Sequence[Evidence]) -> bool:
    """Whether fresh sightings continue a stored insight."""
    if not known or not new:
        return False
    # Sessions state many problems, so two groups of the same sessions may be about different ones.
    if not all(map(by_statement, (*known, *new))):
        shared = [item for item in known if any(_same_occasion(item, other) for other in new)]
        first = min(known, key=lambda item: item.date)
        # Sharing only the newest would let an insight drift, link by link, to another problem.
        if len(shared) >= 2 and (first in shared or 2 * len(shared) > len(known)):
            return True
    return statements.same_problem(_usual_terms(known), _usual_terms(new))


def merge_sightings(known: Sequence[Evidence], new: Sequence[Evidence]) -> tuple[Evidence, ...]:
    """One item an occasion, oldest first. Past the limit, the first, the fix and the newest stay."""
    merged: list[Evidence] = []
    for item in (*known, *new):
        index = next((index for index, held in enumerate(merged) if _same_occasion(held, item)), None)
        if index is None:
            merged.append(item)
            continue
        held = merged[index]
        # The same memory, rewritten or with a fix that has since been taken back.
        changed = (held.content_hash, held.is_fix) != (item.content_hash, item.is_fix)
        if (held.memory_id == item.memory_id and changed) or item.is_fix > held.is_fix:
            merged[index] = item
    merged.sort(key=lambda item: item.date)
    if len(merged) <= MAX_SIGHTINGS:
        return tuple(merged)
    precedence = [merged[0], leading("recurring", merged), *reversed(merged)]
    kept = list(dict.fromkeys(map(_occasion, precedence)))[:MAX_SIGHTINGS]
    return tuple(item for item in merged if _occasion(item) in kept)


def fix_of(sightings: Sequence[Evidence]) -> Evidence | None:
    """The newest fix of a recurring problem."""
    return next((item for item in reversed(sightings) if item.is_fix), None)


def leading(kind: InsightKind, evidence: Sequence[Evidence]) -> Evidence:
    """The item that the text quotes: a fix if there is one."""
    quoted = [item for item in evidence if item.quote] or evidence
    return fix_of(quoted if kind == "recurring" else quoted[::-1]) or quoted[0]


def restate(
    kind: InsightKind, subject: Subject | None, evidence: Sequence[Evidence], summary: str | None = None
) -> str:
    """The text, with both sides: now, and then. It is made of stored values. `evidence` must not be empty."""
    lead = leading(kind, evidence)
    then = where_and_when(lead)
    if kind == "recurring":
        latest = next((item.quote for item in reversed(evidence) if not item.is_fix), "")
        middle = f". The fix recorded {then}:" if lead.is_fix else f". {NO_FIX} First seen {then}:"
        return compose(f"{NOTICED} one problem came up {timeline(evidence)}", latest, middle, lead)
    now, problem = (f" {where_and_when(subject)}", subject.quote) if subject else ("", "")
    if summary:
        middle = f". Fixed {then}:" if lead.is_fix else f". {NO_FIX} Before, {then}:"
        return compose(f"{RECALLS} {summary} Now{now}", problem, middle, lead)
    if len(evidence) == 1:
        other = f"{'another' if lead.source_type in TRANSCRIPT_TYPES else 'a note'} {then}"
    else:
        other = f"{len(evidence)} memories, one {then}"
    middle = f" resembles {other}" + (", which records this fix:" if lead.is_fix else f". {NO_FIX} It says:")
    return compose(f"{RECALLS} your session{now}", problem, middle, lead)


def how_often(evidence: Sequence[Evidence]) -> str:
    at_least = "at least " if len(evidence) >= MAX_SIGHTINGS else ""
    return f"{at_least}{len(evidence)} times{in_projects(item.project for item in evidence)}"


def timeline(evidence: Sequence[Evidence]) -> str:
    days = sorted({day(item.date) for item in evidence})
    when = f"on {listed(days)}" if len(days) <= MIN_SIGHTINGS else f"from {days[0]} to {days[-1]}"
    return f"{how_often(evidence)}, {when}"


def _is_problem(item: Evidence) -> bool:
    if item.is_fix or by_statement(item):
        return True
    if item.source_type in _PROBLEM_TYPES:
        return not cues.WISH.search(item.quote) or bool(cues.is_problem(item.quote))
    if item.source_type in DECISION_TYPES or cues.RULE.search(item.quote):
        return False
    return bool(cues.is_problem(item.quote))


def _usual_terms(sightings: Sequence[Evidence]) -> set[str]:
    """Those by which half of the sightings or more were tied to the others."""
    counts = Counter(term for item in sightings for term in shared_terms(item))
    return {term for term, number in counts.items() if 2 * number >= len(sightings)}


def _occasion(item: Evidence) -> str:
    return item.occasion or str(item.memory_id)


def _same_occasion(one: Evidence, other: Evidence) -> bool:
    saved_again = any(item.occasion.startswith(SAVED_AGAIN) for item in (one, other))
    return (one.memory_id == other.memory_id and not saved_again) or _occasion(one) == _occasion(other)
