"""The local Postgres behind `demo`, `--demo` and `--local`."""

from rumen.errors import BlockedError

try:
    import fcntl  # noqa: F401 - the server needs Unix's locks, accounts and sockets
except ImportError:
    raise BlockedError(
        "Rumen's own Postgres, which holds the local ledger and the demo, does not run on Windows.",
        "Install Rumen and your agents inside WSL. Or set RUMEN_DATABASE_URL to any Postgres and "
        "RUMEN_SOURCES to your agents, and use `rumen migrate` and `rumen run --once --lookback all`.",
    ) from None
