"""One problem, seen on three or more occasions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from rumen.model.matches import MIN_SIGHTINGS, Match
from rumen.model.sessions import TRANSCRIPT_TYPES, Memory
from rumen.prose.analysis import Analysis
from rumen.prose.occasions import LONGEST
from rumen.prose.scorer import WORDS_WEIGHT, Candidate, Scorer, similarity_of
from rumen.prose.statements import SAVED_AGAIN, same_problem, shared_terms
from rumen.prose.vocabulary import Floats
from rumen.text.words import terms

# In a store where prior art needs a strength of 1, a note needs this to count as a sighting.
_SAME_PROBLEM = 1.3
# Where many memories nearly match, the component is just busy, so the threshold rises.
_CROWD_RANK, _NO_CROWD, _CROWD_SLOPE = 10, 0.5, 1.25
MAX_SIGHTINGS = 12
_MAX_TRIED = 40


def threshold_for_notes(cosines: Floats, citable_strength: float) -> float:
    """The similarity that a note needs to be a sighting, given a session's cosine with every memory.

    Where many memories concern the same component, several are close without being one problem. So
    the threshold rises with their number.
    """
    strengths = cosines * WORDS_WEIGHT
    short = strengths[(strengths < _SAME_PROBLEM) & (strengths > _NO_CROWD)]
    crowd = float(np.partition(short, -_CROWD_RANK)[-_CROWD_RANK]) if len(short) >= _CROWD_RANK else _NO_CROWD
    return similarity_of(max((_SAME_PROBLEM + _CROWD_SLOPE * (crowd - _NO_CROWD)) / citable_strength, 1))


def sightings(
    scorer: Scorer,
    query: Analysis,
    session: Memory,
    candidates: Sequence[Candidate],
    thresholds: tuple[float, float],
    admits: Callable[[Candidate], bool],
) -> tuple[Match, ...]:
    """Occasions that all state one problem, oldest first.

    `session` is the session's stand-in. `thresholds` are the similarities that a session and a note need.
    """

    def is_close(candidate: Candidate) -> bool:
        return candidate.similarity >= thresholds[0 if candidate.by_statement else 1]

    close = list(filter(is_close, candidates))
    if sum(1 + len(candidate.memory.saved_again) for candidate in close) < MIN_SIGHTINGS - 1:
        return ()
    distinct: list[Candidate] = []
    # Of one occasion, a note says more than the transcript does.
    for candidate in sorted(close, key=lambda candidate: candidate.memory.source_type in TRANSCRIPT_TYPES):
        known = [session, *(other.memory for other in distinct)]
        if any(scorer.occasions.same(candidate.memory, other) for other in known) or not admits(candidate):
            continue
        if is_close(verified := scorer.without_secrets(query, candidate)):
            distinct.append(verified)
        if len(distinct) == _MAX_TRIED:
            break
    distinct.sort(key=lambda candidate: -candidate.similarity)
    group = _sharing_one_problem(scorer, query, distinct)[: MAX_SIGHTINGS - 1]
    if sum(1 + len(candidate.memory.saved_again) for candidate in group) < MIN_SIGHTINGS - 1:
        return ()
    matches = [scorer.match(query, candidate) for candidate in group]
    # The session is a sighting too, with the similarity of its closest match.
    own = replace(
        matches[0],
        memory=session,
        passage=query.text,
        occasion=scorer.occasions.of(session),
        statement=matches[0].own_statement,
    )
    seen = [*matches, *_saved_again(matches, session)]
    # It may have matched only by a note that was saved beside it, and has then nothing to quote.
    if not query.companions or terms(query.text) & shared_terms(own):
        seen.insert(0, own)
    if len(seen) < MIN_SIGHTINGS:
        return ()
    return tuple(sorted(seen, key=lambda match: (match.memory.created_at, match.memory.id)))


def _saved_again(matches: Sequence[Match], session: Memory) -> Iterator[Match]:
    """A store keeps one row for a note that was saved many times. Each time on a new day is a sighting."""
    times = [session.created_at, *(match.memory.created_at for match in matches)]
    for match in matches:
        for time in match.memory.saved_again:
            if all(abs(time - other) >= LONGEST for other in times):
                times.append(time)
                again = replace(match.memory, created_at=time)
                yield replace(match, memory=again, occasion=f"{SAVED_AGAIN}{again.id}:{time.date()}")


def _sharing_one_problem(scorer: Scorer, query: Analysis, candidates: Sequence[Candidate]) -> list[Candidate]:
    """A session states many problems. These candidates share with it the same one as the first does."""
    own = terms(" ".join([query.passage, *query.companions]))
    shared = [
        each.problem.stems
        if each.problem and each.by_statement
        else own & terms(scorer.analysis(each.memory).passage)
        for each in candidates
    ]
    return [each for each, stems in zip(candidates, shared, strict=True) if same_problem(shared[0], stems)]
