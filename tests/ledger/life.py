"""A model of the ledger's life: a seeded developer changes the stores by day, and the job runs each night.

Every text carries a mark of its own, so that a text which should be gone can be looked for anywhere.
"""

import itertools
import os
import random
from dataclasses import dataclass
from pathlib import Path

from rumen.folders import cache_folder
from rumen.model.findings import WITHDRAWN
from tests.support.cases import CERTIFICATE, IMAGE, LEFT_OPEN, POOL, furnish
from tests.support.database import ago
from tests.support.transcripts import Chat
from tests.support.user import User

PROJECTS = ("shop", "billing", "blog", "clinic")
# By a word that only texts about that problem hold.
STATED = {"QueuePool": POOL, "amd64": IMAGE, "ACME": CERTIFICATE}
FAILURES = {
    "pytest": ("python -m pytest", "/usr/bin/python: No module named pytest", "uv sync"),
    "eslint": ("eslint src", "bash: eslint: command not found", "npm ci"),
}
HIDINGS = {"archived = true": "archived = false", "privacy_tags = '{client}'": "privacy_tags = '{}'"}
DAYS, KEPT_DAYS, DEEDS_A_DAY = 44, 30, 4
SHOWN = """
SELECT id, state FROM rumen_insights WHERE state <> 'retracted'
UNION ALL SELECT id, state FROM rumen_questions WHERE state <> 'retracted' AND rule IS NOT NULL
"""


@dataclass
class Text:
    """A note, a session of Mnestra's, or a transcript."""

    mark: str
    project: str
    id: object = None
    chat: Chat | None = None
    put_back: object = None  # a function, while the text is away
    expired: bool = False


