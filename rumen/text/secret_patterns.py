"""What a secret looks like.

These are Rumen's own patterns. The maintained set on PyPI, detect-secrets 1.5, was tried and does not
fit: it takes 0.15 s to load, its JWT and OpenAI patterns are quadratic (1 s on 21 KB of "sk-"), it
finds a PEM block's header but not its body, and it has no pattern for Anthropic or Google keys. It also
wants whole keys, while a hook cuts messages anywhere. The vendors that it knows by prefix are here too.

To stay linear, a pattern either bounds a repeat or consumes whatever the repeat has read.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rumen.text.turns import MARKER


@dataclass(frozen=True, slots=True)
class Rule:
    """The last group of `pattern` is the secret. It is only tried on text that holds one of `clues`."""

    clues: tuple[str, ...]
    pattern: str  # compiled on first use, by `re`'s cache: an idle run needs none
    accept: Callable[[re.Match[str]], bool] = bool

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        pattern = re.compile(self.pattern)
        for found in pattern.finditer(text):
            if self.accept(found):
                yield found.span(found.lastindex or 0)
                continue
            # A harmless value may hold a secret of its own. Looking only one level down stays linear.
            within = pattern.finditer(text, *found.span(found.lastindex)) if found.lastindex else ()
            yield from (inner.span(inner.lastindex or 0) for inner in within if self.accept(inner))


_PLACEHOLDER = (
    r"\$[{(].*|\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|%\w+%|%\(?\w*\)?s|[{<\[].*[}>\]]|\{\{.*|\[redacted.*"
    r"|[A-Za-z_]+(?:\.[A-Za-z_]+)+\(.*|\+[A-Za-z_]+\+?|https?://[^@]*"
    r"|[*x.…•_?-]+|(?:process\.env|os\.environ|import\.meta|env|self|this|config|settings|secrets)[.\[].*"
    r"|[A-Za-z_][A-Za-z_.]*[(\[](?:[\"')\]].*|[A-Za-z_.]*[)\]]?)"
)
_VARIABLE = r"[a-z]+[A-Za-z_.]{0,40}(?:Password|Token|Secret|Key|[_.](?:password|token|secret|key))[)}]?"
_ORDINARY = frozenset(
    """a an and any are authentication bad be bool boolean bytes can cannot changed command could denied
    does empty error expected expired failed false field for from has if in incorrect int invalid is it
    missing must nil no none not null of on optional or pass password permission please required reset
    secret secretstr see set should str string text the this to token too true undefined unknown unset
    use value varchar was we when with wrong yes""".split()  # noqa: SIM905 - a word list reads better so
)
_VALUE = (
    r"""(?:\\?"(?P<double>(?>(?:[^"\\\n]|\\[^"\n]|(?<=[^\s])\\"(?=[^\s,}\]]))+))"""
    r"""|'(?P<single>[^'\n]++)|`(?P<tick>[^`\n]++)"""
    r"""|(?P<bare>[^\s"'`=](?>(?:[^\s"'`,;&]|[,;&](?![\s"']|\Z|\w{1,40}=))*)))"""
)
_PASSWORD = (
    r"pass(?:word|wd|wort|phrase)|(?<![a-z])pwd|(?:[_.-]|db|pg)pass|[_.-]pw|(?<![a-z])(?-i:PASS)(?==)"
    r"|kennwort|mot de passe|contraseña|senha|пароль|パスワード|密码"
)
_KEY = (
    r"secret(?:[_-]?key(?:[_-]?base)?)?|credentials?|(?:api|access|account|admin|anon|app|auth|client"
    r"|encryption|license|master|private|role|service|signing|subscription)[ _-]?key"
)
_SURE = r"pass(?:word|wd|(?=_))|secret|credential|token|a(?:pi|ccess|uth)[_-]?key|private[_-]?key"
_QUOTE = r"""\\?["']?"""
_NAME = rf"(?i:(?P<sure>{_PASSWORD}|{_KEY})|token|[_-]key|[_-]auth|[_-]pat|[?&](?:key|sig)|signature)"
_SURE_CLUES = ("pass", "pw", "secret", "credential", "key", "token")
_NAME_CLUES = (
    *_SURE_CLUES,
    "auth",
    "pat",
    "sig",
    "kennwort",
    "contraseña",
    "senha",
    "пароль",
    "パス",
    "密码",
)
# As in API_KEY_2 or DB_PASSWORD_PROD, but not where the ending says that the value is about the secret.
_ENDING = (
    r"s?(?:[_-](?!file|path|dir|name|id|ur[il]|header|algo|type|ttl|expir|len|m(?:in|ax)|time|version)"
    r"[a-z0-9]{1,12}){0,2}"
)


def _value(found: re.Match[str]) -> str:
    return found[found.lastindex or 0]


def _is_literal(found: re.Match[str]) -> bool:
    """False for a value that only stands for the secret: a variable, a call, a type, asterisks."""
    value = _value(found)[:200]
    return value.lower().strip(" .:)!") not in _ORDINARY and not re.fullmatch(_PLACEHOLDER, value)


def _looks_random(value: str) -> bool:
    if " " in value or len(value) < 8:
        return False
    has_digit = any(map(str.isdigit, value))
    return has_digit or (len(value) >= 20 and not re.search(r"[_./-]", value))


def _is_random(found: re.Match[str]) -> bool:
    return _is_literal(found) and _looks_random(_value(found))


def _is_assigned_secret(found: re.Match[str]) -> bool:
    name, value = found["name"], _value(found)
    if name.lower() == "pwd" and value.startswith("/"):
        return False  # the working directory
    if not _is_literal(found):
        return found["sign"] == "=" and value.lower() in ("password", "secret", "pass")
    if found["bare"] and found["sign"] != "=" and re.fullmatch(_VARIABLE, value):
        return False
    if found["sure"]:
        return True
    # "token" and "key" also name parser tokens, cache keys and columns.
    in_compound = found.string[max(found.start() - 1, 0)] in "_-"
    if name.lower() == "token" and (name == "TOKEN" or in_compound or found["sign"] == "="):
        return len(value) >= 6
    return _looks_random(value) and (name.lower() == "token" or len(value) >= 16)


def _is_unlike_a_setting(found: re.Match[str]) -> bool:
    """Where the name or its place leaves doubt, the value has to mix letters and digits."""
    value = _value(found)[:200]
    return _is_random(found) and any(map(str.isalpha, value)) and not value.startswith(("/", "./", "~", "-"))


def _is_told_password(found: re.Match[str]) -> bool:
    value = _value(found).rstrip(".!?:)")
    odd = len(value) >= 6 and not re.fullmatch(r"[^\W\d]+(?:[-/][^\W\d]+)*", value)
    return _is_literal(found) and (odd or not found["bare"])


def _is_url_password(found: re.Match[str]) -> bool:
    value = _value(found)
    port_and_path = re.match(r"\d{1,5}[/?#]", value)  # http://localhost:5173/@vite/client
    return not port_and_path and not re.fullmatch(r"\$\{\w+\}|\$[A-Z_]+|<\w+>|\*+", value)


RULES = (
    Rule(
        ("private key",),
        r"(?s)-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        rf".*?(?:-----END [A-Z0-9 ]{{0,40}}-----|(?=\n{MARKER})|\Z)",
    ),
    # The tail of a block whose header was cut off.
    Rule(
        ("private key",),
        r"(?>(?:[A-Za-z0-9+/=]{40,}+(?>(?:\s|\\n)*))+)"
        r"(?:[A-Za-z0-9+/=]*+(?>(?:\s|\\n)*)-----END [A-Z ]{0,40}-----)?",
        lambda found: "PRIVATE KEY" in found[0],
    ),
    Rule(("eyj",), r"eyJ[\w-]{14,}+(?:\.[\w=-]++){0,4}"),
    Rule(("sk-",), r"sk-(?:ant|proj|svcacct|admin|or-v1)-[\w-]{8,}|sk-[A-Za-z0-9]{32,}"),
    Rule(("sk-",), r"(?<![A-Za-z0-9])sk-[\w-]{16,}", _is_random),
    Rule(
        ("_",),
        r"(?:gh[pousr]_|github_pat_|[sr]k_(?:live|test)_|whsec_|sb_secret_|sbp_|do[opr]_v1_|dckr_pat_"
        r"|shp(?:at|ss|ca|pa)_|lin_api_|glsa_|sntry[su]_)\w{12,}"
        r"|(?:npm|hf|gsk|ntn|r8)_[A-Za-z0-9]{30,}",
    ),
    Rule(
        ("-",),
        r"(?:gl(?:pat|dt|ft|rt|cbt|ptt|soat)-|xox[abeoprs]-|xapp-\d-|GOCSPX-|pypi-Ag|sq0(?:csp|atp)-|tskey-"
        r"|AGE-SECRET-KEY-)[\w-]{10,}|(?:xai|pplx)-[A-Za-z0-9]{32,}",
    ),
    Rule(("akia", "asia", "abia", "acca"), r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16,}"),
    Rule(
        ("aiza", "ya29.", "sg.", "hvs.", "akc"),
        r"(?:AIza|ya29\.|hvs\.|\bAKC)[\w-]{20,}|SG\.[\w-]{20,24}\.[\w-]{20,}",
    ),
    Rule(("-us", "sk"), r"\b(?:[0-9a-f]{32}-us\d{1,2}|SK[0-9a-f]{32})\b"),
    Rule((":aa",), r"\d{8,10}:AA[\w-]{30,}"),
    Rule((".",), r"\b[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27,}", _is_random),
    Rule(
        ("hooks",),
        r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks)/([\w/-]+)",
    ),
    # Up to the last @, since people leave @, / and # in a password unescaped.
    Rule(("://",), r"""://[^\s:/"'\[]{0,128}:((?:(?!://)[^\s"`])+)@(?=[\w\[$<{/])""", _is_url_password),
    Rule(("://",), r"://([\w-]{20,200})@", _is_random),
    # A database URL that the hook cut inside its password.
    Rule(
        ("://",),
        r"(?m)(?:postgres(?:ql)?|mysql|rediss?|mongodb(?:\+srv)?|amqps?)://"
        r"[\w.-]{0,64}:([^\s\d@][^\s@]{0,99})$",
        _is_literal,
    ),
    Rule(
        ("authorization",),
        r"""(?i)authorization\\?["']?[ \t]{0,8}[:=][ \t]{0,8}\\?["']?"""
        r"(?:(?P<scheme>basic|bearer|token|bot|apikey)[ ]{1,4})?([\w.~+/=-]{6,})",
        lambda found: _is_literal(found) if found["scheme"] else _is_random(found),
    ),
    Rule(("bearer",), r"(?i)bearer[ ]{1,4}([\w.~+/=-]{12,})", _is_random),
    Rule(("cookie:",), r"(?i)cookie:[ ]{0,4}[\w.-]{1,64}=([^\s;\"']{8,}(?:; ?[\w.-]{1,64}=[^\s;\"']+)*)"),
    Rule(
        _NAME_CLUES,
        rf"""(?P<name>{_NAME})(?:\\?["'`]\]?|\*\*)?(?P<sign>[ \t]{{0,40}}(?::=|=>|[:=：])(?![:=])"""
        rf"(?:\*\*(?= ))?[ \t]{{0,40}}){_VALUE}",
        _is_assigned_secret,
    ),
    # A longer name, a space for the sign (Dockerfiles, `aws configure set`), or a name and a value field.
    Rule(
        _SURE_CLUES,
        rf"(?i)(?:{_SURE}){_ENDING}{_QUOTE}(?: ?[:=]|,?\s{{1,40}}{_QUOTE}value{_QUOTE}:) ?{_VALUE}",
        _is_unlike_a_setting,
    ),
    Rule(_SURE_CLUES, rf"(?i)_(?:{_SURE}){_ENDING} {_VALUE}", _is_unlike_a_setting),
    Rule(("login",), rf"login [^\n]{{0,120}}?(?<= )-p {_VALUE}", _is_literal),
    Rule(("@tcp(", "@unix("), r"\w:([^\s:]{1,200})@(?:tcp|unix)\(", _is_literal),
    Rule(
        ("--",),
        rf"(?i)--[a-z-]{{0,20}}(?:(?<=-)pass|password|passphrase|secret|token|api-?key) (?!-){_VALUE}",
        _is_literal,
    ),
    Rule(("curl",), r"""\s(?:-u|--user)[ =]["']?[\w.@-]{0,64}:([^\s"']+)""", _is_literal),
    Rule(("mysql", "mariadb"), r"""(?:mysql|mariadb)[^\n]{0,120}? -p["']?([^\s"']{3,})""", _is_literal),
    Rule(("sshpass", "redis-cli"), rf"(?:sshpass -p ?|redis-cli[^\n]{{0,80}}? -a ){_VALUE}", _is_literal),
    Rule(("</",), r"(?i)<(?:password|secret|token|api_?key)>([^<\n]{1,200})</", _is_literal),
    Rule(
        ("password", "identified"), r"(?:PASSWORD|(?i:with password|identified by)) '([^'\n]+)", _is_literal
    ),
    Rule(
        ("passw", "passphrase"),
        rf"(?i)pass(?:word|wort|phrase) (?:(?:for|of) \S{{1,40}} )?(?:is now|is|was|to|ist) {_VALUE}",
        _is_told_password,
    ),
    Rule(
        ("passw", "key", "token", "secret"),
        r"""(?i)(?:password|api[ _]?key|access[ _]key|token|secret) """
        r"""(?:is |was )?["'`]?([\w+/=!@#$%-]{12,})""",
        lambda found: _is_random(found) and sum(map(str.isdigit, _value(found))) >= 2,
    ),
)
