import pytest

from tests.wiring.support import Machine


@pytest.fixture
def machine(make_db, tmp_path, monkeypatch):
    db = make_db("empty")
    monkeypatch.setenv("RUMEN_DATABASE_URL", db.url)
    for kind in ("cache", "config", "data"):
        monkeypatch.setenv(f"XDG_{kind.upper()}_HOME", str(tmp_path / kind))
    return Machine(db, tmp_path)


@pytest.fixture
def taught(machine):
    """Three sessions in /code/shop got past TIMEOUT, and the user has accepted a rule for it."""
    machine.meet()
    machine.run()
    machine.rule = machine.teach()
    return machine
