"""A snag as an insight, and a failure as prior art."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from rumen.model.evidence import Evidence, Subject
from rumen.model.findings import Finding
from rumen.model.keys import fingerprint
from rumen.model.sessions import SESSION_TYPE, SessionRef
from rumen.model.snags import Remedy, Snag
from rumen.privacy.own_text import MAX_OWN_CHARS, NOTICED, RECALLS
from rumen.privacy.scrub import scrub
from rumen.snags.grouping import Hit, projects_of, typical_hit
from rumen.snags.paths import relative
from rumen.snags.signatures import signature_of
from rumen.text.phrases import count
from rumen.text.sentences import clip
from rumen.wording import day, in_projects, inline, where_and_when

MAX_EVIDENCE = 10
_HOW_IT_ENDED = {"edited": " It passed after edits.", "retried": " It passed when it was tried again."}
_MIN_ERROR_CHARS = 120


def snag_insight(snag: Snag, hits: Sequence[Hit], identity: str) -> Finding:
    start = f"{NOTICED} {snag.sessions_hit} of {snag.sessions} sessions{in_projects(projects_of(hits))}"
    start += " hit one error"
    error, last = f"{snag.error} {_usual_detail(hits)}".strip(), f", last on {day(snag.last_hit)}."
    if remedy := snag.remedy:
        worked = f"{last} In {count(remedy.times, 'session')} it passed after this was run"
        text = _error_and_command(start, error, worked, remedy.command)
    elif snag.ending in _HOW_IT_ENDED or not snag.came_next:
        text = _error_and_command(start, error, last + _HOW_IT_ENDED.get(snag.ending, ""), "")
    else:
        text = _error_and_command(start, error, f"{last} In one of them this came next", snag.came_next[0])
    return Finding(identity, "recurring", text, _timeline(hits), score=_confidence(snag.remedy))


def _usual_detail(hits: Sequence[Hit]) -> str:
    """The line that follows the error in most sessions."""
    details = [relative(hit.failure.detail, hit.session) for hit in reversed(hits)]
    signatures = list(map(signature_of, details))
    usual = statistics.mode(signatures)
    return details[signatures.index(usual)] if 2 * signatures.count(usual) > len(hits) else ""


def failure_as_prior_art(earlier: Hit, later: Hit, remedy: Remedy) -> Finding:
    """For the session that meets a failure which one earlier session got past."""
    before, ref = hit_evidence(earlier), later.session
    now = hit_evidence(later)
    subject = Subject(ref.id, now.quote, now.project, now.date, now.content_hash, now.source, now.place)
    start = f"{RECALLS} your session {where_and_when(subject)} hit an error"
    middle = f" that another had hit {where_and_when(before)}. There it passed after this was run"
    text = _error_and_command(start, later.failure.error, middle, remedy.command)
    identity = fingerprint("prior_art", ref.key, later.failure.signature)
    return Finding(identity, "prior_art", text, (before,), subject, score=_confidence(remedy))


def _error_and_command(start: str, error: str, middle: str, command: str) -> str:
    """Both are cut to fit, the error first."""
    room = MAX_OWN_CHARS - len(f"{start} (“”){middle}: “”")
    command = clip(inline(command), max(room - min(len(error), _MIN_ERROR_CHARS), room // 2))
    error = clip(inline(error), room - len(command))
    return f"{start} (“{error}”){middle}" + (f": “{command}”" if command else "")


def _confidence(remedy: Remedy | None) -> float:
    """The error is the same to the letter. What is in doubt is whether anything helps."""
    return 1.0 if remedy and remedy.times > 1 else 0.9


def session_evidence(ref: SessionRef, quote: str, time: datetime) -> Evidence:
    """`quote` is scrubbed already."""
    return Evidence(
        memory_id=ref.id,
        quote=quote,
        project=ref.project and scrub(ref.project),
        date=time,
        source_type=SESSION_TYPE,
        content_hash=ref.text_hash,
        similarity=1.0,
        occasion=scrub(ref.key),
        source=ref.origin.kind,
        place=ref.origin.place,
        resume=scrub(ref.resume),
    )


def hit_evidence(hit: Hit) -> Evidence:
    failure = hit.failure
    turns = [f"failed: {failure.command}", f"error: {failure.error}"]
    turns += [f"agent: {failure.remark}"] if failure.remark else []
    turns += (f"{call.outcome}: {call.text}" for call in failure.following)
    return replace(
        session_evidence(hit.session, failure.error, hit.time),
        command=failure.command,
        remedy=" && ".join(failure.steps) or None,
        turns=tuple(turns),
        file=scrub(failure.file),
        line=failure.line,
    )


def _timeline(hits: Sequence[Hit]) -> tuple[Evidence, ...]:
    """The hit that the text quotes, the first, and the newest. Oldest first."""
    chosen = [typical_hit(hits), hits[0], *reversed(hits)]
    kept = set(list(dict.fromkeys(hit.session.id for hit in chosen))[:MAX_EVIDENCE])
    return tuple(hit_evidence(hit) for hit in hits if hit.session.id in kept)
