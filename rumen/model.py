"""The values that pass between Rumen's stages. They are frozen and do no I/O."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal
from uuid import UUID

# A store hands over at most this much of one summary or memory. The head is kept, because a cut
# anywhere else could drop the opening tag of a <private> block.
MAX_TEXT_CHARS = 100_000
MAX_CITATIONS = 5
MAX_QUOTE_CHARS = 220
MIN_SIGHTINGS = 3  # of a problem, before it counts as recurring
MNESTRA = "mnestra"
WITHDRAWN = "Withdrawn: what this rested on has changed or is gone."  # in place of a retracted text

# The `source_type` of a session that stands in for a memory, as a sighting of a recurring problem.
SESSION_TYPE = "session"
TRANSCRIPT_TYPES = frozenset({"session_summary", "pre_compact_snapshot", SESSION_TYPE})
DERIVED_TYPES = frozenset({"consolidation_summary"})
PLAN_TYPES = frozenset({"todo", "plan"})
DECISION_TYPES = frozenset({"decision", "architecture", "preference", "convention"})

TurnKind = Literal["user", "agent", "command", "edit", "tool", "note"]
Ending = Literal["remedy", "edited", "retried", "various", "unknown"]
InsightKind = Literal["prior_art", "recurring"]
InsightState = Literal["open", "useful", "dismissed", "retracted"]
QuestionKind = Literal["apply_fix", "superseded", "left_open", "make_rule"]
QuestionState = Literal["open", "answered", "dismissed", "retracted"]
RuleKind = Literal["snag", "reminder"]
# `replaced` by a rewording. An `own` line stands in the user's instruction file, and Rumen only watches it.
RuleState = Literal["proposed", "accepted", "rejected", "replaced", "own"]
LearnerName = Literal["claude", "codex", "gemini", "opencode", "api", "anthropic", "openai"]


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()


def fingerprint(kind: str, *parts: str | None) -> str:
    """The stored identity of an insight or a question. Changing this would double every row."""
    return f"{kind}:" + text_hash("\n".join(part or "" for part in parts))


def known_project(project: str | None) -> str | None:
    """The project's name, or None where the store does not know it (`global` means unknown)."""
    return None if not project or project == "global" else project


def cross_project(one: str | None, other: str | None) -> bool:
    return bool(known_project(one) and known_project(other)) and one != other


@dataclass(frozen=True, slots=True)
class Origin:
    """Which store something came from. `place` tells two stores of one kind apart."""

    kind: str = MNESTRA
    place: str = ""


@dataclass(frozen=True, slots=True)
class Message:
    """Something that was said. From a reader its text is raw: it may hold secrets and <private> blocks."""

    kind: Literal["user", "agent", "note"]  # a note is a title or a summary
    text: str
    time: datetime | None = None
    file: str = ""  # the transcript that holds it
    line: int = 0  # in that file, or in the text that it was parsed from


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call of any tool, with its result. Its texts are raw."""

    kind: Literal["command", "edit", "tool"]  # it ran in a shell, it changes a file, or neither
    text: str  # the command line, the file's path, or else the main argument
    output: str = ""  # only of a command or a failure: in a file or a page, an error is a topic and no event
    failed: bool | None = False  # what the agent's own record says; None if it has none
    time: datetime | None = None
    file: str = ""
    line: int = 0
    tool: str = ""  # as the agent names it
    options: tuple[tuple[str, str], ...] = ()  # its other short arguments, such as a sandbox's flag, by name
    folder: str = ""  # where it ran
    cut: bool = False  # the agent dropped the end of the output


Turn = Message | ToolCall


@dataclass(frozen=True, slots=True)
class Memory:
    """A live memory. `content` is raw: it may hold secrets and <private> blocks."""

    id: UUID
    content: str
    source_type: str
    project: str | None
    created_at: datetime
    session_key: str | None = None  # the `Session.key` that the store links it to
    origin: Origin = Origin()
    folder: str = ""  # where its session began, if known
    statement: str = ""  # the failing line of its problem, where the store keeps that apart. Raw
    fixed_by: UUID | None = None  # the memory that the store names as its fix
    saved_again: tuple[datetime, ...] = ()  # when the same note was saved once more


@dataclass(frozen=True, slots=True)
class SessionRef:
    """A session without its text: enough to tell whether it is due."""

    id: UUID
    key: str  # the agent's own session id where known, so one session has one key in every store
    project: str | None
    text_hash: str
    created_at: datetime
    started_at: datetime | None = None
    ended_at: datetime | None = None
    marked_at: datetime | None = None  # when the TypeScript Rumen finished it
    origin: Origin = Origin()
    shortened: bool = False  # Rumen made its short text, so its hash may change with a release
    folder: str = ""  # where it began, if known
    transcript_path: str = ""  # as Mnestra records it. Only its text is used: the file is never opened
    resume: str = ""  # the shell command that reopens it in its agent
    forked_from: str | None = None  # the key of the session whose turns it began with
    read_from: Origin | None = None  # the source of its transcript, where that is not `origin`

    @property
    def start(self) -> datetime:
        return self.started_at or self.created_at

    @property
    def end(self) -> datetime:
        return self.ended_at or self.created_at


@dataclass(frozen=True, slots=True)
class Session:
    """A session with its raw text: the summary, or else its items' content."""

    ref: SessionRef
    text: str
    vector: str | None = None  # the stored embedding as a pgvector literal, when asked for
    vector_model: str | None = None


