"""From measures to one similarity in [0, 1], with the account of how it came about."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rumen.model import Signal
from rumen.relate.corpus import Floats
from rumen.relate.profile import Profile, Rarity
from rumen.relate.reading import Reading
from rumen.relate.signals import NAMES, compare

# Fitted by bench/fit.py, and scaled so that a weighted sum of 1 is just worth citing.
LEXICAL = {"words": 3.6, "opening": 0.5, "phrases": 0.5, "specifics": 0.2}
WITH_VECTORS = {"words": 2.0, "opening": 0.3, "phrases": 0.3, "specifics": 0.1, "meaning": 1.2}

CITABLE = 0.7
# Among a long text's many passages one will resemble something by chance.
PASSAGE_SHARE = 0.65
_ANCHOR = 0.5
_SUBSTANCE = 3.0
# A typed query is answered by a memory that holds this share of it.
_COVERAGE = 0.66
_TYPED_SUBSTANCE = 0.9


@dataclass(frozen=True, slots=True)
class Score:
    strength: float
    names: Sequence[str]
    raw: Sequence[float]
    weights: Sequence[float]

    @property
    def similarity(self) -> float:
        return similarity_of(self.strength)

    def signals(self) -> dict[str, Signal]:
        """The similarity, shared out in proportion to what each signal added."""
        scale = self.similarity / self.strength if self.strength else 0.0
        return {
            name: Signal(round(raw, 4), round(weight, 4), round(raw * weight * scale, 9))
            for name, raw, weight in zip(self.names, self.raw, self.weights, strict=True)
        }


def similarity_of(strength: float) -> float:
    """Rises from 0 towards 1, and passes CITABLE at a strength of 1."""
    return round(1 - float((1 - CITABLE) ** strength), 4)


def given(similarity: float) -> dict[str, Signal]:
    return {"store": Signal(similarity, 1.0, similarity)}


def score(
    query: Reading,
    others: Sequence[Sequence[Profile]],
    rarity: Rarity,
    meanings: Sequence[float | None] | None = None,
    *,
    typed: bool = False,
) -> list[Score]:
    """Score each of `others`: a whole text's profile, then perhaps those of its passages.

    `meanings` are the cosines of stored vectors above their background, where there are any.
    """
    if not others:
        return []
    overlap = compare([*query.wholes, *query.parts], [view for views in others for view in views], rarity)
    firsts = np.cumsum([0, *map(len, others)]).tolist()
    whole = np.zeros(overlap.anchor.shape, bool)
    whole[: len(query.wholes), firsts[:-1]] = True
    trust: Floats = np.minimum((overlap.substance + overlap.anchor) / _SUBSTANCE, 1) ** 2
    trust *= np.where(whole, 1, PASSAGE_SHARE * np.minimum(overlap.anchor / _ANCHOR, 1))
    strengths = (overlap.raw * list(LEXICAL.values())).sum(axis=-1) * trust
    views, best = strengths.argmax(axis=0).tolist(), strengths.max(axis=0).tolist()

    scores = []
    for at, first in enumerate(firsts[:-1]):
        column = max(range(first, firsts[at + 1]), key=best.__getitem__)
        pair = views[column], column
        meaning = meanings[at] if meanings else None
        found = _weigh(overlap.raw[pair].tolist(), float(trust[pair]), bool(whole[pair]), meaning)
        if typed and overlap.substance[0, first] >= _TYPED_SUBSTANCE:
            found = _with_coverage(found, float(overlap.coverage[0, first]))
        scores.append(found)
    return scores


def _weigh(raw: list[float], trust: float, whole: bool, meaning: float | None) -> Score:
    names = [name if whole else f"passage_{name}" for name in NAMES]
    weights = [(LEXICAL if meaning is None else WITH_VECTORS)[name] * trust for name in NAMES]
    if meaning is not None:
        names, raw, weights = [*names, "meaning"], [*raw, meaning], [*weights, WITH_VECTORS["meaning"]]
    return Score(sum(map(float.__mul__, raw, weights)), names, raw, weights)


def _with_coverage(found: Score, coverage: float) -> Score:
    """A few typed words are a small part of any memory, so what counts is that it holds them."""
    weight = coverage**2 / _COVERAGE**3
    # The other signals still order the memories that hold every word.
    weights = [each / 4 for each in found.weights]
    strength = found.strength / 4 + coverage * weight * 3 / 4
    covered = Score(strength, [*found.names, "coverage"], [*found.raw, coverage], [*weights, weight * 3 / 4])
    return covered if strength > found.strength else found
