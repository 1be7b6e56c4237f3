"""Postgres and pgvector from conda-forge, installed once into the user's cache."""

import asyncio
import os
from pathlib import Path

import platformdirs
import structlog

from rumen.embedded.account import exclusive, make_folder, reachable
from rumen.errors import BlockedError

# The major version must never change without a data migration: `--local` ledgers last.
POSTGRES = "18.4"
PGVECTOR = "0.8.1"
_CACHE_FOR_ROOT = Path("/var/cache/rumen")


def programs(existing: Path | None = None) -> Path:
    """The folder that holds `initdb` and `pg_ctl`."""
    if existing:
        if not (existing / "pg_ctl").is_file():
            raise BlockedError(
                f"RUMEN_PG_BIN is {existing}, which holds no pg_ctl.",
                "Name the bin folder of a Postgres with pgvector, or unset it.",
            )
        return existing.resolve()
    cache = platformdirs.user_cache_path("rumen")
    cache = make_folder(cache if reachable(cache) else _CACHE_FOR_ROOT)
    prefix = cache / f"postgres-{POSTGRES}-pgvector-{PGVECTOR}"
    with exclusive(cache / "install.lock"):
        if not (prefix / "installed").exists():
            _install(prefix, cache / "downloads")
            (prefix / "installed").touch()
    return prefix / "bin"


def _install(prefix: Path, downloads: Path) -> None:
    import rattler

    async def fetch() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"postgresql=={POSTGRES}", f"pgvector=={PGVECTOR}"],
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)

    structlog.get_logger().info("postgres_installing", version=POSTGRES, folder=str(prefix))
    umask = os.umask(0o022)  # under root, another account has to run these files
    try:
        asyncio.run(fetch())
    except Exception as error:  # rattler's errors share no base class
        raise BlockedError(
            f"Could not install Postgres from conda-forge: {error}",
            "Check the network, or set RUMEN_PG_BIN to the bin folder of a Postgres with pgvector.",
        ) from error
    finally:
        os.umask(umask)
