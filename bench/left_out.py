"""Choose the cut between sessions on all histories but one, and grade it on the one that was left out.

    python -m bench.left_out HISTORY_FOLDER...

The loader, `history.py`, lies beside the folders. Only the cut is chosen afresh: the patterns that find
a statement were written with all of the histories in sight.
"""

import argparse
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

from bench.staging import create
from rumen.embedded.server import Cluster, temporary_cluster
from rumen.prose.finder import Finder
from rumen.settings import Settings
from rumen.sources.opening import open_library

CUTS = [cut / 100 for cut in range(64, 81)]
LEAST_SHARE = 0.6

Insight = tuple[float, bool]  # its similarity, and whether it is the same problem


def insights(cluster: Cluster, folder: Path) -> list[Insight]:
    url = create(cluster, "history")
    subprocess.run([sys.executable, folder.resolve().parent / "history.py", "load", url, folder], check=True)
    same = {
        tuple(
            uuid.uuid5(uuid.NAMESPACE_URL, name)
            for name in (f"session/{p['session']}", f"memory/{p['earlier']}")
        )
        for p in map(json.loads, (folder / "pairs.jsonl").read_text().splitlines())
        if p["label"] == "same"
    }
    settings = Settings(database_url=url, min_similarity=CUTS[0], env_file=Path(os.devnull))
    with open_library(settings) as library:
        found = map(
            Finder(library, settings).prior_art_for, library.read_sessions(library.list_sessions(None))
        )
        return [
            (first.similarity, (relation.session.ref.id, first.memory.id) in same)
            for relation in found
            for first in relation.matches[:1]
        ]


def above(cut: float, some: list[Insight]) -> list[bool]:
    return [is_same for similarity, is_same in some if similarity >= cut]


def best_cut(some: list[Insight]) -> float:
    """The highest of those that find the most, while enough of their insights are the same problem."""
    precise = [cut for cut in CUTS if sum(above(cut, some)) >= LEAST_SHARE * len(above(cut, some))]
    return max(precise or CUTS[-1:], key=lambda cut: (sum(above(cut, some)), cut))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("histories", nargs="+", type=Path)
    with temporary_cluster({"fsync": "off"}) as cluster:
        found = {folder.name: insights(cluster, folder) for folder in parser.parse_args().histories}
    total = []
    for name, own in found.items():
        cut = best_cut([insight for other, theirs in found.items() if other != name for insight in theirs])
        total += (graded := above(cut, own))
        print(f"{name:20} cut {cut:.2f}: {sum(graded)} of {len(graded)} are the same problem")
    print(f"Left out, in all: {sum(total)} of {len(total)}")


if __name__ == "__main__":
    main()
