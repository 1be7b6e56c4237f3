"""Secrets that no name points at: vendors' keys, URLs, headers, random tokens, and commands' arguments.

These are Rumen's own patterns. The maintained set on PyPI, detect-secrets 1.5, was tried and does not
fit: it takes 0.15 s to load, its JWT and OpenAI patterns are quadratic (1 s on 21 KB of "sk-"), it
finds a PEM block's header but not its body, and it has no pattern for Anthropic or Google keys. It also
wants whole keys, while a hook cuts messages anywhere. The vendors that it knows by prefix are here too.

To stay linear, a pattern either bounds a repeat or consumes whatever the repeat has read.
"""

import re
import string
from collections.abc import Callable, Iterator

from rumen.privacy.secret_names import is_like_a_password
from rumen.privacy.secret_values import QUOTED, VALUE, Detector, Span, is_literal, is_odd, is_random, value_of
from rumen.text.turns import MARKER

_PREFIXES = """
    ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ sk_live_ sk_test_ rk_live_ rk_test_ whsec_ sb_secret_ sbp_
    doo_v1_ dop_v1_ dor_v1_ dckr_pat_ shpat_ shpss_ shpca_ shppa_ lin_api_ glsa_ sntrys_ sntryu_ glpat- gldt-
    glft- glrt- glcbt- glptt- glsoat- xoxa- xoxb- xoxe- xoxo- xoxp- xoxr- xoxs- xapp-1- GOCSPX- pypi-Ag
    sq0csp- sq0atp- tskey- AGE-SECRET-KEY-""".split()  # noqa: SIM905 - a word list reads better so
_SHORT_PREFIXES = ("npm_", "hf_", "gsk_", "ntn_", "r8_", "xai-", "pplx-", "dapi", "key-")

_SHORTEST_TOKEN = 24
_SHORT_TOKEN = r"[\"']?([A-Za-z\d]{12,23})(?![\w./-])"
_TOKEN_CHARS = f"{string.ascii_letters}{string.digits}+/_-".encode()
_TOKEN_MASK = bytes(ord("a" if byte in _TOKEN_CHARS else " ") for byte in range(256))
_PART = re.compile(rf"(?<![A-Za-z0-9])[A-Za-z0-9]{{{_SHORTEST_TOKEN},}}")
_CARD = re.compile(
    r"[3-6](?<![\w./-].)\d{3}([ -]?)(?:\d{4}\1\d{4}\1\d{4}|(?:(?<=3\d{3})|(?<=3\d{3}.))\d{6}\1\d{5})(?![\w-])"
)
_HEX_KEY = re.compile(r"[0-9a-f]{32}-us\d{1,2}|SK[0-9a-f]{32}")
# What says that the token after it is a checksum, or the id of something other than a session.
_PUBLIC = re.compile(
    r"""(?:(?i:sha\d{1,3}:|h1:)|(?<!ession)(?<!ession_)(?:\bid|_id|-id|I[dD])[\\"'>:= ]{1,6})\Z"""
)


def random_tokens(text: str) -> Iterator[Span]:
    """Long tokens with no name. Plain hex is left, since it is nearly always a commit, a digest or an id."""
    mask = text.encode("ascii", "replace").translate(_TOKEN_MASK) + b" "  # many times quicker than a pattern
    end = 0
    while (start := mask.find(b"a" * _SHORTEST_TOKEN, end)) >= 0:
        end = mask.find(b" ", start)
        if _is_token(text[start:end]):
            spans = [(start, end)]
        else:  # one part of a path or a name may be one
            spans = [part.span() for part in _PART.finditer(text, start, end) if _is_mixed(part[0][:200])]
        public = spans and _PUBLIC.search(text, max(start - 20, 0), start)
        if not (public or text.startswith(("sha1-", "sha256-", "sha384-", "sha512-"), start)):
            yield from spans


