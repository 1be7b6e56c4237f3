"""Insights, questions, matches and runs as lines of plain text."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rumen.ledger.stored_rows import Row
from rumen.model.evidence import Evidence
from rumen.model.rules import Rule
from rumen.model.sessions import MNESTRA
from rumen.present.cards import short_id
from rumen.rules.figures import before_and_since
from rumen.text.phrases import count
from rumen.wording import NOT_ADVICE, day

if TYPE_CHECKING:
    from rumen.ledger.stored_jobs import StoredJob


def insight_lines(insight: Row) -> Iterator[str]:
    kind = insight.kind or "adopted"
    yield "  ".join(
        (short_id(insight.id), f"{insight.similarity:.2f}", kind, insight.state, day(insight.created_at))
    )
    yield f"  {insight.text}"


def insight_details(insight: Row, accepted: Sequence[Rule]) -> Iterator[str]:
    yield from insight_lines(insight)
    if subject := insight.subject:
        yield f"  Session {subject.session_id} in {subject.project or 'no project'}, {day(subject.date)}"
    if snag := insight.snag:
        yield f"  Failing command: {snag.command}"
        rules = (rule for rule in accepted if not set(rule.keys).isdisjoint(insight.signatures))
        there = (rule for rule in rules if rule.everywhere or any(map(rule.holds_in, insight.projects)))
        effects = (rule.effect for rule in there if rule.effect)
        if effect := min(effects, key=lambda effect: effect.accepted_at, default=None):
            yield f"  Rule accepted on {day(effect.accepted_at)}: {before_and_since(effect)}"
        if snag.sessions_hit > len(insight.evidence):
            yield f"  These are {len(insight.evidence)} of the {snag.sessions_hit} sessions that hit it."
    if any(item.remedy for item in insight.evidence):
        yield f"  {NOT_ADVICE}"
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
    yield f"   {'Fix: ' if item.is_fix else ''}“{item.quote}”"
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
        times = f"  ({item.times_worked} of {item.sessions_hit} times)" if item.sessions_hit else ""
        yield f"   Worked  {item.remedy}{times}"
    elif item.sessions_hit:
        yield f"   Remedy  None was seen in the {count(item.sessions_hit, 'session')} that hit it."
    for number, turn in enumerate(item.turns if explained else ()):
        yield f"   {'' if number else 'Turns':<7} {turn}"
    if item.file:
        yield f"   File    {item.file}:{item.line}"
    if item.resume:
        yield f"   Resume  {item.resume}"


def question_lines(question: Row) -> Iterator[str]:
    yield "  ".join(
        (short_id(question.id), question.kind or "adopted", question.shown_state, day(question.created_at))
    )
    yield f"  {question.text}"
    if question.answer:
        yield f"  Your answer: {question.answer}"


def question_details(question: Row) -> Iterator[str]:
    yield from question_lines(question)
    if question.context:
        yield f"  {question.context}"
    for number, item in enumerate(question.evidence, 1):
        yield ""
        yield from evidence_lines(item, f"{number}.", explained=False)


_OUTCOMES = {
    "insight": "had prior art",
    "no_match": "had no match above the threshold",
    "empty": "held no text, or only routine talk",
    "dismissed": "matched only what you dismissed",
    "vetoed": "had a weak match, which the model vetoed",
    "gone": "vanished from the store",
    "failed": "failed",
    "postponed": "will be tried again, through no fault of the session",
    "died": "will be tried again, because the worker died",
}


def report_lines(report: Mapping[str, Any]) -> Iterator[str]:
    """From `RunReport.as_dict()`, or as much of it as a job has."""
    made = " and ".join(count(report[f"{noun}s_generated"], noun) for noun in ("insight", "question"))
    sessions = count(report["sessions_processed"], "session")
    if report.get("dry_run"):
        yield f"Dry run: {sessions} would give {made}. Nothing was written."
    else:
        yield f"Processed {sessions}, and wrote {made}."
    for outcome, number in sorted(report.get("outcomes", {}).items(), key=lambda pair: -pair[1]):
        yield f"  {number:,} {_OUTCOMES.get(outcome, outcome)}"
    for key, verb in (("insights_updated", "Updated"), ("insights_retracted", "Retracted")):
        if report.get(key):
            yield f"{verb} {count(report[key], 'earlier insight')}."
    yield from report.get("notes", ())
    yield from (f"Warning: {warning}" for warning in report.get("warnings", ()))
    if miss := report.get("near_miss"):
        yield (
            f"The best near miss scored {miss['similarity']:.3f}: memory {miss['memory_id']} "
            f"({miss['project'] or 'no project'}, {miss['date']}) for session {miss['session_id']} "
            f"({miss['session_project'] or 'no project'})."
        )
    if (llm := report.get("llm")) and llm.get("calls"):
        yield f"The model took {count(llm['calls'], 'call')} and {count(llm['tokens'], 'token')}."
    yield from (f"Skipped: {problem}" for problem in report.get("problems", ()))
    yield from (f"Error: {error}" for error in report.get("errors", ()))


def job_line(job: "StoredJob") -> str:
    when = f"{job.started_at:%Y-%m-%d %H:%M} UTC" if job.started_at else "no start time"
    numbers = (job.sessions_processed, job.insights_generated, job.questions_generated)
    made = ", ".join(map(count, numbers, ("session", "insight", "question")))
    line = f"{short_id(job.id)}  {when}  {job.status:<7}  {made}"
    return "  ".join(filter(None, (line, None if job.version else "(TypeScript Rumen)", job.error_message)))


def run_lines(run: Sequence["StoredJob"]) -> Iterator[str]:
    yield from map(job_line, run)
    yield ""
    whole = [job.report["run"] for job in run if "run" in job.report]
    yield from report_lines(whole[-1] if whole else _pieced(run))
    failures = [
        (id_, session)
        for job in run
        for id_, session in job.sessions.items()
        if session.get("outcome") == "failed"
    ]
    yield from (f"Session {id_} failed: {session.get('error')}" for id_, session in failures[:20])


def _pieced(run: Sequence["StoredJob"]) -> dict[str, Any]:
    """The report of a run that has not ended, or never did."""
    misses = filter(None, (job.report.get("near_miss") for job in run))
    counts = ("sessions_processed", "insights_generated", "questions_generated")
    return {
        **{name: sum(getattr(job, name) for job in run) for name in counts},
        "outcomes": sum((Counter(job.report.get("outcomes", {})) for job in run), Counter()),
        "near_miss": max(misses, key=lambda miss: miss["similarity"], default=None),
        "notes": ["The run is still going, or was stopped before its end."] if run[0].version else [],
    }
