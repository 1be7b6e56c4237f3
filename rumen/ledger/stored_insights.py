"""Reading insights, and the user's verdicts on them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from sqlalchemy import ColumnElement, Connection, cast, func, select, update
from sqlalchemy.dialects.postgresql import JSONPATH

from rumen.errors import UsageError
from rumen.ledger.database import NOW, Ledger
from rumen.ledger.reconcile import Changes, reconcile
from rumen.ledger.rows import users_words, utc
from rumen.ledger.stored_rows import Answer, Row, Rows, Scope, read_row
from rumen.ledger.tables import FROM_FAILURES, IS_LESSON, IS_RULE, LESSON, insights, questions
from rumen.ledger.traces import home
from rumen.model.findings import Finding
from rumen.model.matches import MIN_SIGHTINGS

Verdict = Literal["useful", "dismissed", "open"]
Rename = Callable[[str | None], str | None]  # from any of a project's names to its present one
DISMISSALS_TO_MUTE = 3
BAND_PERCENT = 5


def list_insights(
    ledger: Ledger,
    *,
    ids: Collection[UUID] | None = None,
    states: Collection[str] = (),
    kind: str | None = None,
    projects: Collection[str] = (),
    since: datetime | None = None,
    limit: int | None = None,
    lessons: bool = False,
) -> list[Row]:
    """The insights that pass every given filter, newest first.

    `lessons` adds those that only show a proposed rule, which the brief has as a proposal.
    """
    tests = narrowed(projects, since) + ([] if lessons else [~IS_LESSON])
    if ids is not None:
        tests.append(insights.c.id.in_(list(ids)))
    if states:
        tests.append(insights.c.state.in_(list(states)))
    if kind:
        tests.append(insights.c.kind == kind)
    wanted = (column for column in insights.c if column is not insights.c.snag_history)  # which is large
    statement = (
        select(*wanted).where(*tests).order_by(insights.c.created_at.desc(), insights.c.id).limit(limit)
    )
    return [read_row(row) for row in ledger.rows(statement)]


def count_unseen(ledger: Ledger, *, without: Collection[str]) -> int:
    """The open insights that the user has not acted on, apart from those of some projects."""
    unseen = (insights.c.state == "open") & (~insights.c.acted_upon | insights.c.backfilled)
    theirs = insights.c.kind.is_not(None) & ~insights.c.projects.overlap(list(without))
    return int(ledger.rows(select(func.count()).select_from(insights).where(unseen, theirs))[0][0])


def narrowed(projects: Collection[str], since: datetime | None) -> list[ColumnElement[bool]]:
    tests: list[ColumnElement[bool]] = []
    if projects:
        tests.append(insights.c.projects.overlap(list(projects)))
    if since:
        tests.append(func.coalesce(insights.c.updated_at, insights.c.created_at) >= since)
    return tests


def with_answers(ledger: Ledger, stored: list[Row]) -> list[Row]:
    """Give each insight the answers to its own questions, the newest first."""
    answered = ledger.rows(
        select(*questions.c["id", "question", "answer", "answered_at", "insight_id"])
        .where(questions.c.answer.is_not(None), questions.c.answered_at.is_not(None))
        .order_by(questions.c.answered_at.desc())
    )
    answers: dict[UUID, list[Answer]] = defaultdict(list)
    for row in answered:
        answers[row.insight_id].append(Answer(row.id, row.question, row.answer, utc(row.answered_at)))
    return [replace(row, answers=tuple(answers[row.id])) if row.id in answers else row for row in stored]


def get_insight(ledger: Ledger, prefix: str) -> Row:
    return with_answers(ledger, list_insights(ledger, ids=[ledger.resolve(insights, prefix)], lessons=True))[
        0
    ]


def judge(ledger: Ledger, prefix: str, verdict: Verdict, reason: str | None = None) -> Row:
    insight = get_insight(ledger, prefix)
    if insight.state == "retracted":
        raise UsageError("That insight was retracted: its evidence is gone.", "It needs no verdict.")
    if insight.kind == "recurring" and len(insight.evidence) < MIN_SIGHTINGS and verdict != "dismissed":
        raise UsageError("Too few of that problem's sightings are left to reopen it.", "It stays dismissed.")
    this = (insights.c.id == insight.id) & (insights.c.state != "retracted")
    # Dismissing or reopening an insight does the same to its questions.
    before, after = ("open", "dismissed") if verdict == "dismissed" else ("dismissed", "open")
    its_own = questions.c.insight_id == insight.id
    if insight.kind == "recurring":  # the brief shows it in place of its sessions' prior art
        members = [item.memory_id for item in insight.evidence]
        its_own |= (questions.c.kind == "apply_fix") & questions.c.source_memory_ids.overlap(members)
    its_questions = its_own & (questions.c.state == before)
    rival = (insights.c.session_id == insight.session_id) & (insights.c.state == "open") & ~this
    with ledger.locked() as connection:
        if (
            verdict == "open"
            and insight.session_id
            and (other := connection.scalar(select(insights.c.id).where(rival)))
        ):
            raise UsageError(
                f"That session has another open insight, {str(other)[:8]}, and can have only one.",
                "Mark that one as useful, or dismiss it, and then reopen this one.",
            )
        connection.execute(update(insights).where(this).values(_verdict_values(verdict, reason)))
        connection.execute(
            update(questions).where(its_questions, questions.c.evidence != []).values(state=after)
        )
    return get_insight(ledger, str(insight.id))


def dismiss_adopted(ledger: Ledger, reason: str | None) -> int:
    """Dismiss every open insight that the TypeScript Rumen wrote."""
    adopted = insights.c.kind.is_(None) & (insights.c.state == "open")
    with ledger.locked() as connection:
        return connection.execute(
            update(insights).where(adopted).values(_verdict_values("dismissed", reason))
        ).rowcount


def forget(ledger: Ledger, prefix: str) -> tuple[Row, list[UUID]]:
    """Erase an insight's quotes for good, also those that no source is left to take back.

    From then on it counts as dismissed, and its memories are cited for no project. Returns the erased
    insight, and the ids of others that quote one of its sources too.
    """
    insight = get_insight(ledger, prefix)
    if insight.key.startswith(LESSON):
        raise UsageError("That insight only shows a proposed rule.", "Decide it in `rumen review`.")
    this, its_questions = insights.c.id == insight.id, questions.c.insight_id == insight.id
    if insight.session_id:  # these quote the same sentences of the session
        its_questions |= (questions.c.session_id == insight.session_id) & questions.c.insight_id.is_(None)
    memories: list[UUID] = []

    def erase(rows: Rows) -> list[Finding]:
        memories[:] = next(row.known.cited for row in rows if row.id == insight.id)
        return [row.retraction() for row in rows]

    def mark(connection: Connection, _: Changes) -> None:
        values: dict[str, Any] = {"verdict": "dismissed", "dismissed_memory_ids": memories}
        values |= {name: func.coalesce(insights.c[name], NOW) for name in ("dismissed_at", "forgotten_at")}
        connection.execute(update(insights).where(this).values(values))
        connection.execute(update(questions).where(its_questions, ~IS_RULE).values(forgotten_at=NOW))

    reconcile(ledger, Scope(this, its_questions), erase, mark, record_always=True)
    sources = [str(id_) for id_ in (*memories, insight.session_id) if id_]
    cited = func.jsonb_path_query_array(insights.c.evidence, cast("$[*].memory_id", JSONPATH))
    quoting = select(insights.c.id).where(func.jsonb_exists_any(cited, sources))
    others = [row.id for row in ledger.rows(quoting.order_by(insights.c.created_at))] if sources else []
    return get_insight(ledger, str(insight.id)), others


def _verdict_values(verdict: Verdict, reason: str | None) -> dict[str, Any]:
    score = func.coalesce(insights.c.similarity, insights.c.confidence)
    dismissed = verdict == "dismissed"
    return {
        "state": verdict,
        "verdict": None if verdict == "open" else verdict,
        "similarity": score,
        # TermDeck knows no `state`: it hides a confidence of 0, and counts what was not acted upon.
        "confidence": 0 if dismissed else score,
        "acted_upon": verdict != "open",
        "backfilled": False,
        "dismissed_at": NOW if dismissed else None,
        "dismissed_memory_ids": insights.c.source_memory_ids if dismissed else [],
        "dismiss_reason": users_words(reason, "reason") if dismissed and reason else None,
        "updated_at": NOW,
    }


@dataclass(frozen=True)
class Dismissals:
    """What the user does not want to hear again."""

    by_home: dict[str, set[UUID]]
    muted: frozenset[UUID]  # forgotten, or dismissed again and again, so cited nowhere
    rename: Rename

    def banned(self, project: str | None) -> frozenset[UUID]:
        """The memories that must not be cited for the project, under whichever of its names."""
        return self.muted.union(
            *(self.by_home.get(home(name), ()) for name in (project, self.rename(project)))
        )


def dismissals(ledger: Ledger, rename: Rename) -> Dismissals:
    rows = ledger.rows(
        select(
            insights.c.subject["project"].astext.label("project"),
            insights.c.trace["homes"].label("homes"),
            *insights.c["dismissed_memory_ids", "state", "kind", "forgotten_at"],
        ).where(insights.c.dismissed_at.is_not(None), ~FROM_FAILURES)
    )
    by_home: dict[str, set[UUID]] = defaultdict(set)
    times: Counter[UUID] = Counter()
    for row in rows:
        if row.kind == "prior_art":
            times.update(row.dismissed_memory_ids)
            for name in row.homes or () if row.state == "retracted" else [home(rename(row.project))]:
                by_home[name].update(row.dismissed_memory_ids)
    muted = {id_ for id_, count in times.items() if count >= DISMISSALS_TO_MUTE}
    muted.update(id_ for row in rows if row.forgotten_at for id_ in row.dismissed_memory_ids)
    return Dismissals(by_home, frozenset(muted), rename)


@dataclass(frozen=True)
class Band:
    low: float
    high: float
    useful: int
    dismissed: int
    open: int
    useful_share: float | None  # of those that got a verdict


def stats(ledger: Ledger) -> list[Band]:
    """Verdicts on prior art by similarity, the highest band first."""
    highest = 100 // BAND_PERCENT - 1
    band = func.least(func.floor(insights.c.similarity * 100 / BAND_PERCENT), highest).label("band")
    said = func.coalesce(insights.c.verdict, insights.c.state)
    counts = [func.count().filter(said == state) for state in ("useful", "dismissed", "open")]
    statement = (
        select(band, *counts)
        .where(
            insights.c.kind == "prior_art",
            said != "retracted",
            insights.c.forgotten_at.is_(None),
            insights.c.similarity.is_not(None),
        )
        .group_by("band")
        .order_by(band.desc())
    )
    bands = []
    for number, useful, dismissed, open_ in ledger.rows(statement):
        low = int(number) * BAND_PERCENT
        share = round(useful / (useful + dismissed), 3) if useful + dismissed else None
        bands.append(Band(low / 100, (low + BAND_PERCENT) / 100, useful, dismissed, open_, share))
    return bands
