"""What must never leave a store: <private> blocks, secrets and terminal controls.

Call `scrub` on whatever is stored, shown or sent. Two of its steps also stand alone: `plain` for Rumen's own
words on a terminal, and `strip_private` for a long text that is cut or indexed before any of it is scrubbed.
Each takes time linear in its input.
"""

import hashlib
import re
from collections import defaultdict
from functools import cache, lru_cache
from pathlib import Path

from rumen.privacy.secret_names import named_secrets
from rumen.privacy.secret_shapes import COMMAND_RULES, SHAPE_RULES, card_numbers, random_tokens
from rumen.privacy.secret_values import Detector

REDACTED = "[redacted]"
_SHORT_CHARS = 8_000  # a name, a quote or a summary, which is scrubbed at each door that it passes
_COMMONEST_FIRST = " etsaorinc/ldpm.uh-gfbvw_yk"

# Escaped tags count too, since a quote is unescaped before it is shown. An opening tag needs no
# `>`: the hook may have cut the message there.
_LT, _GT = r"(?:<|&lt;|\\u003c)", r"(?:>|&gt;|\\u003e)"
_TAG = re.compile(
    rf"{_LT}(?:(?P<close>\ ?\\?/\ ?private(?:\s[^<>]{{0,200}}?)?{_GT})"
    rf"|(?P<empty>private\ ?/{_GT})"
    rf"|private(?=\s|{_GT}|\Z)|\ private\ ?{_GT})",
    re.IGNORECASE,
)

# No escape sequence may swallow a `<`, or it could take an opening tag with it. Of an unknown
# sequence only the ESC goes, which leaves harmless text.
_CONTROLS = re.compile(
    r"(?:\x1b\[|\x9b)[0-9;:?]{0,64}[A-HJKSTfhlmnsu]"
    r"|(?:\x1b[\]P^_]|\x9d)[^\x07\x1b\x9c\x9d\n<]{0,2048}+(?:\x07|\x1b\\|\x9c)"
    r"|\x1b[()][0B]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f"
    r"\ud800-\udfff\ufeff\ufff9-\ufffb\ufffe\uffff\U000e0000-\U000e007f]"
)
# Joiners spell Persian and emoji. After ASCII they can only hide something.
_IDLE_JOINERS = re.compile(r"(?<![^\x00-\x7f])[\u200c\u200d]+")


@cache
def rules_version() -> str:
    """Changes whenever `scrub` may have changed, so that what was stored can be scrubbed again."""
    here = Path(__file__)
    sources = [here, *sorted(here.parent.glob("secret_*.py"))]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]


def strip_private(text: str) -> str:
    """Drop <private> blocks. Where a tag is missing, the block runs to that end of the text."""
    if "vate" not in text.lower():  # not "private": a Turkish İ has another lower case
        return text
    kept: list[str] = []
    depth = position = 0
    for tag in _TAG.finditer(text):
        if depth == 0:
            kept.append(text[position : tag.start()])
        position = tag.end()
        if tag["close"]:
            if depth == 0:
                kept.clear()
            depth = max(depth - 1, 0)
        elif not tag["empty"]:
            depth += 1
    if depth == 0:
        kept.append(text[position:])
    # The space keeps the two sides of a block from joining into a word, or a tag, that nobody wrote.
    return " ".join(part for part in kept if part)


@cache
def _clues_by_rarest_character() -> dict[str, list[tuple[str, Detector]]]:
    """Each clue with its rule. A short text lacks most of those characters, which is quick to see."""
    clues = defaultdict(list)
    for rule in (*SHAPE_RULES, *COMMAND_RULES):
        for clue in rule.clues:
            clues[max(clue, key=(_COMMONEST_FIRST + clue).find)].append((clue, rule))
    return clues


def secret_spans(text: str) -> list[tuple[int, int]]:
    """Where keys, tokens and passwords stand. Every rule reads the original, so none can blind another."""
    lowered = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    possible = (pairs for char, pairs in _clues_by_rarest_character().items() if char in lowered)
    rules = [rule for pairs in possible for clue, rule in pairs if clue in lowered]
    spans = [*named_secrets(text, lowered), *random_tokens(text), *card_numbers(text)]
    return sorted(spans + [span for rule in set(rules) for span in rule.spans(text)])


def _redact(text: str) -> str:
    """Replace the secrets by `[redacted]`, keeping the words around them."""
    kept: list[str] = []
    position = 0
    for start, end in secret_spans(text):
        if start > position or not kept:
            kept += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join([*kept, text[position:]])


def plain(text: str) -> str:
    """Drop what a terminal would obey, what hides or reorders text, and what Postgres refuses."""
    if text.replace("\n", "").replace("\t", "").isprintable():  # nothing that is dropped below is printable
        return text
    text = _CONTROLS.sub("", text).replace("\u2028", "\n").replace("\u2029", "\n")
    return text if text.isascii() else _IDLE_JOINERS.sub("", text)


def scrub(text: str) -> str:
    """Text that is safe to store, show and send. Controls go first: they could split a tag or a key."""
    return _scrub_short(text) if len(text) <= _SHORT_CHARS else _scrub(text)


def _scrub(text: str) -> str:
    return _redact(strip_private(plain(text)))


_scrub_short = lru_cache(4_096)(_scrub)
