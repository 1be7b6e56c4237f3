"""What a user's message shows to be secret, so that it can be hidden wherever the session repeats it."""

import re

from rumen.privacy.secret_names import is_like_a_password
from rumen.privacy.secret_values import is_literal, is_odd, is_random
from rumen.text.lexicon import COMMON, FUNCTION_WORDS

WORD = re.compile(r"[^\W_]+")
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


def secrets_in_answer(question: str, answer: str) -> list[str]:
    """The passwords in a short message that no name points at. `question` is what the agent said last."""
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
    known = {"private", *WORD.findall(public.lower())}
    words = {word for word in WORD.findall(private) if word.lower() not in known and _is_telling(word)}
    is_document = len(words) > _MAX_PLAIN_WORDS
    return {word.lower() for word in words if not (is_document and word.isalpha() and word.islower())}


def _is_telling(word: str) -> bool:
    is_long = len(word) >= _SHORTEST_WORD or (len(word) > 1 and not word.isascii())
    return is_long and word.lower() not in FUNCTION_WORDS and word.lower() not in COMMON
