"""A run in plain words."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rumen.ledger.stored_jobs import StoredJob
from rumen.text.phrases import count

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


def job_line(job: StoredJob) -> str:
    when = f"{job.started_at:%Y-%m-%d %H:%M} UTC" if job.started_at else "no start time"
    numbers = (job.sessions_processed, job.insights_generated, job.questions_generated)
    made = ", ".join(map(count, numbers, ("session", "insight", "question")))
    line = f"{str(job.id)[:8]}  {when}  {job.status:<7}  {made}"
    return "  ".join(filter(None, (line, None if job.version else "(TypeScript Rumen)", job.error_message)))


def run_lines(run: Sequence[StoredJob]) -> Iterator[str]:
    yield from map(job_line, run)
    yield ""
    whole = [job.report["run"] for job in run if "run" in job.report]
    yield from report_lines(whole[-1] if whole else _pieced(run))
    failures = [
        (id_, one) for job in run for id_, one in job.sessions.items() if one.get("outcome") == "failed"
    ]
    yield from (f"Session {id_} failed: {one.get('error')}" for id_, one in failures[:20])


def _pieced(run: Sequence[StoredJob]) -> dict[str, Any]:
    """The report of a run that has not ended, or never did."""
    misses = filter(None, (job.report.get("near_miss") for job in run))
    counts = ("sessions_processed", "insights_generated", "questions_generated")
    return {
        **{name: sum(getattr(job, name) for job in run) for name in counts},
        "outcomes": sum((Counter(job.report.get("outcomes", {})) for job in run), Counter()),
        "near_miss": max(misses, key=lambda miss: miss["similarity"], default=None),
        "notes": ["The run is still going, or was stopped before its end."] if run[0].version else [],
    }
