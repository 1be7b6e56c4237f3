"""Judging the cosine of two stored vectors. Each model has its own range, so none is taken at face value."""

from collections.abc import Collection, Mapping
from statistics import median_low
from uuid import UUID

BACKGROUND_SIZE = 128
_MIN_BACKGROUND = 3
_MIN_ROOM = 0.02


def above_background(cosines: Mapping[UUID, float], background: Collection[float]) -> dict[UUID, float]:
    """How far each cosine goes from that of an arbitrary memory (0) towards identity (1).

    Empty where the vectors tell nothing: there are too few, or they are all alike.
    """
    if len(background) < _MIN_BACKGROUND or 1 - (usual := median_low(background)) < _MIN_ROOM:
        return {}
    return {id_: min(max((cosine - usual) / (1 - usual), 0.0), 1.0) for id_, cosine in cosines.items()}
