"""Prior art for any text, now: known failures first, then memories. Nothing is written."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from operator import attrgetter
from threading import Lock
from typing import Self

from rumen.errors import OutageError, UsageError
from rumen.known_failures import group_failures
from rumen.ledger.database import Ledger
from rumen.ledger.places import lasting_repositories
from rumen.ledger.stored_rows import Row, failure_rows
from rumen.model.evidence import Evidence
from rumen.model.repositories import KnownRepository
from rumen.model.sessions import MAX_TEXT_CHARS, Memory
from rumen.privacy.own_text import clean
from rumen.privacy.scrub import plain, scrub
from rumen.prose.finder import Finder
from rumen.prose.quotes import evidence_of
from rumen.settings import Settings
from rumen.snags.causes import causes_of_call
from rumen.snags.grouping import SharedCause, typical_hit
from rumen.snags.remedies import remedy_of
from rumen.snags.signatures import signature_of
from rumen.snags.wording import hit_evidence
from rumen.sources.library import Library
from rumen.sources.opening import open_library
from rumen.wording import NOT_ADVICE

_MAX_LINES = 200
_MIN_WORDS = 3  # of a part of an error, before it is taken for the whole
MAX_INDEX_SECONDS = 300  # so long may a new memory be missing from the MCP server's answers


@dataclass(frozen=True)
class Related:
    matches: list[Evidence]
    near_miss: Evidence | None
    notes: list[str]
    cited: list[Memory]  # as the index holds them


@dataclass(frozen=True)
class Stored:
    """What the ledger adds to a lookup, which also works with none."""

    rows: Sequence[Row] = ()  # the failures of expired transcripts, and which ones were forgotten
    repositories: Sequence[KnownRepository] = ()  # so that a project has the name that it has everywhere else

    @classmethod
    def of(cls, ledger: Ledger) -> Self:
        return cls(failure_rows(ledger), lasting_repositories(ledger))


def related(settings: Settings, text: str, project: str | None, limit: int, stored: Stored) -> Related:
    check_text(text)
    with open_library(settings, known=stored.repositories) as library:
        return _look_up(library, Finder(library, settings), text, project, limit, stored.rows)


def _look_up(
    library: Library, finder: Finder, text: str, project: str | None, limit: int, rows: Sequence[Row]
) -> Related:
    notes = []
    if len(text) > MAX_TEXT_CHARS:
        notes.append(f"Only the first {MAX_TEXT_CHARS:,} characters were read.")
    text, project = text[:MAX_TEXT_CHARS], library.policy.meant_by(project and plain(project))
    failures = met_before(library, text, project, rows)
    if any(item.remedy for item in failures):
        notes.append(NOT_ADVICE)
    relation = finder.related(text, project, limit)
    notes += [scrub(problem) for problem in library.skip_lines()]
    matches = [*failures, *map(evidence_of, relation.matches)]
    missed = None if matches else relation.near_miss
    cited = [match.memory for match in (*relation.matches, missed) if match]
    return Related(matches[:limit], evidence_of(missed) if missed else None, notes, cited)


def check_text(text: str) -> None:
    if not text.strip():
        raise UsageError("There is no text to look up.", "Give it as an argument, or on standard input.")


def met_before(library: Library, text: str, project: str | None, rows: Sequence[Row] = ()) -> list[Evidence]:
    """One item for each known failure in the text, those with a remedy first.

    `rows` add the failures whose transcripts have expired, and tell which ones were forgotten.
    """
    text = clean(text)
    # Nobody pastes the command, so this stands for any program that does real work.
    pasted = causes_of_call("", "program", text, failed=True)
    keys = {key for cause in pasted if cause.line for key in cause.keys}
    lines = [signature_of(line.strip()) for line in text.splitlines()[:_MAX_LINES]]
    forgotten = {key for row in rows if row.forgotten for key in row.signatures}
    found = []
    for cause in group_failures(library, rows).causes:
        if not cause.is_named or not library.policy.may_relate(project, cause.hits[0].session.project):
            continue
        if forgotten.isdisjoint(cause.keys) and (keys.intersection(cause.keys) or _quotes(lines, cause)):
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
    remedy = remedy_of(own) or remedy_of(cause.hits)
    hit = typical_hit(cause.hits)
    item = replace(hit_evidence(hit), remedy=None, sessions_hit=len(cause.hits))
    return [replace(item, remedy=remedy.command, is_fix=True, times_worked=remedy.times) if remedy else item]


class LookupCache:
    """Keeps the index of memories for a few minutes.

    Each call opens the sources anew. Failures come from there, and so does a check of every memory that the
    index cites. So the index may lack a new memory, but gives none that was changed, deleted or made private.
    """

    def __init__(self) -> None:
        self._lock = Lock()  # an agent may call several tools at once
        self._cleanup = ExitStack()
        self._finder: Finder | None = None
        self._settings: Settings | None = None
        self._expires = 0.0

    def related(
        self, settings: Settings, text: str, project: str | None, limit: int, stored: Stored
    ) -> Related:
        check_text(text)
        rows, known = stored.rows, stored.repositories
        with self._lock:
            if self._finder and settings == self._settings and time.monotonic() < self._expires:
                # The index's own connection may have been dropped while it was idle.
                with suppress(OutageError), open_library(settings, known=known) as current:
                    found = _look_up(current, self._finder, text, project, limit, rows)
                    if _are_unchanged(found.cited, current):
                        return found
            self.close()
            self._settings, self._expires = settings, time.monotonic() + MAX_INDEX_SECONDS
            library = self._cleanup.enter_context(open_library(settings, known=known))
            finder = Finder(library, settings)
            finder.prepare()
            self._finder = finder
            return _look_up(library, finder, text, project, limit, rows)

    def close(self) -> None:
        self._finder = None
        self._cleanup.close()


def _are_unchanged(memories: Sequence[Memory], library: Library) -> bool:
    facts = attrgetter("id", "content", "statement", "project", "folder", "source_type")
    current = library.read_memories([memory.id for memory in memories])
    return set(map(facts, memories)) <= set(map(facts, current))
