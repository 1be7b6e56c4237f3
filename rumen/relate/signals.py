"""What two texts have in common, measured in a few independent ways. Each measure lies in [0, 1]."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rumen.relate.corpus import Floats, Ints, bounds_of, owners
from rumen.relate.profile import Profile, Rarity

NAMES = ("words", "opening", "phrases", "specifics")
# Shared words count as evidence from this rarity up, and in full from the second.
_ORDINARY, _RARE = 0.2, 0.55
_OPENING_BALLAST = 1.0
_PHRASE_BALLAST = 4.0


@dataclass(frozen=True, slots=True)
class Overlap:
    """Arrays with a row for each query and a column for each other text."""

    raw: Floats  # a third axis follows NAMES
    substance: Floats  # about how many telling words they share
    anchor: Floats  # the same, counting only identifiers, error codes and flags
    coverage: Floats  # the share of the query that the other holds


class _Stack:
    """Some profiles, laid end to end."""

    def __init__(self, profiles: Sequence[Profile], rarity: Rarity) -> None:
        self.count = len(profiles)
        self.text = owners(bounds_of(np.array([len(each.terms) for each in profiles])))
        self.terms = np.concatenate([each.terms for each in profiles])
        self.weights = np.concatenate([each.weights for each in profiles])
        self.specific = np.concatenate([each.specific for each in profiles])
        opening = np.concatenate([each.opening for each in profiles]) * rarity.of(self.terms)
        self.opening = self._unit(self.text, opening, _OPENING_BALLAST)

        text = owners(bounds_of(np.array([len(each.sequence) for each in profiles])))
        heads = np.concatenate([each.sequence for each in profiles]).astype(np.int64)
        pairs = (text[1:] == text[:-1]) & (heads[1:] != heads[:-1])
        first, second = heads[:-1][pairs], heads[1:][pairs]
        self.phrase_text = text[1:][pairs]
        self.phrases = np.minimum(first, second) << 32 | np.maximum(first, second)
        self.phrase_weights = np.sqrt(rarity.of(first) * rarity.of(second))
        squares = np.bincount(self.phrase_text, self.phrase_weights**2, self.count)
        self.phrase_lengths = np.sqrt(squares + _PHRASE_BALLAST)

    def _unit(self, text: Ints, weights: Floats, ballast: float) -> Floats:
        return weights / np.sqrt(np.bincount(text, weights**2, self.count) + ballast)[text]


def _tables(count: int, text: Ints, keys: Ints, columns: Ints, *values: np.ndarray) -> Floats:
    """For each of `values`, a dense table of texts by `columns`. Other keys are left out."""
    tables = np.zeros((len(values), count, len(columns)))
    if len(columns):
        at = np.minimum(np.searchsorted(columns, keys), len(columns) - 1)
        found = np.flatnonzero(columns[at] == keys)
        tables[:, text[found], at[found]] = [each[found] for each in values]
    return tables


def _products(one: Floats, other: Floats) -> Floats:
    # Not `@`: BLAS would start threads for these small tables.
    return np.asarray(np.einsum("ik,jk->ij", one, other))


def compare(queries: Sequence[Profile], others: Sequence[Profile], rarity: Rarity) -> Overlap:
    one, other = stacks = _Stack(queries, rarity), _Stack(others, rarity)
    terms = np.unique(one.terms)
    (weights, opening, specific), (their_weights, their_opening, their_specific) = (
        _tables(s.count, s.text, s.terms, terms, s.weights, s.opening, s.specific) for s in stacks
    )
    rare = rarity.of(terms)
    telling = np.clip((rare - _ORDINARY) / (_RARE - _ORDINARY), 0, 1)
    held, theirs = (weights > 0) * 1.0, (their_weights > 0) * 1.0
    anchor = _products(specific * telling * rare, theirs)

    phrases = np.unique(one.phrases)
    mine, their_phrases = (
        _tables(s.count, s.phrase_text, s.phrases, phrases, s.phrase_weights)[0] / s.phrase_lengths[:, None]
        for s in stacks
    )
    raw = (
        _products(weights, their_weights),
        _products(opening, their_opening),
        np.sqrt(_products(mine, their_phrases)),
        anchor / (anchor + 2),
    )
    coverage = _products(held * rare, theirs) / np.maximum((held * rare).sum(axis=1), 1e-9)[:, None]
    return Overlap(np.stack(raw, axis=-1), _products(held * telling, theirs), anchor, coverage)
