"""The one tokenizer: text to words, and words to the stems that scores and quotes compare."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain

import Stemmer

from rumen.text.lexicon import EVERYDAY, FUNCTION_WORDS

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
_ANY_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3041-\ud7af]")  # a quick test first
_CYRILLIC = re.compile(r"[\u0400-\u04ff]")
_ENDING = re.compile(r"(?<=\w{5})(?:en|er|e)$")
_MAX_WORD = 80
_SEPARATORS = bytes(code if re.match(r"[-.'(\w]", chr(code)) else ord(" ") for code in range(256))
# Dashes, quotes, arrows, box drawing and emoji: all that most English texts have beyond ASCII.
_SYMBOLS = re.compile(r"[\u2010-\u205e\u2190-\u23ff\u2500-\u27ff\ufe0f\U0001f300-\U0001faff]")


def split_words(text: str) -> list[str]:
    """The words as written. Identifiers, dotted names and flags stay whole."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("’", "'")
        if _ANY_UNSPACED.search(text):
            text = _UNSPACED.sub(_spaced, text)
    return _WORD.findall(text)


def rough_words(text: str) -> list[str]:
    """Like `split_words` and three times as fast, but leaves stray punctuation for `trimmed` to remove."""
    if not text.isascii():
        text = _SYMBOLS.sub(" ", text.replace("’", "'"))
        if not text.isascii():
            return split_words(text)
    spaced = text.encode().translate(_SEPARATORS).decode()
    return spaced.replace("(", "( ").replace("..", " ").replace("--", " --").split()


def _spaced(run: re.Match[str]) -> str:
    text = run[0]
    if run[1]:
        return " "
    if run[2] or len(text) < 3:
        return f" {text} "
    return f" {' '.join(text[at : at + 2] for at in range(len(text) - 1))} "


def trimmed(rough: str) -> str:
    return rough if rough.isalnum() else next(iter(_WORD.findall(rough)), "")


def is_specific(word: str) -> bool:
    """Whether the word is shaped like an identifier, an error code or a flag."""
    if word.isalpha() and word[1:].islower():  # as most words are
        return False
    return _SPECIFIC.search(word[:_MAX_WORD]) is not None


def forms(written: str) -> list[str]:
    """The whole word in lower case, then its parts: `retryCount` meets both `retry_count` and "retries"."""
    word, lower = written[:_MAX_WORD].removesuffix("'s").removesuffix("("), written.lower()
    if lower in FUNCTION_WORDS or (lower[-1] == "(" and lower[:-1] in FUNCTION_WORDS):
        return [lower]  # `on(` is a call, so it must not become the function word "on"
    if word.isalpha() and (word[1:].islower() or word.isupper()):
        return [word.lower()]
    pieces = [piece for piece in _JOINT.split(word) if piece]
    if all(piece.isdigit() for piece in pieces):  # a version or an amount: its parts say nothing
        return [word]
    parts = [part for piece in pieces for part in _PART.findall(piece) if not part.isdigit()]
    return [text.lower() for text in ("".join(pieces), *pieces, *parts)]


@lru_cache(maxsize=50_000)
def stem(form: str) -> str:
    """The stem of a lower-case word. Function words and single letters have none."""
    if form in FUNCTION_WORDS or (len(form) < 2 and form < "\u0e00"):
        return ""
    if not form.isalpha():
        return form
    # A stemmer must not be shared between threads, and costs little to make.
    if _CYRILLIC.match(form):
        return str(Stemmer.Stemmer("russian", 0).stemWord(form))
    # The extra endings are German and Dutch inflections, and cost English nothing.
    return _ENDING.sub("", Stemmer.Stemmer("english", 0).stemWord(form))


def terms(text: str) -> frozenset[str]:
    """The stems that say what a text is about: those of its words and their parts, less everyday ones."""
    return frozenset(chain.from_iterable(map(telling_stems, rough_words(text))))


@lru_cache(maxsize=50_000)
def telling_stems(rough: str) -> tuple[str, ...]:
    word = trimmed(rough)
    stems = (stem(form) for form in (forms(word) if word else ()) if _is_telling(form))
    return tuple(dict.fromkeys(filter(None, stems)))


def _is_telling(form: str) -> bool:
    too_short = len(form) <= 2 and form < "\u0e00" and (form.isalpha() or form.isdigit())  # "s3" is not
    return not too_short and form not in EVERYDAY
