"""Telling a transcript's talk from its subject.

A few general words mark the first lines as talk. The words of those lines then mark further lines, while
the words of notes and of the remaining lines pull the other way. So the store's own habits are learned,
with or without notes to compare with.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rumen.prose.vocabulary import (
    NO_TERM,
    Corpus,
    Flags,
    Floats,
    Ints,
    Vocabulary,
    look_up,
    owners,
    sizes_of,
    wordings,
)

ROUNDS = 4
MAX_TRANSCRIPTS = 3_000
# A word's first few uses are ignored, or a few misjudged lines would confirm each other.
FORGIVEN = 3.0
SMOOTHING = 3.0
# How a word leans before anything is learned: positive towards talk.
ROUTINE_LEAN, CONVERSATION_LEAN, SPECIFIC_LEAN, PLAIN_LEAN = 1.0, 1.5, -1.5, -0.3
MAX_LEAN = 3.0
# A line with nothing specific that many sessions repeat word for word is a habit, whatever its words.
REFRAIN_TIMES, REFRAIN_SHARE, REFRAIN_LEAN = 15, 0.02, 10.0
CUT = 0.2  # a line whose words lean this far, on average, is talk
FRESH_WORDS = 4
DAMPING = 0.4


@dataclass(frozen=True, slots=True)
class _Lines:
    """The words of some lines, without function words. `line` says which line each is in."""

    heads: Ints
    line: Ints
    prior: Floats
    sizes: Floats
    unspecific: Flags  # for each line
    wording: Floats  # for each line: equal where the same words are used

    @classmethod
    def of(cls, corpus: Corpus, chosen: Flags) -> Self:
        vocabulary, line = corpus.vocabulary, owners(corpus.line_bounds)
        words, line = corpus.words[chosen[line]], line[chosen[line]]
        heads = look_up(vocabulary.head, words)
        conversational = look_up(vocabulary.conversational, words) > 0
        prior = np.where(look_up(vocabulary.specific, words), SPECIFIC_LEAN, PLAIN_LEAN)
        prior[heads <= vocabulary.routine[-1]] = ROUTINE_LEAN  # these were numbered first
        prior[conversational] = CONVERSATION_LEAN
        telling = (heads != NO_TERM) | conversational
        sizes = np.bincount(line[telling], minlength=len(chosen)).astype(float)
        unspecific = (sizes > 0) & (np.bincount(line, prior == SPECIFIC_LEAN, len(chosen)) == 0)
        wording = wordings(heads, line, len(chosen))
        return cls(heads[telling], line[telling], prior[telling], sizes, unspecific, wording)

    def lean(self, learned: Floats) -> Floats:
        """Each line's mean lean: positive for talk."""
        leans = self.prior + learned.take(self.heads, mode="clip")
        return (np.bincount(self.line, leans, len(self.sizes)) + 0.5) / (self.sizes + 1)

    def names_something(self, learned: Floats) -> Flags:
        """Which lines hold an identifier among other unusual words. They stay, however chatty."""
        fresh = (self.prior < 0) & (learned.take(self.heads, mode="clip") <= 0)
        specific = np.bincount(self.line, fresh & (self.prior == SPECIFIC_LEAN), len(self.sizes))
        others = np.bincount(self.line, fresh, len(self.sizes))
        return np.asarray((specific > 0) & (others >= np.maximum(self.sizes / 2, FRESH_WORDS)))


class Chatter:
    def __init__(self, vocabulary: Vocabulary, corpora: Sequence[Corpus], teaches: Sequence[Flags]) -> None:
        """`teaches` picks the texts to learn from, so that many copies of one session count once."""
        size = len(vocabulary.stems) + 1  # the last place stands for every term that comes later
        in_notes = np.zeros(size)
        samples, left = [], MAX_TRANSCRIPTS
        for corpus, chosen in zip(corpora, teaches, strict=True):
            written = np.repeat(~corpus.spoken_lines, sizes_of(corpus.line_bounds))
            in_notes += np.bincount(look_up(vocabulary.head, corpus.words[written]), minlength=size)
            chosen = chosen & corpus.spoken
            chosen &= np.cumsum(chosen) <= left
            left -= int(chosen.sum())
            if chosen.any():
                samples.append(_Lines.of(corpus, chosen[owners(corpus.text_bounds)]))
        self._learned: Floats = np.zeros(size)
        unspecific = [lines.wording[lines.unspecific] for lines in samples]
        seen, times = np.unique(np.concatenate([np.zeros(0), *unspecific]), return_counts=True)
        transcripts = MAX_TRANSCRIPTS - left
        self._refrains = seen[times >= max(REFRAIN_TIMES, REFRAIN_SHARE * transcripts)]
        for _ in range(ROUNDS if samples else 0):
            self._learned = self._relearn(samples, in_notes)

    def subject_lines(self, corpus: Corpus) -> Flags:
        """Which lines to keep. Every line of a note is kept."""
        spoken = corpus.spoken_lines
        if not spoken.any():
            return ~spoken
        lines = _Lines.of(corpus, spoken)
        return ~spoken | (~self._is_talk(lines) & (lines.sizes > 0)) | lines.names_something(self._learned)

    def damping(self) -> Floats:
        """For each term, a factor that is below 1 where this store uses it mostly in talk."""
        return np.exp(-DAMPING * np.maximum(self._learned, 0))

    def _is_talk(self, lines: _Lines) -> Flags:
        lean = lines.lean(self._learned)
        return lean + REFRAIN_LEAN * np.isin(lines.wording, self._refrains) >= CUT

    def _relearn(self, samples: Sequence[_Lines], in_notes: Floats) -> Floats:
        talk, subject = np.zeros((2, len(in_notes)))
        for lines in samples:
            is_talk = self._is_talk(lines)[lines.line]
            talk += np.bincount(lines.heads[is_talk], minlength=len(talk))
            subject += np.bincount(lines.heads[~is_talk], minlength=len(talk))
        subject = np.maximum(subject - FORGIVEN, 0) + in_notes
        talk[NO_TERM] = subject[NO_TERM] = 0
        # How much more subject than talk there is. Below 1 it would only magnify chance.
        ratio = max((subject.sum() + 1) / (talk.sum() + 1), 1.0)
        often = np.maximum(talk - FORGIVEN, 0) * np.sqrt(ratio)
        lean = np.log((often + SMOOTHING) / (subject / np.sqrt(ratio) + SMOOTHING))
        return np.asarray(np.clip(lean, -MAX_LEAN, MAX_LEAN))