@dataclass(frozen=True, slots=True)
class Signal:
    raw: float
    weight: float
    final: float


@dataclass(frozen=True, slots=True)
class Match:
    """A memory that resembles a session. The `final`s of its signals sum to `similarity`."""

    memory: Memory
    similarity: float
    signals: Mapping[str, Signal]
    shared_words: tuple[str, ...]  # as written, most telling first, never from a secret
    passage: str  # the memory's text, scrubbed and without chatter, in its own order: quote from this
    occasion: str  # equal for memories that are one piece of evidence
    statement: str = ""  # the memory's sentences that state the shared problem
    own_statement: str = ""  # and the session's
    same_problem: bool = True  # False for a neighbour: the topic is shared, but no stated problem


@dataclass(frozen=True, slots=True)
class Replacement:
    """A decision that was superseded, and the live memory that took its place."""

    old: Memory
    new: Memory


def last_successors(successors: Mapping[UUID, UUID]) -> dict[UUID, UUID]:
    """For each replaced memory, the end of its chain of replacements."""
    last: dict[UUID, UUID] = {}
    for first in successors:
        current, chain = first, set()
        while current in successors and current not in chain:
            chain.add(current)
            current = last.get(current, successors[current])
        last.update(dict.fromkeys(chain, current))
    return last


@dataclass(frozen=True, slots=True)
class Relation:
    """Everything that was found for one session."""

    session: Session
    passage: str  # the session's text, scrubbed and without chatter; empty when nothing is left
    matches: tuple[Match, ...] = ()  # at or above the threshold, best first, at most MAX_CITATIONS
    near_miss: Match | None = None  # the best one below the threshold
    # Three or more distinct occasions that all resemble each other, this session among them; else none.
    sightings: tuple[Match, ...] = ()
    # The session follows `old` rather than `new`, although it began after the change.
    leans_on: Replacement | None = None
    met_dismissed: bool = False  # no match is left, but one that the user dismissed was close enough

    @property
    def everything(self) -> tuple[Match, ...]:
        return (*self.matches, *self.sightings)


@dataclass(frozen=True, slots=True)
class Evidence:
    """What a memory said when it was cited: historical, not verified. Safe to store and show."""

    memory_id: UUID  # a session's id when `source_type` is SESSION_TYPE
    quote: str
    project: str | None
    date: datetime
    source_type: str
    content_hash: str
    similarity: float
    signals: Mapping[str, Signal] = field(default_factory=dict)
    shared_words: tuple[str, ...] = ()
    is_fix: bool = False  # the quote records a fix that was made, not a plan or a symptom
    occasion: str = ""
    source: str = MNESTRA
    place: str = ""
    folder: str = ""  # where its session began, so that an exclusion reaches it after it has expired
    typed: bool = False  # the quote is what a person typed, word for word
    neighbour: bool = False  # it shares the topic of a lookup, but no stated problem
    # The rest is set where the evidence is a failed command, whose error line is then the quote.
    command: str | None = None
    remedy: str | None = None  # what got that session past it
    turns: tuple[str, ...] = ()  # those around the failure, a line each
    file: str = ""  # the transcript
    line: int = 0
    resume: str = ""
    # In a lookup, one item stands for all the sessions that met the failure.
    sessions_hit: int = 0
    times_worked: int = 0

    @property
    def is_session(self) -> bool:
        return self.source_type == SESSION_TYPE


