"""A rule belongs to a repository, whatever its name, remote and folder, and no other repository gets it."""

import shutil

import pytest

from rumen.identity import address_of
from tests.support.command_line import cli
from tests.support.transcripts import git, repository
from tests.wiring.conftest import machine  # noqa: F401 - a fixture
from tests.wiring.support import PYTHON, failure, start, told

ACME = "git@example.com:acme/api.git"
LINE = "Deploy with `make ship`."


@pytest.fixture
def ann(machine):  # noqa: F811
    return machine


def rules(folder, *words):
    return cli("rules", *words, "--json", cwd=folder).json["rules"]


def has_it(folder):
    answers = {LINE in told(start(folder)), LINE in told(failure(PYTHON, folder))}
    (answer,) = answers | {LINE in cli("rules", cwd=folder).out}
    return answer


def with_a_rule(ann, folder, remote):
    ann.files = ann.meet(PYTHON, repository(folder, remote))
    ann.run()
    assert cli("rules", "accept", rules(folder)[0]["id"], "--line", LINE).code == 0
    return folder


def set_url(remote):
    return lambda ours: git(ours, "remote", "set-url", "origin", remote) or ours


def cloned(ours):
    git(ours.parent, "clone", ours, "second")
    return ours.parent / "second"


CHANGES = {
    "renamed": (ACME, set_url("git@example.com:acme/gateway.git")),
    "transferred": (ACME, set_url("https://example.org/initech/api")),
    "first remote": (None, lambda ours: git(ours, "remote", "add", "origin", "x.org:acme/hub") or ours),
    "remote removed": (ACME, lambda ours: git(ours, "remote", "remove", "origin") or ours),
    "moved": (None, lambda ours: ours.rename(ours.with_name("hub"))),
    "copied": (None, lambda ours: shutil.copytree(ours, ours.with_name("copy"))),
    "cloned": (None, cloned),
    "over https": (ACME, lambda ours: repository(ours.with_name("b"), "https://example.com/Acme/api")),
    "by an ssh alias": (ACME, lambda ours: repository(ours.with_name("b"), "git@work:acme/api")),
    "cloned afresh": (ACME, lambda ours: shutil.rmtree(ours) or repository(ours, ACME)),
}


@pytest.mark.parametrize(("remote", "change"), CHANGES.values(), ids=CHANGES)
def test_a_rule_stays_with_its_repository(ann, tmp_path, remote, change):
    now = change(with_a_rule(ann, tmp_path / "acme/api", remote))
    assert has_it(now)
    ann.meet(PYTHON, now)
    ann.run()
    assert has_it(now)
    assert [(rule["projects"], rule["sessions"]) for rule in rules(now)] == [(["api"], 6)]


@pytest.mark.parametrize(
    ("remote", "folder", "other_remote"),
    [
        (ACME, "globex/api", "git@example.com:globex/api.git"),
        (ACME, "globex/api", "git@example.org:acme/api.git"),
        (ACME, "scratch/api", None),
        (None, "scratch/api", None),
        (ACME, "acme/api", "git@example.com:globex/api.git"),
        (None, "acme/api", None),
    ],
)
def test_another_repository_neither_gets_a_rule_nor_takes_it(ann, tmp_path, remote, folder, other_remote):
    ours = with_a_rule(ann, tmp_path / "acme/api", remote)
    if tmp_path / folder == ours:
        ours = ours.rename(tmp_path / "archived")
    theirs = repository(tmp_path / folder, other_remote)
    assert not has_it(theirs)
    ann.meet(PYTHON, theirs, sessions=4)
    ann.run()
    assert [(rule["state"], rule["sessions"]) for rule in rules(ours)] == [("accepted", 3)]
    for file in ann.files:
        file.unlink()
    ann.run()
    assert (has_it(ours), has_it(theirs)) == (True, False)
    assert [(rule["state"], rule["sessions"]) for rule in rules(theirs)] == [("proposed", 4)]
    assert LINE not in cli("digest", cwd=theirs, env={"RUMEN_SOURCES": ann.source}).out


def test_a_lookup_calls_each_repository_by_its_lasting_name(ann, tmp_path):
    set_url("git@example.com:acme/gateway.git")(with_a_rule(ann, tmp_path / "api", ACME))
    found = cli("related", PYTHON.error, "--json", env={"RUMEN_SOURCES": ann.source}).json["matches"]
    assert {match["project"] for match in found} == {"api"}


