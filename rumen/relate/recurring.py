"""One problem, seen on three or more occasions."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rumen.model import MIN_SIGHTINGS, TRANSCRIPT_TYPES, Match, Memory
from rumen.relate.analysis import Analysis
from rumen.relate.corpus import Floats
from rumen.relate.scorer import Candidate, Scorer
from rumen.relate.weights import FITTED, similarity_of

# Prior art needs a strength of 1. A sighting needs more, since it must be the same problem.
_SAME_PROBLEM = 1.3
# Where many memories nearly match, the component is just busy, so raise the bar.
_CROWD_RANK, _NO_CROWD, _CROWD_SLOPE = 10, 0.5, 1.25
# Two members, each worded its own way, need this share of the strength that ties them to the session.
_AMONG_MEMBERS = 0.85
MAX_SIGHTINGS = 12
_MAX_TRIED = 40


def sighting_bar(rough: Floats) -> float:
    """The similarity that sightings need, given a session's rough score with every memory.

    Where many memories concern the same component, several are close without being one problem. So
    the bar rises with that crowd.
    """
    strengths = rough * FITTED.lexical["words"]
    short = strengths[(strengths < _SAME_PROBLEM) & (strengths > _NO_CROWD)]
    crowd = float(np.partition(short, -_CROWD_RANK)[-_CROWD_RANK]) if len(short) >= _CROWD_RANK else _NO_CROWD
    return similarity_of(_SAME_PROBLEM + _CROWD_SLOPE * (crowd - _NO_CROWD))


def sightings(
    scorer: Scorer,
    query: Analysis,
    session: Memory,
    candidates: Sequence[Candidate],
    bar: float,
    admits: Callable[[Memory], bool],
) -> tuple[Match, ...]:
    """Occasions that all resemble each other, oldest first. `session` is the session's stand-in."""
    close = [each for each in candidates if each.similarity >= bar]
    if len(close) < MIN_SIGHTINGS - 1:
        return ()
    distinct: list[Candidate] = []
    # Of one occasion, a note says more than the transcript does.
    for each in sorted(close, key=lambda each: each.memory.source_type in TRANSCRIPT_TYPES):
        known = [session, *(other.memory for other in distinct)]
        if any(scorer.occasions.same(each.memory, other) for other in known) or not admits(each.memory):
            continue
        if (verified := scorer.without_secrets(query, each)).similarity >= bar:
            distinct.append(verified)
        if len(distinct) == _MAX_TRIED:
            break
    if len(distinct) < MIN_SIGHTINGS - 1:
        return ()
    distinct.sort(key=lambda each: -each.similarity)
    group = _largest_group(scorer, distinct, 1 - (1 - bar) ** _AMONG_MEMBERS)
    if len(group) < MIN_SIGHTINGS - 1:
        return ()
    matches = [scorer.match(query, each) for each in group]
    # The session is as much a member as its closest fellow makes it.
    own = replace(matches[0], memory=session, passage=query.passage, occasion=scorer.occasions.of(session))
    return tuple(sorted([own, *matches], key=lambda match: (match.memory.created_at, match.memory.id)))


def _largest_group(scorer: Scorer, members: Sequence[Candidate], bar: float) -> list[Candidate]:
    """Grown greedily from each of the closest members, since the very closest may resemble no other."""
    memories = [each.memory for each in members]
    alike: dict[Memory, set[Memory]] = {}

    def resembles(one: Memory, other: Memory) -> bool:
        if one not in alike:
            scored = scorer.score(scorer.analysis(one), memories)
            alike[one] = {each.memory for each in scored if each.similarity >= bar}
        return other in alike[one]

    best: list[Candidate] = []
    for at, seed in enumerate(members[:3]):
        group = [seed]
        for each in members[at + 1 :]:
            if len(group) < MAX_SIGHTINGS - 1 and all(resembles(m.memory, each.memory) for m in group):
                group.append(each)
        best = max(best, group, key=len)
    return best
