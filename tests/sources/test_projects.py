"""A project is a repository, and a privacy setting reaches all of it."""

import pytest

from rumen.checkouts import checkout_of, flattened, project_name, repository_of
from rumen.identity import project_at
from rumen.projects import ProjectRules
from rumen.sources.places import NameGuesser
from tests.sources.chats import called, framed, said, write_rollout
from tests.sources.samples import ago, uid
from tests.support.transcripts import Chat, git, library_of, repository

CODE = "/home/ann/code"


def at(folder, pushed=None, pull_request=None, **every_row):
    chat = Chat(folder, **every_row).user("Go.")
    if pushed:
        chat.ran("git push", f"To github.com:{pushed}.git\n   1a..2b  main -> main")
    if pull_request:
        chat.ran("gh pr create").rows.append({"type": "pr-link", "prRepository": pull_request})
    return chat


@pytest.fixture
def projects(tmp_path):
    def of(*chats, **settings):
        with library_of(tmp_path / "projects", *chats, **settings) as library:
            found = {ref.key: ref.project for ref in library.list_sessions(None)}
            assert {(m.session_key, m.project) for m in library.memories(100)} == set(found.items())
        return [found.get(chat.id, "hidden") for chat in chats]

    return of


@pytest.mark.parametrize(
    "remote",
    [
        "git@github.com:acme/shop.git",
        "https://ann:s3cret@example.org/acme/shop/",
        "ssh://git@example.org:2222/group/acme/shop.git",
        "https://dev.azure.com/org/acme/_git/shop",
        "acme/shop",
    ],
)
def test_a_remote_is_known_in_any_spelling(remote):
    assert repository_of(remote) == "acme/shop"


@pytest.mark.parametrize(
    "folder",
    [
        f"{CODE}/shop/.claude/worktrees/keen-fox/api",
        f"{CODE}/shop/.worktrees/fix",
        f"{CODE}/shop.worktrees/fix",
        f"{CODE}/shop__worktrees/fix",
        "/home/ann/conductor/workspaces/shop/lima",
        "/home/ann/.codex/worktrees/1a2b/shop",
        "/home/ann/.cursor/worktrees/shop/xyz",
        "/home/ann/.claude-worktrees/shop/keen-fox",
        "/home/ann/worktrees/shop/fix",
        "d:\\src\\shop\\.claude\\worktrees\\keen-fox",
        "/home/ann/elsewhere/shop",
    ],
)
def test_a_worktree_or_clone_that_is_gone_is_known_by_its_path(projects, folder):
    assert projects(at(f"{CODE}/shop"), at(folder)) == ["shop", "shop"]


def test_gits_files_join_subfolders_worktrees_and_clones(projects, tmp_path):
    main = repository(tmp_path / "work", "git@example.org:acme/shop.git")
    git(main, "worktree", "add", tmp_path / "hotfix")
    clone = repository(tmp_path / "second", "https://example.org/Acme/shop")
    git(tmp_path, "clone", main, "local")
    folders = (main, main / "removed" / "since", tmp_path / "hotfix", clone, tmp_path / "local")
    assert projects(*map(at, folders)) == ["shop"] * 5
    assert checkout_of(str(tmp_path / "hotfix")).root == str(main)


def test_a_repository_of_dotfiles_claims_nothing_below_it(projects, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := repository(tmp_path / "ann")))
    assert projects(at(home / "notes")) == ["notes"]


def test_namesakes_are_two_projects(projects, tmp_path):
    on_disk = [at(repository(tmp_path / owner / "shop")) for owner in ("work", "hobby")]
    gone = [at(f"{CODE}/{n}/blog", pull_request=f"{owner}/blog") for n, owner in enumerate(("acme", "ann"))]
    common = [at(f"{CODE}/{owner}/backend") for owner in ("a", "b")]
    assert projects(*on_disk, *gone, *common) == [
        "work/shop",
        "hobby/shop",
        "acme/blog",
        "ann/blog",
        "a/backend",
        "b/backend",
    ]


