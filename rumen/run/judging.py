"""The optional model judges a batch's citations: it vetoes them, or finds the fix. Else they stand."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from threading import Event
from uuid import UUID

import structlog

from rumen.errors import RumenError
from rumen.instruction_files import AGENTS
from rumen.ledger import claims, stored_judgments
from rumen.ledger.claims import Job
from rumen.ledger.database import Ledger
from rumen.ledger.stored_rows import Rows
from rumen.llm.asking import Model, UnusableAnswerError, estimated_tokens
from rumen.llm.pairs import Pair, Rarity, prompt_for
from rumen.model.matches import Judgment, Match
from rumen.projects import ProjectRules
from rumen.prose.fixes import NAMED_FIX
from rumen.prose.insights import leading
from rumen.run.drafts import Draft, prior_art_rows
from rumen.run.merging import Merge
from rumen.run.model_caps import cap_reached
from rumen.settings import Settings

PAIRS_A_CALL = 60  # about 50,000 tokens, as a digest has
_COUNTS = ("calls", "input_tokens", "output_tokens", "tokens", "rewritten", "vetoed", "fallbacks")
log = structlog.get_logger()


class Judge:
    """One run's. After a failure or at a cap it makes no further call."""

    def __init__(
        self,
        ledger: Ledger,
        settings: Settings,
        policy: ProjectRules,
        rarity: Rarity,
        stop: Event,
        deadline: float,
    ) -> None:
        self._ledger, self._settings, self._policy, self._rarity = ledger, settings, policy, rarity
        self._stop, self._deadline = stop, deadline
        self._model = Model.for_insights(settings)
        if settings.llm not in AGENTS:  # a missing key is a wrong setting, and shows before any claim
            self._model.check()
        self._calls, self._stopped = 0, ""
        self._usage: Counter[str] = Counter()
        self._judgments: dict[str, Judgment] = {}  # these two by a pair's id
        self._summaries: dict[str, str | None] = {}

    def judged(
        self, job: Job, drafts: Sequence[Draft], rows: Rows
    ) -> tuple[list[Draft], dict[str, int | str]]:
        """The drafts as the model left them, and the report's `llm`."""
        cited = Merge(rows, drafts, self._policy).newly_cited
        pairs = {draft.ref.id: self._pairs(draft, cited.get(draft.ref.id, set())) for draft in drafts}
        self._judgments, self._summaries = stored_judgments.kept(self._ledger, list(pairs)), {}
        self._usage.clear()
        unjudged = {
            id_: new for id_, own in pairs.items() if (new := [p for p in own if p.id not in self._judgments])
        }
        for number, some in enumerate(self._in_calls([pair for own in unjudged.values() for pair in own])):
            if self._stopped or self._stop.is_set() or (number and time.monotonic() >= self._deadline):
                break
            self._ask(job, some)
        for id_ in unjudged:
            answers = [self._judgments[pair.id].same for pair in pairs[id_] if pair.id in self._judgments]
            is_whole = len(answers) == len(pairs[id_])
            self._usage["rewritten" if any(answers) else "vetoed" if is_whole else "fallbacks"] += 1
        usage: dict[str, int | str] = {name: self._usage[name] for name in _COUNTS if unjudged}
        judged = [self._applied(draft, pairs[draft.ref.id], rows) for draft in drafts]
        return judged, usage | ({"stopped": self._stopped} if self._stopped else {})

    def _pairs(self, draft: Draft, cited: set[UUID]) -> list[Pair]:
        """The session with each memory that its new insight cites, or else with its closest sighting."""
        matches = [match for match in draft.beside_judged.matches if match.memory.id in cited]
        if draft.recurring and not draft.relation.matches:
            others = (seen for seen in draft.relation.sightings if seen.memory.id != draft.ref.id)
            matches = [max(others, key=lambda seen: seen.similarity)]
        session = draft.relation.session
        return [Pair(session, match, self._rarity) for match in matches if NAMED_FIX not in match.signals]

    def _in_calls(self, pairs: Sequence[Pair]) -> Iterator[list[Pair]]:
        """An isolated project has calls of its own, so that no sentence carries its words to another."""
        groups: dict[str | None, list[Pair]] = defaultdict(list)
        for pair in pairs:
            ref = pair.session.ref
            groups[ref.project if self._policy.is_isolated(ref.project, ref.folder) else ""].append(pair)
        for group in groups.values():
            yield from (group[start : start + PAIRS_A_CALL] for start in range(0, len(group), PAIRS_A_CALL))

    def _ask(self, job: Job, pairs: Sequence[Pair]) -> None:
        prompt = prompt_for(pairs)
        if cap := cap_reached(self._ledger, self._settings, self._calls, prompt):
            self._stopped = f"It would pass {cap}."
            return
        self._calls += 1
        self._usage["calls"] += 1
        sent = estimated_tokens(prompt)
        self._count(job, sent, 0)  # first, so that the call counts even if the worker dies
        try:
            answer = self._model.ask(prompt, "insights", self._stop)
        except RumenError as error:
            log.warning("llm_call_failed", error=type(error).__name__)
            self._stopped = str(error)
            if isinstance(error, UnusableAnswerError):
                self._count(job, error.usage.input_tokens - sent, error.usage.output_tokens)
            return
        entries = {
            str(entry.get("id")).strip("[] "): entry
            for entry in answer.json["insights"]
            if isinstance(entry, dict)
        }
        new = {pair.id: found for pair in pairs if (found := pair.judgment_in(entries.get(pair.id, {})))}
        stored_judgments.keep(self._ledger, job.id, new)
        self._judgments |= new
        self._summaries |= {pair.id: pair.summary_in(entries[pair.id]) for pair in pairs if pair.id in new}
        self._count(job, answer.usage.input_tokens - sent, answer.usage.output_tokens)

    def _count(self, job: Job, sent: int, received: int) -> None:
        self._usage.update(input_tokens=sent, output_tokens=received, tokens=sent + received)
        claims.count_tokens(self._ledger, job, sent + received)

    def _applied(self, draft: Draft, pairs: Sequence[Pair], rows: Rows) -> Draft:
        # A sentence is stored in its insight alone, which it leaves when one of the two texts changes.
        stored = {
            leading("prior_art", row.evidence).memory_id: row.summary
            for row in prior_art_rows(rows, draft.ref)
            if row.summary and row.subject and row.subject.text_hash == draft.ref.text_hash
        }
        confirmed: list[Match] = []
        vetoed: list[Match] = []
        for pair in pairs:
            if judgment := self._judgments.get(pair.id):
                summary = self._summaries.get(pair.id, stored.get(pair.match.memory.id))
                (confirmed if judgment.same else vetoed).append(
                    replace(pair.match, fix=pair.fix(judgment), summary=summary)
                )
        return (
            draft.judged(confirmed, vetoed, all_vetoed=len(vetoed) == len(pairs))
            if confirmed or vetoed
            else draft
        )
