import json

import pytest

from rumen.errors import BlockedError
from tests.sources.samples import ago, iso, write_sirius
from tests.sources.stores import execute, opened, sessions

FAILED = "gate_failed"


def test_iterations_and_receipts_are_put_into_words(tmp_path):
    receipt = {"kind": "decision", "ref": "D-1", "symbols": json.dumps(["tax"]), "created_at": iso(ago(9))}
    path = write_sirius(
        tmp_path / "shop",
        ("S-1", ["b", "a"], ago(5), FAILED),
        ("S-1", ["a", "b"], ago(4), "completed"),
        ("S-2", ["c"], ago(3), "agent_timeout"),
        ("S-3", ["d"], None, None),
        receipts=[receipt],
    )
    with opened(f"sirius:{path}") as store:
        assert [memory.content.split("\n")[-1] for memory in store.memories(10)] == [
            f"The agent timed out in Sirius on {ago(3):%Y-%m-%d} for c (#3, S-2).",
            "S-1 completed, after work on a, b.",
            f"The gate failed in Sirius on {ago(5):%Y-%m-%d} for a, b (#1, S-1).",
            "Receipt for decision D-1: tax.",
        ]
    assert len(sessions(f"sirius:{path}")) == 3


@pytest.mark.parametrize("statement", ["PRAGMA user_version = 2", "UPDATE meta SET value = '2'"])
def test_another_version_is_refused_by_name(statement, tmp_path):
    execute(write_sirius(tmp_path), statement)
    with pytest.raises(BlockedError, match="version 2; Rumen reads version 1"):
        opened(f"sirius:{tmp_path}")


@pytest.mark.parametrize(
    ("symbols", "outcome", "recurring", "one_issue"),
    [
        ([["tax::round_half_even", "cart::total"]] * 3, FAILED, 1, True),
        ([["parse"]] * 3, FAILED, 1, False),
        ([[f"src/part{n}/lib.rs::step_{n}" for n in range(40)]] * 3, FAILED, 1, False),
        ([["mail::send_digest"], ["auth::refresh_token"], ["pdf::render_page"]], FAILED, 0, True),
        ([[f"src/api/users.rs::{verb}_user"] for verb in ("create", "delete", "list")], FAILED, 0, True),
        ([["tax::round_half_even", "cart::total"]] * 5, "completed", 0, True),
    ],
    ids=["same", "one-plain-word", "many", "different", "same-file", "passing"],
)
def test_only_the_same_failure_on_the_same_symbols_recurs(
    symbols, outcome, recurring, one_issue, db, tmp_path
):
    runs = [
        (f"SHOP-{101 + n * (not one_issue)}", names, ago(25 * n), outcome) for n, names in enumerate(symbols)
    ]
    write_sirius(tmp_path / "shop", *reversed(runs))
    db.run(sources=[f"sirius:{tmp_path / 'shop'}"], lookback="all")
    assert len(db.insights("recurring")) == recurring
    assert bool(db.insights()) == bool(recurring)


def test_a_gate_that_fails_day_after_day_recurs(db, tmp_path):
    symbols = ["invoice::apply_discount", "tax::round_half_even"]
    write_sirius(tmp_path / "shop", *((f"SHOP-{11 + n}", symbols, ago(6 - n), FAILED) for n in range(6)))
    db.run(sources=[f"sirius:{tmp_path / 'shop'}"], lookback="all")
    (insight,) = db.insights("recurring")
    assert len(insight["evidence"]) == 6


def gate(
    path, days, issue, result="fail", plan="full-suite", reason="no traces yet, so the selection is in doubt"
):
    detail = {"issue": issue, "tier": "safe", "result": result, "plan": plan, "reason": reason}
    statement = "INSERT INTO policy_events (kind, detail, created_at) VALUES ('gate_tier', ?, ?)"
    execute(path, statement, json.dumps(detail), iso(ago(days)))


@pytest.mark.parametrize(
    ("issues", "plan", "passes_between", "recurring"),
    [
        ("111", "full-suite", True, 1),
        ("123", "full-suite", False, 1),
        ("123", "unconfigured", True, 1),
        ("123", "full-suite", True, 0),
    ],
    ids=["one-issue", "never-passing", "no-test-command", "unrelated"],
)
def test_a_gate_that_keeps_failing_recurs_without_iterations(
    issues, plan, passes_between, recurring, db, tmp_path
):
    path = write_sirius(tmp_path / "shop")
    for days, issue in zip((51, 26, 1), issues, strict=True):
        gate(path, days, f"SHOP-{issue}", plan=plan)
        if passes_between:
            gate(path, days - 1, "SHOP-9", "pass")
    assert len(sessions(f"sirius:{path}")) == 3 + 3 * passes_between
    db.run(sources=[f"sirius:{path}"], lookback="all")
    assert len(db.insights("recurring")) == recurring
    assert bool(db.insights()) == bool(recurring)


def test_a_gate_run_within_an_iteration_is_part_of_it(tmp_path):
    path = write_sirius(tmp_path, ("S-1", ["tax::round"], ago(5), FAILED))
    gate(path, 5.001, "S-1")
    assert len(sessions(f"sirius:{path}")) == 1


def test_the_gate_and_the_loop_sign_one_issues_failure_alike(tmp_path):
    path = write_sirius(tmp_path, ("S-1", ["tax::round"], ago(5), FAILED))
    gate(path, 9, "S-1")
    gate(path, 1, "S-2", reason="another")
    by_gate, by_loop, other = (session.text.split("\n") for session in sessions(f"sirius:{path}"))
    assert by_gate[0] == by_loop[0] != other[0]
    assert (
        other[1]
        == f"The gate failed in Sirius on {ago(1):%Y-%m-%d} for S-2 (run #3, safe, full-suite, another)."
    )
