"""How often Rumen is right when it calls a quote a fix, says a problem was left open, or offers a fix.

    python -m bench.precision TRIAL_DIR [TRIAL_DIR ...] [--show tuned|held_out]

All labels are model-labelled. `labels/own_texts.jsonl` holds texts written for this, which are judged
as they are and again as messages amid the first trial's chatter. `labels/trial_claims.json` judges the
claims that Rumen makes on the trials' own texts, by a hash of the claim; one with no label counts as
wrong. `--show` prints one part's mistakes and unlabelled claims. Never tune on `held_out`.

A fix is labelled right if the quote tells of a remedy that was made or is known to work. A feature
proposal, a symptom, or a quote that stops before the remedy is wrong.
"""

import argparse
import json
import random
import re
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from rumen.model.keys import text_hash
from rumen.model.matches import Match, Relation
from rumen.model.sessions import Memory, Session, SessionRef
from rumen.privacy.scrub import scrub
from rumen.prose.questions import open_problem, questions_for
from rumen.prose.quotes import evidence_of
from rumen.text.words import terms

LABELS = Path(__file__).parent / "labels"
NOW = datetime.now(UTC)
PARTS = ("tuned", "held_out")


def rows(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def session(text):
    return Session(SessionRef(uuid4(), "key", "here", text_hash(text), NOW), text)


def match(text, problem):
    """As the scorer would hand it over, but with all chatter left in: the harder case."""
    kind = "session_summary" if text.startswith("Session with") else "bug_fix"
    held = terms(text)
    shared = tuple(word for word in re.findall(r"\w+", problem) if terms(word) & held)
    return Match(Memory(uuid4(), text, kind, "there", NOW), 0.8, {}, shared, scrub(text), "occasion")


def amid(chatter, text, after):
    """The text as one message of a transcript, followed by `after` more."""
    rng = random.Random(text)
    lines = [*rng.sample(chatter, 12), "[assistant] " + " ".join(text.split()), *rng.sample(chatter, after)]
    return f"Session with {len(lines)} messages.\n\n" + "\n".join(lines)


def chatter_of(trial):
    """Each transcript's opening message, which is nearly always chatter and seldom its report."""
    found = set()
    for row in rows(trial / "sessions.jsonl"):
        if row["shape"] == "transcript":
            found.update(line for line in row["summary"].split("\n")[2:3] if len(line) < 400)
    return sorted(found)


class Tally:
    def __init__(self, show):
        self.counts, self.show = defaultdict(Counter), show

    def add(self, name, part, *, claimed, right, wanted=None, about=""):
        self.counts[name, part].update(texts=1, claimed=claimed, right=claimed and right, wanted=bool(wanted))
        if part == self.show and ((claimed and not right) or (wanted and not claimed)):
            print("WRONG " if claimed else "MISSED", name, "|", about)

    def report(self):
        print(f"{'':38}{'part':10}{'texts':>6}{'precision':>11}{'recall':>9}")
        for (name, part), count in sorted(self.counts.items()):
            precision = f"{count['right']}/{count['claimed']}"
            recall = f"{count['right']}/{count['wanted']}" if count["wanted"] else ""
            print(f"{name:38}{part:10}{count['texts']:6}{precision:>11}{recall:>9}")


def judge_own(tally, chatter):
    cases = rows(LABELS / "own_texts.jsonl")
    notes = [case for case in cases if "note" in case]
    for shape, wrap in (("plain", lambda text, after: text), ("in chatter", lambda *a: amid(chatter, *a))):
        for case in cases:
            if "note" in case:
                item = evidence_of(match(wrap(case["note"], 4), case["problem"]))
                name, claim, wanted = "fix", item.is_fix and item.quote, case["fix"]
            else:
                name, claim, wanted = "open", open_problem(session(wrap(case["session"], 1))), case["open"]
            tally.add(
                f"{name}: own, {shape}",
                case["part"],
                claimed=bool(claim),
                right=bool(claim and wanted and wanted in claim),
                wanted=wanted,
                about=f"{case.get('note') or case['session']} => {claim}",
            )
        # Each open problem meets its own note, and another problem's fix that the scorer let through.
        fixes = [note for note in notes if note["fix"]]
        for case in notes:
            other = random.Random(case["note"]).choice([f for f in fixes if f["problem"] != case["problem"]])
            text = wrap(f"{case['problem']}. No fix found yet.", 1)
            matches = tuple(match(wrap(note["note"], 4), note["problem"]) for note in (other, case))
            asked = questions_for(Relation(session(text), text, matches))
            tally.add(
                f"apply_fix: own, {shape}",
                case["part"],
                claimed=bool(asked),
                right=bool(asked and case["fix"] and case["fix"] in asked[0].text),
                wanted=case["fix"],
                about=f"{case['note']} => {asked and asked[0].text}",
            )


def judge_trial(tally, trial, labels, seen):
    def add(name, key, claim):
        label = text_hash(f"{name}\n{key}\n{claim}")[:12]
        part = PARTS[int(text_hash(key), 16) % 2]
        about = f"{label} {'' if label in labels else 'UNLABELLED '}{claim}"
        tally.add(name, part, claimed=bool(claim), right=labels.get(label, False), about=about)

    for row in rows(trial / "notes.jsonl"):
        if row["content"] not in seen:
            seen.add(row["content"])
            item = evidence_of(match(row["content"], row["content"].partition("\n")[0]))
            add("fix: trial reports", row["key"], item.is_fix and item.quote)
    for row in rows(trial / "sessions.jsonl"):
        text = row["summary"]
        add(f"open: trial sessions, {row['shape']}", row["key"], open_problem(session(text)))
        if row["shape"] == "transcript":
            item = evidence_of(match(text, max(text.split("\n"), key=len)[:120]))
            add("fix: trial sessions, transcript", row["key"], item.is_fix and item.quote)


def time_scrubbing(trial):
    texts = [row["content"] for row in rows(trial / "notes.jsonl")]
    began = time.process_time()
    for text in texts:
        scrub(text)
    print(f"scrub: {(time.process_time() - began) * 1e6 / sum(map(len, texts)):.2f} ms of CPU a KB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trials", nargs="+", type=Path)
    parser.add_argument("--show", choices=PARTS)
    args = parser.parse_args()
    tally, seen = Tally(args.show), set()
    judge_own(tally, chatter_of(args.trials[0]))
    for trial in args.trials:
        judge_trial(tally, trial, json.loads((LABELS / "trial_claims.json").read_text()), seen)
    tally.report()
    time_scrubbing(args.trials[0])
