"""Whether the snags need working out again. Most runs find no session and no verdict that is new."""

from datetime import date

from rumen.findings.known_failures import group_failures
from rumen.ledger.database import Ledger
from rumen.ledger.finding import SNAGS_AND_RULES, dismissed_quotes, read_rows
from rumen.model import text_hash
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.version import __version__

_SETTINGS = {"exclude_projects", "exclude_types", "isolate_projects", "project_aliases"}


def snag_inputs(ledger: Ledger, library: Library, settings: Settings, today: date) -> str:
    """A hash of all that snags, their rules and the hook's table are made from."""
    rows = list(read_rows(ledger, SNAGS_AND_RULES))
    # The stored hits that still count are among these, so one that is withdrawn or hidden changes the hash.
    causes = group_failures(library.rules, library, [row for row in rows if row.signatures]).causes
    hits = sorted((hit.session.id, hit.failure.signature) for cause in causes for hit in cause.hits)
    said: list[object] = [(row.id, row.verdict, row.forgotten) for row in rows if row.verdict]
    for rule in filter(None, (row.rule for row in rows)):
        if rule.accepted:
            said.append((rule.id, rule.line, rule.projects, rule.everywhere, rule.decided_at, rule.effect))
        elif rule.state != "proposed" or rule.author != "rumen":
            said.append((rule.id, rule.state, rule.projects, rule.quiet))
    sessions = [ref for ref, _ in library.failures()]
    made_with = (__version__, today, settings.model_dump(include=_SETTINGS))
    return text_hash(repr((made_with, sessions, hits, said, dismissed_quotes(ledger))))
