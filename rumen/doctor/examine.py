"""All checks, in the order in which a run would stumble over them."""

from contextlib import closing

from rumen.doctor import past_runs, stores
from rumen.doctor.check import Checks
from rumen.doctor.hook_check import hook_check
from rumen.ledger.access import check_ledger, protections_missing
from rumen.ledger.database import Ledger
from rumen.postgres.connect import Server
from rumen.present.rewording import rewording_warning
from rumen.run.retraction import unchecked_notes
from rumen.settings import Settings
from rumen.sources.mnestra.reader import Reader
from rumen.sources.opening import open_library


def examine(settings: Settings | None, ledger_settings: Settings) -> Checks:
    """`settings` lead to the sources; without them only the ledger is checked."""
    checks, server = Checks(), Server.of(ledger_settings)
    with checks.trying("connection"), closing(Reader(server)) as reader:
        _connection(checks, reader)
    if checks.exit_code:
        return checks

    with closing(Ledger(server)) as ledger:
        with checks.trying("migrations"):
            checks.add("migrations", f"Rumen's tables are at migration {check_ledger(ledger, writing=True)}.")
            exposed = " ".join(protections_missing(ledger))
            warning = exposed and f"Rumen's tables may be readable through Supabase's API. Run: {exposed}"
            checks.add("exposure", "Row security is on, and the web roles have no grant.", warning)
        migrated = not checks.exit_code
        if settings is None:
            checks.add("sources", "", "No source was checked. Pass --source, or set RUMEN_SOURCES.")
        elif stores.readable(checks, settings):
            with checks.trying("sources"), open_library(settings) as library:
                stores.contents(checks, settings, library, ledger.now())
                if migrated:
                    past_runs.parked(checks, ledger, library)
                    unchecked = " ".join(unchecked_notes(ledger, library))
                    checks.add("quotes", "Every stored quote can be checked against its source.", unchecked)
        if migrated:
            with checks.trying("last_run"):
                past_runs.recent_runs(checks, ledger, ledger_settings)
                if not_reworded := rewording_warning(ledger, ledger_settings):
                    checks.add("rewording", "", not_reworded)
            hook_check(checks, ledger_settings, has_sources=bool(settings and settings.sources))
        with checks.trying("typescript_rumen"), closing(Reader(server)) as reader:
            past_runs.typescript_rumen(checks, reader, ledger if migrated else None)
    if ledger_settings.llm != "off":
        with checks.trying("model"):
            from rumen.llm.rewrite import Rewriter

            Rewriter(ledger_settings, 0)
            checks.add("model", f"The {ledger_settings.llm} SDK is installed and set up. No call was made.")
    return checks


def _connection(checks: Checks, reader: Reader) -> None:
    version, role = reader.rows("SELECT current_setting('server_version'), current_user")[0]
    checks.add("connection", f"Connected to {reader.server.address} as {role}, PostgreSQL {version}.")
    pooled = "A pooler is in between. Rumen keeps no state on a connection, so transaction mode works."
    checks.add("pooler", pooled if reader.behind_pooler() else "No pooler was seen.")
