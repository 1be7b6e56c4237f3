"""Where the cache is. The hook imports this, so it keeps to the quickest parts of the standard library."""

import os
import sys
import zlib


def cache_folder(database_url: str | None) -> str:
    """The folder for one database. Without a URL, it is the folder of the `--local` ledger."""
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    home = os.environ.get("XDG_CACHE_HOME", "").strip() or os.path.expanduser(usual)
    url = (database_url or "").strip().strip("'\"").encode("utf-8", "replace")
    name = f"{zlib.crc32(url):08x}{zlib.crc32(url[::-1]):08x}" if url else "local"
    return os.path.join(home, "rumen", "databases", name)
