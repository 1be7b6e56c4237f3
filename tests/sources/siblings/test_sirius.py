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
        ("S-1", ["b", "a"], ago(5), FAILED, "full"),
        ("S-1", ["a", "b"], ago(4), "completed"),
        ("S-2", ["c"], ago(3), "agent_timeout"),
        ("S-3", ["d"], None, None),
        receipts=[receipt],
    )
    with opened(f"sirius:{path}") as store:
        assert [memory.content.split("\n")[-1] for memory in store.memories(10)] == [
            f"The agent timed out on {ago(3):%Y-%m-%d} for c (#3, S-2).",
            "S-1 completed, after work on a, b.",
            f"The full gate failed on {ago(5):%Y-%m-%d} for a, b (#1, S-1).",
            "Receipt for decision D-1: tax.",
        ]
    assert len(sessions(f"sirius:{path}")) == 3


@pytest.mark.parametrize("statement", ["PRAGMA user_version = 2", "UPDATE meta SET value = '2'"])
def test_another_version_is_refused_by_name(statement, tmp_path):
    execute(write_sirius(tmp_path), statement)
    with pytest.raises(BlockedError, match="version 2; Rumen reads version 1"):
        opened(f"sirius:{tmp_path}")


@pytest.mark.parametrize(
    ("symbols", "outcome", "recurring"),
    [
        ([["tax::round_half_even", "cart::total"]] * 3, FAILED, 1),
        ([["parse"]] * 3, FAILED, 1),
        ([[f"src/part{n}/lib.rs::step_{n}" for n in range(40)]] * 3, FAILED, 1),
        ([["mail::send_digest"], ["auth::refresh_token"], ["pdf::render_page"]], FAILED, 0),
        ([[f"src/api/users.rs::{verb}_user"] for verb in ("create", "delete", "list")], FAILED, 0),
        ([["tax::round_half_even", "cart::total"]] * 5, "completed", 0),
    ],
    ids=["same", "one-plain-word", "many", "different", "same-file", "passing"],
)
@pytest.mark.parametrize("one_issue", [True, False])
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
