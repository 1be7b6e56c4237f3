"""Each row of the tables of formats fits its own sample."""

import re

import pytest

from rumen.snags import formats
from rumen.snags.causes import causes_of_call, judge
from rumen.snags.shell import steps_of


def rows(table):
    return pytest.mark.parametrize("row", table, ids=[str(row[:2]) for row in table])


@rows(formats.PREFIXES)
def test_a_runners_prefix_is_no_part_of_the_cause(row):
    [cause] = causes_of_call("", "make", f"{row[-1]}fatal: the till is shut", failed=True)
    assert cause.line == "fatal: the till is shut"


@rows(formats.CAUSES)
def test_a_tools_report_is_known_though_a_pipe_hides_the_exit_code(row):
    kind, _, clue, pattern, sample = row
    passed, causes = judge(steps_of("make | tail -40"), "\n".join(["step"] * 9 + [sample]), failed=False)
    assert not passed
    assert [cause.kind for cause in causes] == [{"unformatted": "lint", "finding": "error"}.get(kind, kind)]
    assert clue in sample
    assert re.search(f"(?m){pattern}", re.sub(r"\n\s+", "\n", sample))


@rows(formats.RULES)
def test_a_finding_is_known_by_its_rule(row):
    [cause] = causes_of_call("", "make lint", f"a.c:1:2: {row[2]}", failed=True)
    assert cause.rule == row[3]


@rows(formats.OUTCOMES)
def test_a_runners_summary_tells_the_outcome_that_a_pipe_hides(row):
    logged = "Error: the card was declined\n" if row[0] == "passed" else ""
    assert judge(steps_of("make test | tail"), logged + row[-1], failed=False)[0] == (row[0] == "passed")


@rows(formats.MECHANICS)
def test_an_agents_own_slip_has_no_cause(row):
    assert causes_of_call("Read", "a.py", f"<tool_use_error>{row[-1]}</tool_use_error>", failed=True) == []
