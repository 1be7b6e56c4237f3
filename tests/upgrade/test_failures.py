"""A failure's key is stored data: a rule that 0.2.0 accepted still answers it, also without transcripts."""

import json
from pathlib import Path

import pytest

from rumen.folders import data_home
from tests.support.transcripts import Chat
from tests.upgrade.releases import restore
from tests.wiring.support import told

RECORD = Path(__file__).parent / "0.2.0" / "failures.json"
THEN = json.loads(RECORD.read_text())
KEPT = ("id", "line", "state", "kind", "author", "projects", "sessions")
UNDOCUMENTED = {"keys", "written", "watchwords"}


@pytest.mark.parametrize("expired", [False, True], ids=["transcripts kept", "transcripts expired"])
def test_each_accepted_rule_still_answers_its_failure(make_db, tmp_path, monkeypatch, expired):
    db, folder = make_db("empty", migrated=False), tmp_path / "projects"
    monkeypatch.setenv("RUMEN_DATABASE_URL", db.url)
    for kind in ("cache", "data"):
        monkeypatch.setenv(f"XDG_{kind.upper()}_HOME", str(tmp_path / kind))
    Path(data_home()).mkdir(parents=True)
    Path(data_home(), "machine-id").write_text(THEN["machine"])
    source = restore(db, RECORD, folder)
    if expired:
        for name in THEN["transcripts"]:
            (folder / name).unlink()
    Chat("/home/ann/code/till").user("Tidy up the receipts.").write(folder)

    assert db.cli("migrate").code == 0
    assert db.run(sources=[source], lookback="all").ok

    for answer in THEN["answers"]:
        assert answer["line"] in told(answer["event"])
    now = {rule["id"]: rule for rule in db.cli("rules", "--all-projects", "--json").json["rules"]}
    for rule in THEN["rules"]:
        assert [now[rule["id"]][key] for key in KEPT] == [rule[key] for key in KEPT]
        assert set(rule) - UNDOCUMENTED <= set(now[rule["id"]])