def card_numbers(text: str) -> Iterator[Span]:
    """A payment card's number begins as an issuer's does, and passes Luhn's check."""
    for found in _CARD.finditer(text):
        digits = [int(char) for char in reversed(found[0]) if char.isdigit()]
        if (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0:
            yield found.span()


def _is_token(run: str) -> bool:
    run = run[:200]
    unbroken = len(run) >= 32 and run.isalnum() and not re.fullmatch(r"(?:0x)?[\da-fA-F]+", run)
    return bool(_HEX_KEY.fullmatch(run)) or _is_mixed(run) or (unbroken and len(re.findall(r"\d+", run)) >= 5)


def _is_mixed(run: str) -> bool:
    """Chance gives more capitals and fewer separators than a name or a path has."""
    if run.islower() or run.isupper() or 6 * sum(map(run.count, "/_-")) > len(run):
        return False
    if re.search(r"(?:^|/)[a-z-]{4,}/", run) or not re.search(r"[a-z]\d*[A-Z]", run):
        return False  # a folder's name, or an id in capitals beside a word
    return 6 * sum(map(str.isupper, run)) >= len(run) and is_random(run.lstrip("/-"))


def _is_literal(found: re.Match[str]) -> bool:
    return is_literal(value_of(found))


def _has_a_digit(found: re.Match[str]) -> bool:
    value = value_of(found)
    unlike_words = any(map(str.isdigit, value)) or (len(value) >= 20 and value.isalpha())
    return is_literal(value) and len(value) >= 8 and unlike_words


def _is_url_password(found: re.Match[str]) -> bool:
    value = value_of(found)
    port_and_path = re.match(r"\d{1,5}[/?#]", value)  # http://localhost:5173/@vite/client
    return not port_and_path and not re.fullmatch(r"\$\{\w+\}|\$[A-Z_]+|<\w+>|\*+", value)


SHAPE_RULES = (
    Detector(
        ("private key",),
        r"(?s)-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        rf".*?(?:-----END [A-Z0-9 ]{{0,40}}-----|(?=\n{MARKER})|\Z)",
    ),
    # The tail of a block whose header was cut off.
    Detector(
        ("private key",),
        r"(?>(?:[A-Za-z0-9+/=]{40,}+(?>(?:\s|\\n)*))+)"
        r"(?:[A-Za-z0-9+/=]*+(?>(?:\s|\\n)*)-----END [A-Z ]{0,40}-----)?",
        lambda found: "PRIVATE KEY" in found[0],
    ),
    Detector(("eyj",), r"eyJ[\w-]{14,}+(?:\.[\w=-]++){0,4}"),
    Detector(("sk-",), r"sk-(?:ant|proj|svcacct|admin|or-v1)-[\w-]{8,}|sk-[A-Za-z0-9]{32,}"),
    Detector(("sk-",), r"(?<![A-Za-z0-9])sk-[\w-]{16,}", _has_a_digit),
    Detector(tuple(map(str.lower, _PREFIXES)), rf"(?:{'|'.join(_PREFIXES)})[\w-]{{10,}}"),
    Detector(_SHORT_PREFIXES, rf"(?:{'|'.join(_SHORT_PREFIXES)})[A-Za-z0-9]{{30,}}"),
    Detector(("akia", "asia", "abia", "acca"), r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16,}"),
    Detector(
        ("aiza", "ya29.", "sg.", "hvs.", "akc"),
        r"(?:AIza|ya29\.|hvs\.|\bAKC)[\w-]{20,}|SG\.[\w-]{20,24}\.[\w-]{20,}",
    ),
    Detector((":aa",), r"\d{8,10}:AA[\w-]{30,}"),
    Detector(
        ("hooks",),
        r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks)/([\w/-]+)",
    ),
    # Up to the last @, since people leave @, / and # in a password unescaped.
    Detector(("://",), r"""://[^\s:/"'\[]{0,128}:((?:(?!://)[^\s"`])+)@(?=[\w\[$<{/])""", _is_url_password),
    Detector(("://",), r"://([\w-]{16,200})@", _has_a_digit),
    # A database URL that the hook cut inside its password.
    Detector(
        ("://",),
        r"(?m)(?:postgres(?:ql)?|mysql|rediss?|mongodb(?:\+srv)?|amqps?)://"
        r"[\w.-]{0,64}:([^\s\d@][^\s@]{0,99})$",
        _is_literal,
    ),
    Detector(
        ("authorization",),
        r"""(?i)authorization\\?["']?[ \t]{0,8}[:=][ \t]{0,8}\\?["']?"""
        r"(?:(?P<scheme>basic|bearer|token|bot|apikey)[ ]{1,4})?([\w.~+/=-]{6,})",
        lambda found: _is_literal(found) if found["scheme"] else _has_a_digit(found),
    ),
    Detector(("bearer",), r"(?i)bearer[ ]{1,4}([\w.~+/=-]{12,})", _has_a_digit),
    Detector(("cookie:",), r"(?i)cookie:[ ]{0,4}[\w.-]{1,64}=([^\s;\"']{8,}(?:; ?[\w.-]{1,64}=[^\s;\"']+)*)"),
    Detector(("@tcp(", "@unix("), r"\w:([^\s:]{1,200})@(?:tcp|unix)\(", _is_literal),
)


