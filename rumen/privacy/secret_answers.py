"""What a user's message shows to be secret, so that it can be hidden wherever the session repeats it."""

import re
from collections.abc import Iterable

from rumen.privacy.scrub import REDACTED, plain, scrub, secret_spans, strip_private
from rumen.privacy.secret_names import is_like_a_password
from rumen.privacy.secret_values import is_literal, is_odd, is_random
from rumen.text.lexicon import COMMON, FUNCTION_WORDS
from rumen.text.turns import marker_of, split_at_markers

UNMISTAKABLE = 8  # characters. A shorter secret is replaced only as a whole word
_MAX_SECRETS = 200
_WORD = re.compile(r"[^\W_]+")
_PART_OF_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SHORTEST_WORD = 3
_MAX_PLAIN_WORDS = 40  # a longer private block is a document, whose plain words say nothing alone
_MAX_ANSWER_CHARS, _QUESTION_CHARS = 200, 400

_SECRET = (
    r"pass(?:word|wort|phrase|code|wd)|\b(?:pin|otp|2fa|secret|credentials?|token|key|login)\b"
    r"|(?:time|verification|security|access) code"
    r"|kennwort|contraseña|senha|mot de passe|парол|パスワード|密码|비밀번호"
)
_NAMES_A_SECRET = re.compile(f"(?i){_SECRET}")
_ASKS_FOR_A_PASSWORD = re.compile(
    r"(?i)\b(?:what(?:'s| is)?|need|enter|give|tell|send|share|paste|provide|type)\b[^.?!\n]{0,60}"
    r"\bpass(?:word|phrase|code)\b(?:\W*$|[.?!:]| (?:for|of|to|so|should|do)\b)"
)
_REPLY = re.compile(
    r"(?i)ok(?:ay)?|y[eu][a-z]{1,2}|nope|sure|done|continue|proceed|skip|cancel|retry|thanks|wait|dunno|none"
)


class KnownSecrets:
    """One session's."""

    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._words: set[str] = set()  # of private blocks, in lower case
        self._pattern: re.Pattern[str] | None = None

    def hide(self, text: str) -> str:
        text = self._pattern.sub(REDACTED, text) if self._pattern else text
        return _WORD.sub(self._hide_word, text) if self._words else text

    def add_words(self, words: set[str]) -> None:
        """These are hidden in any letter case, also as part of a name."""
        self._words |= words - {REDACTED.strip("[]")}
        self.add(word for word in words if not word.isascii())  # some scripts have no spaces between words

    def _hide_word(self, word: re.Match[str]) -> str:
        parts = (word[0], *_PART_OF_A_NAME.findall(word[0]))
        return word[0] if self._words.isdisjoint(map(str.lower, parts)) else REDACTED

    def add(self, secrets: Iterable[str]) -> None:
        before = len(self._secrets)
        for value in secrets:
            if value not in REDACTED and REDACTED not in value and len(self._secrets) < _MAX_SECRETS:
                self._secrets.add(value)
        if len(self._secrets) > before:
            longest_first = sorted(self._secrets, key=len, reverse=True)
            self._pattern = re.compile("|".join(map(_occurrence, longest_first)))


def _occurrence(secret: str) -> str:
    if len(secret) < UNMISTAKABLE and secret.isascii():
        return rf"(?:(?<!\w)|(?<=-\w)){re.escape(secret)}(?!\w)"
    return rf"{re.escape(secret)}|{re.escape(secret[:UNMISTAKABLE])}\S*(?= ?…)"  # the text may be cut in it


def confided_in(summary: str) -> KnownSecrets:
    """What the `[user]` lines of a session's summary show to be secret."""
    known, parts, typed = KnownSecrets(), split_at_markers(summary), []
    for at in range(2, len(parts), 2):
        if parts[at - 1].startswith(marker_of("user")):
            typed.append(message := plain(parts[at]))
            known.add(passwords_in(parts[at - 2].strip(), strip_private(message).strip()))
    if (public := strip_private(whole := "".join(typed))) != whole:
        known.add_words(private_words(whole, public))
    return known


def passwords_in(question: str, message: str) -> list[str]:
    """Those that no pattern would find again. `question` is what the agent said last."""
    secrets = _secrets_in_answer(question, message)
    if REDACTED in scrub(message):
        secrets += filter(is_odd, (message[start:end] for start, end in secret_spans(message)))
    return [secret for secret in secrets if scrub(secret) == secret]


def _secrets_in_answer(question: str, answer: str) -> list[str]:
    """The passwords in a short message that no name points at."""
    if len(answer) > _MAX_ANSWER_CHARS:
        return []
    values = [word.strip("`'\"“”").rstrip(".,").rstrip("`'\"“”") for word in answer.split()]
    is_bare, question = len(values) == 1, question[-_QUESTION_CHARS:]
    values = [value for value in values if (is_bare or not value.isalpha()) and value not in question]
    if not (is_bare or any(map(is_odd, values))):  # most messages, and the question takes longer to search
        return []
    if not _NAMES_A_SECRET.search(question):
        return [value for value in values if is_bare and is_like_a_password(value) and is_random(value, 8)]
    is_asked = bool(_ASKS_FOR_A_PASSWORD.search(question))
    if not is_bare:
        return [value for value in values if is_like_a_password(value, set_off=is_asked)]
    return [
        value
        for value in values
        if is_odd(value)
        or re.fullmatch(r"\d{4,}", value)
        or (is_asked and is_literal(value) and _is_telling(value) and not _REPLY.fullmatch(value))
    ]


def private_words(private: str, public: str) -> set[str]:
    """In lower case: the telling words of a text with a <private> block that were never said in public."""
    known = {"private", *_WORD.findall(public.lower())}
    words = {word for word in _WORD.findall(private) if word.lower() not in known and _is_telling(word)}
    is_document = len(words) > _MAX_PLAIN_WORDS
    return {word.lower() for word in words if not (is_document and word.isalpha() and word.islower())}


def _is_telling(word: str) -> bool:
    is_long = len(word) >= _SHORTEST_WORD or (len(word) > 1 and not word.isascii())
    return is_long and word.lower() not in FUNCTION_WORDS and word.lower() not in COMMON
