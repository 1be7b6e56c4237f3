"""The first half of a score: a table of what a query and each memory have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rumen.prose.analysis import Analysis
from rumen.prose.corpus import Flags, Floats, Ints
from rumen.prose.profile import Profile, Rarity

NAMES = ("words", "opening", "specifics")
# Shared words count as evidence from this rarity up, and in full from the second.
_ORDINARY, _RARE = 0.1, 0.3
# Among a long text's many passages one will resemble something by chance.
_PASSAGE_SHARE = 0.75
# Texts are trusted in full from this many telling words in common, and passages from this many identifiers.
_ENOUGH_WORDS, _ENOUGH_SPECIFICS = 3.0, 0.5
# A message that tells of a failure needs no identifier if it shares this many telling words.
_ERROR_WORDS = 4
_ENOUGH_TYPED_WORDS = 0.9


@dataclass(frozen=True, slots=True)
class Features:
    """A view is a whole text or one of its passages. Rows are the query's views, columns the memories'."""

    raw: Floats  # each in [0, 1]; a third axis follows NAMES
    trust: Floats  # near 0 where the overlap is small enough to be chance
    whole: Flags  # neither view is a passage
    firsts: list[int]  # each memory's first column, and then the number of columns
    coverage: list[float | None]  # for each memory: the share of a typed query that it holds


def measure(query: Analysis, memories: Sequence[Sequence[Profile]], rarity: Rarity) -> Features:
    """Each memory comes as the profile of its whole text, then perhaps those of its passages."""
    mine = [*query.wholes, *query.parts]
    terms = np.unique(np.concatenate([each.terms for each in mine]))
    weights, opening, specific = _tables(mine, terms, rarity)
    their_weights, their_opening, _ = _tables([view for views in memories for view in views], terms, rarity)
    rare, held, theirs = rarity.of(terms), np.sign(weights), np.sign(their_weights)
    telling = _products(held * np.clip((rare - _ORDINARY) / (_RARE - _ORDINARY), 0, 1), theirs)
    specifics = _products(specific * rare**2, theirs)
    raw = (_products(weights, their_weights), _products(opening, their_opening), specifics / (specifics + 2))

    firsts = np.cumsum([0, *map(len, memories)]).tolist()
    whole = np.zeros(specifics.shape, bool)
    whole[: len(query.wholes), firsts[:-1]] = True
    failing = np.array([*(False for _ in query.wholes), *query.failing])[:, None]
    anchored = np.maximum(specifics / _ENOUGH_SPECIFICS, failing * (telling - _ERROR_WORDS + 1))
    trust = np.minimum((telling + specifics) / _ENOUGH_WORDS, 1) ** 2
    trust *= np.where(whole, 1, _PASSAGE_SHARE * np.minimum(anchored, 1))

    coverage: list[float | None] = [None] * len(memories)
    if query.typed:
        shares = _products(held[:1] * rare, theirs)[0] / max((held[0] * rare).sum(), 1e-9)
        coverage = [
            float(shares[at]) if telling[0, at] >= _ENOUGH_TYPED_WORDS else None for at in firsts[:-1]
        ]
    return Features(np.stack(raw, axis=-1), trust, whole, firsts, coverage)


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