def test_recorded_remotes_join_clones_and_a_renamed_repository_but_not_a_dependency(projects):
    renamed = [at(f"{CODE}/shop", "acme/store", "acme/shop") for _ in range(2)]
    helped = at(f"{CODE}/shop").ran("cd ../lib && git push", "To github.com:acme/lib.git")
    chats = (*renamed, helped, at(f"{CODE}/old", "acme/store"), at(f"{CODE}/lib", "acme/lib"))
    assert projects(*chats) == ["shop", "shop", "shop", "shop", "lib"]


def test_a_folder_that_is_gone_belongs_to_a_repository_above_it_but_not_to_a_plain_folder(projects):
    chats = (
        at(CODE, gitBranch="HEAD"),
        at(f"{CODE}/shop", gitBranch="main"),
        at(f"{CODE}/shop/packages/api"),
    )
    assert projects(*chats, at(f"{CODE}/shop/vendor/lib", "acme/lib")) == ["code", "shop", "shop", "lib"]


@pytest.mark.parametrize(
    "name", ["Secret-Client", "clients", "clients/secret-client", "portal", "acme/portal"]
)
def test_a_privacy_name_reaches_subfolders_and_worktrees(projects, tmp_path, name):
    main = repository(tmp_path / "clients" / "secret-client", "git@example.org:acme/portal.git")
    git(main, "worktree", "add", tmp_path / "hotfix")
    chats = (at(main), at(main / "api"), at(tmp_path / "hotfix"), at(f"{CODE}/secret-client-docs"))
    assert projects(*chats, exclude_projects=[name]) == [*["hidden"] * 3, "secret-client-docs"]
    *inside, outside = projects(*chats, isolate_projects=[name])
    assert len(set(inside)) == 1
    assert not ProjectRules(isolated=[name]).may_relate(inside[0], outside)


def test_what_a_folders_own_name_hid_stays_hidden(projects):
    chats = (
        at(f"{CODE}/shop", gitBranch="main"),
        at(f"{CODE}/shop/payroll"),
        at("/home/ann/conductor/workspaces/shop/lima"),
    )
    assert projects(*chats, exclude_projects=["payroll", "lima"]) == ["shop", "hidden", "hidden"]
    assert projects(*chats, isolate_projects=["shop", "payroll", "lima"]) == ["shop", "payroll", "lima"]
    assert projects(*chats, project_aliases={"payroll": "hr"}, exclude_projects=["HR"]) == [
        "shop",
        "hidden",
        "shop",
    ]


def test_projects_below_one_isolated_folder_stay_apart(projects):
    names = projects(
        at("/home/ann/clients/acme"), at("/home/ann/clients/globex"), isolate_projects=["clients"]
    )
    assert not ProjectRules(isolated=["clients"]).may_relate(*names)


def test_a_folders_name_works_in_aliases_and_flags(projects, tmp_path):
    chats = (at(f"{CODE}/work", "acme/shop"), at(f"{CODE}/work/api"), at(f"{CODE}/blog"))
    assert projects(*chats, project_aliases={"work": "store"}) == ["store", "store", "blog"]
    assert projects(*chats, project_aliases={"blog": "work"}) == ["work"] * 3
    with library_of(tmp_path / "projects") as library:
        rules = library.policy
        assert library.unmatched(["work", "Shop", "api", "code", "shp"]) == ["shp"]
    assert rules.meant_by("work") == "shop"
    assert set(rules.names("work")) == set(rules.names("shop")) == {"shop"}


@pytest.mark.parametrize(
    "folder",
    [
        *("shop/.trees/x", "shop/.worktrees/x", "shop/.claude/worktrees/x", "shop-worktrees/x"),
        *("conductor/workspaces/shop/x", ".codex/worktrees/1a2b/shop"),
        *(".any/worktrees/shop/fix-the-cart", ".config/any/worktrees/shop/x"),
    ],
)
def test_a_worktree_is_one_project_to_transcripts_siblings_mnestra_and_the_hook(projects, folder):
    path = f"/home/ann/{folder}"
    assert projects(at(path)) == ["shop"]
    assert project_name(path) == "shop"
    assert NameGuesser([], []).name(flattened(folder)) == "shop"
    assert project_at(path, checkout_of(path), {"name:shop": "shop"}.get) == "shop"


