"""Whether a name that matches nothing was probably meant to be another."""

import re
import unicodedata
from difflib import SequenceMatcher

_MIN_PART_CHARS = 4  # a shorter string is a part of too many names by chance
_LONG_NAME_CHARS = 8  # from here on, two slips are taken for a typo
_MAX_WORDS = 12


def is_near(typed: str, real: str) -> bool:
    """Other separators, accents or order, a typo, a part of the name, or the name with a little more."""
    typed_words, real_words = _words(typed), _words(real)[-_MAX_WORDS:]
    given, whole = "".join(typed_words), "".join(real_words)
    if not (given and whole):
        return False
    last_part = "".join(_words(re.split(r"[/\\:]", typed.rstrip("/\\"))[-1].removesuffix(".git")))
    if last_part == whole or sorted(typed_words) == sorted(real_words) or given in real_words:
        return True
    if given in whole and len(given) >= _MIN_PART_CHARS:
        return True
    # `shop-admin` is another project than `shop`, but `big-bank-repo` is hardly another than `big-bank`.
    if whole in given and len(whole) >= max(_LONG_NAME_CHARS, 0.7 * len(given)):
        return True
    parts = (
        "".join(real_words[start:end])
        for start in range(len(real_words))
        for end in range(start + 1, len(real_words) + 1)
    )
    long_parts = (part for part in parts if len(part) > _MIN_PART_CHARS + 1)
    return any(_is_typo(given, name) for name in (whole, *long_parts))


def _words(name: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", name.casefold())
    return re.findall(r"[^\W_]+", "".join(char for char in letters if not unicodedata.combining(char)))


def _is_typo(typed: str, real: str) -> bool:
    allowed = 2 if len(real) >= _LONG_NAME_CHARS else 1
    if abs(len(typed) - len(real)) > allowed or max(len(typed), len(real)) < _MIN_PART_CHARS:
        return False
    if sorted(typed) == sorted(real) and sum(map(str.__ne__, typed, real)) == 2:  # two letters swapped
        return True
    edits = SequenceMatcher(None, typed, real).get_opcodes()
    return sum(max(i2 - i1, j2 - j1) for edit, i1, i2, j1, j2 in edits if edit != "equal") <= allowed