@dataclass(frozen=True, slots=True)
class Subject:
    """The session that an insight or question is about. Safe to store and show."""

    session_id: UUID
    quote: str  # what it dealt with; empty once the session is gone or changed
    project: str | None
    date: datetime
    text_hash: str
    source: str = MNESTRA
    place: str = ""
    folder: str = ""


@dataclass(frozen=True, slots=True)
class Remedy:
    """What was seen to get sessions past a failure."""

    how: Literal["changed", "ran"]  # `command` took the failing one's place, or ran before its retry
    command: str
    without: str  # the part of the failing command that a changed one leaves out
    times: int  # the sessions in which it worked
    example: str = ""  # `command` as one session ran it, with the arguments that differ between sessions
    failing: str = ""  # the command that had failed there
    projects: tuple[str, ...] = ()  # where it worked
    portable: bool = False  # it names nothing of those projects, so it may be told in others
    harmless: bool = False  # by its kind, so an agent may be told it unasked
    change: str = ""  # what the sessions agreed on, as `snags.changes.Attempt` names it


@dataclass(frozen=True, slots=True)
class RuleEffect:
    """How many sessions met a rule's error or instruction, before and since the user accepted it."""

    accepted_at: datetime
    hit_before: int
    sessions_before: int
    hit_since: int
    sessions_since: int
    by_wording: int = 0  # of those since, the ones that only close wording shows
    sessions_clear: int = 0  # since it last came up


@dataclass(frozen=True, slots=True)
class Snag:
    """A failure with one cause in three or more sessions. Safe to store and show."""

    error: str
    command: str
    sessions_hit: int
    sessions: int  # all in its projects
    sessions_since: int  # in its projects, after the last one that hit it
    failures: int  # commands that failed so, of which a session may have many
    last_hit: datetime
    ending: Ending  # how most sessions got past it
    remedy: Remedy | None = None
    lint_rule: str = ""
    rule_effect: RuleEffect | None = None


@dataclass(frozen=True, slots=True)
class KnownFailure:
    """A failure that sessions got past, however few. Safe to store and show."""

    keys: tuple[str, ...]  # of its signatures
    snag: Snag  # it has a remedy
    projects: tuple[str, ...]
    everywhere: bool  # it names no project, and may be told in any that is not isolated
    muted: bool  # the user dismissed it


@dataclass(frozen=True, slots=True)
class RuleEvidence:
    """One session's part in a rule."""

    session_id: UUID
    quote: str
    date: datetime
    project: str | None
    typed: bool  # the user typed the quote. Otherwise a tool printed it
    command: str | None = None  # the one that failed
    remedy: str | None = None  # what got that session past it


@dataclass(frozen=True, slots=True)
class Rule:
    """One line for an agent. No agent starts with it, and no file gets it, until the user accepts it."""

    id: UUID
    line: str
    state: RuleState
    kind: RuleKind
    author: Literal["rumen", "model", "user"]  # who first worded it
    projects: tuple[str, ...] = ()
    everywhere: bool = False  # the user's rule in every project, which no repository's file gets
    keys: tuple[str, ...] = ()  # of the failures that it answers, and of the messages that it rests on
    sessions: int = 0  # in which its failure or instruction came up
    first_seen: datetime | None = None
    last_seen: datetime | None = None
    quiet: bool = False  # its failure or instruction has stopped coming up
    evidence: tuple[RuleEvidence, ...] = ()  # some of those sessions, oldest first
    cautions: tuple[str, ...] = ()  # what the user should know before accepting it
    decided_at: datetime | None = None
    written: tuple[str, ...] = ()  # receipts for the lines that this ledger has put into a file
    insight_id: UUID | None = None
    watchwords: tuple[str, ...] = ()  # hashed. A sentence that has them all most likely says it again
    effect: RuleEffect | None = None
    replaces: UUID | None = None  # the accepted rule that it rewords
    file: str = ""  # where an `own` line stands
    accepted: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "accepted", self.state == "accepted")


