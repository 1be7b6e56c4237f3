"""Choosing what the brief shows: rank once, group by key, and cut one list."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, zip_longest

from rumen.ledger import stored_jobs
from rumen.ledger.database import Ledger
from rumen.ledger.places import project_rules
from rumen.ledger.stored_insights import Rename, count_unseen, dismissals, list_insights, with_answers
from rumen.ledger.stored_questions import list_questions, mark_asked
from rumen.ledger.stored_rows import Row
from rumen.ledger.stored_rules import list_rules
from rumen.model.rules import Rule
from rumen.model.sessions import cross_project
from rumen.present.items import Brief, Flow, Item, Section
from rumen.present.run_warnings import run_warnings
from rumen.prose.insights import fix_of, leading
from rumen.rules.figures import needs_attention
from rumen.settings import Settings
from rumen.snags.tally import has_stopped
from rumen.text.words import terms

_BYTES_A_TOKEN = 4
_HALF_LIFE_DAYS = 14  # of a snag's rank
_RECURRING_BONUS = 0.1
_RETOLD = 0.7  # a quote with this share of an error's words is about that error
# After a week without a verdict, an insight's rank falls by this much a day, to make room for new ones.
_FRESH_DAYS, _DAILY_FADE = 7, 0.01


def gather_brief(
    ledger: Ledger,
    settings: Settings,
    *,
    limit: int = 5,
    project: str | None = None,
    since: datetime | None = None,
) -> Brief:
    now, projects = ledger.now(), project_rules(ledger, settings)
    names = set(projects.names(project))
    rules = list_rules(ledger, projects=names)
    asked = {row.id: row for row in list_questions(ledger, states=["open"], projects=names, since=since)}
    stored = list_insights(ledger, states=["open", "useful", "dismissed"], projects=names)
    stored = [row for row in with_answers(ledger, stored) if row.evidence]
    in_view = [
        row
        for row in sorted(stored, key=lambda row: _rank(row, now))
        if not row.dismissed and (not since or row.updated_at >= since)
    ]
    is_covered = _covered(ledger, stored, projects.name)
    found = [(row, _item(row, rules)) for row in in_view if not is_covered(row)]
    items = _grouped(_due(found, now))

    placed = {item.rule.id for item in items if item.rule}
    waiting = [rule for rule in rules if rule.state == "proposed" and rule.id in asked]
    in_force = [rule for rule in rules if rule.accepted or (rule.state == "own" and needs_attention(rule))]
    items += [Item(_section(rule), rule=rule) for rule in (*waiting, *in_force) if rule.id not in placed]
    items += [Item(Section.QUESTION, question=row) for row in asked.values() if row.kind != "make_rule"]
    items += [Item(Section.WARNING, warning=text) for text in run_warnings(ledger, settings)]
    shown, left_out = _cut(items, limit)

    last = stored_jobs.last_job(ledger, ours=True)
    return Brief(
        generated_at=now,
        items=shown,
        left_out=left_out,
        project=projects.meant_by(project),
        since=since,
        last_run_at=last.started_at if last else None,
        flows=_flows(in_view, projects.name),
        rules_in_force=tuple(in_force),
        rule_tokens=_tokens_a_session([rule for rule in rules if rule.accepted]),
        working_rules=tuple(row for row, item in found if row.snag and item.section is Section.RULE)[:limit],
        elsewhere=_elsewhere(ledger, names) if names else {},
    )


def _elsewhere(ledger: Ledger, names: set[str]) -> dict[str, int]:
    """What waits in the other projects. Their insights are counted before any are folded together."""
    rules = [rule for rule in list_rules(ledger) if not rule.everywhere and names.isdisjoint(rule.projects)]
    asked = (row for row in list_questions(ledger, states=["open"]) if row.kind != "make_rule")
    return {
        "proposals": sum(rule.state == "proposed" for rule in rules),
        "rules_not_working": sum(map(needs_attention, rules)),
        "insights": count_unseen(ledger, without=names),
        "questions": sum(names.isdisjoint(row.projects) for row in asked),
    }


def mark_shown(ledger: Ledger, brief: Brief) -> Brief:
    """Note that its questions were asked. Each proposal is one too."""
    ids = [shown.id for item in brief.items if (shown := item.question or item.rule)]
    asked = {row.id: row for row in mark_asked(ledger, list_questions(ledger, ids=ids))}
    items = (replace(item, question=item.question and asked.get(item.question.id)) for item in brief.items)
    return replace(brief, items=tuple(items))


def _rank(row: Row, now: datetime) -> tuple[object, ...]:
    """Snags by the sessions that they hold up, then other insights by similarity, a backfill's last."""
    if snag := row.snag:
        return 0, -snag.sessions_hit * 0.5 ** (max((now - snag.last_hit).days, 0) / _HALF_LIFE_DAYS), row.id
    fade = _DAILY_FADE * max((now - row.updated_at).days - _FRESH_DAYS, 0)
    bonus = _RECURRING_BONUS if row.kind == "recurring" else 0
    return 1 + row.backfilled, fade - row.similarity - bonus, row.id


