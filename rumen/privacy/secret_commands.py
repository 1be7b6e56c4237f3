"""Secrets that no name points at: a program's short flags, and the arguments of well-known calls."""

import re
from collections.abc import Callable

from rumen.privacy.secret_values import QUOTED, VALUE, Rule, is_literal, is_odd, is_random, value_of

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


_LOGIN_CLUES = ("auth", "login", "cred", "getconn", "pdo(", "mysqli", "signin", "passw", "sequel", "wifi")
_LITERAL, _ODD = _by_value(is_literal), _by_value(is_odd)

COMMAND_RULES = (
    *(
        Rule(tuple(names.split()), rf"(?:{names.replace(' ', '|')}){_ARGUMENTS} {flag}{VALUE}", _is_argument)
        for flag, names in _PROGRAMS.items()
    ),
    # Any other program, where a user's name comes first.
    Rule((" -u", " --user"), rf" (?:-[uU]|--user(?:name)?)[ =]{_ARGUMENTS}(?<= )-[pP] {VALUE}", _ODD),
    Rule(
        ("curl", "http ", "https ", "smb", "rpcclient", "lftp"),
        rf"(?:curl|https? |smb|rpcclient|lftp){_ARGUMENTS}(?<=\s)"
        r"(?:-[uUa] ?|--(?:proxy-)?user[ =]|--auth[ =])"
        r"""["']?[\w.@\\/-]{0,64}[:%,]([^\s"']+)""",
        _is_argument,
    ),
    Rule(
        ("htpasswd",),
        rf"htpasswd (?=[^\n]{{0,12}}b)-(?:\w*n\w*{_FLAGS}|\w+{_FLAGS} {_WORD}) {_WORD} {VALUE}",
        _is_argument,
    ),
    Rule(
        ("net use", "rabbitmqctl", "wpa_passphrase", "mc alias"),
        rf"(?:net user|rabbitmqctl (?:add_user|change_password)|wpa_passphrase|mc alias set \S+ \S+"
        rf"|net use \w:) {_WORD} (?!/){VALUE}",
        _is_argument,
    ),
    Rule(("vault login",), rf"vault login {VALUE}", _by_value(is_random)),
    Rule(("securestring",), rf"(?i)To-SecureString(?: -\w{{1,12}}){{0,3}} {QUOTED}", _LITERAL),
    Rule(
        ("sudo -s", "-stdin", "passwd", "--with-token", "secret "),
        rf"(?:echo|printf|yes)(?: -[ne]| [\"']%s(?:\\n)?[\"'])? {VALUE}(?=[\"']? ?\|[^\n|]{{0,200}}?"
        r"(?:sudo -S|(?:password|token)-stdin|passwd(?![\w/])|--with-token|secret (?:set|put|create)))",
        _LITERAL,
    ),
    Rule(("<<<",), rf"(?:sudo -S|-stdin|--with-token){_ARGUMENTS}<<< ?{VALUE}", _LITERAL),
    Rule(("pass:",), r""" -pass(?:in|out|word)? ["']?pass:([^\s"']+)""", _LITERAL),
    Rule(
        ("sqlplus", "expdp", "impdp", "oracle:", "_auth="),
        rf"""(?:(?:sqlplus|expdp|impdp){_FLAGS} |oracle:\w{{1,8}}:|_AUTH=)\w{{1,40}}/([^\s@"']+)""",
        _LITERAL,
    ),
    # A line of .pgpass.
    Rule((":5432:", ":6543:", ":*:"), r":(?:5432|6543|\*):[\w*-]{1,63}:[\w.*-]{1,63}:([^\s\"']+)", _LITERAL),
    Rule(
        ("identified",), rf"(?:IDENTIFIED (?:WITH \S{{1,40}} )?BY|identified by(?= ['\"])) {VALUE}", _LITERAL
    ),
    Rule(
        ("password",),
        rf"(?i:(?:with|encrypted|(?:role|user) \S{{1,63}}) password|password for \S{{1,99}} =) {QUOTED}",
        _LITERAL,
    ),
    # A user and then a password.
    Rule(
        _LOGIN_CLUES,
        r"(?:[aA]uth(?:enticate|entication)?(?: ?[=:] ?)?|[lL]ogin|[sS]ignIn\w{0,24}|[pP]assword|Sequelize"
        r"|WiFi\.begin|Credentials?|getConnection|PDO|mysqli(?:_connect)?)"
        rf"""\((?:[^(),\n]{{1,200}}, ?)?["'][^"'\n]{{1,100}}["'], ?{QUOTED}""",
        lambda found: is_literal(value_of(found)) and " " not in value_of(found),
    ),
    Rule(
        ("user(", "connect(", "bind", "_auth("),
        rf"(?:[uU]ser|[cC]onnect|bind\w{{0,2}}|_auth)\([^()\n]{{0,160}}[\"'], ?"
        rf"(?:Some\()?{QUOTED}(?=[\"']\))",
        lambda found: is_odd(value_of(found)) and not re.search(r"@.*\.|/|^[a-z_-]+\d$", value_of(found)),
    ),
    Rule(
        ("crypt.", "jwt.", "hmac("),
        rf"(?:[hH]mac\(\S{{1,12}}, |bcrypt\.(?:hash|compare)\w{{0,4}}\(b?"
        rf"|jwt\.(?:sign|verify|encode|decode)\([^()\n]{{1,200}}?, ){QUOTED}",
        _LITERAL,
    ),
    Rule(
        ('value="',),
        r"""value="([^"\n]{1,200})"\s{1,40}(?:name|key)="[\w.-]{0,60}(?i:password|secret|token|api_?key)\"""",
        _LITERAL,
    ),
    Rule(
        (" as the ", " as my ", " as your "),
        r"""[ "'`]([^\s"'`]{6,200})["'`]? as (?:the|my|your) (?:\w{1,20} )?(?:password|key|token|secret)\b""",
        _ODD,
    ),
    Rule(
        ("cred", "login"),
        r"(?i:cred(?:ential)?s|login)(?:\*\*)?(?::|:\*\*| are| is| with| as) "
        r"`?[\w.@-]{1,64}`?(?: / |[/:])`?([^\s`]{1,200})",
        _ODD,
    ),
)
