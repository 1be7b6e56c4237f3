"""Which database holds the ledger. The hook asks here too, so this keeps to the standard library."""

import os
from collections.abc import Callable

from rumen.folders import local_choice_file, local_sources_file
from rumen.variables import Variables

LOCAL = "local"  # in place of a URL: the ledger in the embedded Postgres


def choose_database(
    variables: Variables,
    flag: str | None = None,
    *,
    for_agents: bool = False,
    has_local: bool,
    is_rumens: Callable[[str], bool],
) -> str | None:
    """A URL, `LOCAL`, or None where there is no database. The first of these counts:

    1. `flag`, which is a URL or `LOCAL`.
    2. RUMEN_DATABASE_URL or the settings file. The shell's DATABASE_URL beats that file, as any variable
       does, but not `for_agents`: an agent hands on the environment of the application that it works on.
    3. The shell's DATABASE_URL or SUPABASE_DB_URL. Beside a local ledger it may be an application's, so it
       counts only if `is_rumens` says so of its URL.
    4. The local ledger, if the caller `has_local`.
    """
    if flag:
        return flag
    if own := variables.own_database():
        return own if for_agents else variables.database()
    general = variables.database()
    if not has_local:
        return general
    return general if general and is_rumens(general) else LOCAL


def local_is_chosen() -> bool:
    """Whether `rumen setup` or `rumen scan` made the local ledger the default of plain commands."""
    return os.path.isfile(local_choice_file())


def local_exists() -> bool:
    """Also after a mere `rumen --local run`."""
    return local_is_chosen() or os.path.exists(local_sources_file())
