"""Whether `rumen hook` would answer in this shell, and if not, why."""

import sqlite3
from contextlib import closing
from pathlib import Path

from rumen.doctor.check import Checks
from rumen.settings import Settings
from rumen.text.phrases import count
from rumen.wiring.hook_settings import HookSettings
from rumen.wiring.table_reader import NoTableError, open_table

_MEND = "A run or `rumen refresh` makes it, in a cache folder that can be written."


def hook_check(checks: Checks, ledger_settings: Settings, *, has_sources: bool = True) -> None:
    """Without a file source there are no failed commands, so a silent hook is no cause for a warning."""

    def warn(why: str) -> None:
        checks.add("hook", why, why if has_sources else None)

    if ledger_settings.cache == "off":
        checks.add("hook", "The hook is silent, because RUMEN_CACHE is off.")
        return
    try:
        settings = HookSettings([f"--env-file={ledger_settings.env_file or ''}"])
        with closing(open_table(settings)) as table:
            if table.database.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError
            (known,) = table.database.execute("SELECT count(DISTINCT failure) FROM answers").fetchone()
            excluded = table.locate(str(Path.cwd())).excluded
    except (NoTableError, sqlite3.Error, OSError) as error:
        why = error if isinstance(error, NoTableError) else "its table is damaged"
        warn(f"The hook is silent: {why}. {_MEND}")
        return
    if Path(table.folder) != ledger_settings.cache_folder():
        warn(
            "The hook answers from another database than this one. It takes RUMEN_DATABASE_URL, "
            "then the settings file, then DATABASE_URL, and then the --local ledger."
        )
    elif excluded:
        checks.add("hook", "The hook is silent in this folder, which RUMEN_EXCLUDE_PROJECTS covers.")
    elif known:
        checks.add("hook", f"The hook knows a remedy for {count(known, 'failure')}.")
    else:
        checks.add("hook", "The hook is silent: no transcript shows a failure that sessions got past.")
