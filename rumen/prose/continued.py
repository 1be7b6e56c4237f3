"""Going on with earlier work is not meeting its problem again."""

from collections.abc import Callable
from datetime import timedelta
from operator import attrgetter

from rumen.model import TRANSCRIPT_TYPES, Memory, cross_project
from rumen.prose.boilerplate import is_document, prompts
from rumen.prose.fixes import Problem, find_fix
from rumen.text import cues
from rumen.text.sentences import sentences
from rumen.text.turns import is_conversation
from rumen.text.words import terms

# Within one sitting a user remembers what they did. After two weeks, even an open problem is news again.
SITTING = timedelta(hours=6)
REMEMBERED = timedelta(days=14)


def goes_on(one: Memory, other: Memory, problem: frozenset[str], clean: Callable[[str], str]) -> bool:
    """Whether the later of two sessions was set to work on what the earlier had in hand.

    That is so if its user brought the problem in, and did so in the same sitting, with a plan or a request
    for a review, or while it was still open. A problem that the agent runs into by itself is met again.
    `problem` holds the stems that the two statements share.
    """
    if (
        cross_project(one.project, other.project)
        or not {one.source_type, other.source_type} <= TRANSCRIPT_TYPES
    ):
        return False
    gap = abs(one.created_at - other.created_at)
    if gap > REMEMBERED:
        return False
    earlier, later = (clean(each.content) for each in sorted((one, other), key=attrgetter("created_at")))
    requests = prompts(later) if is_conversation(later) else [later]
    naming = [request for request in requests if 2 * len(problem & terms(request)) > len(problem)]
    if not naming:
        return False
    if gap <= SITTING or any(is_document(each) or cues.TAKING_UP.search(each) for each in naming):
        return True
    return not find_fix(sentences(earlier), Problem(problem), transcript=is_conversation(earlier))
