"""Fit the weights of whole-text similarity on trials, and check them on each trial left out of the fit.

    python -m bench.fit TRIAL_FOLDER...

Prints the two tables of weights for rumen/prose/weights.py. Needs no database.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from bench.offline import Case, Trial
from rumen.model import MAX_CITATIONS
from rumen.prose.weights import FITTED

# The share of strangers that may get an insight: well inside what is acceptable, for stores not seen here.
NOISE = {"lexical": 0.0065, "with_vectors": 0.0065}
# An identifier in common is worth something even where a trial's stack traces say otherwise.
LEAST_SHARE = 0.03
WIDTH = 96


@dataclass
class Table:
    """Sessions by candidates."""

    signals: np.ndarray  # a third axis holds each signal, times the trust in it
    present: np.ndarray
    twin: np.ndarray
    stranger: np.ndarray  # for each session

    @classmethod
    def of(cls, cases: list[Case], weights: dict[str, float]) -> "Table":
        cases = [case for case in cases if case.group != "unlinked"]
        signals = np.zeros((len(cases), WIDTH, len(weights)))
        present, twin = np.zeros((2, len(cases), WIDTH), bool)
        for row, case in enumerate(cases):
            for column, each in enumerate(case.candidates[:WIDTH]):
                if len(each.score.raw) < len(weights):
                    continue  # it has no vector to judge by
                signals[row, column] = np.multiply(each.score.raw, each.score.weights) / list(
                    weights.values()
                )
                present[row, column], twin[row, column] = True, each.memory.id in case.twins
        return cls(signals, present, twin, np.array([case.group == "stranger" for case in cases]))

    def loss(self, weights: np.ndarray, silence: float) -> float:
        """Each session chooses among its candidates and silence. Right is a twin, or a stranger's silence."""
        scores = np.where(self.present, self.signals @ weights, -1e3)
        everything = np.logaddexp(logsumexp(scores, axis=1), silence)
        right = np.where(self.stranger, silence, logsumexp(np.where(self.twin, scores, -1e3), axis=1))
        return float((everything - right)[self.stranger | self.twin.any(axis=1)].sum())

    def figures(self, weights: np.ndarray) -> str:
        scores = self.signals @ weights
        top = np.argsort(-scores, axis=1)[:, :MAX_CITATIONS]
        twins = np.take_along_axis(np.where(self.twin, scores, -1), top, axis=1).max(axis=1)[~self.stranger]
        noise = np.mean(scores[self.stranger].max(axis=1) >= 1)
        found, ranked = np.mean(twins >= 1), np.mean(twins >= 0)
        return f"found {found:.3f}  noise {noise:.3f}  found with no threshold {ranked:.3f}"


def fit(tables: list[Table], noise: float) -> np.ndarray:
    count = tables[0].signals.shape[-1]
    best = minimize(
        lambda x: sum(table.loss(x[:-1], x[-1]) for table in tables),
        np.full(count + 1, 5.0),
        bounds=[(0, None)] * (count + 1),
    ).x[:-1]
    best = np.maximum(best, LEAST_SHARE * best[0])
    strangers = np.concatenate([(table.signals @ best)[table.stranger].max(axis=1) for table in tables])
    return best / np.quantile(strangers, 1 - noise)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="+", type=Path)
    trials = [Trial(folder) for folder in parser.parse_args().trials]
    start = replace(FITTED, words_alone=0)  # so that only the weights being fitted count
    for name, noise in NOISE.items():
        current = getattr(start, name)
        tables = [
            Table.of(trial.cases(vectors=name == "with_vectors", weights=start, by_topic=True), current)
            for trial in trials
        ]
        weights = fit(tables, noise)
        print(name, "=", {signal: round(float(w), 2) for signal, w in zip(current, weights, strict=True)})
        for trial, table in zip(trials, tables, strict=True):
            print(f"  {trial.name:16}fitted on all   {table.figures(weights)}")
            if others := [other for other in tables if other is not table]:
                print(f"  {'':16}left out        {table.figures(fit(others, noise))}")


if __name__ == "__main__":
    main()
