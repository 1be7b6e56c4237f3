"""Numbers for words and for their stems ("terms"), so that NumPy can count them."""

from array import array
from zlib import crc32

from rumen.text import lexicon
from rumen.text.words import forms, is_specific, stem, trimmed

NO_TERM = NO_WORD = 0
_UNKNOWN_TERMS = 1 << 30


class TermNumbers:
    """Numbers each stem in order of appearance, until it is frozen."""

    def __init__(self) -> None:
        self.frozen = False
        self._by_stem = {"": NO_TERM}
        self._by_form: dict[str, int] = {}
        self.routine = self._numbered(lexicon.ROUTINE | lexicon.CONVERSATION)
        self.common = self._numbered(lexicon.COMMON)

    def __len__(self) -> int:
        return len(self._by_stem)

    def of(self, form: str) -> int:
        if (number := self._by_form.get(form)) is not None:
            return number
        stemmed = stem(form)
        if self.frozen:
            return self.of_stem(stemmed)
        self._by_form[form] = number = self._by_stem.setdefault(stemmed, len(self._by_stem))
        return number

    def of_stem(self, stemmed: str) -> int:
        """A hash lets two texts meet on a stem that the index has never seen."""
        known = self._by_stem.get(stemmed)
        return _UNKNOWN_TERMS + crc32(stemmed.encode()) % _UNKNOWN_TERMS if known is None else known

    def figures(self) -> frozenset[int]:
        """The terms that are a number, a date or a version."""
        return frozenset(
            number for text, number in self._by_stem.items() if text[:1].isdigit() and text.upper() == text
        )

    def _numbered(self, words: frozenset[str]) -> list[int]:
        return sorted({self.of(word) for word in sorted(words)} - {NO_TERM})


class Vocabulary(dict[str, int]):
    """Numbers each written word at its first lookup, and keeps what is known of it in flat tables.

    A word's `head` is the term for all of it. Its `terms` are the head and its parts.
    """

    def __init__(self, numbers: TermNumbers) -> None:
        super().__init__()
        self.numbers = numbers
        self.frozen = False
        self.written: list[str] = []
        self.head = array("i")
        self.specific = array("b")  # shaped like an identifier, an error code or a flag
        self.conversational = array("b")
        self.failure = array("b")
        self.terms = array("i")
        self.term_bounds = array("i", [0])
        self[""] = self._add("", [NO_TERM])  # NO_WORD

    def freeze(self) -> None:
        """From now on an unknown word raises KeyError."""
        self.frozen = self.numbers.frozen = True

    def __missing__(self, rough: str) -> int:
        if self.frozen:
            raise KeyError(rough)
        word = trimmed(rough)
        number = self._add(word, list(map(self.numbers.of, forms(word)))) if word == rough else self[word]
        self[rough] = number
        return number

    def _add(self, written: str, terms: list[int]) -> int:
        self.head.append(terms[0])
        self.terms.extend(filter(None, dict.fromkeys(terms)))  # without NO_TERM
        self.term_bounds.append(len(self.terms))
        self.specific.append(terms[0] != NO_TERM and is_specific(written))
        self.conversational.append(written.lower() in lexicon.CONVERSATION)
        self.failure.append(written.lower() in lexicon.FAILURE)
        self.written.append(written.removesuffix("("))
        return len(self.written) - 1
