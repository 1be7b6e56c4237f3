"""What the brief says about failed commands."""

from collections.abc import Callable, Sequence
from datetime import datetime

from rumen.model import Remedy, RuleEffect, Snag, StoredInsight
from rumen.present.cards import ID_CHARS, Card, Line, one_line, project_name
from rumen.problems.risk import is_risky
from rumen.synthesize.snag_wording import RISK, WITHOUT_A_REMEDY, in_projects
from rumen.text.phrases import count

Day = Callable[[datetime], str]
_COMMAND_CHARS = 80
_FOLDED_SHOWN = 8


def snag(
    insight: StoredInsight, hit: Snag, folded: Sequence[StoredInsight], day: Day
) -> tuple[str, list[Line]]:
    title = f"Hit in {hit.sessions_hit} of {hit.sessions} sessions{in_projects(insight.projects)}"
    lines = [_error(hit.error, hit.command, key=not hit.remedy)]
    lines += (
        _worked(hit.remedy, hit) if hit.remedy else [Line("Remedy", f"None. {WITHOUT_A_REMEDY[hit.ending]}")]
    )
    if others := [one.snag for one in folded if one.snag]:
        rules = [_folded(one, hit) for one in others[:_FOLDED_SHOWN]]
        rules += [f"and {len(others) - _FOLDED_SHOWN} more"] * (len(others) > _FOLDED_SHOWN)
        lines.append(Line("Also", f"From the same linter, with their sessions: {', '.join(rules)}"))
    if effect := hit.rule_effect:
        since = f"It is back despite the rule of {day(effect.accepted_at)}"
        lines.append(Line("Rule", f"{since}: {before_and_since(effect)}"))
    return f"{title}, last on {day(hit.last_hit)}", lines


def _folded(rule: Snag, leader: Snag) -> str:
    own = rule.remedy if rule.remedy and not rule.remedy.risky else None
    differs = own and own.command != (leader.remedy and leader.remedy.command)
    worked = f"; {one_line(own.command, _COMMAND_CHARS)} worked" if own and differs else ""
    return f"{one_line(rule.lint_rule, 60)} ({rule.sessions_hit}{worked})"


def _worked(remedy: Remedy, hit: Snag) -> list[Line]:
    how = (
        "run first, "
        if remedy.how == "ran"
        else f"without {one_line(remedy.without)}, " * bool(remedy.without)
    )
    aside = f"{how}{remedy.times} of {hit.sessions_hit} times"
    worked = Line("Worked", one_line(remedy.command), key=True, code=True, aside=aside)
    return [worked, Line("Warning", RISK)] if remedy.risky else [worked]


def _error(error: str, command: str, *, key: bool = False) -> Line:
    return Line("Error", one_line(error), key=key, code=True, aside=one_line(command, _COMMAND_CHARS))


def prior_art(insight: StoredInsight, day: Day) -> tuple[str, list[Line]]:
    before, now = insight.evidence[0], insight.subject
    remedy = before.remedy or ""
    place = f"in {project_name(before.project)} on {day(before.date)}"
    lines = [
        _error(before.quote, before.command or ""),
        Line("Worked", one_line(remedy), key=True, code=True, aside=place),
        *[Line("Warning", RISK)] * is_risky(remedy),
    ]
    return f"Hit a second time{f' in {project_name(now.project)} on {day(now.date)}' if now else ''}", lines


def working_rule(insight: StoredInsight, day: Day, program: str) -> Card:
    short, hit = str(insight.id)[:ID_CHARS], insight.snag
    assert hit
    assert hit.rule_effect
    effect = hit.rule_effect
    verdict = "works" if effect.sessions_since else "is yet to be tried"
    title = f"Your rule of {day(effect.accepted_at)}{in_projects(insight.projects)} {verdict}"
    lines = (_error(hit.error, hit.command), Line("Hit in", before_and_since(effect), key=True))
    return Card(short, title, "", lines, f"{program} insights show {short}", ())


def before_and_since(effect: RuleEffect) -> str:
    before = f"{effect.hit_before} of {count(effect.sessions_before, 'session')} before"
    return f"{before}, {effect.hit_since} of {effect.sessions_since} since"
