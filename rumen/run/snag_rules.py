"""Rumen's own rules, for snags: a proposal follows its evidence, and a decision outlives it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from rumen.ledger.stored_rows import Row, Rows
from rumen.model.findings import Finding
from rumen.model.keys import fingerprint
from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.rules import Rule
from rumen.projects import ProjectRules
from rumen.rules.lessons import Lesson, lessons
from rumen.run.snag_rows import BySignature, Snags
from rumen.snags.grouping import Hit, SharedCause, one_a_session
from rumen.snags.tally import has_stopped, tally
from rumen.snags.wording import hit_evidence

MAX_QUOTES = 5


class SnagRules:
    def __init__(self, rows: Rows, snags: Snags, projects: ProjectRules, now: datetime) -> None:
        self._rows, self._calendar, self._projects, self._now = rows, snags.failures.calendar, projects, now
        self._rules = {row.key: row.rule for row in rows if row.rule}  # as they should be now
        self._by_signature = BySignature([row for row in rows if row.rule])
        # These two by the keys of their signatures.
        self._snag_ids: dict[str, UUID] = {}
        self._dismissed: set[str] = set()
        for finding in snags.findings:
            if finding.snag:
                self._snag_ids |= dict.fromkeys(finding.signatures, rows.id_of(finding.key))
                if (row := rows.get(finding.key)) and row.dismissed:
                    self._dismissed.update(finding.signatures)
        self._causes = [cause for cause in snags.failures.causes if cause.keys[0] in self._snag_ids]
        self._all_causes = snags.failures.causes

    def findings(self) -> list[Finding]:
        """The proposals, best first. Then every other rule of Rumen's, with the evidence that it has now."""
        found: dict[str, Finding] = {}
        for lesson in lessons(self._causes):
            if proposal := self._proposal(lesson, found):
                found[proposal.key] = proposal
        causes: dict[str, list[SharedCause]] = defaultdict(list)
        for cause in self._all_causes:
            for key in cause.keys:
                causes[key].append(cause)
        for key, rule in self._rules.items():
            if rule.author == "rumen" and key not in found:
                own = [] if rule.state == "proposed" else [c for name in rule.keys for c in causes[name]]
                hits = one_a_session([hit for hit in cause.hits if self._covers(rule, hit)] for cause in own)
                # A failure's signatures change with its sessions, and with a release.
                keys = dict.fromkeys([*rule.keys, *(name for cause in own for name in cause.keys)])
                found[key] = self._finding(key, replace(rule, keys=tuple(keys)), hits)
        return list(found.values())

    def _proposal(self, lesson: Lesson, found: dict[str, Finding]) -> Finding | None:
        """For those of the lesson's sessions that no decision covers."""
        hits: Sequence[Hit] = lesson.hits
        offer: Row | None = None
        for row in self._by_signature.sharing(lesson.keys):
            rule = self._rules[row.key]
            if not any(self._covers(rule, hit) for hit in lesson.hits):
                continue
            if rule.state != "proposed":
                # The same step may spare a further error, such as a linter's next rule.
                self._rules[row.key] = replace(rule, keys=tuple(dict.fromkeys([*rule.keys, *lesson.keys])))
                hits = [hit for hit in hits if not self._covers(rule, hit)]
            elif rule.author == "model" and row.stands:  # a model's proposal covers these sessions
                hits = [hit for hit in hits if not self._covers(rule, hit)]
            elif rule.author == "rumen" and row.state != "answered" and row.key not in found:
                offer = offer or row
        if len(hits) < MIN_SIGHTINGS:
            return None
        if lesson.keys[0] in self._dismissed and not (offer and offer.dismissed):
            return None
        key = offer.key if offer else fingerprint("make_rule", lesson.keys[0], lesson.project)
        while not offer and (key in found or self._rows.get(key)):
            key = fingerprint("make_rule", key)
        rule = Rule(
            self._rows.id_of(key),
            lesson.line,
            "proposed",
            "snag",
            "rumen",
            projects=(lesson.project,) if lesson.project else (),
            keys=lesson.keys,
        )
        return self._finding(key, rule, hits)

    def _finding(self, key: str, rule: Rule, hits: Sequence[Hit]) -> Finding:
        if not hits:
            return Finding(key, "make_rule", insight_id=rule.insight_id, rule=rule)
        rule = replace(
            rule,
            sessions=len(hits),
            first_seen=min(hit.time for hit in hits),
            last_seen=max(hit.time for hit in hits),
            quiet=has_stopped(tally(hits, self._calendar), self._now),
        )
        quoted = hits if len(hits) <= MAX_QUOTES else [hits[0], *hits[1 - MAX_QUOTES :]]
        evidence = tuple(replace(hit_evidence(hit), turns=()) for hit in quoted)
        snag_id = next(filter(None, map(self._snag_ids.get, rule.keys)), None)
        return Finding(key, "make_rule", evidence=evidence, is_news=True, insight_id=snag_id, rule=rule)

    def _covers(self, rule: Rule, hit: Hit) -> bool:
        """A rule that lost its evidence may no longer name its projects."""
        if rule.everywhere or not rule.projects:
            return True
        return any(name in rule.projects for name in self._projects.names(hit.session.project))