# The rest of one command, which may go on over several lines.
_ARGUMENTS = r"(?:[^\n|;&]|(?<=\\)\n){0,300}?"
_WORD = r"""(?:"[^"\n]{0,100}"|'[^'\n]{0,100}'|[^\s"'-]\S{0,100})"""
_FLAGS = r"(?: -\S{1,20}){0,6}"
# The programs that take a secret after each flag.
_PROGRAMS = {
    r"-p(?! )": "mysql mariadb 7z unrar",
    r"-p ?": "mongo sshpass cqlsh cypher-shell login -keychain useradd usermod twine",
    r"-P ?": "sqlcmd osql isql bcp zip mosquitto_ ipmitool",
    r"/p(?:ass)?[ :]": "signtool freerdp cmdkey",
    r"-[AXc] ": "snmpwalk snmpget",
    r"-t ": "codecov doctl",
    r"-a ": "redis-cli valkey-cli",
    r"-w ": "ldap -password",
    r"-[kK] ": "openssl nuget",
    r"-[NP] ": "ssh-keygen",
    r"(?:-b|--body|--value|--secret-string)[ =]": "secret",
}


def _by_value(test: Callable[[str], bool]) -> Callable[[re.Match[str]], bool]:
    return lambda found: test(value_of(found))


def _is_argument(found: re.Match[str]) -> bool:
    value = value_of(found)
    return (
        is_literal(value)
        and len(value) > 2
        and not re.fullmatch(r"-.*|[\d.]{1,15}(?::\d+){1,2}|\d{1,5}", value)
    )


def _is_unnamed_secret(found: re.Match[str]) -> bool:
    start = found.start(1)
    return _is_mixed(found[1]) and not _NAMES_A_DEVICE.search(found.string, max(start - 60, 0), start)


def _is_password_of_pair(found: re.Match[str]) -> bool:
    """Where the words before it speak of a login, less is asked of the second of two words."""
    value, before = value_of(found), found.string[max(found.start() - 60, 0) : found.start()]
    if re.search(r"(?i)(?:log-?in|cred\w*|pass\w*)\W*: \S+\Z", before):
        return is_literal(value) and len(value) > 3
    if re.search(
        r"(?i)\b(?:log ?in|sign ?in|user|account)\b(?:\W+\w+){0,4}\W?\Z|(?:admin|root|@\S+)\Z", before
    ):
        return is_odd(value)
    return is_like_a_password(value)


def _is_password_after_address(found: re.Match[str]) -> bool:
    """In a command, the address is a server's, and a path or an argument follows it."""
    before = found.string[max(found.start() - 200, 0) : found.start()].rpartition("\n")[2]
    in_command = re.search(r"\b(?:ssh|scp|sftp|rsync|git)\b", before)
    return not in_command and is_like_a_password(found[1], set_off=":" in found[0].removesuffix(found[1]))


