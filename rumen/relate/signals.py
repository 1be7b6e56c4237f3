"""What two texts have in common, measured in a few ways. Each signal lies in [0, 1]."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rumen.relate.corpus import Floats, Ints
from rumen.relate.profile import Profile, Rarity

NAMES = ("words", "opening", "specifics")
# Shared words count as evidence from this rarity up, and in full from the second.
_ORDINARY, _RARE = 0.1, 0.3


@dataclass(frozen=True, slots=True)
class Overlap:
    """Arrays with a row for each query and a column for each other text."""

    raw: Floats  # a third axis follows NAMES
    substance: Floats  # about how many telling words they share
    anchor: Floats  # the same, counting only identifiers, error codes and flags
    coverage: Floats  # the share of the query that the other holds


def compare(queries: Sequence[Profile], others: Sequence[Profile], rarity: Rarity) -> Overlap:
    terms = np.unique(np.concatenate([each.terms for each in queries]))
    weights, opening, specific = _tables(queries, terms, rarity)
    their_weights, their_opening, _ = _tables(others, terms, rarity)
    rare = rarity.of(terms)
    telling = np.clip((rare - _ORDINARY) / (_RARE - _ORDINARY), 0, 1)
    held, theirs = np.sign(weights), np.sign(their_weights)
    anchor = _products(specific * rare**2, theirs)
    raw = (_products(weights, their_weights), _products(opening, their_opening), anchor / (anchor + 2))
    coverage = _products(held * rare, theirs) / np.maximum((held * rare).sum(axis=1), 1e-9)[:, None]
    return Overlap(np.stack(raw, axis=-1), _products(held * telling, theirs), anchor, coverage)


def _tables(profiles: Sequence[Profile], columns: Ints, rarity: Rarity) -> Floats:
    """Dense tables of texts by the terms in `columns`: weights, weights in the opening, and specifics."""
    tables = np.zeros((3, len(profiles), len(columns)))
    if not len(columns):
        return tables
    text = np.repeat(np.arange(len(profiles)), [len(each.terms) for each in profiles])
    terms = np.concatenate([each.terms for each in profiles])
    opening = np.concatenate([each.opening for each in profiles]) * rarity.weight(terms)
    values = (
        np.concatenate([each.weights for each in profiles]),
        opening / np.sqrt(np.bincount(text, opening**2, len(profiles)) + 1)[text],
        np.concatenate([each.specific for each in profiles]),
    )
    at = np.minimum(np.searchsorted(columns, terms), len(columns) - 1)
    found = np.flatnonzero(columns[at] == terms)
    tables[:, text[found], at[found]] = [each[found] for each in values]
    return tables


def _products(one: Floats, other: Floats) -> Floats:
    # Not `@`: BLAS would start threads for these small tables.
    return np.asarray(np.einsum("ik,jk->ij", one, other))
