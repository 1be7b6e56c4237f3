"""The ways in which code, settings and prose join a name to its value."""

from rumen.privacy.secret_values import QUOTED, VALUE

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
