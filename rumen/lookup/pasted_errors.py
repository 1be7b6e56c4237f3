"""Answering a pasted error with what got earlier sessions past it."""

from collections.abc import Sequence
from dataclasses import replace

from rumen.findings.known_failures import keys_of, meetings
from rumen.ledger.stored_snags import FailureRow
from rumen.model import Evidence
from rumen.privacy.own_text import clean
from rumen.snags.causes import judge
from rumen.snags.grouping import SharedCause, how_it_ended, naming, showing, worth_telling
from rumen.snags.shell import Step
from rumen.snags.signatures import is_trailer, signature_of
from rumen.snags.wording import hit_evidence
from rumen.sources.library import Library

_MAX_LINES = 200
_MIN_WORDS = 3  # of a part of an error, before it is taken for the whole


def met_before(
    library: Library, text: str, project: str | None, rows: Sequence[FailureRow] = ()
) -> list[Evidence]:
    """One item for each known failure in the text, those with a remedy first.

    `rows` add the failures whose transcripts have expired, and tell which ones were forgotten.
    """
    text = clean(text)
    # Nobody pastes the command, so this stands for any program that does real work.
    signatures = {cause.signature for cause in judge([Step(["program"], "\n")], text, failed=True)[1]}
    lines = [signature_of(line.strip()) for line in text.splitlines()[:_MAX_LINES] if not is_trailer(line)]
    forgotten = {key for row in rows if row.forgotten for key in row.keys}
    found = []
    for cause in meetings(library.rules, library, rows).causes:
        if not library.rules.may_relate(project, cause.hits[0].session.project):
            continue
        if forgotten.isdisjoint(keys_of(cause)) and (
            signatures & set(cause.signatures) or _quotes(lines, cause)
        ):
            found += _answer(cause, project)
    return sorted(found, key=lambda item: not item.remedy)


def _quotes(lines: Sequence[str], cause: SharedCause) -> bool:
    """Whether a line holds the error, or most of it. People cut an error, or put it in a sentence."""
    error = signature_of(naming(cause.hits).failure.error)
    bare = error.partition(": ")[2] if error.startswith(("error: ", "fatal: ")) else error
    for line in lines:
        part, whole = sorted((bare, line), key=len)
        if len(part.split()) >= _MIN_WORDS and f" {part} " in f" {whole} " and 2 * len(part) > len(bare):
            # "No module named" begins many errors. What follows is what tells them apart.
            return part == bare or bare.endswith(part) or bare.startswith(f"{part} (")
    return False


def _answer(cause: SharedCause, project: str | None) -> list[Evidence]:
    own = [hit for hit in cause.hits if hit.session.project == project]
    remedy = how_it_ended(own)[1] or how_it_ended(cause.hits)[1]
    hit = showing(cause.hits, remedy)
    if not worth_telling(hit.failure, remedy):
        return []
    item = replace(hit_evidence(hit), remedy=None, sessions_hit=len(cause.hits))
    return [replace(item, remedy=remedy.command, is_fix=True, times_worked=remedy.times) if remedy else item]
