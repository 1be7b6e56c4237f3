"""The second half of a score: weighing the features into one similarity in [0, 1]."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter, mul

from rumen.model import Signal
from rumen.prose.features import NAMES, Features
from rumen.prose.statements import STATEMENT

CITABLE = 0.7
# A typed query is answered by a memory that holds this share of it.
_COVERAGE = 0.66
_STATEMENT_WEIGHT, _SUPPORT = 2.8, 0.4
_NEIGHBOUR = 0.95
_PASSAGE_NAMES = tuple(f"passage_{name}" for name in NAMES)


@dataclass(frozen=True, slots=True)
class Weights:
    lexical: Mapping[str, float]
    with_vectors: Mapping[str, float]
    words_alone: float  # a pair keeps this share of its lexical strength, whatever its vectors say


# Fitted by bench/fit.py, and scaled so that a weighted sum of 1 is just worth citing.
FITTED = Weights(
    lexical={"words": 3.12, "opening": 0.18, "specifics": 0.09},
    with_vectors={"words": 1.04, "opening": 0.25, "specifics": 0.1, "meaning": 1.64},
    words_alone=0.7,
)


@dataclass(frozen=True, slots=True)
class Score:
    strength: float
    names: Sequence[str]
    raw: Sequence[float]
    weights: Sequence[float]

    @property
    def similarity(self) -> float:
        return similarity_of(self.strength)

    def times(self, factor: float) -> "Score":
        return Score(self.strength * factor, self.names, self.raw, [each * factor for each in self.weights])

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


def weigh(features: Features, meanings: Sequence[float | None], weights: Weights) -> list[Score]:
    """Score each memory by its best pair of views. `meanings` are how close the vectors are, where known."""
    strengths = (features.raw * [weights.lexical[name] for name in NAMES]).sum(axis=-1) * features.trust
    rows, best = strengths.argmax(axis=0).tolist(), strengths.max(axis=0).tolist()
    scores = []
    for at, (meaning, coverage) in enumerate(zip(meanings, features.coverage, strict=True)):
        column = max(range(features.firsts[at], features.firsts[at + 1]), key=best.__getitem__)
        pair = rows[column], column
        names = NAMES if features.whole[pair] else _PASSAGE_NAMES
        raw, trust = features.raw[pair].tolist(), float(features.trust[pair])
        share = trust * (1 if meaning is None else weights.words_alone)
        score = _weighed(names, raw, [weights.lexical[name] * share for name in NAMES])
        if meaning is not None:
            each = [*(weights.with_vectors[name] * trust for name in NAMES), weights.with_vectors["meaning"]]
            score = max(
                _weighed([*names, "meaning"], [*raw, meaning], each), score, key=attrgetter("strength")
            )
        if coverage is not None:
            score = max(score, _with_coverage(score, coverage), key=attrgetter("strength"))
        scores.append(score)
    return scores


def with_statement(whole: Score, closeness: float) -> Score:
    """Between sessions the shared problem decides, and the rest of the texts only lends it support."""
    support = whole.times(_SUPPORT)
    return _weighed([STATEMENT, *whole.names], [closeness, *whole.raw], [_STATEMENT_WEIGHT, *support.weights])


def as_neighbour(whole: Score) -> Score:
    """Short of being cited, and in the same order as before."""
    return whole.times(_NEIGHBOUR / (1 + whole.strength**4) ** 0.25)


def _weighed(names: Sequence[str], raw: Sequence[float], weights: Sequence[float]) -> Score:
    return Score(sum(map(mul, raw, weights)), names, raw, weights)


def _with_coverage(found: Score, coverage: float) -> Score:
    """A few typed words are a small part of any memory, so what counts is that it holds them."""
    # The other signals keep a quarter, to order the memories that hold every word.
    weights = [*(each / 4 for each in found.weights), 3 / 4 * coverage**2 / _COVERAGE**3]
    return _weighed([*found.names, "coverage"], [*found.raw, coverage], weights)
