"""From measures to one similarity in [0, 1], with the account of how it came about."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import mul

import numpy as np

from rumen.model import Signal
from rumen.relate.corpus import Floats
from rumen.relate.profile import Profile, Rarity
from rumen.relate.reading import Reading
from rumen.relate.signals import NAMES, compare

# Fitted by bench/fit.py, and scaled so that a weighted sum of 1 is just worth citing.
LEXICAL = {"words": 3.12, "opening": 0.18, "specifics": 0.09}
WITH_VECTORS = {"words": 1.04, "opening": 0.25, "specifics": 0.1, "meaning": 1.64}

CITABLE = 0.7
# Vectors may disagree with the words, but they cannot veto a close lexical match.
WORDS_ALONE = 0.7
# Among a long text's many passages one will resemble something by chance.
PASSAGE_SHARE = 0.75
# Words are trusted in full from this many telling ones in common, and a passage from this much anchor.
_SUBSTANCE, _ANCHOR = 3.0, 0.5
# A message that tells of a failure needs no identifier if it shares this many telling words.
_ERROR_WORDS = 4
# A typed query is answered by a memory that holds this share of it.
_COVERAGE = 0.66
_TYPED_SUBSTANCE = 0.9
_PASSAGE_NAMES = tuple(f"passage_{name}" for name in NAMES)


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
    failing = np.array([*(False for _ in query.wholes), *query.failing])[:, None]
    anchored = np.maximum(overlap.anchor / _ANCHOR, failing * (overlap.substance - _ERROR_WORDS + 1))
    trust *= np.where(whole, 1, PASSAGE_SHARE * np.minimum(anchored, 1))
    strengths = (overlap.raw * list(LEXICAL.values())).sum(axis=-1) * trust
    views, best = strengths.argmax(axis=0).tolist(), strengths.max(axis=0).tolist()

    scores = []
    for at, first in enumerate(firsts[:-1]):
        column = max(range(first, firsts[at + 1]), key=best.__getitem__)
        pair = views[column], column
        names = NAMES if whole[pair] else _PASSAGE_NAMES
        raw, meaning = overlap.raw[pair].tolist(), meanings[at] if meanings else None
        share = float(trust[pair]) * (1 if meaning is None else WORDS_ALONE)
        found = _weighed(names, raw, [LEXICAL[name] * share for name in NAMES])
        if meaning is not None:
            weights = [*(WITH_VECTORS[name] * float(trust[pair]) for name in NAMES), WITH_VECTORS["meaning"]]
            found = _stronger(_weighed([*names, "meaning"], [*raw, meaning], weights), found)
        if typed and overlap.substance[0, first] >= _TYPED_SUBSTANCE:
            found = _stronger(found, _with_coverage(found, float(overlap.coverage[0, first])))
        scores.append(found)
    return scores


def _weighed(names: Sequence[str], raw: Sequence[float], weights: Sequence[float]) -> Score:
    return Score(sum(map(mul, raw, weights)), names, raw, weights)


def _stronger(one: Score, other: Score) -> Score:
    return other if other.strength > one.strength else one


def _with_coverage(found: Score, coverage: float) -> Score:
    """A few typed words are a small part of any memory, so what counts is that it holds them."""
    # The other signals keep a quarter, to order the memories that hold every word.
    weights = [*(each / 4 for each in found.weights), 3 / 4 * coverage**2 / _COVERAGE**3]
    return _weighed([*found.names, "coverage"], [*found.raw, coverage], weights)
