"""Learning: the digest goes to a model, and what it words comes back as proposals."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Self

from rumen.errors import UsageError
from rumen.ledger import stored_rules
from rumen.ledger.database import Ledger
from rumen.ledger.lessons import update_lessons
from rumen.ledger.reconcile import reconcile
from rumen.ledger.stored_rows import RULES, Rows, failure_rows
from rumen.model.findings import Finding
from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.rules import Rule
from rumen.rules.digest import DEFAULT_CHARS, Digest, make_digest
from rumen.rules.history import History
from rumen.rules.offers import Offer, read_offers
from rumen.rules.own_lines import OwnLine, lines_of_projects, lines_to_send, own_lines
from rumen.rules.proof import count_effects
from rumen.rules.scope import ProjectScope, scope_of
from rumen.rules.unread import having_read, unread_for
from rumen.rules.vetting import Refusal, Report, proposal_key, vet
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.sources.protocol import SessionRecord


def scope_to_learn(
    ledger: Ledger, settings: Settings, project: str | None, *, all_projects: bool
) -> ProjectScope:
    """Several projects' words are sent together only when the user says so."""
    scope = scope_of(ledger, settings, project=project, all_projects=all_projects)
    if not (scope.project or all_projects):
        raise UsageError(
            "Rumen knows no session of this folder, so it cannot tell which project is meant.",
            "Let `rumen run --once` read its sessions, or give --project or --all-projects.",
        )
    return scope


@dataclass(frozen=True)
class Proposals:
    proposed: list[Rule] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)
    counted: list[Report] = field(default_factory=list)


class Material:
    """What there is to learn from, in one project or in all that are not isolated."""

    def __init__(self, records: Sequence[SessionRecord], scope: ProjectScope, library: Library) -> None:
        self._records = records
        self._scope = scope
        self._projects = library.policy
        self._digest: Digest | None = None  # the last one made, which a model's answer is about

    @classmethod
    def of(cls, library: Library, scope: ProjectScope) -> Self:
        return cls(list(library.records()), scope, library)

    @cached_property
    def records(self) -> list[SessionRecord]:
        if self._scope.project:
            return [record for record in self._records if record.ref.project in self._scope.names]
        isolated = self._projects.is_isolated
        return [record for record in self._records if not isolated(record.ref.project, record.ref.folder)]

    @property
    def is_enough(self) -> bool:
        return (
            len({record.family for record in self.records if record.said or record.failures}) >= MIN_SIGHTINGS
        )

    def digest(self, ledger: Ledger, max_chars: int = DEFAULT_CHARS, reader: str = "") -> Digest:
        """`reader` is the agent or provider that gets it, where that is known."""
        sessions = (record.ref for record in self.records if record.said or record.failures)
        lines = lines_to_send(self._own_lines, sessions, reader)
        self._digest = make_digest(self._history(ledger), self._rules(ledger), lines, max_chars)
        return self._digest

    def propose(self, ledger: Ledger, offers: Iterable[Offer | UsageError]) -> Proposals:
        projects = sorted({record.ref.project for record in self._records if record.ref.project})
        vetted = vet(offers, self._history(ledger), self._rules(ledger), self._own_lines, projects)
        proposals = Proposals([], vetted.refused, vetted.counted)
        snags = (row for row in failure_rows(ledger) if row.kind == "recurring" and row.stands)
        snag_ids = {
            (key, name): row.id for row in snags for key in row.signatures for name in row.columns["projects"]
        }

        def find(rows: Rows) -> Iterator[Finding]:
            superseded = {rule.id for rule in vetted.superseded}
            yield from (row.retraction() for row in rows if row.id in superseded and not row.verdict)
            for rule, evidence in vetted.proposed:
                key = proposal_key(rule.line, rule.projects)
                if not ((row := rows.get(key)) and row.verdict):
                    snag_id = next(filter(None, map(snag_ids.get, product(rule.keys, rule.projects))), None)
                    yield Finding(
                        key, "make_rule", evidence=evidence, is_news=True, insight_id=snag_id, rule=rule
                    )

        if vetted.proposed:
            reconcile(ledger, RULES, find)
            update_lessons(ledger)
        if noted := self._with_what_was_read(ledger, vetted.reported):
            count_effects(ledger, lambda: self._records, noted)
        waiting = {rule.id: rule for rule in stored_rules.list_rules(ledger, states=["proposed"])}
        for rule, _ in vetted.proposed:
            if rule.id in waiting:
                proposals.proposed.append(waiting[rule.id])
            else:
                proposals.refused.append(Refusal(rule.line, "The user has put that rule away before."))
        return proposals

    def _with_what_was_read(self, ledger: Ledger, reported: dict[str, Rule]) -> dict[str, Rule]:
        """A model has read them even if it reports nothing. A caller's own model had the usual digest."""
        ids = {rule.id for rule in reported.values()}
        rules = reported | {str(rule.id): rule for rule in self._rules(ledger) if rule.id not in ids}
        waiting = {key: rule for key, rule in rules.items() if unread_for(rule, self.records)}
        marks = (self._digest or self.digest(ledger)).read if waiting else frozenset()
        return reported | {key: having_read(rule, self.records, marks) for key, rule in waiting.items()}

    def _history(self, ledger: Ledger) -> History:
        """Without the snags that the user dismissed or had forgotten."""
        unwanted = (row for row in failure_rows(ledger) if row.dismissed or row.forgotten)
        return History(self.records, muted={key for row in unwanted for key in row.signatures})

    def _rules(self, ledger: Ledger) -> list[Rule]:
        rules = stored_rules.list_rules(ledger, projects=self._scope.names)
        if self._scope.project:
            return rules
        present = {record.ref.project for record in self.records}
        return [rule for rule in rules if rule.everywhere or present.issuperset(rule.projects)]

    @cached_property
    def _own_lines(self) -> list[OwnLine]:
        root = self._scope.root
        if root:
            return own_lines(self._scope.project, root)
        return lines_of_projects(record.ref for record in self.records)


def offers_of(answer: str) -> list[Offer | UsageError]:
    """For a caller who can mend its answer: anything malformed is an error, and nothing is stored."""
    offers = read_offers(answer)
    if malformed := next((offer for offer in offers if isinstance(offer, UsageError)), None):
        raise malformed
    return offers
