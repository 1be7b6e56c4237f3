"""The rules for snags: a proposal follows its evidence, and a decision outlives it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from rumen.ledger.rows import row_id
from rumen.ledger.rule_rows import RuleRow, without_evidence
from rumen.model import MIN_SIGHTINGS, QuestionState, Rule, fingerprint
from rumen.projects import ProjectRules
from rumen.rules.lines import flaw_of
from rumen.snags.grouping import Hit, SharedCause, one_a_session
from rumen.snags.lessons import Lesson, lessons
from rumen.snags.signatures import key_of
from rumen.snags.tally import Calendar, has_stopped, tally
from rumen.snags.wording import hit_evidence

MAX_QUOTES = 5
_NOT_HARMLESS = "It does more than an ordinary install, build or change of spelling. Check that it is safe."


@dataclass(frozen=True)
class Snags:
    """What a run knows of the failures that recur."""

    causes: Sequence[SharedCause]
    calendar: Calendar
    insight_ids: Mapping[str, UUID]  # by a signature's key
    muted: Collection[str]  # the keys of the snags that the user dismissed
    projects: ProjectRules
    now: datetime


def revised_rules(stored: Sequence[RuleRow], snags: Snags) -> list[RuleRow]:
    """The rows as they should be now: the stored ones that rest on failures, and new proposals."""
    decided = [row for row in stored if row.rule.state != "proposed" and row.rule.keys]
    undecided = (row for row in stored if row.rule.state == "proposed" and row.state != "answered")
    offers = {row.rule.id: row for row in undecided if row.rule.author == "rumen"}
    taken = {row.rule.id for row in stored}
    revised = {row.rule.id: row for row in decided}
    for lesson in lessons(snags.causes, snags.calendar):
        settling = [row for row in revised.values() if row.rule.state != "proposed"]
        settling = [row for row in settling if _is_about(row.rule, lesson, snags.projects)]
        for row in settling:  # the same change may spare a further error, such as a linter's next rule
            keys = tuple(dict.fromkeys([*row.rule.keys, *lesson.keys]))
            revised[row.rule.id] = replace(row, rule=replace(row.rule, keys=keys))
        hits = [
            hit for hit in lesson.hits if not any(_covers(row.rule, hit, snags.projects) for row in settling)
        ]
        if len(hits) < MIN_SIGHTINGS or flaw_of(lesson.line):
            continue
        offer = next((row for row in offers.values() if _is_about(row.rule, lesson, snags.projects)), None)
        if lesson.keys[0] in snags.muted and not (offer and offer.state == "dismissed"):
            continue
        id_ = offers.pop(offer.rule.id).rule.id if offer else _new_id(lesson, taken | revised.keys())
        state: QuestionState = "dismissed" if offer and offer.state == "dismissed" else "open"
        revised[id_] = _with_evidence(RuleRow(_proposal(id_, lesson, hits, snags), state), hits, snags)
    for row in decided:
        row = revised[row.rule.id]
        revised[row.rule.id] = _with_evidence(row, one_a_session(_hits_of(row.rule, snags)), snags)
    return [*revised.values(), *map(without_evidence, offers.values())]


def accepted_at(
    stored: Sequence[RuleRow], keys: Collection[str], projects: Collection[str | None]
) -> datetime | None:
    """When the user first accepted a rule for this failure in one of these projects."""
    answering = (row.rule for row in stored if row.rule.accepted and not set(keys).isdisjoint(row.rule.keys))
    there = (rule for rule in answering if rule.everywhere or not set(projects).isdisjoint(rule.projects))
    return min(filter(None, (rule.decided_at for rule in there)), default=None)


def _proposal(id_: UUID, lesson: Lesson, hits: Sequence[Hit], snags: Snags) -> Rule:
    met_in = {hit.session.project for hit in hits}
    projects = tuple(project for project in lesson.projects if project in met_in)
    cautions = () if lesson.snag.remedy and lesson.snag.remedy.harmless else (_NOT_HARMLESS,)
    return Rule(id_, lesson.line, "proposed", "snag", "rumen", projects, keys=lesson.keys, cautions=cautions)


def _with_evidence(row: RuleRow, hits: Sequence[Hit], snags: Snags) -> RuleRow:
    if not hits:
        return without_evidence(row)
    rule = replace(
        row.rule,
        sessions=len(hits),
        first_seen=min(hit.time for hit in hits),
        last_seen=max(hit.time for hit in hits),
        quiet=has_stopped(tally(hits, snags.calendar), snags.now),
        insight_id=next(filter(None, map(snags.insight_ids.get, row.rule.keys)), None),
    )
    quoted = hits if len(hits) <= MAX_QUOTES else [hits[0], *hits[1 - MAX_QUOTES :]]
    return RuleRow(rule, row.state, tuple(replace(hit_evidence(hit), turns=()) for hit in quoted))


def _hits_of(rule: Rule, snags: Snags) -> Iterator[list[Hit]]:
    for cause in snags.causes:
        if not set(rule.keys).isdisjoint(map(key_of, cause.signatures)):
            yield [hit for hit in cause.hits if _covers(rule, hit, snags.projects)]


def _is_about(rule: Rule, lesson: Lesson, projects: ProjectRules) -> bool:
    same_failure = not set(rule.keys).isdisjoint(lesson.keys)
    return same_failure and any(_covers(rule, hit, projects) for hit in lesson.hits)


def _covers(rule: Rule, hit: Hit, projects: ProjectRules) -> bool:
    """A rule that lost its evidence may no longer name its projects."""
    if rule.everywhere or not rule.projects:
        return True
    return any(name in rule.projects for name in projects.names(hit.session.project))


def _new_id(lesson: Lesson, taken: Collection[UUID]) -> UUID:
    """Two workers that find one lesson give it one id."""
    name = fingerprint("make_rule", lesson.keys[0], *sorted(lesson.projects))
    while row_id(name) in taken:
        name = fingerprint("make_rule", name)
    return row_id(name)