@dataclass(frozen=True, slots=True)
class Insight:
    kind: InsightKind
    fingerprint: str
    text: str
    confidence: float
    evidence: tuple[Evidence, ...]  # prior_art: best first. recurring: oldest first
    subject: Subject | None = None  # prior_art only
    summary: str | None = None  # the optional model's sentence, which `text` then begins with


@dataclass(frozen=True, slots=True)
class Question:
    kind: QuestionKind
    fingerprint: str  # equal for the same question in other words, so that it is never asked twice
    text: str
    context: str
    evidence: tuple[Evidence, ...] = ()
    subject: Subject | None = None
    insight_fingerprint: str | None = None


@dataclass(frozen=True, slots=True)
class Answer:
    question_id: UUID
    question: str
    answer: str
    answered_at: datetime


@dataclass(frozen=True, slots=True)
class StoredInsight:
    """A row of `rumen_insights`. `kind` is None, and `evidence` empty, on the TypeScript Rumen's rows."""

    id: UUID
    job_id: UUID | None
    kind: InsightKind | None
    state: InsightState
    insight_text: str
    confidence: float  # 0 once dismissed or retracted
    similarity: float  # the score, whatever the state
    projects: tuple[str, ...]
    source_memory_ids: tuple[UUID, ...]
    created_at: datetime
    updated_at: datetime
    acted_upon: bool = False
    session_id: UUID | None = None
    subject: Subject | None = None
    evidence: tuple[Evidence, ...] = ()
    fingerprint: str | None = None
    dismiss_reason: str | None = None
    answers: tuple[Answer, ...] = ()  # to its own questions
    summary: str | None = None  # the optional model's sentence
    snag: Snag | None = None
    verdict: Literal["useful", "dismissed"] | None = None  # it outlasts a retraction
    forgotten_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class StoredQuestion:
    """A row of `rumen_questions`."""

    id: UUID
    job_id: UUID | None
    kind: QuestionKind | None
    state: QuestionState
    question: str
    context: str | None
    created_at: datetime
    projects: tuple[str, ...] = ()
    source_memory_ids: tuple[UUID, ...] = ()
    session_id: UUID | None = None
    insight_id: UUID | None = None
    subject: Subject | None = None
    evidence: tuple[Evidence, ...] = ()
    asked_at: datetime | None = None
    answered_at: datetime | None = None
    answer: str | None = None


@dataclass(frozen=True, slots=True)
class Flow:
    """How many insights for sessions in `to_project` cite a memory of `from_project`."""

    from_project: str
    to_project: str
    count: int


@dataclass(frozen=True, slots=True)
class Brief:
    generated_at: datetime
    insights: tuple[StoredInsight, ...]  # best first
    questions: tuple[StoredQuestion, ...]
    warnings: tuple[str, ...] = ()
    more: int = 0  # open insights past the limit
    flows: tuple[Flow, ...] = ()
    project: str | None = None
    since: datetime | None = None
    last_run_at: datetime | None = None
    # `same_linter` and `same_remedy`: by the id of a snag that is shown, the others that its card covers.
    same_linter: Mapping[UUID, tuple[StoredInsight, ...]] = field(default_factory=dict)
    working_rules: tuple[StoredInsight, ...] = ()  # snags that have not come back since their rule
    same_remedy: Mapping[UUID, tuple[StoredInsight, ...]] = field(default_factory=dict)
    proposals: tuple[Rule, ...] = ()  # they are not among the questions
    more_proposals: int = 0
    rules_in_force: tuple[Rule, ...] = ()  # the accepted ones, and own lines that are not followed
    rule_tokens: int = 0  # what the accepted ones cost a session, in the project with the most
    decided_rules: tuple[Rule, ...] = ()  # the accepted and rejected ones of these insights
