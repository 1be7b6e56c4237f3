"""Each row of the tables of formats fits its own sample."""

import re

import pytest

from rumen.snags import formats
from rumen.snags.causes import causes_of_call


def rows(table):
    return pytest.mark.parametrize("row", table, ids=[str(row[0]) for row in table])


@rows(formats.PREFIXES)
def test_a_runners_prefix_is_no_part_of_the_cause(row):
    [cause] = causes_of_call("", "make", f"{row[-1]}fatal: the till is shut", failed=True)
    assert cause.line == "fatal: the till is shut"


@rows(formats.CAUSES)
def test_a_tools_report_is_known_though_a_pipe_hides_the_exit_code(row):
    found = causes_of_call("", "make | tail -40", "\n".join(["step"] * 9 + [row[-1]]), failed=False)
    assert [cause.kind for cause in found] == [
        {"unformatted": "lint", "finding": "error"}.get(row[0], row[0])
    ]


@rows(formats.RULES)
def test_a_finding_is_known_by_its_rule(row):
    [cause] = causes_of_call("", "make lint", f"a.c:1:2: {row[2]}", failed=True)
    assert cause.rule == row[3]


@rows(formats.OUTCOMES)
def test_a_runners_summary_tells_the_outcome_that_a_pipe_hides(row):
    logged = "Error: the card was declined\n" if row[0] == "passed" else ""
    assert bool(causes_of_call("", "make test | tail", logged + row[-1], failed=False)) == (
        row[0] != "passed"
    )


@rows(formats.TRAILERS)
def test_a_runners_trailer_names_no_cause(row):
    assert re.search(row[1], row[-1])
    found = causes_of_call("", "make", f"fatal: the till is shut\n{row[-1]}", failed=True)
    assert [cause.signature for cause in found] == ["the till is shut"]


@rows(formats.MECHANICS)
def test_an_agents_own_slip_has_no_cause(row):
    assert causes_of_call("Read", "a.py", f"<tool_use_error>{row[-1]}</tool_use_error>", failed=True) == []
