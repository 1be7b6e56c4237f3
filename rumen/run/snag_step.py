"""The step of a run that brings snags, prior art for failures, and proposed rules up to date.

It starts from all sessions, whatever the lookback, so a backfill and a run each night agree.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from uuid import UUID

from rumen.errors import RumenError
from rumen.findings.known_failures import Meetings, keys_of, meetings
from rumen.ledger import claims, stored_snags
from rumen.ledger.rows import insight_values, row_id
from rumen.ledger.rule_rows import RuleChange, RuleRow, read_rule_row, stored_rule_rows
from rumen.ledger.stored_snags import Changes, FailureRow, Finding, History
from rumen.model import MIN_SIGHTINGS, fingerprint
from rumen.privacy.scrub import scrub
from rumen.rules.proposals import Snags, accepted_at, revised_rules
from rumen.run.committing import PREVIEW
from rumen.run.context import Run
from rumen.run.defects import describe, log_failure
from rumen.run.report import RunReport, seconds_since
from rumen.snags.grouping import Hit, SharedCause, how_it_ended, retells, typical_hit, worth_telling
from rumen.snags.tally import Calendar, tally
from rumen.snags.wording import failure_as_prior_art, snag_insight


def update_snags(run: Run) -> RunReport:
    started = time.monotonic()
    try:
        changes = _changes(run)
    except RumenError:
        raise
    except Exception as error:  # a defect here must not cost the sessions their turn
        log_failure("snags_failed", error)
        return RunReport(errors=[describe(error)])
    report = RunReport(
        insights_generated=sum(one.is_new for one in changes.findings),
        insights_updated=sum(one.is_news and not one.is_new for one in changes.findings),
        insights_retracted=len(changes.retracted),
        questions_generated=changes.proposed,
        rules_proposed=changes.proposed,
    )
    if run.options.dry_run:
        new = [insight_values(one.insight) for one in changes.findings if one.is_new]
        return replace(report, preview=new[:PREVIEW], insights_retracted=0)
    if changes:
        report.job_ids = [claims.record_empty(run.ledger, run.stamp, run.job_report(outcomes={}))]
        stored_snags.write(run.ledger, report.job_ids[0], changes, deliver=bool(run.settings.webhook_url))
    return report + seconds_since(started, "snags")


def _changes(run: Run) -> Changes:
    rows = stored_snags.failure_rows(run.ledger)
    met = meetings(run.library.rules, run.library, rows)
    rule_rows = stored_rule_rows(run.ledger)
    rules = [read_rule_row(row) for row in rule_rows.values()]
    stored = _Rows(rows, rules)
    unwanted = stored_snags.dismissed_quotes(run.ledger) if met.causes else []
    if met.causes and not run.options.redo:  # what the user may have seen does not vanish
        stored.spoken_for |= stored_snags.with_open_prose(run.ledger)
    findings: list[Finding] = []
    for cause in met.causes:
        if unwanted and len(cause.hits) > 1 and retells(unwanted, typical_hit(cause.hits).failure.error):
            continue
        if len(cause.hits) >= MIN_SIGHTINGS:
            findings += _snag(run, cause, met.calendar, stored)
        if len(cause.hits) > 1:
            findings += _prior_art(run, cause, stored)
    kept = {finding.row.insight.id for finding in findings if finding.row}
    gone = [row.insight.id for row in rows if row.insight.state != "retracted" and row.insight.id not in kept]
    revised = revised_rules(rules, _snags(run, findings, met))
    rule_changes = (RuleChange(row, rule_rows.get(row.rule.id)) for row in revised)
    return Changes(
        [finding for finding in findings if finding.differs()],
        gone,
        [change for change in rule_changes if change.differs],
    )


def _snags(run: Run, findings: Sequence[Finding], met: Meetings) -> Snags:
    snags = [finding for finding in findings if finding.snag]
    ids = {key: row_id(finding.insight.fingerprint) for finding in snags for key in finding.keys}
    muted = {key for finding in snags if finding.row and finding.row.muted for key in finding.keys}
    causes = [cause for cause in met.causes if keys_of(cause)[0] in ids]
    return Snags(causes, met.calendar, ids, muted, run.library.rules, run.window.now)


class _Rows:
    """The stored rows, each of which goes to one cause."""

    def __init__(self, rows: Sequence[FailureRow], rules: Sequence[RuleRow]) -> None:
        self._by_key: dict[str, list[FailureRow]] = defaultdict(list)
        for row in rows:
            for key in row.keys:
                self._by_key[key].append(row)
        self.rules = rules
        self._fingerprints = {row.insight.fingerprint for row in rows}
        self._taken: set[UUID] = set()
        self.spoken_for: set[UUID] = set()  # the sessions that have open prior art

    def sharing(self, keys: Sequence[str], kind: str) -> list[FailureRow]:
        rows = {row.insight.id: row for key in keys for row in self._by_key[key] if row.insight.kind == kind}
        return [row for id_, row in rows.items() if id_ not in self._taken and not row.forgotten]

    def mute(self, keys: Sequence[str]) -> bool:
        return any(row.muted for key in keys for row in self._by_key[key])

    def take(self, row: FailureRow) -> None:
        self._taken.add(row.insight.id)

    def new_fingerprint(self, cause: SharedCause) -> str:
        """One error may have a row on each side of an isolated project's border."""
        name = fingerprint("recurring", "snag", cause.signatures[0])
        while name in self._fingerprints:
            name = fingerprint("recurring", name)
        self._fingerprints.add(name)
        return name


