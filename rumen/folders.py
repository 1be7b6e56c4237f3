"""Where the cache is. The hook imports this, so it keeps to the quickest parts of the standard library."""

import os
import sys
import zlib

# How the embedded Postgres's URL begins. The rest changes with each start.
_EMBEDDED = b"postgresql://rumen@/rumen?host=/tmp/rumen-socket-"


def cache_folder(database_url: str | None) -> str:
    """The folder for one database. Without a URL, it is the folder of the `--local` ledger."""
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    home = os.environ.get("XDG_CACHE_HOME", "").strip() or os.path.expanduser(usual)
    url = (database_url or "").strip().strip("'\"").encode("utf-8", "replace")
    name = (
        f"{zlib.crc32(url):08x}{zlib.crc32(url[::-1]):08x}"
        if url and not url.startswith(_EMBEDDED)
        else "local"
    )
    return os.path.join(home, "rumen", "databases", name)
