"""A trial held in memory, scored by Rumen's own code without a database: quick enough to fit constants."""

import json
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

import numpy as np

from rumen.model.sessions import Memory
from rumen.prose.index import Index
from rumen.prose.occasions import Occasions
from rumen.prose.scorer import Candidate, Scorer
from rumen.prose.store_search import Background

END = datetime(2030, 1, 1, tzinfo=UTC)
DIMENSIONS = 384


def note_id(key: str) -> uuid.UUID:
    return uuid.uuid5(uuid.NAMESPACE_URL, f"note/{key}")


def rows(folder: Path, name: str) -> list[dict]:
    with (folder / f"{name}.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@dataclass
class Case:
    group: str
    shape: str
    twins: set[uuid.UUID]
    candidates: list[Candidate]  # best first


class Trial:
    def __init__(self, folder: Path, notes: list[dict] | None = None, sessions: list[dict] | None = None):
        self.name = folder.name
        self.notes, self.sessions = notes or rows(folder, "notes"), sessions or rows(folder, "sessions")
        vectors = np.fromfile(folder / "vectors.i8", np.int8).reshape(-1, DIMENSIONS).astype(np.float32)
        self.vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def memories(self) -> list[Memory]:
        """The notes, and then the hook's copy of each session."""
        old = [
            Memory(
                note_id(n["key"]),
                n["content"],
                n["source_type"],
                n["project"],
                END - timedelta(n["age_days"]),
            )
            for n in self.notes
        ]
        mirrors = [
            Memory(note_id(f"own-{s['key']}"), s["summary"], "session_summary", s["project"], END, s["key"])
            for s in self.sessions
        ]
        return [*old, *mirrors]

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(Index(self.memories()), Occasions([]))

    def cases(self, *, vectors: bool = False) -> list[Case]:
        """Every session with its scored candidates."""
        scorer, index = self.scorer, self.scorer.index
        old = index.memories[: len(self.notes)]
        allowed = np.arange(len(index)) < len(old)
        background = Background(index.memories)
        cases = []
        for at, session in enumerate(self.sessions):
            query = scorer.analyze(scorer.clean(session["summary"]))
            listed, meanings = index.shortlist(scorer.rankings(query), allowed, 24), None
            if vectors:
                cosines = self.vectors @ self.vectors[len(old) + at]
                listed += [old[row] for row in np.argsort(-cosines)[:60] if row < len(old)]
                ids = background.ids | {memory.id for memory in listed}
                meanings = background.above({id_: float(cosines[index.rows[id_]]) for id_ in ids}, listed)
            twins = set(map(note_id, session["twins"]))
            cases.append(
                Case(session["group"], session["shape"], twins, scorer.score(query, listed, meanings))
            )
        return cases
