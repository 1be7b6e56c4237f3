"""The MCP server's index is kept, and still never returns what has since become private."""

import json
from contextlib import closing

import pytest

from rumen import lookup as kept_lookup
from rumen.lookup import KeptLookup, Lookup
from tests.support.cases import CERTIFICATE, POOL, furnish
from tests.wiring.support import PYTHON, TIMEOUT, Machine


@pytest.fixture
def built(monkeypatch):
    """Holds an item for each index that was built."""
    indexes = []
    monkeypatch.setattr(kept_lookup, "Lookup", lambda *given: indexes.append(1) or Lookup(*given))
    return indexes


@pytest.fixture
def find():
    with closing(KeptLookup()) as kept:
        yield lambda settings, text: kept.related(settings, text, None, 5).matches


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE memory_items SET privacy_tags = '{health}' WHERE id = %s",
        "UPDATE memory_items SET content = '<private>' || content || '</private>' WHERE id = %s",
        "DELETE FROM memory_items WHERE id = %s",
    ],
)
def test_a_change_in_mnestra_shows_in_the_next_answer(db, built, find, change):
    memory = furnish(db).memory(POOL.memory)
    first = find(db.settings(), POOL.session)
    db.run()
    assert [match.memory_id for match in first] == [memory]
    assert (find(db.settings(), POOL.session), len(built)) == (first, 1)

    db.execute(change, [memory])
    assert find(db.settings(), POOL.session) == []


def test_a_new_memory_a_new_setting_and_a_lost_connection(db, find):
    assert find(furnish(db).settings(), CERTIFICATE.session) == []
    db.memory(CERTIFICATE.memory, "secret-lab")
    assert find(db.settings(), CERTIFICATE.session)
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    db.execute(f"SELECT pg_terminate_backend(pid) {others}")
    assert find(db.settings(), CERTIFICATE.session)
    assert find(db.settings(exclude_projects=("secret-lab",)), CERTIFICATE.session) == []


def test_only_a_cited_transcript_costs_a_new_index_by_growing(db, built, find, tmp_path):
    machine = Machine(db, tmp_path)
    (cited,), (running,) = machine.meet(TIMEOUT, sessions=1), machine.meet(PYTHON, sessions=1)
    settings = db.settings(sources=(machine.source,))

    def say(file, words):
        row = json.loads(file.read_text().splitlines()[0]) | {"message": {"role": "user", "content": words}}
        with file.open("a") as stream:
            stream.write(json.dumps(row) + "\n")

    assert find(settings, TIMEOUT.error)
    say(running, "Go on.")
    assert (bool(find(settings, TIMEOUT.error)), len(built)) == (True, 1)
    say(cited, "Go on.")
    assert (bool(find(settings, TIMEOUT.error)), len(built)) == (True, 2)
    cited.unlink()
    assert not any("timeout" in match.quote for match in find(settings, TIMEOUT.error))
