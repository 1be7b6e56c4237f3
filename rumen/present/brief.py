"""Gathering the brief from the ledger: which insights it shows, and in what order."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import islice, pairwise
from pathlib import Path
from uuid import UUID

from cronsim import CronSim

from rumen.folders import cache_folder, setup_record_file
from rumen.ledger import brief_order, stored_jobs
from rumen.ledger.database import Ledger
from rumen.ledger.places import project_rules
from rumen.ledger.stored_insights import list_insights, with_answers
from rumen.ledger.stored_questions import list_questions, mark_asked
from rumen.ledger.stored_rules import list_rules
from rumen.model.brief import Brief
from rumen.model.rules import Rule
from rumen.model.snags import Snag
from rumen.model.stored import Row
from rumen.present.cards import short_id
from rumen.present.needs import Need, is_not_working, need_of, offers_nothing
from rumen.settings import Settings
from rumen.snags.grouping import retells
from rumen.snags.shell import steps_of
from rumen.snags.tally import cost, has_stopped
from rumen.text.phrases import span
from rumen.text.words import is_specific, split_words
from rumen.wording import rewording_note

BRIEF_LIMIT = 5
_BYTES_A_TOKEN = 4
_RESERVE = 50  # insights to draw on, in place of those that only retell a snag


def gather_brief(
    ledger: Ledger,
    settings: Settings,
    *,
    limit: int = BRIEF_LIMIT,
    project: str | None = None,
    since: datetime | None = None,
) -> Brief:
    now = ledger.now()
    projects = project_rules(ledger, settings)
    names = projects.names(project)
    rules = list_rules(ledger, projects=names)
    # Where an insight has several rules, the last one counts: a proposal, or else an accepted one.
    rule_of = {
        rule.insight_id: rule
        for state in ("rejected", "accepted", "proposed")
        for rule in rules
        if rule.insight_id and rule.state == state
    }
    ids, flows = brief_order.choose(ledger, now, names, since, projects.name)
    snags = order_snags(brief_order.snags(ledger, names, since), rule_of, now)
    found = sorted(
        list_insights(ledger, ids=ids[: limit + _RESERVE]), key=lambda insight: ids.index(insight.id)
    )
    told = [*snags.leading, *snags.working_rules]
    others = [
        insight
        for insight in _each_remedy_once(found)
        if insight.id in rule_of or not any(adds_nothing_to(insight, snag.snag) for snag in told)
    ]
    asked = list_questions(ledger, states=["open"], projects=names, since=since)
    open_ids = {question.id for question in asked}
    with_news = {insight.id for insight in snags.leading}
    waiting = [
        rule
        for rule in rules
        if rule.state == "proposed" and (rule.id in open_ids or rule.insight_id in with_news)
    ]
    proposals = [rule for rule in waiting if not rule.quiet][:limit]
    put_off = {rule.insight_id for rule in waiting} - {rule.insight_id for rule in proposals}
    shown = _most_pressing([snag for snag in snags.leading if snag.id not in put_off], others, rule_of, limit)
    own_rules = [rule_of[insight.id] for insight in shown if insight.id in rule_of]
    rule_ids = {rule.id for rule in rules}
    shown_ids = {insight.id for insight in shown}
    questions = [
        question
        for question in sorted(asked, key=offers_nothing)
        if question.id not in rule_ids and (question.insight_id in shown_ids or not offers_nothing(question))
    ]
    watched = [rule for rule in rules if rule.accepted or (rule.state == "own" and is_not_working(rule))]

    last = stored_jobs.last_job(ledger, ours=True)
    return Brief(
        generated_at=now,
        insights=tuple(with_answers(ledger, shown)),
        questions=tuple(questions[:limit]),
        warnings=_warnings(ledger, settings, last, now),
        more=len(snags.leading) + len(ids) - len(found) + len(others) - len(shown),
        flows=flows,
        project=projects.meant_by(project),
        since=since,
        last_run_at=last.started_at if last else None,
        same_linter=_folded_into(shown, snags.same_linter),
        same_remedy=_folded_into(shown, snags.same_remedy),
        working_rules=tuple(snags.working_rules[:limit]),
        proposals=tuple(proposals),
        more_proposals=len(waiting) - len(proposals),
        decided_rules=tuple(rule for rule in own_rules if rule.state != "proposed"),
        rules_in_force=tuple(watched),
        rule_tokens=_tokens_a_session([rule for rule in rules if rule.accepted]),
    )


def _tokens_a_session(rules: Sequence[Rule]) -> int:
    """In the project with the most."""
    projects = {project for rule in rules for project in rule.projects} or {""}
    sizes = (
        sum(len(rule.line.encode()) + 3 for rule in rules if rule.everywhere or project in rule.projects)
        for project in projects
    )
    return max(sizes) // _BYTES_A_TOKEN


def mark_shown(ledger: Ledger, brief: Brief) -> Brief:
    """Note that its questions were asked. Each proposal is one too."""
    mark_asked(ledger, list_questions(ledger, ids=[rule.id for rule in brief.proposals]))
    return replace(brief, questions=tuple(mark_asked(ledger, brief.questions)))


def _each_remedy_once(insights: Sequence[Row]) -> list[Row]:
    first: dict[object, Row] = {}
    for insight in insights:
        remedy = insight.evidence[0].remedy if insight.evidence else None
        first.setdefault((insight.projects, remedy) if remedy else insight.id, insight)
    return list(first.values())


def _most_pressing(
    snags: Sequence[Row], others: Sequence[Row], rule_of: Mapping[UUID, Rule], limit: int
) -> list[Row]:
    """What can be acted on comes first. Snags never crowd out all of last night's other fixes."""

    def need(insight: Row) -> Need:
        return need_of(insight, rule_of.get(insight.id))

    fresh = [insight for insight in others if need(insight) < Need.NOTHING and not insight.acted_upon]
    reserved = fresh[: limit * 2 // 5]
    ranked = sorted([*snags, *others], key=need)
    chosen = [*reserved, *(insight for insight in ranked if insight not in reserved)][:limit]
    return [insight for insight in ranked if insight in chosen]


def _folded_into(shown: Sequence[Row], folded: Mapping[UUID, tuple[Row, ...]]) -> dict[UUID, tuple[Row, ...]]:
    return {insight.id: folded[insight.id] for insight in shown if insight.id in folded}


def _warnings(
    ledger: Ledger, settings: Settings, last: stored_jobs.StoredJob | None, now: datetime
) -> tuple[str, ...]:
    own = (failure_warning(ledger, last, now), stale_warning(last, settings, now))
    of_the_run = last.report.get("run", {}).get("warnings", ()) if last else ()
    return tuple(filter(None, (*own, rewording_warning(ledger, settings), *of_the_run)))


def failure_warning(ledger: Ledger, last: stored_jobs.StoredJob | None, now: datetime) -> str | None:
    for job in stored_jobs.run_of(ledger, last) if last else ():
        explain = f"`rumen jobs show {short_id(job.id)}` explains it."
        if job.status == "failed":
            return f"The last run failed: {job.error_message or 'no reason was recorded.'} {explain}"
        if job.status == "running" and job.lease_expires_at and job.lease_expires_at < now:
            return f"The last run died before it finished. The next one takes over its sessions. {explain}"
    return None


def stale_warning(last: stored_jobs.StoredJob | None, settings: Settings, now: datetime) -> str | None:
    if not last or not last.started_at:
        return "Rumen has not run yet. Start with `rumen run --once`."
    if Path(setup_record_file()).exists() and settings.cache_folder() == Path(cache_folder(None)):
        return None  # runs follow the sessions, and no schedule
    longest_gap = max(
        later - earlier for earlier, later in pairwise(islice(CronSim(settings.schedule, now), 200))
    )
    if now - last.started_at > max(longest_gap * 1.5, timedelta(hours=1)):
        return f"The last run is stale: it was {span(now - last.started_at)} ago. Check your scheduler."
    return None


@dataclass(frozen=True)
class SnagOrder:
    leading: list[Row] = field(default_factory=list)  # the costliest first
    same_linter: dict[UUID, tuple[Row, ...]] = field(default_factory=dict)  # by the leading one
    same_remedy: dict[UUID, tuple[Row, ...]] = field(default_factory=dict)
    working_rules: list[Row] = field(default_factory=list)


def order_snags(stored: Sequence[tuple[Row, bool]], with_rules: Collection[UUID], now: datetime) -> SnagOrder:
    """Takes each snag with whether it waits to be seen. One that is back despite its rule always does.

    Snags with one remedy, or from one linter, fold into the one that has a rule, or else into the costliest.
    """
    order = SnagOrder()
    leaders: dict[object, UUID] = {}
    snags = [(insight, insight.snag, waiting) for insight, waiting in stored if insight.snag]
    snags.sort(key=lambda entry: (entry[0].id not in with_rules, *_rank(entry[1], now), entry[0].id))
    for insight, snag, waiting in snags:
        effect, stopped = snag.rule_effect, has_stopped(snag, now)
        if effect and (stopped or not effect.hit_since):
            order.working_rules.append(insight)
        elif (waiting or effect) and not stopped:
            linters = _linter(insight, snag) if snag.lint_rule else []
            remedies = _remedy(insight, snag)
            may_fold = not effect and insight.id not in with_rules
            by_linter = next((leaders[key] for key in linters if key in leaders and may_fold), None)
            by_remedy = next((leaders[key] for key in remedies if key in leaders and may_fold), None)
            if by_linter:
                order.same_linter[by_linter] = (*order.same_linter.get(by_linter, ()), insight)
            elif by_remedy:
                order.same_remedy[by_remedy] = (*order.same_remedy.get(by_remedy, ()), insight)
            else:
                order.leading.append(insight)
            for key in (*linters, *remedies):
                leaders.setdefault(key, by_linter or by_remedy or insight.id)
    return order


def _remedy(insight: Row, snag: Snag) -> list[tuple[object, ...]]:
    return [(project, snag.remedy.command) for project in insight.projects] if snag.remedy else []


def adds_nothing_to(insight: Row, snag: Snag | None) -> bool:
    """Whether an insight is about the snag's error or remedy, and knows no fix that the snag lacks."""
    if not snag:
        return False
    if snag.remedy and any(item.remedy == snag.remedy.command for item in insight.evidence):
        return True
    prose = [item for item in insight.evidence if item.command is None]
    names = set(filter(is_specific, split_words(snag.error)))
    by_name = 2 * sum(not names.isdisjoint(item.shared_words) for item in prose) >= max(len(prose), 1)
    if not (by_name or retells((item.quote for item in prose), snag.error)):
        return False
    return bool(snag.remedy) or not any(item.is_fix for item in insight.evidence)


def _rank(snag: Snag, now: datetime) -> tuple[float, float]:
    return -cost(snag, now), -snag.last_hit.timestamp()


def _linter(insight: Row, snag: Snag) -> list[tuple[object, ...]]:
    """A linter is known by how it writes a finding, and by any program that runs it in a project."""
    error, rule = snag.error, snag.lint_rule
    style = (
        error.startswith(rule),
        error.startswith("error: "),
        error.rstrip(")]").endswith(rule.split()[-1]),
    )
    steps = ((item.project, step) for item in insight.evidence for step in steps_of(item.command or ""))
    return [(project, step.program, style) for project, step in steps]


def rewording_warning(ledger: Ledger, settings: Settings) -> str | None:
    last = stored_jobs.last_job(ledger, ours=True)
    # The runs may have other settings than this command, as under systemd.
    of_the_run = last.report.get("settings", {}).get("llm", "off") if last else "off"
    if settings.llm == of_the_run == "off":
        return None
    return rewording_note(stored_jobs.last_model_use(ledger))