@pytest.mark.parametrize(
    ("worktree", "name"),
    [
        ("-any-worktrees-kiosk-new-coupons", "acme-kiosk"),
        ("-any-worktrees-kiosk-admin-new-coupons", "kiosk-admin"),
        ("-codex-worktrees-1a2b-kiosk", "acme-kiosk"),
        ("anytool-worktrees-kiosk-x", "acme-kiosk"),
        ("code-worktrees-kiosk-x", "acme-kiosk"),
        ("code-blog--claude-worktrees-kiosk-news", "blog"),
    ],
)
def test_a_flattened_worktree_finds_its_checkout_by_the_end_of_that_path(worktree, name):
    assert NameGuesser([], ["git-acme-kiosk", "code-kiosk-admin", worktree]).name(worktree) == name


@pytest.mark.parametrize("setting", ["exclude_projects", "isolate_projects"])
@pytest.mark.parametrize("name", ["bank", "acme/vault"])
def test_a_session_that_enters_a_guarded_project_is_hidden(projects, tmp_path, setting, name):
    bank = repository(tmp_path / "bank", "git@example.org:acme/vault.git")
    moves, by_cd, edits, delegates, stays = (at(tmp_path / "shop", gitBranch="main") for _ in range(5))
    moves.user("Here now.", cwd=f"{bank}/api")
    by_cd.ran("make && cd '../bank' && make")
    edits.tool("Edit", {"file_path": f"{bank}/a.py"}, "ok")
    Chat(bank, isSidechain=True, sessionId=delegates.id).ran("ls").write(tmp_path / "projects" / "subagents")
    stays.ran("cd bank").tool("Edit", {"file_path": "bank/a.py"}, "ok")
    *entered, outside, inside = projects(
        moves,
        by_cd,
        edits,
        delegates,
        stays,
        at(bank).user("Deeper.", cwd=f"{bank}/api"),
        **{setting: [name]},
    )
    assert (entered, outside) == (["hidden"] * 4, "shop")
    assert (inside == "hidden") == (setting == "exclude_projects")


def test_so_is_a_codex_session_that_ran_a_command_there(tmp_path):
    ran = called("exec_command", {"cmd": "ls", "workdir": f"{CODE}/bank"}, framed("", "exited with code 0"))
    write_rollout(tmp_path, uid(1), ago(1), said("user", "Go."), *ran)
    for excluded, shown in (("bank", 0), ("blog", 1)):
        with library_of(tmp_path, sources=[f"codex:{tmp_path}"], exclude_projects=[excluded]) as library:
            assert len(list(library.records())) == shown


PATHS = {
    "-home-ann-code-shop": "shop",
    "-home-ann-code-shop--claude-worktrees-keen-fox": "shop",
    "-home-ann-conductor-workspaces-shop-lima": "shop",
    "-home-ann-conductor-workspaces-shop-san-jose-v1": "shop",
    "-home-ann--codex-worktrees-1a2b-shop": "shop",
    "-home-ann-Documents-GitHub-tax-report": "tax-report",
    "-home-ann-old-stuff-tax-report": "tax-report",
    "-home-ann-code-my-site": "my_site",
    "D--blog": "blog",
    "-home-ann-code": "global",
    "-home-ann": "global",
}


def test_a_session_in_global_and_its_memories_take_their_project_from_the_transcripts_path(db, tmp_path):
    db.memory("A note.", "my_site")
    for folder in PATHS:
        db.session(
            "[user] Go.",
            "global",
            session_id=folder,
            transcript_path=f"/home/ann/.claude/projects/{folder}/1.jsonl",
        )
    with library_of(tmp_path, db=db, sources=[]) as library:
        assert {ref.key: ref.project for ref in library.list_sessions(None)} == PATHS
        assert {m.session_key: m.project for m in library.memories(100) if m.session_key} == PATHS
    for hidden, left in (("Shop", 6), ("global", 0), ("old.stuff", 10)):
        with library_of(tmp_path, db=db, sources=[], exclude_projects=[hidden]) as library:
            assert len(library.list_sessions(None)) == len(list(library.memories(100))) - 1 == left
    with library_of(tmp_path, db=db, sources=[], isolate_projects=["global"]) as library:
        assert all(library.policy.is_isolated(ref.project) for ref in library.list_sessions(None))