def _covered(ledger: Ledger, stored: Sequence[Row], rename: Rename) -> Callable[[Row], bool]:
    """Tells whether prior art only repeats a recurring problem, or what the user has judged."""
    dismissed = dismissals(ledger, rename)
    covered_until: dict[object, datetime] = {}
    for row in (row for row in stored if not row.signatures):
        until = datetime.max.replace(tzinfo=UTC) if _is_unseen(row) or row.dismissed else row.updated_at
        keys: list[object] = [item.memory_id for item in row.evidence] if row.kind == "recurring" else []
        if row.subject and row.state == "useful":
            keys.append((rename(row.subject.project), row.source_memory_ids[0]))
        covered_until |= {key: max(until, covered_until.get(key, until)) for key in keys}

    def is_covered(row: Row) -> bool:
        if row.signatures or not row.subject:
            return False
        project, cited = row.subject.project, row.source_memory_ids[0]
        times = filter(None, map(covered_until.get, (row.session_id, cited, (rename(project), cited))))
        return cited in dismissed.banned(project) or any(row.created_at <= until for until in times)

    return is_covered


def _item(row: Row, rules: Sequence[Rule]) -> Item:
    """Where an insight has several rules, a proposal counts, or else an accepted one."""
    there = [rule for rule in rules if rule.everywhere or set(row.projects).intersection(rule.projects)]
    own = [rule for rule in rules if rule.insight_id == row.id]
    own += [rule for rule in there if set(row.signatures).intersection(rule.keys)]
    for state in ("proposed", "accepted", "rejected"):
        if rule := next((rule for rule in own if rule.state == state), None):
            return Item(_section(rule), row, rule)
    return Item(Section.FIX if _has_fix(row) else Section.RECORD, row)


def _section(rule: Rule) -> Section:
    if rule.state in ("proposed", "rejected"):
        return Section.PROPOSAL if rule.state == "proposed" else Section.RECORD
    return Section.FAILING if needs_attention(rule) else Section.RULE


def _has_fix(row: Row) -> bool:
    if row.snag:
        return bool(row.snag.remedy)
    best = fix_of(row.evidence) if row.kind == "recurring" else leading("prior_art", row.evidence)
    return bool(best and (best.is_fix or best.remedy))


def _is_unseen(row: Row) -> bool:
    """A backfill marks its rows as seen for TermDeck's sake alone."""
    return row.state == "open" and (not row.acted_upon or row.backfilled)


