"""Database URLs as installers write them, and keeping their passwords out of sight."""

import re
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import quote, unquote

from psycopg import ProgrammingError, pq
from psycopg.conninfo import conninfo_to_dict

from rumen.errors import UsageError

MAX_URL_CHARS = 8_192
_SCHEMES = {"postgres", "postgresql"}
# Options of Prisma, Supabase's installers and node-postgres, which libpq rejects.
_FOREIGN = {"pgbouncer", "connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size"} | {
    "schema",
    "supa",
    "uselibpqcompat",
}
_HINT = "Expected postgres://user:password@host:port/database, with special characters percent-encoded."


@dataclass(frozen=True)
class Address:
    parameters: dict[str, str] = field(repr=False)

    def __str__(self) -> str:
        get = self.parameters.get
        return f"{get('host', 'localhost')}:{get('port', '5432')}/{get('dbname', '')}"

    def hide(self, text: str) -> str:
        """`text` without the password, in either spelling."""
        for name in ("password", "sslpassword"):
            if password := self.parameters.get(name):
                text = text.replace(password, "***").replace(quote(password, safe=""), "***")
        return text


def parse_url(url: str) -> Address:
    """No error repeats any part of the URL: in a malformed one, the password may be anywhere."""
    if len(url) > MAX_URL_CHARS:
        raise UsageError(f"The database URL is longer than {MAX_URL_CHARS} characters.", _HINT)
    if re.search("[\\0\\ud800-\\udfff]", url):
        raise UsageError("The database URL is not valid UTF-8 text.", _HINT)
    url = url.strip()
    if len(url) > 1 and url[0] == url[-1] and url[0] in "'\"":
        url = url[1:-1].strip()
    scheme, separator, rest = url.partition("://")
    if separator and scheme.partition("+")[0].lower() in _SCHEMES:
        url = _for_libpq(rest)
    elif separator or "=" not in url:
        raise UsageError("The database URL does not start with postgres://.", _HINT)
    try:
        parameters = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    except (ProgrammingError, ValueError):
        raise UsageError("The database URL cannot be read.", _HINT) from None
    if not all(port.isdecimal() for port in parameters.get("port", "").split(",") if port):
        raise UsageError("The database URL's port is not a number.", _HINT)
    return Address(parameters)


def _for_libpq(rest: str) -> str:
    """Drop foreign options, and encode a password that was pasted in as it is."""
    # libpq would split at the first @ and then name the password's tail as an unknown host.
    login, at, place = rest.rpartition("@")
    if at and _is_query(login):
        head, _, query = rest.partition("?")
        login, at, place = head.rpartition("@")
        place = f"{place}?{query.replace('@', '%40')}"
    user, colon, password = login.partition(":")
    login = f"{quote(unquote(user), safe='')}{colon}{quote(unquote(password), safe='')}"
    place, _, query = place.partition("?")
    options = [option for option in query.split("&") if option]
    kept = [option for option in options if option.partition("=")[0] not in _FOREIGN]
    if any(option.partition("=")[0] not in _libpq_options() for option in kept):
        raise UsageError(
            "The database URL has an option that Postgres does not know.", "Check what follows the ?."
        )
    query = "&".join(kept).replace("sslmode=no-verify", "sslmode=require")
    return f"postgresql://{login}{at}{place}?{query}"


def _is_query(before_last_at: str) -> bool:
    """Whether the last @ stands in an option's value, as in `?user=me@example.org`."""
    name, equals, _ = before_last_at.partition("?")[2].partition("=")
    return bool(equals) and name in _libpq_options() | _FOREIGN


@cache
def _libpq_options() -> frozenset[str]:
    return frozenset({"ssl", *(option.keyword.decode() for option in pq.Conninfo.get_defaults())})
