"""Prior art for any text, now. Nothing is written."""

from collections.abc import Sequence
from dataclasses import dataclass

from rumen.errors import UsageError
from rumen.ledger.stored_snags import FailureRow
from rumen.lookup.pasted_errors import met_before
from rumen.model import MAX_TEXT_CHARS, Evidence
from rumen.privacy.scrub import plain, scrub
from rumen.prose.finder import Finder
from rumen.prose.quotes import evidence_of
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.sources.opening import open_library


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

    def related(self, text: str, project: str | None, limit: int, rows: Sequence[FailureRow]) -> Related:
        """From `rows` come the failures of expired transcripts, and which ones were forgotten."""
        library = self._library
        notes = [f"Only the first {MAX_TEXT_CHARS:,} characters were read."] * (len(text) > MAX_TEXT_CHARS)
        text, project = text[:MAX_TEXT_CHARS], library.rules.meant_by(project and plain(project))
        failures = met_before(library, text, project, rows)
        relation = self._finder.related(text, project, limit)
        notes += [scrub(problem) for problem in library.skip_lines()]
        matches = [*failures, *(evidence_of(match, relation.matches) for match in relation.matches)]
        miss = evidence_of(relation.near_miss) if relation.near_miss and not matches else None
        keys = [*(item.occasion for item in failures), *(one.memory.session_key for one in relation.matches)]
        return Related(matches[:limit], miss, notes, frozenset(filter(None, keys)))


def related(
    settings: Settings, text: str, project: str | None, limit: int, rows: Sequence[FailureRow] = ()
) -> Related:
    check_text(text)
    with open_library(settings) as library:
        return Lookup(library, settings).related(text, project, limit, rows)


def check_text(text: str) -> None:
    if not text.strip():
        raise UsageError("There is no text to look up.", "Give it as an argument, or on standard input.")
