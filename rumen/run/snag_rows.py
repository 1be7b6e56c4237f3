"""The rows that rest on failures: a snag from the third session on, and prior art for the second.

They are worked out afresh from all sessions, whatever the lookback, so a backfill and nightly runs agree.
A row is found by any of its signatures.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from uuid import UUID

from rumen.known_failures import Failures, group_failures, remembered_hits
from rumen.ledger.database import Ledger
from rumen.ledger.stored_rows import (
    SNAGS_AND_RULES,
    Row,
    Rows,
    SnagHistory,
    dismissed_quotes,
    read_rows,
    sessions_with_open_prose,
)
from rumen.model.findings import Finding
from rumen.model.keys import fingerprint, text_hash
from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.sessions import SESSION_TYPE
from rumen.privacy.scrub import scrub
from rumen.settings import Settings
from rumen.snags.grouping import Hit, SharedCause, retells, typical_hit
from rumen.snags.remedies import remedy_of
from rumen.snags.tally import tally
from rumen.snags.wording import failure_as_prior_art, snag_insight
from rumen.sources.library import Library
from rumen.version import __version__

_INPUT_SETTINGS = {"exclude_projects", "exclude_types", "isolate_projects", "project_aliases"}


class BySignature:
    """Insights or rules, by the keys of the signatures that they rest on."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            for key in row.rule.keys if row.rule else row.signatures:
                self._rows[key].append(row)

    def sharing(self, keys: Collection[str]) -> list[Row]:
        return list(dict.fromkeys(row for key in keys for row in self._rows.get(key, ())))


@dataclass(frozen=True)
class Snags:
    findings: Sequence[Finding]  # with the retractions
    failures: Failures


def find_snags(
    rows: Rows, ledger: Ledger, library: Library, *, since: datetime | None, old_before: datetime
) -> Snags:
    """Prior art is only begun for a session `since` that time."""
    stored = [row for row in rows if row.signatures]
    failures = group_failures(library, stored)
    shared = [cause for cause in failures.causes if len(cause.hits) > 1 and cause.is_named]
    finder = _SnagFinder(rows, failures, library, since, old_before)
    unwanted = dismissed_quotes(ledger) if shared else []
    taken = sessions_with_open_prose(ledger) if shared else set()  # what the user may have seen stays
    findings = []
    for cause in shared:
        if not (unwanted and retells(unwanted, typical_hit(cause.hits).failure.error)):
            findings += [*finder.snag(cause), *finder.prior_art(cause, taken)]
    found = {finding.key for finding in findings}
    gone = [row.retraction() for row in stored if row.stands and row.key not in found]
    return Snags(findings + gone, failures)


def snag_inputs(ledger: Ledger, library: Library, settings: Settings, today: date) -> str:
    """A hash of all that snags, their rules and the hook's table are made from.

    While it is unchanged, as in most runs, they need not be worked out again.
    """
    rows = list(read_rows(ledger, SNAGS_AND_RULES))
    sessions = [(ref, [failure.signature for failure in failures]) for ref, failures in library.failures()]
    snags, present = [row for row in rows if row.signatures], {ref.id for ref, _ in sessions}
    # A stored hit that is withdrawn or hidden leaves this list, and so changes the hash.
    hits = sorted(
        (hit.session.id, hit.failure.signature)
        for hit in remembered_hits(library, snags, present)
        if library.policy.admits(hit.session.project, SESSION_TYPE, hit.session.folder)
    )
    said: list[object] = [(row.id, row.verdict, row.forgotten) for row in rows if row.verdict]
    for rule in filter(None, (row.rule for row in rows)):
        if rule.accepted:
            said.append((rule.id, rule.line, rule.projects, rule.everywhere, rule.decided_at))
            said.append((rule.keys, rule.effect, rule.check))
        elif rule.state != "proposed" or rule.author != "rumen":
            said.append((rule.id, rule.state, rule.projects, rule.quiet))
    made_with = (__version__, today, settings.model_dump(include=_INPUT_SETTINGS))
    return text_hash(repr((made_with, sessions, hits, said, dismissed_quotes(ledger))))


