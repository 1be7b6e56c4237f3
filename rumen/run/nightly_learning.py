"""Learning within a run, where RUMEN_LEARN names a model. It never fails the run."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from threading import Event
from uuid import UUID

from rumen.defects import describe, log_failure
from rumen.errors import RumenError
from rumen.ledger import stored_jobs
from rumen.ledger.database import Ledger
from rumen.llm.asking import Model, UnusableAnswerError, estimated_tokens
from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.sessions import known_project
from rumen.privacy.scrub import scrub
from rumen.rules.learning import Material
from rumen.rules.offers import offers_in
from rumen.rules.scope import ProjectScope
from rumen.run.model_caps import cap_reached
from rumen.settings import Settings
from rumen.snags.signatures import key_of
from rumen.sources.library import Library
from rumen.sources.protocol import SessionRecord
from rumen.text.phrases import count

ENOUGH_NEW_SESSIONS = 10
MAX_PROJECTS = 3  # a run
PAUSE = timedelta(hours=20)  # between two calls for a project, since a run may follow every session
_UNFINISHED = "the run ended before the answer came."


@dataclass
class Learning:
    """Each project has a digest and a call of its own, so nothing crosses between them."""

    ledger: Ledger
    settings: Settings
    library: Library
    job_id: UUID  # the calls and their tokens are noted in its row
    calls: int  # that the run has made
    stop: Event | None = None  # ends a call that is under way
    proposed: int = 0
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def run(self, records: Sequence[SessionRecord], must_stop: Callable[[], bool]) -> None:
        """A failure is told by every run until a later call has gone well."""
        for project in self._due(records)[:MAX_PROJECTS]:
            try:
                if must_stop() or not self._learn(project, records):
                    break
            except Exception as error:
                log_failure("learning_failed", error)
                why = scrub(str(error)) if isinstance(error, RumenError) else describe(error)
                stored_jobs.note_learning(self.ledger, self.job_id, key_of(project), why, tokens=0)
                break
        for _, _, failure in stored_jobs.learning_calls(self.ledger)[-1:]:
            if failure:
                self.warnings.append(f"The last try to learn rules failed: {failure}")

    def _due(self, records: Sequence[SessionRecord]) -> list[str]:
        """The projects with enough that no model has read, the most first. Sessions of no project are one."""
        calls, now = stored_jobs.learning_calls(self.ledger), self.ledger.now()
        learnt = {key: time for key, time, failure in calls if not failure}
        pausing = {key for key, time, _ in calls if now - time < PAUSE}
        unread: dict[str, set[str]] = defaultdict(set)
        for record in records:
            project = known_project(record.ref.project) or ""
            last = learnt.get(key_of(project))
            if (record.said or record.failures) and not (last and record.ref.end <= last):
                unread[project].add(record.family)

        def is_due(project: str) -> bool:
            needed = ENOUGH_NEW_SESSIONS if key_of(project) in learnt else MIN_SIGHTINGS
            return len(unread[project]) >= needed and key_of(project) not in pausing

        return sorted(filter(is_due, unread), key=lambda project: -len(unread[project]))

    def _learn(self, project: str, records: Sequence[SessionRecord]) -> bool:
        """False where a cap forbids the call."""
        ledger, settings = self.ledger, self.settings
        if project:
            material = Material(records, ProjectScope(project, (project,)), self.library)
        else:
            unplaced = [record for record in records if not known_project(record.ref.project)]
            material = Material(unplaced, ProjectScope(), self.library)
        learner = Model.for_learning(settings.learn, settings)
        prompt = material.digest(ledger, reader=learner.choice).prompt
        sent = estimated_tokens(prompt)
        if cap := cap_reached(ledger, settings, self.calls, prompt):
            self.notes.append(f"Learning waits: {cap}.")
            return False
        self.calls += 1
        # Noted first, so that a call counts even if it fails or the worker dies.
        stored_jobs.note_learning(ledger, self.job_id, key_of(project), _UNFINISHED, sent)
        try:
            answer = learner.ask(prompt, "rules", self.stop)
        except UnusableAnswerError as error:
            unnoted = error.usage.tokens - sent
            stored_jobs.note_learning(ledger, self.job_id, key_of(project), _UNFINISHED, unnoted)
            raise
        spent = answer.usage.tokens
        stored_jobs.note_learning(ledger, self.job_id, key_of(project), _UNFINISHED, spent - sent)
        proposals = material.propose(ledger, offers_in(answer.json))
        stored_jobs.note_learning(ledger, self.job_id, key_of(project), "", tokens=0)
        self.proposed += len(proposals.proposed)
        self.notes.append(
            f"{learner.name} read {count(len(material.records), 'session')} for {spent:,} tokens: "
            f"{count(len(proposals.proposed), 'rule')} proposed, and {len(proposals.refused)} refused."
        )
        return True