class Life:
    def __init__(self, db, folder, seed, nights):
        self.db, self.user, self.folder = furnish(db), User(db), folder
        self.random, self.nights = random.Random(seed), nights
        self.notes, self.sessions, self.transcripts = [], [], []
        self.replaced_marks, self.rules, self.diary = [], {}, []
        self.verdicts, self.answers, self.dismissals, self.decisions = {}, {}, [], {}
        self._numbers, self._age, self._has_news = itertools.count(), DAYS + 0.2, False
        for table in ("memory_items", "memory_sessions"):
            db.execute(f"CREATE TABLE {table}_aside (LIKE {table})")
        Chat("/code/blog", days=1).user("Sketch a watercolour palette for the newsletter.").write(folder)

    def live(self):
        """Raises AssertionError, with all that was done, at the first broken promise."""
        deeds = {self.save_note: 2, self.hold_session: 4, self.hit_failure: 4, self.resume: 1, self.edit: 1}
        deeds |= {self.take_away: 2, self.put_back: 2, self.set_rule: 1, self.judge: 3, self.answer: 1}
        deeds |= {self.decide: 2}
        try:
            for _ in range(self.nights):
                for _ in range(DEEDS_A_DAY):
                    self._age -= DAYS / self.nights / DEEDS_A_DAY
                    self.random.choices(list(deeds), list(deeds.values()))[0]()
                self.run()
                if self.random.random() < 0.25:
                    self.one_night_without()
        except AssertionError as error:
            error.add_note("\n".join(self.diary))
            raise

    # What the developer does

    def save_note(self):
        word, note = self.random.choice(list(STATED)), self._text(self.notes)
        content = f"{STATED[word].memory[:-1]} ({note.mark})."
        note.id = self.db.memory(content, note.project, days=self._age + 30)
        self._log("note", word, note)

    def hold_session(self):
        word, session = self.random.choice(list(STATED)), self._text(self.sessions)
        summary = f"{STATED[word].session[:-1]} ({session.mark})." + LEFT_OPEN * self.random.randrange(2)
        session.id = self.db.session(summary, session.project, hours=24 * self._age)
        self._log("session", word, session)

    def hit_failure(self):
        word, transcript = self.random.choice(list(FAILURES)), self._text(self.transcripts)
        command, error, remedy = FAILURES[word]
        marked = f"{command} {transcript.mark}"
        chat = Chat(f"/code/{transcript.project}", self._age).user(f"Work on {transcript.mark}.")
        transcript.chat = chat.failed(marked, error).ran(remedy).ran(marked)
        self._write(transcript)
        self._log("transcript", word, transcript)

    def resume(self):
        """Mnestra's hook replaces the summary, here with one about another problem."""
        if session := self._any(one for one in self.sessions if not one.put_back):
            word, end = self.random.choice(list(STATED)), ago(days=self._age)
            summary = f"{STATED[word].session[:-1]} ({session.mark})."
            self.db.execute(
                "UPDATE memory_sessions SET summary = %s, ended_at = %s WHERE id = %s",
                [summary, end, session.id],
            )
            self.db.execute(
                "UPDATE memory_items SET content = %s WHERE source_session_id = %s",
                [summary, f"hook-{session.id}"],
            )
            self._has_news = True
            self._log("resume", word, session)

    def edit(self):
        if note := self._any(one for one in self.notes if not one.put_back):
            self.replaced_marks.append(old := note.mark)
            note.mark = self._mark()
            self.db.execute(
                "UPDATE memory_items SET content = replace(content, %s, %s) WHERE id = %s",
                [old, note.mark, note.id],
            )
            self._log("edit", old, note)

    def take_away(self):
        if not (text := self._any(one for one in self._texts if not one.put_back)):
            return None
        how = "delete"
        if text.chat:
            text.chat.path(self.folder).unlink()
            age = (ago(days=0) - text.chat.time).total_seconds() / 86_400
            # Within a day of the limit, either reading of the deletion is right.
            text.expired, text.put_back = age > KEPT_DAYS - 1, lambda: self._write(text)
        elif text in self.sessions:
            text.put_back = self._move(
                memory_items=f"source_session_id = 'hook-{text.id}'", memory_sessions=f"id = '{text.id}'"
            )
        elif (how := self.random.choice([*HIDINGS, how])) in HIDINGS:
            update = f"UPDATE memory_items SET {{}} WHERE id = '{text.id}'".format
            self.db.execute(update(how))
            text.put_back = lambda: self.db.execute(update(HIDINGS[how]))
        else:
            text.put_back = self._move(memory_items=f"id = '{text.id}'")
        self._log("away", how, text)
        return text

    def put_back(self, text=None):
        if text := text or self._any(one for one in self._texts if one.put_back):
            text.put_back()
            text.put_back, text.expired = None, False
            self._log("back", "", text)

    def set_rule(self):
        setting = self.random.choice(["exclude_projects", "isolate_projects"])
        self.rules = {} if self.rules else {setting: self.random.choice(PROJECTS)}
        self.diary.append(f"rules {self.rules}")

    def judge(self):
        if row := self._any(one for one in self._insights() if one["state"] == "open"):
            verdict = self.random.choice(["useful", "dismissed"])
            self.user.judge(row, verdict)
            self.verdicts[row["id"]] = verdict, _problems_in(row)
            if verdict == "dismissed":
                self.dismissals.append((row, {one["id"] for one in self._insights()}, self.rules))
            self.diary.append(f"{verdict} {row['id']} {row['insight_text']}")

    def answer(self):
        asked = self.db.rows(
            "SELECT * FROM rumen_questions WHERE state = 'open' AND rule IS NULL ORDER BY question"
        )
        if row := self._any(asked):
            self.user.answer(row, words := f"Yes, as of deed {len(self.diary)}.")
            self.answers[row["id"]] = words, _problems_in(row)
            self.diary.append(f"answer {row['id']} {row['question']}")

    def decide(self):
        """Accept, reword or reject a rule, perhaps one that was decided before."""
        if rule := self._any(rule for rule in self.user.rules() if rule.line):
            deed = self.random.choice(["accept", "reword", "reject"])
            line = f"Use the project's own tools, as of deed {len(self.diary)}." if deed == "reword" else None
            decided = self.user.reject(rule) if deed == "reject" else self.user.accept(rule, line)
            self.decisions[rule.id] = decided, {other.id for other in self.user.rules()}
            self.diary.append(f"{deed} {rule.id} {decided.line} for {decided.projects}")

    # The nights

    def run(self):
        """New sessions are dated in the past, so only a night with none keeps the usual window."""
        lookback, self._has_news = "all" if self._has_news else None, False
        self.diary.append(f"run {lookback}")
        report = self.db.run(sources=[f"claude-code:{self.folder}"], lookback=lookback, **self.rules)
        assert report.ok, report.errors
        self.check_what_was_said()
        self.check_rules()
        self.check_dismissals()
        self.check_privacy()

    def one_night_without(self):
        """A store that is back as it was has its insights and rules back."""
        before, rules = self.db.rows(SHOWN), self.rules
        if self.random.random() < 0.3:
            self.diary.append("the store is empty")
            restore = self._move(memory_items="true")
            self.db.run(sources=[f"claude-code:{self.folder}"], **rules)
            restore()
        elif text := self.take_away():
            self.run()
            self.put_back(text)
        self.run()
        after = self.db.rows(SHOWN)
        assert not (lost := [row for row in before if row not in after]), f"not back: {lost}"

    def check_what_was_said(self):
        for row in self._insights():
            verdict, problems = self.verdicts.get(row["id"], (None, None))
            assert self.user.show(row).verdict == verdict, f"a verdict was lost or made up: {row}"
            assert not verdict or _problems_in(row) <= problems, f"a verdict moved: {row}"
        asked = {row["id"]: row for row in self.db.questions()}
        assert {id_ for id_, row in asked.items() if row["answer"] and not row["rule"]} == set(self.answers)
        for id_, (words, problems) in self.answers.items():
            assert asked[id_]["answer"] == words
            assert _problems_in(asked[id_]) <= problems, f"an answer moved: {asked[id_]}"
        assert set(self.verdicts) <= {row["id"] for row in self._insights()}

    def check_rules(self):
        rules = {rule.id: rule for rule in self.user.rules()}
        assert {id_ for id_, rule in rules.items() if rule.state != "proposed"} == set(self.decisions)
        for id_, (decided, known_then) in self.decisions.items():
            assert rules[id_].state == decided.state, f"a decision changed: {rules[id_]}"
            if decided.accepted:
                assert (rules[id_].line, rules[id_].projects) == (decided.line, decided.projects)
            for rule in rules.values():
                again = set(rule.keys) & set(decided.keys) and set(rule.projects) & set(decided.projects)
                assert not again or rule.id in known_then, f"{id_} is proposed again as {rule}"
        unbacked = [rule for rule in rules.values() if rule.state == "proposed" and rule.sessions < 3]
        assert not unbacked, f"a proposal outlived its evidence: {unbacked}"

    def check_dismissals(self):
        still_open = [row for row in self._insights() if row["state"] == "open"]
        sessions = [row["session_id"] for row in still_open if row["session_id"]]
        assert len(sessions) == len(set(sessions)), "a session has two open insights"
        for dismissed, known_then, rules in self.dismissals:
            for row in (one for one in still_open if one["id"] not in known_then):
                if dismissed["kind"] == "recurring":
                    # An isolated project's problems are its own.
                    apart = "isolate_projects" in {*rules, *self.rules}
                    again = (
                        not apart
                        and row["kind"] == "recurring"
                        and _problems_in(row) == _problems_in(dismissed)
                    )
                else:
                    here = row["kind"] == "prior_art" and row["projects"][0] == dismissed["projects"][0]
                    again = here and set(row["source_memory_ids"]) & set(dismissed["source_memory_ids"])
                assert not again, f"{dismissed['id']} is open again as {row['id']}: {row['insight_text']}"

    def check_privacy(self):
        cached = (one for one in Path(cache_folder(self.db.url)).rglob("*") if one.is_file())
        places = {"the ledger": self.db.ledger_text(), **{f: f.read_text("latin-1") for f in cached}}
        gone = [
            one.mark
            for one in self._texts
            if (one.put_back and not one.expired) or one.project == self.rules.get("exclude_projects")
        ]
        found = [(mark, at) for mark in gone + self.replaced_marks for at in places if mark in places[at]]
        assert not found, f"withdrawn text is still there: {found}"
        if isolated := self.rules.get("isolate_projects"):
            mixed = [row for row in self._insights() if isolated in row["projects"] and row["projects"][1:]]
            assert not mixed, f"an isolated project is related to another: {mixed}"

    # Bookkeeping

    @property
    def _texts(self):
        return [*self.notes, *self.sessions, *self.transcripts]

    def _insights(self):
        return self.db.rows("SELECT * FROM rumen_insights ORDER BY insight_text, created_at")

    def _mark(self):
        return f"zq{next(self._numbers):04}x"

    def _text(self, kind):
        kind.append(Text(self._mark(), self.random.choice(PROJECTS)))
        self._has_news = True
        return kind[-1]

    def _any(self, some):
        return self.random.choice(list(some) or [None])

    def _write(self, transcript):
        os.utime(transcript.chat.write(self.folder), (transcript.chat.time.timestamp(),) * 2)

    def _move(self, **rows_by_table):
        """Take rows out of their tables. Returns the function that puts them back."""
        move = "WITH moved AS (DELETE FROM {} WHERE {} RETURNING *) INSERT INTO {} TABLE moved RETURNING id"
        taken = {
            table: [row["id"] for row in self.db.rows(move.format(table, which, f"{table}_aside"))]
            for table, which in rows_by_table.items()
        }
        return lambda: [
            self.db.execute(move.format(f"{table}_aside", "id = ANY(%s)", table), [ids])
            for table, ids in taken.items()
        ]

    def _log(self, deed, detail, text):
        self.diary.append(f"{deed} {detail} {text.mark} in {text.project}, {self._age:.1f} days ago")


def _problems_in(row):
    """The problems that an insight or a question speaks of."""
    if WITHDRAWN in (row.get("insight_text"), row.get("question")):
        return set()
    said = str([row[column] for column in ("subject", "evidence")])
    return {word for word in (*STATED, *FAILURES) if word in said}
