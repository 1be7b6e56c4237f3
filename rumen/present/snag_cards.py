"""What the brief says about failed commands."""

from collections.abc import Sequence

from rumen.model import Remedy, RuleEffect, Snag, StoredInsight
from rumen.present.cards import Day, Line, one_line, project_name
from rumen.snags.wording import in_projects
from rumen.text.phrases import count

_COMMAND_CHARS, _MENTION_CHARS = 80, 100
_FOLDED_SHOWN = 8


def title(insight: StoredInsight, hit: Snag, day: Day) -> str:
    where = in_projects(insight.projects)
    return f"Hit in {hit.sessions_hit} of {hit.sessions} sessions{where}, last on {day(hit.last_hit)}"


def lines(hit: Snag, day: Day) -> list[Line]:
    found = [_error(hit.error, hit.command)]
    if hit.remedy:
        found.append(_worked(hit.remedy, hit))
    if effect := hit.rule_effect:
        since = f"It is back despite the rule of {day(effect.accepted_at)}"
        found.append(Line("Effect", f"{since}: {before_and_since(effect)}", key=True))
    return found


def folded_lines(
    hit: Snag, same_linter: Sequence[StoredInsight], same_remedy: Sequence[StoredInsight]
) -> list[Line]:
    found = []
    if errors := [f"“{one_line(other.snag.error, _MENTION_CHARS)}”" for other in same_remedy if other.snag]:
        found.append(Line("Also", f"The same remedy worked for {_first_few(errors)}"))
    if rules := [_folded(other.snag, hit) for other in same_linter if other.snag]:
        found.append(Line("Also", f"From the same linter, with their sessions: {_first_few(rules)}"))
    return found


def _first_few(names: Sequence[str]) -> str:
    rest = f", and {len(names) - _FOLDED_SHOWN} more" if len(names) > _FOLDED_SHOWN else ""
    return ", ".join(names[:_FOLDED_SHOWN]) + rest


def _folded(rule: Snag, leader: Snag) -> str:
    own = rule.remedy
    differs = own and own.command != (leader.remedy and leader.remedy.command)
    worked = f"; {one_line(own.command, _COMMAND_CHARS)} worked" if own and differs else ""
    return f"{one_line(rule.lint_rule, 60)} ({rule.sessions_hit}{worked})"


def _worked(remedy: Remedy, hit: Snag) -> Line:
    how = ""
    if remedy.how == "ran":
        how = "run first, "
    elif remedy.without:
        how = f"without {one_line(remedy.without)}, "
    aside = f"{how}{remedy.times} of {hit.sessions_hit} times"
    return Line("Worked", one_line(remedy.command), key=True, code=True, aside=aside)


def _error(error: str, command: str) -> Line:
    return Line("Error", one_line(error), code=True, aside=one_line(command, _COMMAND_CHARS))


def prior_art(insight: StoredInsight, day: Day) -> tuple[str, list[Line]]:
    before, now = insight.evidence[0], insight.subject
    remedy = before.remedy or ""
    place = f"in {project_name(before.project)} on {day(before.date)}"
    lines = [
        _error(before.quote, before.command or ""),
        Line("Worked", one_line(remedy), key=True, code=True, aside=place),
    ]
    return f"Hit a second time{f' in {project_name(now.project)} on {day(now.date)}' if now else ''}", lines


def mention(insight: StoredInsight, hit: Snag, same_linter: int, day: Day) -> str:
    rest = f", and {count(same_linter, 'more finding')} of that linter" if same_linter else ""
    return f"{title(insight, hit, day)}: “{one_line(hit.error, _MENTION_CHARS)}”{rest}"


def working_rule(insight: StoredInsight, day: Day) -> str:
    assert insight.snag
    effect = insight.snag.rule_effect
    assert effect
    verdict = "works" if effect.sessions_since else "is yet to be tried"
    start = f"Your rule of {day(effect.accepted_at)}{in_projects(insight.projects)} {verdict}"
    return f"{start}: {before_and_since(effect)}, hit “{one_line(insight.snag.error, _MENTION_CHARS)}”"


def before_and_since(effect: RuleEffect) -> str:
    before = f"{effect.hit_before} of {count(effect.sessions_before, 'session')} before"
    return f"{before}, {effect.hit_since} of {effect.sessions_since} since"
