"""AstraMem's retrieval evaluation, answered by `rumen related`.

    python -m bench.astramem_eval FOLDER

FOLDER holds corpus.json and queries.json: contracts/fixtures/eval in AstraMem's repository. Rumen has no
search modes and no filters, so each query's text is sent alone and every query counts.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

DEPTH = 10


def related(corpus: Path, text: str, flags: list[str]) -> list[str]:
    command = [sys.executable, "-m", "rumen", "related", "--json", "--source", f"astramem:{corpus}"]
    # With the caller's database or settings, other memories would join the corpus.
    env = {name: value for name, value in os.environ.items() if not name.startswith("RUMEN_")}
    env |= {"DATABASE_URL": "", "SUPABASE_DB_URL": ""}
    with tempfile.NamedTemporaryFile(suffix=".env") as no_settings:
        done = subprocess.run(
            [*command, "--limit", str(DEPTH), *flags],
            input=text,
            env=env | {"RUMEN_ENV_FILE": no_settings.name},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return [match["memory_id"] for match in json.loads(done.stdout)["matches"]]


def recall(ranked: list[str], grades: dict[str, int]) -> float:
    relevant = {atom for atom, grade in grades.items() if grade > 0}
    return len(relevant.intersection(ranked)) / len(relevant)


def ndcg(ranked: list[str], grades: dict[str, int]) -> float:
    def gain(ordered: list[int]) -> float:
        return sum((2**grade - 1) / math.log2(rank + 1) for rank, grade in enumerate(ordered[:DEPTH], 1))

    return gain([grades.get(atom, 0) for atom in ranked]) / gain(sorted(grades.values(), reverse=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if not all((folder / name).is_file() for name in ("corpus.json", "queries.json")):
        parser.error(f"{folder} must hold corpus.json and queries.json")
    queries = json.loads((folder / "queries.json").read_text("utf-8"))["queries"]
    for name, flags in (("default threshold", []), ("threshold 0", ["--min-similarity", "0"])):
        scores = []
        for query in queries:
            grades = {item["atom_id"]: item["grade"] for item in query["graded_relevant"]}
            ranked = related(folder / "corpus.json", query["text"], flags)
            scores.append((recall(ranked, grades), ndcg(ranked, grades)))
            print(
                f"  {query['id']}: {len(ranked)} hits, recall {scores[-1][0]:.2f}, NDCG {scores[-1][1]:.2f}"
            )
        recalls, gains = zip(*scores, strict=True)
        print(f"{name}: recall@{DEPTH} {mean(recalls):.3f}, NDCG@{DEPTH} {mean(gains):.3f}")


if __name__ == "__main__":
    main()
