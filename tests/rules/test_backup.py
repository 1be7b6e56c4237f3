"""An export carries every decision to another machine, and an import is untrusted."""

import json
import shutil

import pytest

from tests.support.command_line import cli
from tests.support.transcripts import repository
from tests.wiring.support import PYTHON, TIMEOUT, Machine, failure, start, told

REMOTE = "https://ann:hunter2@example.com/acme/shop.git"
CHECK = '{"before_command": ["git push"]}'
RULE = {
    "id": "0b0e7b1c-52a4-4f3c-9d55-0d4c6d1d8a11",
    "state": "accepted",
    "line": "Keep prices in cents.",
    "decided_at": "2026-01-05T10:00:00Z",
    "everywhere": True,
}


def rules(folder=None, *words):
    return cli("rules", "--json", *words, cwd=folder).json["rules"]


@pytest.fixture
def new_laptop(make_db, tmp_path, monkeypatch):
    def unpack():
        db = make_db("empty")
        monkeypatch.setenv("RUMEN_DATABASE_URL", db.url)
        return Machine(db, tmp_path / "new")

    return unpack


def test_decisions_reach_the_same_repository_on_a_new_laptop(machine, new_laptop, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "ann"))
    shop = repository(home / "shop", REMOTE)
    machine.meet(PYTHON, shop, said="A private thought.")
    machine.meet(TIMEOUT, shop)
    machine.run()
    for rule in rules(shop):
        cli(
            "rules",
            *(["edit", rule["id"], "Call python3."] if "mise" in rule["line"] else ["reject", rule["id"]]),
        )
    cli("rules", "add", "Ask before you push.", "--check", CHECK, "--enforce", cwd=shop)
    assert cli("rules", "export", "--output", file := tmp_path / "rules.json").code == 0
    assert not [word for word in (str(home), "hunter2", "private", PYTHON.error) if word in file.read_text()]
    assert cli("rules", "import", file, "--json").json["imported"] == []

    new = new_laptop()
    new.meet(TIMEOUT, namesake := repository(tmp_path / "new/theirs/shop"))
    new.run()
    assert cli("rules", "import", file).out.count("Enforced") == 1
    before = new.db.ledger_text()
    assert cli("rules", "import", file, "--json").json["unchanged"] == 3
    assert new.db.ledger_text() == before
    clone = repository(tmp_path / "new/till", "git@example.com:acme/shop")
    assert "python3" in told(failure(PYTHON, clone))
    assert told(start(namesake)) == ""
    new.meet(TIMEOUT, clone)
    new.run()
    assert {rule["line"]: rule["enforced"] for rule in rules(clone)} == {
        "Call python3.": False,
        "Ask before you push.": True,
    }
    assert [rule["state"] for rule in rules(namesake)] == ["proposed"]


def test_a_repository_with_no_remote_is_known_as_a_copy_or_else_named_by_the_user(
    machine, new_laptop, tmp_path
):
    cli("rules", "add", RULE["line"], cwd=(shop := repository(tmp_path / "shop")))
    exported = cli("rules", "export").out
    new_laptop()
    assert cli("rules", "import", "-", stdin=exported).code == 0
    assert RULE["line"] in told(start(shutil.copytree(shop, tmp_path / "copy")))
    shutil.rmtree(shop)
    assert told(start(repository(shop))) == ""
    assert cli("rules", "move", "shop", cwd=shop).code == 0
    assert RULE["line"] in told(start(shop))
    assert cli("rules", "import", "-", "--json", stdin=exported).json["imported"] == []
    cli("rules", "reject", rules(shop)[0]["id"])
    assert cli("rules", "import", "-", "--json", stdin=exported).json["imported"] == []


def _file(*changes):
    entries = [RULE | change for change in changes]
    return json.dumps({"rumen_rules": 1, "repositories": [], "rules": entries}, indent=1)