def _snag(run: Run, cause: SharedCause, calendar: Calendar, stored: _Rows) -> Iterator[Finding]:
    keys, hits = keys_of(cause), cause.hits
    projects = {hit.session.project for hit in hits}

    def fit(row: FailureRow) -> tuple[bool, ...]:
        same_place = any(run.library.rules.name(name) in projects for name in row.insight.projects)
        return same_place or not row.insight.projects, row.muted, row.judged

    row = max(stored.sharing(keys, "recurring"), key=fit, default=None)
    snag = tally(hits, calendar, accepted_at(stored.rules, keys, projects))
    if stored.mute(keys) and not (row and row.judged):
        return
    if not worth_telling(typical_hit(hits).failure, snag.remedy):
        return
    if row:
        stored.take(row)
        keys = tuple(sorted({*keys, *row.keys})) if row.muted else keys
    identity = (row and row.insight.fingerprint) or stored.new_fingerprint(cause)
    insight = snag_insight(snag, hits, identity)
    shown = {item.memory_id for item in insight.evidence}
    history = History(
        tuple(_to_keep(hit, whole=hit.session.id in shown) for hit in hits), tuple(calendar.days(projects))
    )
    yield Finding(insight, keys, snag, history, run.window.is_backfill(snag.last_hit), row)


def _prior_art(run: Run, cause: SharedCause, stored: _Rows) -> Iterator[Finding]:
    """For the second session to hit it. From the third on the snag says it all, but a verdict stays."""
    keys, (first, *later) = keys_of(cause), cause.hits
    rows = {row.insight.session_id: row for row in stored.sharing(keys, "prior_art")}
    since = run.window.since
    for hit in later:
        row = rows.get(hit.session.id)
        if not (row and row.judged):
            in_window = row or not since or max(hit.session.end, hit.session.created_at) >= since
            if len(later) > 1 or not in_window or stored.mute(keys) or hit.session.id in stored.spoken_for:
                continue
        # A session that ran beside the first could not have learnt from it.
        if first.time < hit.time and (remedy := how_it_ended([first])[1]):
            insight = failure_as_prior_art(first, hit, remedy)
            if row:
                stored.take(row)
                insight = replace(insight, fingerprint=row.insight.fingerprint or "")
            if not (row and row.judged):
                stored.spoken_for.add(hit.session.id)
            history = History((_to_keep(first, whole=True), _to_keep(hit, whole=True)))
            yield Finding(insight, keys, None, history, run.window.is_backfill(hit.session.end), row)


def _to_keep(hit: Hit, *, whole: bool) -> Hit:
    """Only the hits that are shown keep the turns around them."""
    ref, failure = hit.session, hit.failure
    texts = {name: scrub(getattr(ref, name)) for name in ("key", "folder", "resume")}
    ref = replace(ref, **texts, project=ref.project and scrub(ref.project), transcript_path="")  # type: ignore[arg-type]
    return Hit(ref, replace(failure, turns=failure.turns if whole else (), file=scrub(failure.file)))
