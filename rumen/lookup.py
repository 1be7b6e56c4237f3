"""Prior art for any text, now: known failures first, then memories. Nothing is written."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from threading import Lock

from rumen.errors import OutageError, UsageError
from rumen.findings.known_failures import group_failures, keys_of
from rumen.ledger.finding import Row
from rumen.model.evidence import Evidence
from rumen.model.sessions import MAX_TEXT_CHARS
from rumen.privacy.own_text import clean
from rumen.privacy.scrub import plain, scrub
from rumen.prose.finder import Finder
from rumen.prose.quotes import evidence_of
from rumen.settings import Settings
from rumen.snags.causes import judge
from rumen.snags.grouping import SharedCause, typical_hit
from rumen.snags.remedies import how_it_ended, showing, worth_telling
from rumen.snags.shell import Step
from rumen.snags.signatures import is_trailer, signature_of
from rumen.snags.wording import hit_evidence
from rumen.sources.changes import Stamp, Watch
from rumen.sources.library import Library
from rumen.sources.opening import open_library
from rumen.wording import NOT_ADVICE

_MAX_LINES = 200
_MIN_WORDS = 3  # of a part of an error, before it is taken for the whole
# The asking agent's own transcript grows with every call, so growth alone must not cost a new index.
MAX_SECONDS_BEHIND = 300
_KEY_CHARS = 8  # of a session's id. Every agent's file names hold at least so many


@dataclass(frozen=True)
class Related:
    matches: list[Evidence]
    near_miss: Evidence | None
    notes: list[str]
    session_keys: frozenset[str]  # of the sessions that the matches come from


class Lookup:
    """One index, for any number of texts."""

    def __init__(self, library: Library, settings: Settings) -> None:
        self._library = library
        self._finder = Finder(library, settings)
        self._finder.prepare()

    def related(self, text: str, project: str | None, limit: int, rows: Sequence[Row]) -> Related:
        """From `rows` come the failures of expired transcripts, and which ones were forgotten."""
        library = self._library
        notes = []
        if len(text) > MAX_TEXT_CHARS:
            notes.append(f"Only the first {MAX_TEXT_CHARS:,} characters were read.")
        text, project = text[:MAX_TEXT_CHARS], library.rules.meant_by(project and plain(project))
        failures = met_before(library, text, project, rows)
        if any(item.remedy for item in failures):
            notes.append(NOT_ADVICE)
        relation = self._finder.related(text, project, limit)
        notes += [scrub(problem) for problem in library.skip_lines()]
        matches = [*failures, *map(evidence_of, relation.matches)]
        miss = evidence_of(relation.near_miss) if relation.near_miss and not matches else None
        keys = [
            *(item.occasion for item in failures),
            *(match.memory.session_key for match in relation.matches),
        ]
        return Related(matches[:limit], miss, notes, frozenset(filter(None, keys)))


def related(
    settings: Settings, text: str, project: str | None, limit: int, rows: Sequence[Row] = ()
) -> Related:
    check_text(text)
    with open_library(settings) as library:
        return Lookup(library, settings).related(text, project, limit, rows)


def check_text(text: str) -> None:
    if not text.strip():
        raise UsageError("There is no text to look up.", "Give it as an argument, or on standard input.")


def met_before(library: Library, text: str, project: str | None, rows: Sequence[Row] = ()) -> list[Evidence]:
    """One item for each known failure in the text, those with a remedy first.

    `rows` add the failures whose transcripts have expired, and tell which ones were forgotten.
    """
    text = clean(text)
    # Nobody pastes the command, so this stands for any program that does real work.
    pasted = judge([Step(["program"], "\n")], text, failed=True)[1]
    keys = {key for cause in pasted if cause.kind != "unnamed" for key in cause.keys}
    lines = [signature_of(line.strip()) for line in text.splitlines()[:_MAX_LINES] if not is_trailer(line)]
    forgotten = {key for row in rows if row.forgotten for key in row.signatures}
    found = []
    for cause in group_failures(library.rules, library, rows).causes:
        if not library.rules.may_relate(project, cause.hits[0].session.project):
            continue
        if forgotten.isdisjoint(keys_of(cause)) and (
            keys.intersection(keys_of(cause)) or _quotes(lines, cause)
        ):
            found += _answer(cause, project)
    return sorted(found, key=lambda item: not item.remedy)


def _quotes(lines: Sequence[str], cause: SharedCause) -> bool:
    """Whether a line holds the error, or most of it. People cut an error, or put it in a sentence."""
    error = signature_of(typical_hit(cause.hits).failure.error)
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


class _Index:
    def __init__(self, settings: Settings, cleanup: ExitStack) -> None:
        self.settings, self.made_at = settings, time.monotonic()
        self.watch = cleanup.enter_context(closing(Watch(settings)))
        self.stamp: Stamp | None = self.watch.stamp()  # first, so that a change during the reading shows
        self.lookup = Lookup(cleanup.enter_context(open_library(settings)), settings)

    def related(self, text: str, project: str | None, limit: int, rows: Sequence[Row]) -> Related | None:
        """None if the answer could be out of date."""
        now = self.watch.stamp()
        grown = now.grown_since(self.stamp) if now and self.stamp else None
        if grown is None or (grown and time.monotonic() - self.made_at > MAX_SECONDS_BEHIND):
            return None
        found = self.lookup.related(text, project, limit, rows)
        # A later turn can take an earlier one back, or make it private.
        cited = (key[:_KEY_CHARS] for key in found.session_keys)
        return None if any(key in path for key in cited for path in grown) else found


class KeptLookup:
    def __init__(self) -> None:
        self._lock = Lock()  # an agent may call several tools at once
        self._cleanup = ExitStack()
        self._index: _Index | None = None

    def related(
        self, settings: Settings, text: str, project: str | None, limit: int, rows: Sequence[Row] = ()
    ) -> Related:
        check_text(text)
        with self._lock:
            if self._index and self._index.settings == settings:
                with suppress(OutageError):  # a connection may have been dropped while it was idle
                    if found := self._index.related(text, project, limit, rows):
                        return found
            self.close()
            self._index = _Index(settings, self._cleanup)
            return self._index.lookup.related(text, project, limit, rows)

    def close(self) -> None:
        self._index = None
        self._cleanup.close()