def test_the_later_decision_stands(machine):
    def state_after(**change):
        assert cli("rules", "import", "-", stdin=_file(change)).code == 0
        (rule,) = rules(None, "--state", "all")
        return rule["state"]

    assert state_after() == "accepted"
    assert state_after(state="replaced") == "replaced"
    assert state_after(decided_at="2026-01-06T10:00:00Z") == "accepted"
    cli("rules", "reject", RULE["id"])
    assert state_after(decided_at="2026-01-07T10:00:00Z") == "rejected"
    assert state_after(id=RULE["id"].replace("0b", "1c")) == "rejected"


@pytest.mark.parametrize("state", ["accepted", "rejected"])
def test_a_decision_for_one_project_leaves_the_same_words_elsewhere_alone(machine, tmp_path, state):
    shop, blog = (repository(tmp_path / name) for name in ("shop", "blog"))
    cli("rules", "import", "-", stdin=_file({}))
    later = {"id": RULE["id"].replace("0b", "1c"), "decided_at": "2026-02-01T10:00:00Z", "state": state}
    cli("rules", "import", "-", stdin=_file(later | {"everywhere": False, "projects": ["shop"]}))
    assert RULE["line"] in told(start(blog))
    cli("rules", "reject", RULE["id"])
    cli("rules", "add", RULE["line"], cwd=shop)
    assert (RULE["line"] in told(start(shop)), told(start(blog))) == (True, "")


def test_a_line_that_is_deleted_on_the_new_laptop_ends_there(machine, new_laptop, tmp_path):
    cli("rules", "add", RULE["line"], cwd=(shop := repository(tmp_path / "shop", REMOTE)))
    cli("rules", "--output", "NOTES.md", cwd=shop)
    assert "1 accepted rule" in cli("rules", "export", env={"RUMEN_EXCLUDE_PROJECTS": "shop"}).err
    exported = cli("rules", "export").out
    new_laptop()
    cli("rules", "import", "-", stdin=exported)
    assert RULE["line"] in told(start(shop))
    (shop / "NOTES.md").write_text((shop / "NOTES.md").read_text().replace("cents", "euros"))
    assert told(start(shop)) == ""


def test_a_bad_file_names_the_place_and_imports_nothing(machine, tmp_path):
    second = {"id": RULE["id"].replace("0b", "1c")}
    for text, place in [
        (_file({}, second | {"line": "Read @docs/secret.md."}), "rules[1].line"),
        (_file({}, second | {"line": ""}), "rules[1]"),
        (_file({}, second | {"enforced": True}), "rules[1]"),
        (_file({}, second | {"check": {"before_comand": ["ls"]}}), "rules[1].check"),
        (_file({}, second | {"decided_at": "2999-01-01T00:00:00Z"}), "rules[1].decided_at"),
        (_file({}, second | {"projects": ["a\x00b"]}), "rules[1].projects[0]"),
        (_file({}, second | {"line": "Half \ud800 a pair."}), "rules[1].line"),
        (_file({}, second | {"written_to": ["../x.md"]}), "rules[1].written_to[0]"),
        (_file({}, {}), "rules[1].id"),
        (_file({})[:-20], "line"),
        ("[" * 100_000, "nested"),
        ('{"rules": []}', "rumen_rules"),
    ]:
        result = cli("rules", "import", "-", stdin=text)
        assert (result.code, place in result.err) == (2, True), result
    assert rules() == []
    (file := tmp_path / "rules.json").write_text(_file({}), "utf-16", newline="\r\n")
    assert cli("rules", "import", file).code == 0


def test_edit_needs_words_or_a_terminal_and_delete_points_to_reject(machine):
    cli("rules", "import", "-", stdin=_file({}))
    assert [cli("rules", "edit", RULE["id"], *words).code for words in ([], [""], ["<!-- x"])] == [2, 2, 2]
    assert all("rules reject" in cli("rules", verb, RULE["id"]).err for verb in ("delete", "remove"))
    assert [rule["line"] for rule in rules()] == [RULE["line"]]
