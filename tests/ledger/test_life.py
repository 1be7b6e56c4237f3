"""A few short lives of the ledger. `bench/life.py` has many long ones."""

import pytest

from tests.ledger.life import Life


@pytest.mark.parametrize("seed", range(2))
def test_what_was_said_stays_and_what_was_withdrawn_goes_night_after_night(db, tmp_path, seed):
    life = Life(db, tmp_path, seed, nights=12)

    life.live()

    assert life.verdicts
    assert "zq" in db.ledger_text()
