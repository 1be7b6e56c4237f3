"""Judging the cosine of two stored vectors. Each model has its own range, so none is taken at face value."""

from collections.abc import Iterable, Mapping, Sequence
from heapq import nsmallest
from statistics import median_low
from uuid import UUID

from rumen.model import TRANSCRIPT_TYPES, Memory

_SAMPLE, _LEAST_SAMPLE = 80, 3
_LEAST_ROOM = 0.02


class Background:
    """Arbitrary memories of a store, and always the same ones, to which a cosine is compared."""

    def __init__(self, memories: Sequence[Memory]) -> None:
        self._any = nsmallest(_SAMPLE, (m.id for m in memories))
        self._transcripts = nsmallest(_SAMPLE, (m.id for m in memories if m.source_type in TRANSCRIPT_TYPES))
        self.ids = {*self._any, *self._transcripts}

    def above(self, cosines: Mapping[UUID, float], memories: Iterable[Memory]) -> dict[UUID, float]:
        """How far each memory's cosine goes from the usual one (0) towards identity (1).

        A memory is left out where its vector tells nothing: it has none, or the store's are too few or
        all alike.
        """
        usual = _median(cosines, self._any)
        if usual is None:
            return {}
        # A transcript's vector also embeds its chatter, which makes any two transcripts close.
        among_transcripts = max(usual, _median(cosines, self._transcripts) or usual)
        found = {}
        for memory in memories:
            least = among_transcripts if memory.source_type in TRANSCRIPT_TYPES else usual
            if memory.id in cosines and 1 - least >= _LEAST_ROOM:
                found[memory.id] = min(max((cosines[memory.id] - least) / (1 - least), 0.0), 1.0)
        return found


def _median(cosines: Mapping[UUID, float], ids: Iterable[UUID]) -> float | None:
    sample = [cosines[id_] for id_ in ids if id_ in cosines]
    return median_low(sample) if len(sample) >= _LEAST_SAMPLE else None
