"""Several machines on one ledger, and an agent's retention that changes."""

import shutil

import pytest

from tests.support.cases import POOL, STRANGER
from tests.support.database import ago
from tests.support.transcripts import Chat

SNAG = "command not found"


class Desk:
    """One path for transcripts, whichever machine stands there."""

    def __init__(self, db, folder, patch):
        self.db, self.folder, self.patch = db, folder, patch
        self.root = folder / "projects"
        self.machine = "laptop"
        patch.setenv("XDG_DATA_HOME", str(folder / "laptop-data"))
        Chat("/code/blog", 1).user(STRANGER).write(self.root)

    def switch_to(self, machine):
        self.root.rename(self.folder / self.machine)
        if (self.folder / machine).exists():
            (self.folder / machine).rename(self.root)
        else:
            Chat("/code/blog", 1).user("Tidy the menu.").write(self.root)
        self.machine = machine
        self.patch.setenv("XDG_DATA_HOME", str(self.folder / f"{machine}-data"))

    def snag(self, days, *, in_mnestra=False):
        chats = [Chat(days=days + n).user("Go on.").failed() for n in range(3)]
        chats = [chat.ran("brew install coreutils").ran("timeout 5 make") for chat in chats]
        for chat in chats if in_mnestra else ():
            self.db.session("[user] Go on.", session_id=chat.id, ended_at=chat.time, created_at=chat.time)
        return [chat.write(self.root) for chat in chats]

    def prose(self, days):
        Chat("/code/billing", 2).user(POOL.session).write(self.root)
        return Chat("/code/store", days).user(POOL.session).agent(POOL.memory).write(self.root)

    def run(self, **how):
        report = self.db.run(sources=[f"claude-code:{self.root}"], min_similarity=0.3, lookback="all", **how)
        assert report.ok, report.errors
        return report

    def stored(self):
        """Whether the snag and the prose are there."""
        texts = " ".join(row["insight_text"] for row in self.db.insights("recurring"))
        return SNAG in texts, POOL.fix in self.db.ledger_text()

    def keep_for(self, days):
        (self.folder / "settings.json").write_text(f'{{"cleanupPeriodDays": {days}}}')

    def as_an_earlier_release_stored_it(self):
        without = "regexp_replace({0}::text, '@[0-9a-f]{{12}}', '', 'g')::jsonb"
        for table, more in (("rumen_insights", ["snag_history"]), ("rumen_questions", [])):
            columns = ", ".join(f"{name} = {without.format(name)}" for name in ["subject", "evidence", *more])
            self.db.execute(f"UPDATE {table} SET {columns}")
        shutil.rmtree(self.folder / "laptop-data")


@pytest.fixture
def desk(db, tmp_path, monkeypatch):
    return Desk(db, tmp_path, monkeypatch)


def delete(files):
    for file in files:
        file.unlink()


@pytest.mark.parametrize("in_mnestra", [False, True])
def test_a_machine_judges_only_its_own_transcripts_to_be_gone(desk, in_mnestra):
    files = [*desk.snag(5, in_mnestra=in_mnestra), desk.prose(12)]
    desk.run()
    desk.switch_to("desktop")
    assert desk.run(redo=True).warnings == []
    assert desk.stored() == (True, True)
    desk.switch_to("laptop")
    delete(files)
    desk.run()
    assert desk.stored() == (False, False)


def test_a_copy_of_one_transcript_makes_a_machine_no_judge_of_the_others(desk):
    copied, *_ = desk.snag(5)
    desk.run()
    data = copied.read_bytes()
    desk.switch_to("desktop")
    copied.parent.mkdir()
    copied.write_bytes(data)
    desk.run()
    assert desk.stored()[0]


def test_rows_of_an_earlier_release_are_judged_by_the_machine_that_holds_some_of_their_transcripts(desk):
    files = [desk.snag(5)[0], desk.prose(12)]
    desk.run()
    desk.as_an_earlier_release_stored_it()
    desk.switch_to("desktop")
    desk.run()
    assert desk.stored() == (True, True)
    desk.switch_to("laptop")
    delete(files)
    desk.run()
    assert desk.stored() == (False, False)


@pytest.mark.parametrize("lose", ["as_an_earlier_release_stored_it", "data folder"])
def test_a_machine_with_a_new_id_takes_its_rows_over_and_counts_no_session_twice(desk, lose):
    files = [*desk.snag(5), desk.prose(12)]
    desk.run()
    shutil.rmtree(desk.folder / "laptop-data") if lose == "data folder" else getattr(desk, lose)()
    desk.run()
    assert [row["snag"]["sessions"] for row in desk.db.insights("recurring") if row["snag"]] == [3]
    delete([*files, *desk.root.glob("*billing/*")])
    desk.run()
    assert desk.stored() == (False, False)


@pytest.mark.parametrize("run_between", [False, True])
def test_what_has_expired_stays_expired_when_retention_is_lengthened(desk, run_between):
    files = [*desk.snag(35), desk.prose(40)]
    desk.run()
    delete(files)
    if run_between:
        desk.run()
    for days in (365, 999):
        desk.keep_for(days)
        assert desk.run().warnings == []
        assert desk.stored() == (True, True)


def test_an_old_transcript_that_outlived_the_shorter_retention_can_still_be_withdrawn(desk):
    files = [*desk.snag(35), desk.prose(40)]
    desk.run()
    desk.keep_for(365)
    desk.run()
    delete(files)
    desk.run()
    assert desk.stored() == (False, False)


@pytest.mark.parametrize(
    ("days", "elsewhere", "stays"),
    [(40, False, True), (3, True, True), (3, False, False)],
    ids=["expired", "on another machine", "deleted"],
)
def test_a_quote_that_mnestras_summary_lacks_follows_the_transcript(desk, days, elsewhere, stays):
    desk.db.memory(POOL.memory, created_at=ago(days=80))
    chat = Chat("/code/billing", days).user(POOL.session)
    desk.db.session("[user] Go on.", session_id=chat.id, ended_at=chat.time, created_at=chat.time)
    file = chat.write(desk.root)
    desk.keep_for(30)
    desk.run()
    (quote,) = (row["subject"]["quote"] for row in desk.db.insights())
    assert quote

    desk.switch_to("desktop") if elsewhere else file.unlink()
    desk.run()
    assert [(row["subject"] or {}).get("quote") == quote for row in desk.db.insights()].count(True) == stays