class _SnagFinder:
    def __init__(
        self, rows: Rows, failures: Failures, library: Library, since: datetime | None, old_before: datetime
    ) -> None:
        self._rows, self._calendar, self._projects = rows, failures.calendar, library.policy
        self._since, self._old_before = since, old_before
        self._insights = BySignature([row for row in rows if row.signatures])
        self._used: set[str] = set()  # each key goes to one cause

    def snag(self, cause: SharedCause) -> Iterator[Finding]:
        keys, hits = cause.keys, cause.hits
        if len(hits) < MIN_SIGHTINGS:
            return
        projects = {hit.session.project for hit in hits}

        def fit(row: Row) -> tuple[bool, ...]:
            names = row.columns["projects"]
            same_place = not names or any(self._projects.name(name) in projects for name in names)
            return same_place, row.dismissed, bool(row.verdict)

        row = max(self._free_rows(keys, "recurring"), key=fit, default=None)
        if self._is_dismissed(keys) and not (row and row.verdict):
            return
        snag = tally(hits, self._calendar)
        if row and row.dismissed:
            keys = tuple(sorted({*keys, *row.signatures}))
        key = row.key if row else self._new_key(cause)
        self._used.add(key)
        insight = snag_insight(snag, hits, key)
        shown = {item.memory_id for item in insight.evidence}
        kept = tuple(_to_keep(hit, whole=hit.session.id in shown) for hit in hits)
        hit_before = row.columns["snag"]["sessions_hit"] if row and row.stands else 0
        yield replace(
            insight,
            signatures=keys,
            snag=snag,
            history=SnagHistory(kept, tuple(self._calendar.days(projects))).as_stored(),
            is_news=snag.sessions_hit > hit_before,
            is_old=snag.last_hit < self._old_before,
        )

    def prior_art(self, cause: SharedCause, taken: set[UUID]) -> Iterator[Finding]:
        """From the third session on the snag says it all, but a verdict stays.

        `taken` holds the sessions that have open prior art, and gains this one.
        """
        keys, (first, *later) = cause.keys, cause.hits
        rows = {row.session_id: row for row in self._free_rows(keys, "prior_art")}
        for hit in later:
            ref, row = hit.session, rows.get(hit.session.id)
            is_judged = bool(row and row.verdict)
            in_window = row or not self._since or max(ref.end, ref.created_at) >= self._since
            is_wanted = len(later) == 1 and in_window and ref.id not in taken and not self._is_dismissed(keys)
            # A session that ran beside the first could not have learnt from it.
            if not (is_judged or is_wanted) or first.time >= hit.time:
                continue
            if not (remedy := remedy_of([first])):
                continue
            insight = failure_as_prior_art(first, hit, remedy)
            if row:
                insight = replace(insight, key=row.key)
            self._used.add(insight.key)
            if not is_judged:
                taken.add(ref.id)
            yield replace(
                insight,
                signatures=keys,
                history=SnagHistory((_to_keep(first, whole=True), _to_keep(hit, whole=True))).as_stored(),
                is_news=not (row and row.stands),
                is_old=ref.end < self._old_before,
            )

    def _free_rows(self, keys: Collection[str], kind: str) -> list[Row]:
        rows = self._insights.sharing(keys)
        return [row for row in rows if row.kind == kind and row.key not in self._used and not row.forgotten]

    def _is_dismissed(self, keys: Collection[str]) -> bool:
        return any(row.dismissed for row in self._insights.sharing(keys))

    def _new_key(self, cause: SharedCause) -> str:
        """One error may have a row on each side of an isolated project's border."""
        key = fingerprint("recurring", "snag", cause.signatures[0])
        while key in self._used or self._rows.get(key):
            key = fingerprint("recurring", key)
        return key


def _to_keep(hit: Hit, *, whole: bool) -> Hit:
    """Only the hits that are shown keep what came next."""
    ref, failure = hit.session, hit.failure
    texts = {name: scrub(getattr(ref, name)) for name in ("key", "folder", "resume")}
    ref = replace(ref, **texts, project=ref.project and scrub(ref.project), transcript_path="")  # type: ignore[arg-type]
    failure = failure if whole else replace(failure, remark="", following=())
    return Hit(ref, replace(failure, file=scrub(failure.file)))