def _due(found: Sequence[tuple[Row, Item]], now: datetime) -> Iterator[tuple[Row, Item]]:
    """What the user has yet to see, and snags that are back despite their rule."""
    snags = [row.snag for row, _ in found if row.snag and not has_stopped(row.snag, now)]
    errors = [(words, snag.remedy) for snag in snags if len(words := terms(snag.error)) > 1]
    for row, item in found:
        if item.section is Section.RULE or not (_is_unseen(row) or item.section is Section.FAILING):
            continue
        if row.snag:
            is_news = row.snag in snags
        else:
            known = [words for words, remedy in errors if remedy or item.section is Section.RECORD]
            is_news = bool(row.signatures) or not _retells(row, known)
        if is_news:
            yield row, item


def _retells(row: Row, errors: Sequence[frozenset[str]]) -> bool:
    quotes = (terms(cited.quote) for cited in row.evidence if errors)
    return any(len(words & quote) > _RETOLD * len(words) for quote in quotes for words in errors)


def _keys(row: Row, rule: Rule | None) -> Iterator[tuple[object, ...]]:
    """Insights that share one of these are one item."""
    if remedy := (row.snag.remedy and row.snag.remedy.command) if row.snag else row.evidence[0].remedy:
        yield from (("remedy", project, remedy) for project in row.projects)
    if row.snag and row.snag.lint_rule:
        yield from (("linter", item.project, item.command) for item in row.evidence)
    if row.kind == "prior_art" and not row.signatures:
        yield "memory", row.source_memory_ids[0]
    if rule:
        yield "rule", rule.id


def _grouped(ranked: Iterable[tuple[Row, Item]]) -> list[Item]:
    """Each insight folds into the first that shares a key with it, unless it has a rule of its own."""
    items: list[Item] = []
    leaders: dict[tuple[object, ...], int] = {}
    for row, item in sorted(ranked, key=lambda pair: (not pair[1].rule, pair[1].section)):
        keys = list(_keys(row, item.rule))
        shared = (key for key in keys if key in leaders and item.rule in (None, items[leaders[key]].rule))
        place = len(items)
        if key := next(shared, None):
            leader = items[place := leaders[key]]
            if row.snag and key[0] == "linter":
                items[place] = replace(leader, same_linter=(*leader.same_linter, row))
            elif row.snag and key[0] == "remedy":
                items[place] = replace(leader, same_remedy=(*leader.same_remedy, row))
        else:
            items.append(item)
        for key in keys:
            leaders.setdefault(key, place)
    return items


def _cut(items: Sequence[Item], limit: int) -> tuple[tuple[Item, ...], tuple[Item, ...]]:
    """What is shown, and what is left out. Sections that ask for something take turns, so each is heard."""
    warnings, *asking, rules, record = ([i for i in items if i.section is section] for section in Section)
    in_turns = filter(None, chain.from_iterable(zip_longest(*asking)))
    taken: Counter[str] = Counter()
    shown: list[Item] = []
    left_out: list[Item] = []
    for item in (*warnings, *in_turns, *record, *rules):
        limited = [noun for noun in item.counts_as if noun not in ("warning", "rule")]
        has_stopped_coming_up = item.section is Section.PROPOSAL and item.rule and item.rule.quiet
        if has_stopped_coming_up or any(taken[noun] >= limit for noun in limited):
            left_out.append(item)
        else:
            shown.append(item)
            taken.update(limited)
    return tuple(shown), tuple(left_out)


def _flows(rows: Sequence[Row], rename: Rename) -> tuple[Flow, ...]:
    pairs = [(rename(row.evidence[0].project), rename(row.subject.project)) for row in rows if row.subject]
    counts = Counter((a, b) for a, b in pairs if a and b and cross_project(a, b))
    return tuple(Flow(*pair, counts[pair]) for pair in sorted(counts, key=lambda pair: (-counts[pair], pair)))


def _tokens_a_session(rules: Sequence[Rule]) -> int:
    """In the project with the most."""
    projects = {project for rule in rules for project in rule.projects} or {""}
    sizes = (
        sum(len(rule.line.encode()) + 3 for rule in rules if rule.everywhere or project in rule.projects)
        for project in projects
    )
    return max(sizes) // _BYTES_A_TOKEN
