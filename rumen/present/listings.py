"""Insights, questions and matches as lines of plain text."""

from collections.abc import Iterator

from rumen.model import MNESTRA, Evidence, StoredInsight, StoredQuestion
from rumen.present.snag_cards import before_and_since
from rumen.text.phrases import count
from rumen.wording import day


def insight_lines(insight: StoredInsight) -> Iterator[str]:
    kind = insight.kind or "adopted"
    yield "  ".join(
        (str(insight.id)[:8], f"{insight.similarity:.2f}", kind, insight.state, day(insight.created_at))
    )
    yield f"  {insight.insight_text}"


def insight_details(insight: StoredInsight) -> Iterator[str]:
    yield from insight_lines(insight)
    if subject := insight.subject:
        yield f"  Session {subject.session_id} in {subject.project or 'no project'}, {day(subject.date)}"
    if snag := insight.snag:
        yield f"  Failing command: {snag.command}"
        if effect := snag.rule_effect:
            yield f"  Rule accepted on {day(effect.accepted_at)}: {before_and_since(effect)}"
        if snag.sessions_hit > len(insight.evidence):
            yield f"  These are {len(insight.evidence)} of the {snag.sessions_hit} sessions that hit it."
    if insight.dismiss_reason:
        yield f"  Dismissed because: {insight.dismiss_reason}"
    for answer in insight.answers:
        yield f"  On {day(answer.answered_at)} you answered: {answer.answer}"
    for number, item in enumerate(insight.evidence, 1):
        yield ""
        yield from evidence_lines(item, f"{number}.", explained=True)


def evidence_lines(item: Evidence, label: str, *, explained: bool) -> Iterator[str]:
    source = "" if item.source == MNESTRA else f" from {item.source}"
    place = f"{item.project or 'no project'}, {day(item.date)}, {item.source_type}{source}"
    yield f"{label} {item.similarity:.2f}  {place}  {item.memory_id}"
    if item.command is not None:
        yield from _failure_lines(item, explained=explained)
        return
    if item.neighbour:
        yield "   A neighbour: it shares the topic, but states no problem of yours."
    yield f"   {'Fix: ' * item.is_fix}“{item.quote}”"
    if item.shared_words:
        yield f"   Shares: {', '.join(item.shared_words)}"
    if explained and item.signals:
        width = max(len(name) for name in (*item.signals, "similarity"))
        yield f"   {'signal':<{width}}  {'raw':>7}  {'weight':>7}  {'final':>7}"
        for name, signal in sorted(item.signals.items(), key=lambda pair: -pair[1].final):
            yield f"   {name:<{width}}  {signal.raw:7.3f}  {signal.weight:7.3f}  {signal.final:7.3f}"
        yield f"   {'similarity':<{width}}  {item.similarity:25.3f}"


def _failure_lines(item: Evidence, *, explained: bool) -> Iterator[str]:
    yield f"   Error   {item.quote}  ({item.command})"
    if item.remedy:
        times = f"  ({item.times_worked} of {item.sessions_hit} times)" * bool(item.sessions_hit)
        yield f"   Worked  {item.remedy}{times}"
    elif item.sessions_hit:
        yield f"   Remedy  None was seen in the {count(item.sessions_hit, 'session')} that hit it."
    for number, turn in enumerate(item.turns if explained else ()):
        yield f"   {'' if number else 'Turns':<7} {turn}"
    if item.file:
        yield f"   File    {item.file}:{item.line}"
    if item.resume:
        yield f"   Resume  {item.resume}"


def question_lines(question: StoredQuestion) -> Iterator[str]:
    yield "  ".join(
        (str(question.id)[:8], question.kind or "adopted", question.state, day(question.created_at))
    )
    yield f"  {question.question}"
    if question.answer:
        yield f"  Your answer: {question.answer}"


def question_details(question: StoredQuestion) -> Iterator[str]:
    yield from question_lines(question)
    if question.context:
        yield f"  {question.context}"
    for number, item in enumerate(question.evidence, 1):
        yield ""
        yield from evidence_lines(item, f"{number}.", explained=False)
