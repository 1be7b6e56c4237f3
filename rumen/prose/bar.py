"""How close a match must be in this store before it means the same problem."""

from heapq import nsmallest

import numpy as np

from rumen.prose.index import Index
from rumen.prose.profile import PRIOR_TEXTS
from rumen.prose.weights import FITTED

_SAMPLE = 300
_USUAL_SHARE = 0.54
# Notes this close are copies, which say nothing of how alike different problems are.
_COPY = 0.8
HIGHEST = 1.5


def bar_of(index: Index) -> float:
    """The strength that counts as 1. It is higher where most notes have a close relative.

    In a store about one product, any report resembles some other by its component alone. So a match
    has to be closer than most of the store's notes are to their own nearest neighbour.
    """
    notes = np.flatnonzero(~index.transcripts).tolist()
    sample = nsmallest(_SAMPLE, notes, key=lambda row: index.memories[row].id)
    cosines = [cosine for cosine in map(index.nearest_other, sample) if cosine < _COPY]
    # A few notes prove little, so the store counts as having some more that resemble nothing.
    cosines += [0.0] * (PRIOR_TEXTS * len(sample) // max(len(notes), 1) or 1)
    return float(np.clip(np.quantile(cosines, _USUAL_SHARE) * FITTED.lexical["words"], 1, HIGHEST))
