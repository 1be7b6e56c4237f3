"""What all the rules for secrets share: how a value is spelt, and whether it could be a secret."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

Span = tuple[int, int]

# The last group that matches is the value. A quoted one may lack its end, since hooks cut messages anywhere.
QUOTED = (
    r"""(?:(?:""\s*+)?\\?"(?P<double>(?>(?:[^"\\\n]++|\\[^"\n]|(?<=[^\s])\\"(?=[^\s,}\])]))+))"""
    r"""|(?:'')?'(?P<single>[^'\n]++)|`(?P<tick>[^`\s][^`\n]*+)|&quot;(?P<escaped>[^&\n]++)"""
    r"""|[“‘](?P<curly>[^”’\n]++))"""
)
VALUE = rf"""(?:{QUOTED}|(?P<bare>[^\s"'`=](?>(?:[^\s"'`,;&]++|[,;&](?![\s"']|\Z|[\w ]{{1,40}}=))*)))"""

_PLACEHOLDER = re.compile(
    r"\$[{(].*|\$[A-Z_][A-Z0-9_]*|\$(?:env:)?[A-Za-z_]+|\$\d|%\w+%|%\(?\w*\)?[svwq]"
    r"|[{<\[].*[}>\]]|[#{]\{.*|\[redacted.*"
    r"|[A-Za-z_]+(?:(?:\.|::)[A-Za-z_]+)+\(.*|\+[A-Za-z_]+\+?|https?://[^@]*|\W{1,3}"
    r"|[&*]?[A-Za-z_][A-Za-z_.]*(?:\{\w*:?|<[A-Za-z]+>+)|[&*][a-z]+[A-Z][A-Za-z]*"
    r"|[*x.…•_?-]+|(?:process\.env|os\.environ|import\.meta|env|self|this|config|settings|secrets|var)[.\[].*"
    r"|[A-Za-z_][A-Za-z_.]*[(\[](?:[\"')\]].*|[A-Za-z_.]*[)\]]?|\d{1,4}[)\]]+)"
)
_ORDINARY = frozenset(
    """a an and any are as async authentication await bad be bool boolean bytes can cannot changed
    command could denied does empty enter error expected expired failed false field for from has if impl
    in include incorrect int invalid is it missing must new nil no none not null number of omit on
    optional or pass password permission please required reset same-origin secret secretstr see set
    should str string text the this to token too true undefined unknown unset use value varchar was we
    when with wrong yes
    """.split()  # noqa: SIM905 - a word list reads better so
)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SPOKEN = re.compile(r"(?i)(?=.{3})(?=.*[aeiouy])(?!.*(?:[^aeiouy]{5}|[jq][^aeiou]))[a-z]+")
# A path, a file and line, a version, a date, a size or a flag.
_FAMILIAR = re.compile(
    r"[~.]{0,2}/[\w.@/-]*|[A-Z]:\\.*|[\w./@-]*\.[a-z]{1,4}(?::\d+)*|"
    r"[v^~]?\d+[.:-]\d[\w.:+-]{0,20}|\d+[A-Za-z%]{0,3}|--?[a-z].*"
)


@dataclass(frozen=True, slots=True)
class Detector:
    """The last group of `pattern` is the secret. It is only tried on text that holds one of `clues`."""

    clues: tuple[str, ...]
    pattern: str  # compiled on first use, by `re`'s cache: an idle run needs none
    accept: Callable[[re.Match[str]], bool] = bool

    def spans(self, text: str) -> Iterator[Span]:
        pattern = re.compile(self.pattern)
        for found in pattern.finditer(text):
            if self.accept(found):
                yield span_of(found)
                continue
            # A harmless value may hold a secret of its own. Looking only one level down stays linear.
            within = pattern.finditer(text, *span_of(found)) if found.lastindex else ()
            yield from (span_of(inner) for inner in within if self.accept(inner))


def span_of(found: re.Match[str]) -> Span:
    return found.span(found.lastindex or 0)


def value_of(found: re.Match[str]) -> str:
    """As much of the value as it takes to judge it."""
    start, end = span_of(found)
    return found.string[start : min(end, start + 200)]


@lru_cache(maxsize=256)  # one value is judged again under each join
def is_literal(value: str) -> bool:
    """False for a value that only stands for the secret: a variable, a call, a type, asterisks."""
    value = value.removesuffix("\\n")
    return value.lower().strip(" .:)}!?") not in _ORDINARY and not _PLACEHOLDER.fullmatch(value)


def is_odd(value: str) -> bool:
    """Unlike a word of a sentence: it has a digit or a sign in it, as most passwords do."""
    value = value.strip("*(").rstrip(".!?:)*")
    return (
        len(value) >= 6
        and bool(re.search(r"[^\W\d_]", value) and re.search(r"[\d!@#$%^&*+?]", value))
        and not re.search(r"\s|\w[({\[<]|://|=\$", value)
        and is_literal(value)
        and not _FAMILIAR.fullmatch(value)
    )


@lru_cache(maxsize=256)
def is_random(value: str, shortest: int = 12) -> bool:
    """Made by a machine. Names break into words, while this breaks into scraps."""
    pieces = _PIECE.findall(value)
    if (
        len(value) < shortest
        or len(pieces) < 4
        or "://" in value
        or not re.fullmatch(r"[\w+/=.~|:!@#$%^&*-]+", value)
    ):
        return False
    in_words = sum(len(piece) for piece in pieces if _SPOKEN.fullmatch(piece))
    is_hex = re.fullmatch(r"(?:0x)?[\da-fA-F-]+", value)
    return bool(is_hex or in_words < 0.6 * sum(map(len, pieces))) and not _FAMILIAR.fullmatch(value)
