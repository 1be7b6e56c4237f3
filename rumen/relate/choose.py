"""Which of the scored memories to cite."""

from collections.abc import Callable, Sequence

from rumen.model import DECISION_TYPES, TRANSCRIPT_TYPES, Memory, cross_project
from rumen.relate.candidates import Candidate, Query, Scorer, ranked
from rumen.relate.occasions import copies

# Matches this close are as good as each other, and the more useful one goes first.
NEAR_EQUAL = 0.02
_FIX_TYPES = DECISION_TYPES | {"bug_fix"}


def choose(
    scorer: Scorer,
    query: Query,
    candidates: Sequence[Candidate],
    *,
    project: str | None,
    threshold: float,
    limit: int,
    admits: Callable[[Memory], bool],
) -> tuple[list[Candidate], Candidate | None]:
    """Distinct pieces of evidence at or above the threshold, and the best one below it.

    `admits` holds the costly rules, so it is asked only about the candidates that are reached.
    """
    waiting = ranked(candidates)
    checked = set()
    chosen: list[Candidate] = []
    while waiting:
        if len(chosen) == limit:
            waiting = [each for each in waiting if each.similarity < threshold]
            if not waiting:
                break
        best = waiting.pop(_preferred(waiting, project, threshold))
        if best.memory.id not in checked:
            checked.add(best.memory.id)
            if not admits(best.memory):
                continue
            if (verified := scorer.verified(query, best)) is not best:
                waiting = ranked([*waiting, verified])
                continue
        if (best.score and not best.similarity) or any(_repeats(scorer, best, each) for each in chosen):
            continue
        if best.similarity < threshold:
            return chosen, best
        chosen.append(best)
    return chosen, None


def _preferred(waiting: Sequence[Candidate], project: str | None, threshold: float) -> int:
    top = waiting[0]
    if top.similarity < threshold:
        return 0
    # The store's own number is taken as given, so there a preference only breaks exact ties.
    least = max(top.similarity - (NEAR_EQUAL if top.score else 0), threshold)
    near = [at for at, each in enumerate(waiting) if each.similarity >= least]
    return max(near, key=lambda at: _usefulness(waiting[at].memory, project))


def _usefulness(memory: Memory, project: str | None) -> int:
    kind = (memory.source_type in _FIX_TYPES) - (memory.source_type in TRANSCRIPT_TYPES)
    return 3 * cross_project(project, memory.project) + kind


def _repeats(scorer: Scorer, one: Candidate, other: Candidate) -> bool:
    if scorer.occasions.same(one.memory, other.memory):
        return True
    first, second = scorer.reading(one.memory), scorer.reading(other.memory)
    mine, theirs = first.wholes[0].terms.tolist(), second.wholes[0].terms.tolist()
    if len(set(mine).intersection(theirs)) * 2 < max(len(mine), len(theirs)):
        return False  # the usual case, and far quicker to see than from the texts
    return copies(first.passage, second.passage)
