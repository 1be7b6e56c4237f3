"""0.2.0 stored a rule with a name, and a map from places to names. Now it has one repository, or none."""

import json
import uuid

import pytest

from tests.support.command_line import cli
from tests.support.database import ago
from tests.support.transcripts import repository
from tests.wiring.support import Machine, start, told

LINE = "Deploy with `make ship`."


@pytest.fixture
def upgraded(make_db, tmp_path, monkeypatch):
    def from_places(places):
        db = make_db(migrated=False)
        script = db.cli("migrate", "--sql").out
        db.execute(script[: script.rindex("DO $step$", 0, script.index("AS is_contested"))] + "COMMIT")
        job = {"triggered_by": "manual", "status": "done", "version": "0.2.0", "started_at": ago(hours=1)}
        stored = {str(place): name for place, name in places.items()}
        db.insert("rumen_jobs", **job, places=json.dumps({"projects": stored, "names": ["1a2b"]}))
        rule = {"line": LINE, "state": "accepted", "kind": "reminder", "author": "user", "projects": ["api"]}
        rule["decided_at"] = ago(days=1).isoformat()
        row = {"id": uuid.uuid4(), "kind": "make_rule", "state": "answered", "question": "A rule?"}
        row |= {"answer": "yes", "asked_at": ago(days=1), "answered_at": ago(days=1), "evidence": "[]"}
        db.insert("rumen_questions", **row, projects=["api"], rule=json.dumps(rule))
        db.execute(script)
        monkeypatch.setenv("RUMEN_DATABASE_URL", db.url)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        assert cli("refresh").code == 0
        return Machine(db, tmp_path)

    return from_places


def holders(*folders):
    return [folder for folder in folders if LINE in told(start(folder))]


@pytest.mark.parametrize("remote", ["git@example.com:acme/api.git", None])
def test_a_rule_goes_to_its_repository_and_follows_it(upgraded, tmp_path, remote):
    ours, scratch = repository(tmp_path / "acme/api", remote), repository(tmp_path / "scratch/api")
    ann = upgraded({ours: "api", **({"remote:acme/api": "api"} if remote else {})})
    assert holders(ours, scratch) == [ours]
    assert cli("status", "--json", cwd=scratch).json["unplaced"] == {}
    ann.meet(folder=scratch)
    ann.run()
    moved = ours.rename(tmp_path / "hub")
    assert holders(moved, scratch) == [moved]


@pytest.mark.parametrize("names", [("acme/api", "globex/api"), ("acme/api", "api"), ("api", "api")])
@pytest.mark.parametrize("has_remotes", [True, False])
def test_a_name_that_several_bear_is_nobodys_until_the_user_says(upgraded, tmp_path, names, has_remotes):
    paths = ("acme/api", "globex/api")
    folders = [repository(tmp_path / path, has_remotes and f"example.com:{path}") for path in paths]
    remotes = {f"remote:{path}": name for path, name in zip(paths, names, strict=True) if has_remotes}
    ann = upgraded(dict(zip(folders, names, strict=True)) | remotes)
    assert holders(*folders) == []
    ann.meet(folder=folders[1])
    ann.run()
    assert holders(*folders) == []
    for folder in (tmp_path, *folders):
        assert "rules move api" in " ".join(cli("status", cwd=folder).out.split())
    assert cli("rules", "move", "api", cwd=folders[0]).code == 0
    ann.run()
    assert holders(*folders) == folders[:1]
    assert cli("status", "--json", cwd=folders[1]).json["unplaced"] == {}


def test_a_rule_whose_folder_is_gone_keeps_its_name_and_path(upgraded, tmp_path):
    ann = upgraded({tmp_path / "acme/api": "api", "name:api": "api"})
    ann.meet(folder=(namesake := repository(tmp_path / "scratch/api")))
    ann.run()
    assert [rule["projects"] for rule in cli("rules", "--project", "api", "--json").json["rules"]] == [
        ["api"]
    ]
    assert holders(namesake, back := repository(tmp_path / "acme/api")) == [back]
