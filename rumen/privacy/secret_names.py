"""A literal near a telling name, in any language's syntax.

Each name in the text is graded by its words. Then whatever follows it is tried against the ways in which
languages join a name to a value. The surer the name and the join, the less odd the value has to be.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cache, lru_cache
from itertools import takewhile

from rumen.privacy.secret_values import QUOTED, VALUE, Span, is_literal, is_odd, is_random, span_of, value_of

_CLOSE = r"""\]?(?:\\?["'`]|&quot;|\*\*)?\]?"""
_GAP = r"[ \t]{0,40}+"
_BREAK = r"\s{0,80}+"
_TYPE = (
    r"(?:[?!]?: ?[&\w][\w&'.<>\[\]|?! ]{0,40}?(?= ?=)| (?:As )?(?i:string|text|varchar2?\(\d+\))"
    r"|\[\w{0,20}\]| \{ get;[ a-z;]{0,20}\})"
)
_SIGN = r"(?:[:?+]=|\|\|=|\?\?=|=>|<-|%3[Dd]|[是为は]：?|[:=：](?![:=]))(?:\*\*(?= ))?"
# What may stand before a literal: conversions such as `SecretStr(` or `[]byte(`, and a prefix such as `b`.
_WRAP = (
    r"(?:(?:new )?(?:\[\])?[\w:.]{0,20}(?i:str|string|secret|some|from|of|byte|bytes"
    r"|field|state|crypt|encode|decode|token)\("
    r"(?:default=)?|[({\[]\s{0,40}+){0,2}(?:(?:[bruNL@]|r?#)(?=[\"']))?"
)
_FALLBACK = (
    r"(?:\|\||\?\?|\?:|<<<|or|\{|\.(?:unwrap_or|or_?[eE]lse|getOrElse)\w{0,5}\((?:\|_?\| )?|={2,3}|!==?"
    r"|\.(?:equals|fill|type|send_?[kK]eys)\()"
)
_FIELD = r"""\\?["']?(?:\w{1,12}:)?(?:Parameter)?(?:[vV]alue|default(?:Value)?)\\?["']?"""
# Each kind of join, with its pattern from the name's end to the value's.
JOINS = (
    # password: str = Secret("x")
    ("assigned", rf"{_CLOSE}{_TYPE}?{_GAP}{_SIGN}{_BREAK}{_WRAP}(?!```){QUOTED}"),
    # password: x
    ("assigned", rf"{_CLOSE}{_GAP}(?::-|{_SIGN}){_GAP}(?:(?:&|!!)[a-z]{{1,20}} )?{VALUE}"),
    # password: ${NAME:-x}
    ("fallback", rf"{_CLOSE}{_GAP}{_SIGN}{_GAP}[\"']?\$\{{\w{{1,60}}:?[-=](?P<default>[^}}\n]{{1,200}})\}}"),
    # YAML's `password: |`
    ("block", r"[\"']?: [|>][+-]?\d? *\n(?P<indent> ++)(\S[^\n]*+(?:\n(?P=indent)[^\n]*+){0,200})"),
    # "Here is the password:", and x alone on the next line
    ("below", rf"(?:[^\n:]{{0,40}}:| is)?{_GAP}\n{_BREAK}(?:```\w{{0,10}}\n)?(\S++)(?={_GAP}(?:\n|\Z))"),
    # A heredoc
    ("block", r" ?= ?<<[~-]?\w{1,10}\n[ \t]{0,40}([^\n]++)"),
    # setPassword("x")
    ("called", rf"[({{]{_BREAK}{_WRAP}{QUOTED}"),
    # getenv("PASSWORD", "x")
    ("paired", rf"{_CLOSE} ?,{_BREAK}(?:(?:default|fallback|value|with) ?[=:] ?)?{_WRAP}{QUOTED}"),
    # env.PASSWORD || "x"
    ("fallback", rf"{_CLOSE}\)? ?{_FALLBACK} ?{QUOTED}"),
    # name="password" value="x"
    (
        "field",
        rf"{_CLOSE}(?: ?: ?\{{|,?\s|(?: \{{|(?= \w+=))[^{{}}<>]{{0,200}}?\s)"
        rf"{_BREAK}{_FIELD}{_GAP}[:=] ?{VALUE}",
    ),
    # <password>x</password>
    (
        "element",
        rf"[\"']?(?:</\w{{1,8}}| [^<>\n]{{0,120}})?>(?:{_BREAK}<(?:string|value)>)?"
        rf"(?:<!\[CDATA\[)?{_BREAK}([^<\s]{{1,400}}?)(?:\]\]>)?{_BREAK}</",
    ),
    # --password x
    ("spaced", rf"{_CLOSE}(?: {{1,40}}\| |[ \t]){_GAP}(?:--value[ =])?(?!-){VALUE}"),
    # the password for it is x
    (
        "told",
        r"(?:\*\*)?(?: (?:for|of|on|to|I|we|you) [^\n.,:=]{1,60}?| ?\([\w ]{1,30}\))?"
        rf"(?: (?:is now|is set to|is|was|are|to|as|should be|will be|ist|lautet|est|es|->|→|-):?"
        rf"|(?<=[\w)]):(?= )) {VALUE}",
    ),
)
SURE_JOINS = ("assigned", "block", "field")
# Prose and lists put any two words side by side in these ways.
LOOSE_JOINS = ("spaced", "told", "below", "paired")


class Needs(Enum):
    """What a value has to be, to count as a secret."""

    LITERAL = 0  # after `password`: anything but a variable or a placeholder
    ODD = 1  # after `token`: unlike a word
    RANDOM = 2  # after `key`: made by a machine


_FOREIGN = "kennwort|contraseña|senha|wachtwoord|hasło|пароль|パスワード|密码|비밀번호"
_CLUES = f"pass|pw|secret|cred|key|token|auth|salt|psk|_pat|sig|appid|{_FOREIGN}".split("|")
_KINDS_OF_KEY = (
    "api|access|account|admin|anon|app|auth|client|encryption|licen[cs]e|master|private|role|secret|service"
    "|signing|subscription"
)
# Tried on a name's words, in lower case and joined by spaces.
_GRADES = {
    Needs.LITERAL: rf"(?:pass ?(?:word|wd|wort|phrase)|pwd|\bpw|{_FOREIGN}|secret(?: key base)?"
    rf"|credentials?|\b(?:{_KINDS_OF_KEY}) ?key|apikey|\bpsk"
    r"|(?:db|pg|ssh|store|key|require|root|admin|user)pass|(?:root|bind)pw"
    r"|(?:api|auth|access|refresh|bot|bearer) ?token|masterauth|de passe|\S pass)",
    Needs.ODD: r"(?:\bpass|\bcreds|token|passcode|passwords|secrets|api ?keys|\S auth)",
    Needs.RANDOM: r"(?:\bkeys?|\bauth|authorization|tokens|\bsalt|\S pat|\bsig|signature|\bappid)",
}
# An ending which says that the value is about the secret, as in DB_PASSWORD_FILE.
_ABOUT = re.compile(
    r"\b(?:file|path|dir|name|ids?\b|ur[il]|header|algo|type|ttl|expir|len|m(?:in|ax)|time|version|label|field"
    r"|error|hint|prompt|count|policy|usage|limit|test|spec|stdin|env\b|ref\b|arn\b|endpoint|provider|method)"
)
_NAME_END = re.compile(r"(?:[^\W是为は]|[.-](?=\w)(?!(?:equals|fill|type)\()){0,40}")
# Matched backwards. A name may have one space in it, as in "API key".
_FIRST_WORDS = "api|access|secret|private|license|de"
_NAME_START = re.compile(rf"(?i) (?:{_FIRST_WORDS[::-1]})(?![a-z])|[\w.-]*")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-zß-ž]+|[^\W\d_A-Za-z]+")
_VARIABLE = re.compile(
    r"[A-Za-z_.]{1,40}(?:Password|Token|Secret|Key|[_.](?i:password|token|secret|key))[)}]*"
)

_LOOK_AHEAD = 600
_NEAR = 80
_CANDIDATE = re.compile(
    r"""(?<=["'])(?<![iI][dD]":")(?<![iI][dD]": ")(?P<quoted>[^\s"'\\]{6,}+)(?=\\?["'])"""
    r"""|(?<=[ ,\[])(?P<bare>[^\s"'`,;()\[\]\\]{8,}+)(?![(\[])"""
)
# Odd, and yet more likely a name: db-creds-v2, UserV2, sha256, ERR_42, an address, a path or an assignment.
_TECHNICAL = re.compile(
    r"[a-z\d]+(?:[_.:-][A-Za-z\d]+)+\W?|[A-Z\d_-]+\W?"
    r"|\w*(?:[A-Z]\d|(?i:sha|md|base|int|utf|aes|auth)-?\d+)[A-Za-z]*\W?|\d[A-Z][a-z]+\W?"
    r"|\S+@\S+\.\w+\W?|.*[/=|<>{}].*|[@#$%^*].*|[\w.-]+[?*]|[\da-f]{7,12}"
)


@dataclass(frozen=True, slots=True)
class _Name:
    text: str
    needs: Needs
    has_ending: bool  # as in DB_PASSWORD_PROD


def named_secrets(text: str, lowered: str) -> Iterator[Span]:
    done = looked = 0
    for at in sorted(at for clue in _CLUES if clue in lowered for at in _places(clue, lowered)):
        if at < done:
            continue
        start, end = _name_around(text, at)
        done = end
        if not (name := _graded(text[start:end])):
            continue
        for join, pattern in _joins():
            found = pattern.match(text, end, end + _LOOK_AHEAD)
            if found and _is_secret(found, join, name, text[max(start - 12, 0) : start]):
                # Only a secret is read to its end, and never read again. That keeps the work linear.
                found = pattern.match(text, end) or found
                yield span_of(found)
                done = span_of(found)[1]
                break
        else:
            if not name.has_ending and name.text.lower() not in ("pass", "pwd"):
                yield from _nearby(text, max(end, looked), end + _NEAR, name)
                looked = end + _NEAR if name.needs is Needs.LITERAL else looked


def _nearby(text: str, start: int, end: int, name: _Name) -> Iterator[Span]:
    """Where no join is known: a value further along the line that looks like a secret by itself."""
    is_password = name.needs is Needs.LITERAL and not re.search("(?i)(?:key|token|credentials?)$", name.text)
    line = text[start : end + _LOOK_AHEAD].partition("\n")[0]
    for found in takewhile(lambda found: start + found.start() <= end, _CANDIDATE.finditer(line)):
        value, quoted = value_of(found), found.lastgroup == "quoted"
        set_off = quoted or re.search(r"(?i)(?<!id): \Z", line[: found.start()])
        if (is_password and is_like_a_password(value, set_off=quoted)) or (
            set_off and _is_like_a_key(value, name)
        ):
            yield start + found.start(), start + found.end()


def is_like_a_password(value: str, *, set_off: bool = False) -> bool:
    """A value that is `set_off`, as by quotes, needs no mix of capitals, small letters and digits."""
    if not is_odd(value) or _TECHNICAL.fullmatch(value.removesuffix("!")):
        return False
    return set_off or bool(
        re.search(r"[a-z]", value) and re.search(r"[A-Z]", value) and re.search(r"\d", value)
    )


def _is_like_a_key(value: str, name: _Name) -> bool:
    return is_random(value, 16) and (name.needs is not Needs.RANDOM or len(value) == 32)


@cache
def _joins() -> list[tuple[str, re.Pattern[str]]]:
    return [(join, re.compile(pattern)) for join, pattern in JOINS]


def _places(clue: str, lowered: str) -> Iterator[int]:
    at = -1
    while (at := lowered.find(clue, at + 1)) >= 0:
        yield at


def _name_around(text: str, at: int) -> Span:
    before = _NAME_START.match(text[max(at - 40, 0) : at][::-1])
    after = _NAME_END.match(text, at)
    return at - (before.end() if before else 0), after.end() if after else at


@lru_cache(maxsize=4096)
def _graded(name: str) -> _Name | None:
    words = " ".join(_WORD.findall(name)).lower()
    for needs, telling in _GRADES.items():
        if re.search(f"{telling}$", words):
            return _Name(
                name, Needs.LITERAL if name in ("PASS", "TOKEN", "--pass") else needs, has_ending=False
            )
    for needs, telling in _GRADES.items():
        found = re.search(rf"{telling}(?P<ending>(?: \w+){{1,2}})$", words)
        if found and not _ABOUT.search(found["ending"]) and not re.search(r"\.[a-z]{1,4}$", name):
            sure = needs is Needs.LITERAL or (needs is Needs.ODD and name.isupper())
            return _Name(name, Needs.ODD if sure else Needs.RANDOM, has_ending=True)
    return None


def _is_secret(found: re.Match[str], join: str, name: _Name, before: str) -> bool:
    value, needs = value_of(found), name.needs
    bare = found.lastgroup in ("bare", None)
    between = found.string[found.start() : span_of(found)[0]]
    after = found.string[found.end() : found.end() + 2]
    if not is_literal(value) or value.startswith("<<"):
        is_weak_password = value.lower() in ("password", "secret", "pass")
        return needs is Needs.LITERAL and is_weak_password and between in ("=", '="', "='")
    if join == "below" and between.isspace():  # a heading, or only the last word of a line
        return " " in name.text and is_random(value, 16)
    if _is_something_else(join, name, value, before, between) or (
        bare and _is_variable(name.text, between, value, after)
    ):
        return False
    if needs is Needs.RANDOM:
        return is_random(value.rstrip(")}"), 16) or (
            name.text.isupper() and len(value) >= 16 and is_odd(value)
        )
    if needs is Needs.ODD and (join == "assigned" or name.text.startswith("--")):
        if name.text.lower() == "pass" and found.lastgroup in ("single", "double"):
            return True
        if not name.has_ending and (between in ("=", '="') or re.search("(?i)[_-]token$", name.text)):
            return len(value) >= 6
        if between == "=" and name.text.isupper():
            return len(value) >= 6 and not value.isdigit() and value[0] not in "/~."
    if needs is Needs.LITERAL and (
        join in SURE_JOINS or _takes_a_word(join, name.text, value, bare, before, after)
    ):
        return True
    if join in LOOSE_JOINS and not re.search(r"(?i)pass[wpc]|[a-z]pass|pw|creds|_|^-", name.text):
        return is_random(value)
    return is_odd(value) or is_random(value)


def _is_something_else(join: str, name: _Name, value: str, before: str, between: str) -> bool:
    """A test's result, the working directory, or a name that only begins like a secret's."""
    if name.text.lower() == "pass" and (join in LOOSE_JOINS or between in (": ", ": `", "**: `")):
        is_a_label = join == "assigned" and not (name.text.isupper() or re.search(r"[a-z] \Z", before))
        return value.startswith("Test") or not is_like_a_password(value, set_off=is_a_label)
    if name.text.lower().endswith("pwd") and (join in LOOSE_JOINS or re.search(r"^[/~\\]|^\w:|/.*/", value)):
        return not (name.text.startswith("-") and is_odd(value))
    return name.has_ending and join in LOOSE_JOINS and not name.text.isupper()


def _is_variable(name: str, between: str, value: str, after: str) -> bool:
    """Code has its literals in quotes, while a settings file has none, and nothing after the value."""
    if after[:1] in ("'", '"') and (len(value) < 3 or value[-1] in "([{="):
        return True  # what leads up to a literal, which another join has judged
    if between in ("=", ":", ":-", ":="):
        return False
    if (between.strip() == ":=" and not name.isupper()) or after in (" +", " {"):
        return bool(re.fullmatch(r"[A-Za-z_.]+", value))
    in_list = after[:1] in (",", ";") or value[-1] in ")}"
    return bool(
        _VARIABLE.fullmatch(value) or (in_list and re.fullmatch(r"[a-z]+[A-Z_.][A-Za-z_.]+[)}]*", value))
    )


def _takes_a_word(join: str, name: str, value: str, bare: bool, before: str, after: str) -> bool:
    """Whether, after a sure name, the join is so sure that even a plain word is the secret."""
    is_a_name = re.fullmatch(r"[A-Z_]+|-.*|[\w-]*(?i:password|secret|token|key)", value)
    if is_a_name or (" " in value and join not in ("told", "fallback")):
        return False
    is_long_word = len(value) >= 16 and value.isalpha()
    match join:
        case "element":
            return not before.endswith(('for="', "/"))
        case "called":
            return not re.match(
                r"get|read|ask|prompt|fetch|load|has|delete|require|find", name.rpartition(".")[2]
            )
        case "paired":  # an argument of a call, and not an item of a list
            ends_call = (
                after[1:] == ")" and len(value) >= 8 and not re.search("(?i)mail|name|user|id$", value)
            )
            return name.startswith("--") or bool(re.search(r"(?:[({] ?|\w )[\"']?#?$", before)) or ends_call
        case "spaced":
            in_prose = name.islower() and "pass" not in name  # as in: secret "db" not found
            return name.startswith("-") or is_long_word or (not bare and not in_prose and len(value) > 4)
        case "below":
            return is_long_word
    return not bare or (value.isdigit() and len(value) >= 6)
