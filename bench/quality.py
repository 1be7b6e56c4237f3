"""Run the real command on prior-art trials, and grade it with the trial.py beside them.

python -m bench.quality TRIAL_FOLDER... [--modes default stored all] [--store 036] [--plot FILE]
"""

import argparse
import json
import uuid
from pathlib import Path

import numpy as np

from bench.offline import Trial, note_id, rows
from bench.store import stores
from rumen.model.matches import MAX_CITATIONS

MODES = {"default": {}, "stored": {"embeddings": "stored"}, "all": {"min_similarity": 0}}
THRESHOLDS = np.linspace(0, 1, 101)


def curve(trial: Trial, *, vectors: bool) -> tuple[np.ndarray, np.ndarray]:
    """Noise and found at each threshold, from the scorer alone."""
    cases = trial.cases(vectors=vectors)
    twins = [
        max(
            (
                candidate.similarity
                for candidate in case.candidates[:MAX_CITATIONS]
                if candidate.memory.id in case.twins
            ),
            default=-1,
        )
        for case in cases
        if case.group == "twin"
    ]
    strangers = [
        max((candidate.similarity for candidate in case.candidates), default=-1)
        for case in cases
        if case.group == "stranger"
    ]
    noise, found = (np.mean(np.array(best)[:, None] >= THRESHOLDS, axis=0) for best in (strangers, twins))
    return noise, found


def plot(folders: list[Path], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.8), layout="constrained")
    for axes, vectors in zip(figure.subplots(1, 2, sharey=True), (False, True), strict=True):
        for folder in folders:
            noise, found = curve(Trial(folder), vectors=vectors)
            (line,) = axes.plot(noise, found, label=folder.name)
            for at, marker in ((60, "v"), (70, "o"), (80, "^")):
                axes.plot(noise[at], found[at], marker, color=line.get_color(), clip_on=False)
        for at, marker in ((60, "v"), (70, "o"), (80, "^")):
            axes.plot([], [], marker, color="grey", label=f"threshold {at / 100}")
        axes.set(
            xlim=(0, 0.25), ylim=(0, 0.8), xlabel="noise", title="Stored vectors" if vectors else "Default"
        )
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("found")
    figure.axes[1].legend(loc="lower right", ncols=2)
    figure.savefig(file, dpi=110)


def show_sample(store, count: int) -> None:
    """Insights to read as their owner would: a fixed sample, since the ids are hashes."""
    sessions = {
        uuid.uuid5(uuid.NAMESPACE_URL, f"session/{s['key']}"): s for s in rows(store.folder, "sessions")
    }
    query = "SELECT session_id, confidence, source_memory_ids, insight_text FROM rumen_insights"
    for id_, confidence, cited, text in store.execute(
        f"{query} WHERE kind = 'prior_art' ORDER BY 1 LIMIT %s", [count]
    ):
        session = sessions[id_]
        linked = ", the linked report first" * (cited[0] in map(note_id, session["twins"]))
        print(f"  {session['key']} ({session['group']}{linked}) {confidence}\n    {text}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="+", type=Path)
    parser.add_argument("--modes", nargs="*", choices=MODES, default=list(MODES))
    parser.add_argument("--store", default="036")
    parser.add_argument("--sample", type=int, default=0, help="print this many insights of the default mode")
    parser.add_argument("--plot", type=Path, help="draw found against noise by threshold")
    args = parser.parse_args()
    with stores() as load:
        for folder in args.trials if args.modes else ():
            store = load(folder, "--store", args.store)
            for mode in args.modes:
                seconds = round(store.run(**MODES[mode]).seconds, 1)
                figures = json.loads(store.trial("grade"))
                print(
                    json.dumps({"trial": folder.name, "mode": mode, **figures, "seconds": seconds}),
                    flush=True,
                )
                show_sample(store, args.sample if mode == "default" else 0)
    if args.plot:
        plot(args.trials, args.plot)


if __name__ == "__main__":
    main()
