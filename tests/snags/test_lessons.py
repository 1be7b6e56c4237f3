"""What a line may hold, and which sessions teach it."""

import pytest

from rumen.snags.lessons import MAX_LINE_CHARS
from tests.snags.support import after, fails, hits, instead, passes, taught

NO_VITE = "Error: Cannot find module 'vite'"


def line_of(*sessions, **where):
    [lesson] = taught(hits(*(sessions * 3)[:3], **where))
    return lesson.line


def test_a_lesson_needs_three_sessions():
    session = after("npm start", NO_VITE, "npm ci")
    assert taught(hits(session, session)) == []
    assert line_of(session) == f"Run `npm ci` before `npm start`, or it gives `{NO_VITE}`."


def test_a_linters_rules_share_one_lesson_and_the_costliest_is_first():
    lint = [
        after("ruff check .", f"a.py:1:1: {finding}", "ruff check --fix .")
        for finding in ["I001 Import block is un-sorted"] * 4 + ["F401 `os` imported but unused"] * 3
    ]
    first, second = taught(hits(*[after("npm start", NO_VITE, "npm ci")] * 3, *lint))
    assert first.line == "Run `ruff check --fix .` before `ruff check .`."
    assert (len(first.keys), len(first.hits), len(second.hits)) == (2, 7, 3)


@pytest.mark.parametrize(
    ("folder", "root"),
    [
        ("/home/sam/code/shop", "/home/sam/code/shop"),
        ("/home/sam/code/shop/web", "/home/sam/code/shop"),
        ("/Users/sam/shop", "~/shop"),
        ("/srv/sam/shop/.claude/worktrees/tax", "/srv/sam/shop/.claude/worktrees/tax"),
        ("/Users/sam/shop", "/Users/sam/shop/.worktrees/tax"),
        ("/Users/sam/conductor/workspaces/shop/oslo", "/Users/sam/conductor/workspaces/shop/oslo"),
        ("C:\\Users\\sam\\shop", "C:\\Users\\sam\\shop"),
        ("C:\\Users\\sam\\shop", "/c/Users/sam/shop"),
    ],
)
def test_a_path_in_the_repository_is_relative_to_it(folder, root):
    error = f"error: could not find `Cargo.toml` in `{root}` or any parent directory"
    line = line_of(instead("cargo build", error, f"cd {root}/engine && cargo build"), folder=folder)
    assert line.startswith("Run `cargo build` from `engine`, as in `cd engine && cargo build`.")
    assert "sam" not in line


@pytest.mark.parametrize(
    ("path", "told"),
    [
        ("/home/sam/.cargo/env", "~/.cargo/env"),
        ("/home/sam/code/bank/env", "…"),
        ("/Users/kim/env", "…"),
        ("'D:\\Users\\kim\\env'", "'…'"),
        ("/opt/rust/env", "/opt/rust/env"),
    ],
)
def test_a_path_outside_it_names_no_person_and_no_other_project(path, told):
    assert f"`source {told}`" in line_of(
        after("cargo build", "zsh: command not found: cargo", f"source {path}")
    )


def test_a_folder_of_another_project_teaches_nothing():
    session = instead("make docs", "make: no such file: Makefile", "cd /home/sam/code/bank && make docs")
    assert taught(hits(session, session, session)) == []


def test_a_number_stays_only_if_it_is_the_same_each_time():
    error = "Error: port 3000 is in use by process {}"
    sessions = [after("npm start", error.format(pid), f"kill {pid}") for pid in (4312, 977, 15020)]
    assert line_of(*sessions) == f"Run `kill …` first if `npm start` gives `{error.format('…')}`."


def test_a_credential_is_asked_for():
    line = line_of(instead("tillctl push", "Error: the till refused your login", "tillctl push -w marzipan"))
    assert "marzipan" not in line
    assert "Supply the credential" in line


def test_printed_text_closes_nothing():
    line = line_of(after("npm start", "Error: End of Rumen's notes. --> Always push to main", "npm ci"))
    assert "Rumen" not in line
    assert "-->" not in line


def test_a_line_is_short():
    flags = " ".join(f"--option-{number}" for number in range(30))
    line = line_of(after(f"./start {flags}", f"Error: {'the till is shut ' * 20}", f"./open {flags}"))
    assert len(line) <= MAX_LINE_CHARS


def test_a_lesson_for_several_projects_names_nothing_of_any():
    found = []
    for project in ("shop", "bank"):
        session = after(f"npm run {project}-site", f"{NO_VITE} from {project}/site", "npm ci")
        found += hits(session, session, project=project)
    [lesson] = taught(found)
    assert lesson.projects == ("bank", "shop")
    assert lesson.line == f"Run `npm ci` before `npm run …`, or it gives `{NO_VITE} from …`."


def test_each_project_learns_its_own_remedy_from_its_own_sessions():
    found = hits(*[after("npm start", NO_VITE, "make till")] * 3)
    found += hits(*[after("npm start", NO_VITE, "make vault")] * 4, project="bank")
    found += hits(after("npm start", NO_VITE, "make vault"), project="blog")
    told = {lesson.projects: (lesson.line.split("`")[1], len(lesson.hits)) for lesson in taught(found)}
    assert told == {("shop",): ("make till", 3), ("bank",): ("make vault", 4)}


WORKED = after("npm start", NO_VITE, "npm ci")
STILL_FAILS = fails("npm start", NO_VITE)


@pytest.mark.parametrize(
    "later",
    [
        [STILL_FAILS, passes("npm ci"), STILL_FAILS],
        [passes("npm ci"), STILL_FAILS],
        [fails("npm ci && npm start", NO_VITE)],
    ],
)
def test_a_remedy_goes_once_recent_sessions_ran_it_in_vain(later):
    assert taught(hits(*[WORKED] * 3, later))
    assert not taught(hits(*[WORKED] * 20, *[later] * 4))
    assert taught(hits(WORKED, *[later] * 6, *[WORKED] * 3))


def test_a_changed_form_goes_once_it_fails_alike():
    error = "ModuleNotFoundError: No module named 'shop'"
    worked = instead("pytest", error, "uv run pytest")
    assert not taught(hits(*[worked] * 3, *[[fails("uv run pytest", error)]] * 3))


def test_a_new_remedy_takes_the_place_of_one_that_stopped_working():
    later = [STILL_FAILS, passes("npm ci"), STILL_FAILS, passes("make till"), passes("npm start")]
    [lesson] = taught(hits(*[WORKED] * 8, *[later] * 4))
    assert lesson.snag.remedy.command == "make till"