_NAMES_A_DEVICE = re.compile(
    r"""(?:\b(?:adb|fastboot|scrcpy) -s |\bflutter [^\n|;&]*-d |(?:ANDROID_SERIAL|DEVICE)=)["']?\Z"""
)
_LOGIN_CLUES = ("auth", "login", "cred", "getconn", "pdo(", "mysqli", "signin", "passw", "sequel", "wifi")
_LITERAL, _ODD = _by_value(is_literal), _by_value(is_odd)

COMMAND_RULES = (
    *(
        Detector(
            tuple(names.split()), rf"(?:{names.replace(' ', '|')}){_ARGUMENTS} {flag}{VALUE}", _is_argument
        )
        for flag, names in _PROGRAMS.items()
    ),
    # Any program, where the value of a one-letter option or of a variable is random and of mixed case.
    Detector((" -",), rf" -[A-Za-z] {_SHORT_TOKEN}", _is_unnamed_secret),
    Detector(("=",), rf"[A-Z](?<![A-Z_]{{2}})[A-Z_]{{0,40}}+(?<!ID)={_SHORT_TOKEN}", _is_unnamed_secret),
    # Any other program, where a user's name comes first.
    Detector((" -u", " --user"), rf" (?:-[uU]|--user(?:name)?)[ =]{_ARGUMENTS}(?<= )-[pP] {VALUE}", _ODD),
    Detector(
        ("curl", "http ", "https ", "smb", "rpcclient", "lftp"),
        rf"(?:curl|https? |smb|rpcclient|lftp){_ARGUMENTS}(?<=\s)"
        r"(?:-[uUa] ?|--(?:proxy-)?user[ =]|--auth[ =])"
        r"""["']?[\w.@\\/-]{0,64}[:%,]([^\s"']+)""",
        _is_argument,
    ),
    Detector(
        ("htpasswd",),
        rf"htpasswd (?=[^\n]{{0,12}}b)-(?:\w*n\w*{_FLAGS}|\w+{_FLAGS} {_WORD}) {_WORD} {VALUE}",
        _is_argument,
    ),
    Detector(
        ("net use", "rabbitmqctl", "wpa_passphrase", "mc alias"),
        rf"(?:net user|rabbitmqctl (?:add_user|change_password)|wpa_passphrase|mc alias set \S+ \S+"
        rf"|net use \w:) {_WORD} (?!/){VALUE}",
        _is_argument,
    ),
    Detector(("vault login",), rf"vault login {VALUE}", _by_value(is_random)),
    Detector(("securestring",), rf"(?i)To-SecureString(?: -\w{{1,12}}){{0,3}} {QUOTED}", _LITERAL),
    Detector(
        ("sudo -s", "-stdin", "passwd", "--with-token", "secret "),
        rf"(?:echo|printf|yes)(?: -[ne]| [\"']%s(?:\\n)?[\"'])? {VALUE}(?=[\"']? ?\|[^\n|]{{0,200}}?"
        r"(?:sudo -S|(?:password|token)-stdin|passwd(?![\w/])|--with-token|secret (?:set|put|create)))",
        _LITERAL,
    ),
    Detector(("<<<",), rf"(?:sudo -S|-stdin|--with-token){_ARGUMENTS}<<< ?{VALUE}", _LITERAL),
    Detector(("pass:",), r""" -pass(?:in|out|word)? ["']?pass:([^\s"']+)""", _LITERAL),
    Detector(
        ("sqlplus", "expdp", "impdp", "oracle:", "_auth="),
        rf"""(?:(?:sqlplus|expdp|impdp){_FLAGS} |oracle:\w{{1,8}}:|_AUTH=)\w{{1,40}}/([^\s@"']+)""",
        _LITERAL,
    ),
    # A line of .pgpass.
    Detector(
        (":5432:", ":6543:", ":*:"), r":(?:5432|6543|\*):[\w*-]{1,63}:[\w.*-]{1,63}:([^\s\"']+)", _LITERAL
    ),
    Detector(
        ("identified",), rf"(?:IDENTIFIED (?:WITH \S{{1,40}} )?BY|identified by(?= ['\"])) {VALUE}", _LITERAL
    ),
    Detector(
        ("password",),
        rf"(?i:(?:with|encrypted|(?:role|user) \S{{1,63}}) password|password for \S{{1,99}} =) {QUOTED}",
        _LITERAL,
    ),
    # A user and then a password.
    Detector(
        _LOGIN_CLUES,
        r"(?:[aA]uth(?:enticate|entication)?(?: ?[=:] ?)?|[lL]ogin|[sS]ignIn\w{0,24}|[pP]assword|Sequelize"
        r"|WiFi\.begin|Credentials?|getConnection|PDO|mysqli(?:_connect)?)"
        rf"""\((?:[^(),\n]{{1,200}}, ?)?["'][^"'\n]{{1,100}}["'], ?{QUOTED}""",
        lambda found: is_literal(value_of(found)) and " " not in value_of(found),
    ),
    Detector(
        ("user(", "connect(", "bind", "_auth("),
        rf"(?:[uU]ser|[cC]onnect|bind\w{{0,2}}|_auth)\([^()\n]{{0,160}}[\"'], ?"
        rf"(?:Some\()?{QUOTED}(?=[\"']\))",
        lambda found: is_odd(value_of(found)) and not re.search(r"@.*\.|/|^[a-z_-]+\d$", value_of(found)),
    ),
    Detector(
        ("crypt.", "jwt.", "hmac("),
        rf"(?:[hH]mac\(\S{{1,12}}, |bcrypt\.(?:hash|compare)\w{{0,4}}\(b?"
        rf"|jwt\.(?:sign|verify|encode|decode)\([^()\n]{{1,200}}?, ){QUOTED}",
        _LITERAL,
    ),
    Detector(
        ('value="',),
        r"""value="([^"\n]{1,200})"\s{1,40}(?:name|key)="[\w.-]{0,60}(?i:password|secret|token|api_?key)\"""",
        _LITERAL,
    ),
    Detector(
        (" as the ", " as my ", " as your "),
        r"""[ "'`]([^\s"'`]{6,200})["'`]? as (?:the|my|your) (?:\w{1,20} )?(?:password|key|token|secret)\b""",
        _ODD,
    ),
    # As people type them: `ann / x`, `user/pass: ann/x`, `user: ann, pass: x`, and `ann@shop.example:x`.
    Detector((" / ",), r""" / (?<=[\w`'"] / )[`'"]?([^\s`'",]{4,200})(?<!\.)(?! /)""", _is_password_of_pair),
    Detector(
        ("/pass", "/pw"), r"(?i)/(?:pass(?:word)?|pwd?)(?::| is| are) [\w.@+-]{1,64}/(\S{4,200})", _LITERAL
    ),
    Detector(
        ("pass:",), rf"(?i:user(?:name)?|login|e?mail): ?\S{{1,64}}[\s,/]{{1,4}}(?i:pass): ?{VALUE}", _LITERAL
    ),
    Detector(
        (" pass",),
        rf"(?i:\b(?:user(?:name)?|login|e?mail):? [\w.@+-]{{1,64}}(?:,| and)? pass(?: is)?) {VALUE}",
        lambda found: is_like_a_password(value_of(found), set_off=True),
    ),
    Detector(
        ("@",),
        r"""@(?<=\w@)[\w-]{1,63}(?:\.[\w-]{1,63}){0,3}\.[a-z]{2,20}(?::|,? | \| )([^\s`'",]{6,200})(?<!\.)""",
        _is_password_after_address,
    ),
    Detector(
        ("cred", "login"),
        r"(?i:cred(?:ential)?s|login)(?:\*\*)?(?::|:\*\*| are| is| with| as) "
        r"`?[\w.@-]{1,64}`?(?: / |[/:])`?([^\s`]{1,200})",
        _ODD,
    ),
)
