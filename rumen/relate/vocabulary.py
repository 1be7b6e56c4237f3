"""Text to words, and words to the terms that are compared."""

import re
import unicodedata
from array import array

import Stemmer

from rumen.text import lexicon

_WORD = re.compile(r"(?:--)?\w+(?:[-.']\w+)*\(?")
_PART = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+")
_JOINT = re.compile(r"[-._]+")
_SPECIFIC = re.compile(
    r"^--[a-z]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[^\W_]_+[^\W_]|[A-Za-z]{2}\.[A-Za-z]{2}"
    r"|^[A-Z]{5,}$|^[A-Za-z]+-?\d{3,}$|^\d+[A-Z]\d+$"
)
# Scripts without spaces. Hiragana is grammar; a run of katakana is one borrowed word.
_UNSPACED = re.compile(
    r"([\u3041-\u309f]+)|([\u30a1-\u30fa\u30fc]+)|[\u0e00-\u0e7f\u3400-\u9fff\uac00-\ud7af]+"
)
_CYRILLIC = re.compile(r"[\u0400-\u04ff]")
_ENDING = re.compile(r"(?<=\w{5})(?:en|er|e)$")
_MAX_WORD = 80
_SEPARATORS = {code: " " for code in range(128) if not re.match(r"[-.'(\w]", chr(code))}
NO_TERM = NO_WORD = 0


def split_words(text: str) -> list[str]:
    """The words as written. Identifiers, dotted names and flags stay whole."""
    if not text.isascii():
        text = _UNSPACED.sub(_spaced, unicodedata.normalize("NFKC", text).replace("’", "'"))
    return _WORD.findall(text)


def rough_words(text: str) -> list[str]:
    """Like `split_words` and three times as fast, but leaves stray punctuation for `Vocabulary` to shed."""
    if not text.isascii():
        return split_words(text)
    return text.translate(_SEPARATORS).replace("(", "( ").replace("..", " ").replace("--", " --").split()


def _spaced(run: re.Match[str]) -> str:
    text = run[0]
    if run[1]:
        return " "
    if run[2] or len(text) < 3:
        return f" {text} "
    return f" {' '.join(text[at : at + 2] for at in range(len(text) - 1))} "


class Vocabulary(dict[str, int]):
    """Numbers each written word, and analyses it once, when it is first looked up.

    A word's `head` is the term for all of it. Its `terms` are the head and its parts, so that
    `retryCount` meets both `retry_count` and "retries".
    """

    def __init__(self) -> None:
        super().__init__()
        self._english, self._russian = Stemmer.Stemmer("english", 0), Stemmer.Stemmer("russian", 0)
        self._ids = {"": NO_TERM}
        self._plain: dict[str, int] = dict.fromkeys(lexicon.FUNCTION_WORDS, NO_TERM)
        self.written: list[str] = []
        self.head = array("i")
        self.specific = array("b")  # shaped like an identifier, an error code or a flag
        self.conversational = array("b")
        self.failure = array("b")
        self.terms = array("i")
        self.term_bounds = array("i", [0])
        self.routine = self._known(lexicon.ROUTINE | lexicon.CONVERSATION)
        self.common = self._known(lexicon.COMMON)
        self[""] = self._add("", [NO_TERM])  # NO_WORD

    @property
    def term_count(self) -> int:
        return len(self._ids)

    def __missing__(self, rough: str) -> int:
        written = rough if rough.isalnum() else next(iter(_WORD.findall(rough)), "")
        self[rough] = number = self._add(written, self._terms(written)) if written == rough else self[written]
        return number

    def _terms(self, written: str) -> list[int]:
        word = written[:_MAX_WORD].removesuffix("'s").removesuffix("(")
        lower = written.lower()
        if lower in lexicon.FUNCTION_WORDS:
            return [NO_TERM]
        if lower[-1] == "(" and lower[:-1] in lexicon.FUNCTION_WORDS:  # `on(` is a call, not grammar
            return [self._term(lower)]
        if word.isalpha() and (word[1:].islower() or word.isupper()):
            return [self._term(word.lower())]
        return self._compound(word)

    def _add(self, written: str, terms: list[int]) -> int:
        self.head.append(terms[0])
        self.terms.extend(filter(None, dict.fromkeys(terms)))  # without NO_TERM
        self.term_bounds.append(len(self.terms))
        self.specific.append(terms[0] != NO_TERM and _SPECIFIC.search(written[:_MAX_WORD]) is not None)
        self.conversational.append(written.lower() in lexicon.CONVERSATION)
        self.failure.append(written.lower() in lexicon.FAILURE)
        self.written.append(written.removesuffix("("))
        return len(self.written) - 1

    def _compound(self, word: str) -> list[int]:
        pieces = [piece for piece in _JOINT.split(word) if piece]
        if all(piece.isdigit() for piece in pieces):  # a version or an amount: its parts say nothing
            return [self._term(word)]
        parts = [part for piece in pieces for part in _PART.findall(piece) if not part.isdigit()]
        return [self._term(text.lower()) for text in ("".join(pieces), *pieces, *parts)]

    def _term(self, word: str) -> int:
        term = self._plain.get(word)
        if term is None:
            stem = "" if len(word) < 2 and word < "\u0e00" else self._stem(word)
            term = self._plain[word] = self._ids.setdefault(stem, len(self._ids))
        return term

    def _stem(self, word: str) -> str:
        if not word.isalpha():
            return word
        if _CYRILLIC.match(word):
            return str(self._russian.stemWord(word))
        # The extra endings are German and Dutch inflections, and cost English nothing.
        return _ENDING.sub("", self._english.stemWord(word))

    def _known(self, words: frozenset[str]) -> list[int]:
        return sorted({self._term(word) for word in sorted(words)} - {NO_TERM})
