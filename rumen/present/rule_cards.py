"""A proposed rule with its reasons, for the brief and for the review."""

from rumen.model import Rule, RuleEvidence, Snag
from rumen.present.cards import ID_CHARS, Card, Day, Line, one_line, project_name
from rumen.snags.wording import in_projects
from rumen.text.phrases import count


def proposal(rule: Rule, snag: Snag | None, day: Day, program: str) -> Card:
    short = str(rule.id)[:ID_CHARS]
    latest = [quoted(item, day) for item in rule.evidence[-1:]]
    lines = (rule_line(rule), why(rule, snag, day), *latest, *cautions(rule))
    title = f"Proposed rule{in_projects(rule.projects)}"
    return Card(short, title, "", lines, f"{program} rules accept {short}", ("reject",))


def rule_line(rule: Rule) -> Line:
    return Line("Rule", one_line(rule.line), key=True, code=True)


def why(rule: Rule, snag: Snag | None, day: Day) -> Line:
    if snag and snag.sessions_hit != rule.sessions:  # the rule is for several snags, or for part of one
        snag = None
    if snag:
        text = f"Hit in {snag.sessions_hit} of {snag.sessions} sessions"
    else:
        text = f"{'Hit' if rule.kind == 'snag' else 'Came up'} in {count(rule.sessions, 'session')}"
    if days := list(dict.fromkeys(day(seen) for seen in (rule.first_seen, rule.last_seen) if seen)):
        text += f", {' to '.join(days)}"
    if snag and snag.remedy:
        text += f". This worked in {snag.remedy.times} of them"
    return Line("Why", f"{text}.{' It has not come up lately.' if rule.quiet else ''}")


def quoted(item: RuleEvidence, day: Day) -> Line:
    """Says who is speaking, because anyone can make a tool print an instruction."""
    place = f"{project_name(item.project)}, {day(item.date)}"
    if item.typed:
        return Line("Typed", f"“{one_line(item.quote)}”", f"by you, {place}")
    return Line("Printed", one_line(item.quote), f"by a tool, {place}", code=True)


def in_full(item: RuleEvidence, day: Day) -> list[Line]:
    lines = [quoted(item, day)]
    for label, command in (("Failed", item.command), ("Worked", item.remedy)):
        if command:
            lines.append(Line(label, one_line(command), code=True))
    return [*lines, Line("Session", str(item.session_id))]


def cautions(rule: Rule) -> list[Line]:
    return [Line("Caution", one_line(caution), key=True) for caution in rule.cautions]
