"""Noticing that a session follows a decision which had been replaced before it began."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from rumen.model.sessions import Memory, Replacement, SessionRef
from rumen.privacy.own_text import clean
from rumen.prose.analysis import Analysis
from rumen.prose.scorer import CITABLE, Scorer

_TELLING = 0.55
# A successor often names what it replaces, and so does a session that is moving on from it.
_REJECTED = re.compile(
    r"\b(?:instead of|rather than|no longer|not|never|don't|stop(?:ped)?|drop(?:ped|ping)?|remov(?:e|ed|ing)"
    r"|replac(?:e|es|ed|ing)|supersedes?|(?:mov|switch|migrat)(?:e|ed|ing)?(?: \w+){0,4}? (?:from|off)"
    r"|away from|statt)\s(?:(?!\b(?:with|to|by|for|and|because|in|use)\b)[^,;:.\n]|\.(?=\w)){1,60}",
    re.IGNORECASE,
)


class Decisions:
    def __init__(self, scorer: Scorer, replacements: Sequence[Replacement]) -> None:
        self._scorer = scorer
        self._pairs: list[tuple[Replacement, set[int], set[int]]] = []
        self._by_term: dict[int, list[int]] = defaultdict(list)
        for pair in replacements:
            old, new = (_terms_not_rejected(scorer, clean(memory.content)) for memory in (pair.old, pair.new))
            for term in old - new:
                self._by_term[term].append(len(self._pairs))
            self._pairs.append((pair, old - new, new - old))

    def followed_after_replacement(
        self, session: SessionRef, query: Analysis, admits: Callable[[Memory], bool]
    ) -> Replacement | None:
        if not self._pairs:
            return None
        used = _terms_not_rejected(self._scorer, query.passage)
        mentioned = set(query.profile.terms.tolist())
        rejected = _rare_terms(self._scorer, self._scorer.analyze(query.passage)) - used
        suspects = {}
        for at in sorted({at for term in used for at in self._by_term.get(term, ())}):
            pair, only_old, only_new = self._pairs[at]
            for_old, for_new = len(only_old & used), len(only_new & mentioned)
            follows_old = for_old >= max(1, min(len(only_old) / 3, 3)) and for_new * 4 < for_old
            follows_old &= not only_old & rejected
            if follows_old and pair.new.created_at < session.start and admits(pair.old) and admits(pair.new):
                suspects[pair.old.id] = pair
        scored = self._scorer.resemblance(query, [pair.old for pair in suspects.values()])
        return suspects[scored[0].memory.id] if scored and scored[0].similarity >= CITABLE else None


def _terms_not_rejected(scorer: Scorer, text: str) -> set[int]:
    """The telling terms of a text, except those that it names only to reject them."""
    return _rare_terms(scorer, scorer.analyze(_REJECTED.sub(" ", text)))


def _rare_terms(scorer: Scorer, text: Analysis) -> set[int]:
    heads = np.array(list(text.spellings), int)
    return set(heads[(scorer.index.rarity.of(heads) >= _TELLING) & (heads > 0)].tolist())
