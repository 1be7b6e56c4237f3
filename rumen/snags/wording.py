"""A snag as an insight, a failure as prior art, and a recorded fix as a rule."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from rumen.model.evidence import Evidence, Subject
from rumen.model.findings import Insight
from rumen.model.keys import fingerprint
from rumen.model.sessions import SESSION_TYPE, SessionRef, known_project
from rumen.model.snags import Remedy, Snag
from rumen.privacy.own_text import MAX_OWN_CHARS, NOTICED, RECALLS
from rumen.privacy.scrub import scrub
from rumen.snags.changes import FOLDER, QUOTES
from rumen.snags.grouping import Hit, projects_of, typical_hit
from rumen.snags.paths import REPOSITORY, relative
from rumen.snags.remedies import how_it_ended, showing
from rumen.snags.signatures import signature_of
from rumen.text.phrases import count
from rumen.text.sentences import clip
from rumen.wording import day, inline, listed, name, where_and_when

MAX_EVIDENCE = 10
WITHOUT_A_REMEDY = {
    "edited": "It passed after files were edited.",
    "retried": "It passed when it was tried again.",
    "various": "Sessions got past it in different ways.",
    "unknown": "Few sessions or none were seen to get past it.",
}
_MAX_ERROR_CHARS, _MIN_ERROR_CHARS = 220, 60
_MAX_COMMAND_CHARS = 60


def snag_insight(snag: Snag, hits: Sequence[Hit], identity: str) -> Insight:
    start = f"{NOTICED} {snag.sessions_hit} of {snag.sessions} sessions{in_projects(projects_of(hits))}"
    start += " hit one error"
    last = f", last on {day(snag.last_hit)}."
    # An insight tells what happened, in the words of one session. A rule's line is the general form.
    error = f"{typical_hit(hits).failure.error} {_usual_detail(hits)}".strip()
    if snag.remedy:
        as_run = replace(snag.remedy, command=snag.remedy.example or snag.remedy.command)
        text = _with_remedy(start, error, f"{last} In {count(snag.remedy.times, 'session')}", as_run)
    else:
        text = f"{start}{last} {WITHOUT_A_REMEDY[snag.ending]} The error: "
        text += f"“{clip(inline(error), MAX_OWN_CHARS - len(text) - 2)}”"
    return Insight("recurring", identity, text, _confidence(snag.remedy), _timeline(hits, snag.remedy))


def _usual_detail(hits: Sequence[Hit]) -> str:
    """The line that follows the error in most sessions."""
    details = [relative(hit.failure.detail, hit.session) for hit in reversed(hits)]
    signatures = list(map(signature_of, details))
    usual = statistics.mode(signatures)
    return details[signatures.index(usual)] if 2 * signatures.count(usual) > len(hits) else ""


def failure_as_prior_art(earlier: Hit, later: Hit, remedy: Remedy) -> Insight:
    """For the session that meets a failure which one earlier session got past."""
    before, ref = hit_evidence(earlier), later.session
    now = hit_evidence(later)
    subject = Subject(ref.id, now.quote, now.project, now.date, now.content_hash, now.source, now.place)
    start = f"{RECALLS} your session {where_and_when(subject)} hit an error"
    middle = f" that another had hit {where_and_when(before)}. There"
    text = _with_remedy(start, later.failure.error, middle, remedy)
    identity = fingerprint("prior_art", ref.key, later.failure.signature)
    return Insight("prior_art", identity, text, _confidence(remedy), (before,), subject)


def _with_remedy(start: str, error: str, middle: str, remedy: Remedy) -> str:
    """The error gives way before the remedy does."""
    end = f"{middle} {how_it_worked(remedy)}: "
    room = MAX_OWN_CHARS - len(f"{start} (“”){end}“”")
    command = clip(inline(remedy.command), room - min(len(error), _MIN_ERROR_CHARS))
    return f"{start} (“{clip(inline(error), min(room - len(command), _MAX_ERROR_CHARS))}”){end}“{command}”"


def how_it_worked(remedy: Remedy) -> str:
    """The words that lead up to the remedy's command."""
    if remedy.how == "ran":
        return "it passed after this was run"
    if remedy.change == QUOTES:
        return "it worked with quotes around the argument, as in"
    if remedy.without:
        return f"this worked instead (without “{clip(inline(remedy.without), _MAX_COMMAND_CHARS)}”)"
    if remedy.change == FOLDER:
        is_at_the_root = remedy.command.startswith(f"cd {REPOSITORY}")
        return f"it worked from {'the repository root' if is_at_the_root else 'another folder'}, as in"
    return "this worked instead"


def _confidence(remedy: Remedy | None) -> float:
    """The error is the same to the letter. What is in doubt is whether anything helps."""
    return 1.0 if remedy and remedy.times > 1 else 0.9


def in_projects(projects: Sequence[str]) -> str:
    """As in " in shop, billing and 2 other projects"; empty where none is known."""
    names = list(dict.fromkeys(filter(None, (name(known_project(project)) for project in projects))))
    if len(names) > 2:
        names[1:] = [count(len(names) - 1, "other project")]
    return f" in {listed(names)}" if names else ""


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
    failure, remedy = hit.failure, how_it_ended([hit])[1]
    return replace(
        session_evidence(hit.session, failure.error, hit.time),
        command=failure.command,
        remedy=remedy.command if remedy else None,
        turns=failure.turns,
        file=scrub(failure.file),
        line=failure.line,
    )


def _timeline(hits: Sequence[Hit], remedy: Remedy | None) -> tuple[Evidence, ...]:
    """The hits that the text quotes, the first, and the newest. Oldest first."""
    chosen = [typical_hit(hits), showing(hits, remedy), hits[0], *reversed(hits)]
    kept = set(list(dict.fromkeys(hit.session.id for hit in chosen))[:MAX_EVIDENCE])
    return tuple(hit_evidence(hit) for hit in hits if hit.session.id in kept)
