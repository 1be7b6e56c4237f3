"""What counts as a failure, what it is known by, and which failures are one snag."""

import pytest

from rumen.model.sessions import Message, ToolCall
from rumen.snags.causes import causes_of_call
from rumen.snags.failures import NextCall
from rumen.snags.signatures import key_of
from tests.snags.support import causes, fails, passes, record_of

LOG = "\n".join(f"Polishing spoon {name}" for name in "abcdefghij")


def signatures(command, output, *, failed=True):
    return [cause.signature for cause in causes_of_call("", command, output, failed=failed)]


@pytest.mark.parametrize(
    ("command", "output", "signature"),
    [
        ("timeout 5 ls", "(eval):1: command not found: timeout", "command not found: timeout"),
        ("pytest", "ModuleNotFoundError: No module named 'shop'", "missing module shop"),
        ("ruff check", "a.py:3:1: F401 `os` imported but unused", "rule f401"),
        ("go test", "--- FAIL: TestTax (0.01s)", "test testtax"),
        (
            "cargo build",
            "error[E0308]: mismatched types\n --> a/b.rs:1:1",
            "error[e0308]: mismatched types in b.rs",
        ),
        (
            "git add a/b",
            "fatal: pathspec 'a/b' did not match any files",
            "pathspec ‹path› did not match any files",
        ),
        ("till -x", f"flag is not defined\nUsage of till:\n{LOG}", "flag is not defined"),
        ("tillctl open", "Kassa ei ole auki", "kassa ei ole auki"),
    ],
)
def test_signatures_stay_as_accepted_rules_hold_them(command, output, signature):
    assert signatures(command, output) == [signature]


@pytest.mark.parametrize(
    ("command", "output", "failed"),
    [
        ("grep -r till src", "Exit code 1", True),
        ("ls till", "ls: till: No such file or directory", True),
        ("cat build.log | tail", "error: the till is shut", False),
        ("pytest | tail", "Error: the card was declined\n9 passed in 1s", False),
        ("make | tail", LOG, False),
    ],
)
def test_a_search_a_printed_file_and_a_pass_are_no_failures(command, output, failed):
    assert signatures(command, output, failed=failed) == []


def test_where_no_line_is_known_to_be_the_error_the_end_is_shown_and_makes_no_snag():
    found = causes(*[[fails("make", f"The drawer is stuck\n{LOG}")]] * 3)
    assert [cause.is_named for cause in found] == [False]
    assert found[0].hits[0].failure.error == "output ends: " + " ".join(LOG.splitlines()[-3:])


def test_a_rule_may_hold_the_key_of_another_line_of_such_an_output():
    found = causes_of_call("", "make", f"The drawer is stuck\n{LOG}", failed=True)
    assert key_of("the drawer is stuck") in [key for cause in found for key in cause.keys]


def test_a_failure_has_its_place_among_the_actions_and_what_came_next():
    record = record_of(
        [
            passes("ls"),
            fails("awk -f a", "awk: calling undefined function"),
            Message("agent", "That needs GNU awk."),
            ToolCall("edit", "/a"),
            passes("gawk -f a", options=(("sandbox_off", "true"),)),
        ]
    )
    [failure] = record.failures
    assert record.actions[failure.place].text == failure.command == "awk -f a"
    assert failure.remark == "That needs GNU awk."
    assert failure.following == (NextCall("edit", "/a"), NextCall("passed", "(sandbox_off) gawk -f a"))


def test_lines_that_come_together_are_one_snag_and_a_linters_rules_stay_apart():
    assert len(causes(*[[fails("make", "error: no till\nerror: no drawer")]] * 3)) == 1
    assert len(causes(*[[fails("ruff check", "a.py:1:1: F401 unused\na.py:2:1: E501 long")]] * 3)) == 2


def test_a_number_is_part_of_the_cause_only_if_it_never_varies():
    def refused(*ports):
        return causes(*([fails("make", f"Error: connect ECONNREFUSED db:{port}")] for port in ports))

    assert [len(cause.hits) for cause in refused(5432, 5432, 5432, 6379, 6379, 6379)] == [3, 3]
    assert [len(cause.hits) for cause in refused(41001, 41002, 41003)] == [3]
