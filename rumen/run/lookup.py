"""Prior art for any text, now. Nothing is written."""

from dataclasses import dataclass

from rumen.errors import UsageError
from rumen.model import MAX_TEXT_CHARS, Evidence
from rumen.relate.finder import Finder
from rumen.run.pasted_errors import met_before
from rumen.settings import Settings
from rumen.sources.opening import open_library
from rumen.synthesize.quotes import evidence_of
from rumen.text.privacy import plain, scrub


@dataclass(frozen=True)
class Related:
    matches: list[Evidence]
    near_miss: Evidence | None
    notes: list[str]


def related(settings: Settings, text: str, project: str | None, limit: int) -> Related:
    if not text.strip():
        raise UsageError("There is no text to look up.", "Give it as an argument, or on standard input.")
    notes = [f"Only the first {MAX_TEXT_CHARS:,} characters were read."] * (len(text) > MAX_TEXT_CHARS)
    with open_library(settings) as library:
        finder = Finder(library, settings)
        finder.prepare()
        project = library.rules.meant_by(project and plain(project))
        failures = met_before(library, text[:MAX_TEXT_CHARS], project)
        relation = finder.related(text[:MAX_TEXT_CHARS], project, limit)
        notes += [scrub(problem) for problem in library.skip_lines()]
    matches = [*failures, *(evidence_of(match, relation.matches) for match in relation.matches)]
    miss = evidence_of(relation.near_miss) if relation.near_miss and not matches else None
    return Related(matches[:limit], miss, notes)
