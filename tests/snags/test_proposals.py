"""Rumen proposes one kind of rule: a command failed, a step was run, and the very same command passed."""

import pytest

from rumen.model.sessions import ToolCall
from tests.snags.support import SHOP, after, fails, passes, proposed

BUILD, ERROR, STEP = "pnpm build", "Error: the client did not initialize", "pnpm generate"
LINE = f"Run `{STEP}` before `{BUILD}`, or it gives `{ERROR}`."
FAILED, MENDED = fails(BUILD, ERROR), after(BUILD, ERROR, STEP)


@pytest.mark.parametrize(
    "session",
    [
        MENDED,
        [FAILED, passes(f"{STEP} 2>&1 | tail -3 && {BUILD} | tail")],
        [FAILED, passes("git status"), passes("make a"), FAILED, passes(STEP), passes(BUILD)],
    ],
)
def test_a_step_after_which_the_same_command_passed_is_proposed(session):
    assert proposed(*[session] * 3) == [LINE]
    assert proposed(*[session] * 2) == []


@pytest.mark.parametrize(
    "rest",
    [
        [passes(STEP), passes(f"{BUILD} --force")],
        [passes(STEP), passes(f"cd web && {BUILD}")],
        [passes(STEP), passes(BUILD, folder="/elsewhere")],
        [passes(STEP), passes(BUILD, options=(("sandbox_off", "true"),))],
        [passes(STEP), passes(BUILD, agent="helper")],
        [passes(STEP), ToolCall("edit", "/a.ts"), passes(BUILD)],
        [passes(STEP), passes("sed -i s/a/b/ a.ts"), passes(BUILD)],
        [passes(STEP), passes(f"{BUILD} | tail", ERROR)],
        [fails(STEP, "It broke."), passes(BUILD)],
        [passes("node <<E\nmend()\nE"), passes(BUILD)],
        [passes("cp /home/sam/notes/env ."), passes(BUILD)],
    ],
)
def test_nothing_else_is(rest):
    assert proposed(*[[FAILED, *rest]] * 3) == []


def test_the_step_is_the_same_in_most_of_the_last_five_sessions():
    assert proposed(*(after(BUILD, ERROR, f"touch {name}.ts") for name in "abc")) == []
    assert proposed(*[after(BUILD, ERROR, "make old")] * 9, *[MENDED] * 3) == [LINE]
    assert proposed(*[MENDED] * 9, *[[FAILED]] * 3) == []


def test_paths_are_relative_to_the_repository():
    [line] = proposed(*[after(BUILD, ERROR, f"{SHOP}/scripts/generate")] * 3)
    assert line == LINE.replace(STEP, "scripts/generate")


def test_what_sessions_without_the_failure_run_too_is_no_remedy():
    assert proposed(*[[passes(STEP)]] * 4, *[MENDED] * 3) == []
    assert proposed(*[[passes("ls")]] * 4, *[MENDED] * 3) == [LINE]


def test_one_step_gives_one_line_however_many_errors_it_mends():
    assert len(proposed(*[MENDED] * 3, *[after("pnpm test", "Error: no schema", STEP)] * 3)) == 1