def test_a_plain_folder_of_the_same_name_is_another_project(ann, tmp_path):
    ours = with_a_rule(ann, tmp_path / "code/shop", None)
    (notes := tmp_path / "notes/shop").mkdir(parents=True)
    ann.meet(PYTHON, notes)
    ann.run()
    assert (rules(ours)[0]["sessions"], has_it(notes)) == (3, False)


def test_a_rejection_that_lost_its_evidence_silences_no_namesake(ann, tmp_path):
    ours = with_a_rule(ann, tmp_path / "acme/api", ACME)
    cli("rules", "reject", rules(ours)[0]["id"])
    for file in ann.files:
        file.unlink()
    ann.meet(PYTHON._replace(error="no such file"), ours, sessions=1)
    ann.run()
    ann.meet(PYTHON, theirs := repository(tmp_path / "globex/api"))
    ann.meet(PYTHON, ours)
    ann.run()
    assert (len(rules(ours)), len(rules(theirs))) == (0, 1)


def test_a_new_repository_at_the_old_address_gets_nothing_and_the_new_name_works_in_flags(ann, tmp_path):
    set_url("git@example.com:acme/gateway.git")(with_a_rule(ann, tmp_path / "api", ACME))
    ann.run()
    assert not has_it(repository(tmp_path / "new/api", ACME))
    assert [rule["line"] for rule in rules(tmp_path, "--project", "gateway")] == [LINE]


def test_rules_that_are_added_before_any_run_stay_apart(ann, tmp_path):
    folders = [repository(tmp_path / owner / "api") for owner in ("acme", "globex")]
    for folder in folders:
        cli("rules", "add", f"Ask {folder.parent.name}.", cwd=folder)
    for _ in ("before a run", "after one"):
        assert [[rule["line"] for rule in rules(one)] for one in folders] == [["Ask acme."], ["Ask globex."]]
        ann.meet(PYTHON, folders[1], sessions=1)
        ann.run()


def test_mnestras_one_name_joins_no_namesakes(ann, db, tmp_path, monkeypatch):
    ann.db = db
    monkeypatch.setenv("RUMEN_DATABASE_URL", db.url)
    ours = with_a_rule(ann, tmp_path / "acme/api", ACME)
    for file in ann.meet(PYTHON, theirs := repository(tmp_path / "globex/api", "x.org:globex/api")):
        ann.db.session("[user] Go.", "api", session_id=file.stem)
    ann.run()
    assert (has_it(ours), has_it(theirs)) == (True, False)


@pytest.mark.parametrize(
    "settings", [{"exclude_projects": ("acme",)}, {"isolate_projects": ("clients",)}], ids=str
)
def test_a_rule_is_still_its_repositorys_after_a_privacy_setting_came_and_went(ann, tmp_path, settings):
    ours = with_a_rule(ann, tmp_path / "clients/acme/api", ACME)
    ann.meet(PYTHON, theirs := repository(tmp_path / "globex/api"), sessions=1)
    ann.run(**settings)
    assert (LINE in told(start(ours))) == ("isolate_projects" in settings)
    ann.run()
    assert (has_it(ours), has_it(theirs)) == (True, False)


def test_a_worktree_of_a_separate_git_folder_has_the_rule(ann, tmp_path):
    git(tmp_path, "init", "--separate-git-dir", tmp_path / ".vault.git", vault := tmp_path / "vault")
    git(vault, "commit", "--allow-empty", "-m", "Start")
    git(vault, "worktree", "add", fix := tmp_path / "fix")
    ann.meet(PYTHON, vault, sessions=1)
    ann.meet(PYTHON, fix, sessions=2)
    ann.run()
    cli("rules", "accept", rules(vault)[0]["id"], "--line", LINE)
    assert (has_it(fix), rules(fix)[0]["projects"]) == (True, ["vault"])


@pytest.mark.parametrize(
    ("address", "remotes"),
    [
        (
            "github.com/acme/api",
            ["ssh://git@ssh.github.com:443/acme/api", "git@github.com-work:Acme/api"],
        ),
        ("example.org/a/team/api", ["https://ann:s3@cret@example.org/a/team/api/", "example.org:a/team/api"]),
        (
            "dev.azure.com/o/p/api",
            ["git@ssh.dev.azure.com:v3/o/p/api", "https://o@dev.azure.com/o/p/_git/api"],
        ),
    ],
)
def test_an_address_is_the_same_in_any_spelling(address, remotes):
    assert set(map(address_of, remotes)) == {address}
