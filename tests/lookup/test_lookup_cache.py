"""The MCP server's index is kept, and still never returns what has since become private."""

from contextlib import closing

import pytest

from rumen import lookup
from rumen.lookup import LookupCache, Stored
from rumen.prose.finder import Finder
from tests.support.cases import CERTIFICATE, IMAGE, POOL, furnish
from tests.support.transcripts import Chat


@pytest.fixture
def built(monkeypatch):
    """Holds an item for each index that was built."""
    indexes = []
    monkeypatch.setattr(lookup, "Finder", lambda *given: indexes.append(1) or Finder(*given))
    return indexes


@pytest.fixture
def find():
    with closing(LookupCache()) as kept:
        yield lambda settings, text: kept.related(settings, text, None, 5, Stored()).matches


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


def test_a_new_memory_shows_once_the_index_has_expired(db, find, monkeypatch):
    monkeypatch.setattr(lookup, "MAX_INDEX_SECONDS", 0)
    assert find(furnish(db).settings(), CERTIFICATE.session) == []
    db.memory(CERTIFICATE.memory)
    assert find(db.settings(), CERTIFICATE.session)


def test_a_new_setting_and_a_lost_connection(db, find):
    furnish(db).memory(CERTIFICATE.memory, "secret-lab")
    assert find(db.settings(), CERTIFICATE.session)
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    db.execute(f"SELECT pg_terminate_backend(pid) {others}")
    assert find(db.settings(), CERTIFICATE.session)
    assert find(db.settings(exclude_projects=("secret-lab",)), CERTIFICATE.session) == []


def test_only_a_change_to_a_cited_transcript_costs_a_new_index(db, built, find, tmp_path):
    cited, running = (Chat(tmp_path / name).user(case.session) for name, case in (("a", POOL), ("b", IMAGE)))
    folder = tmp_path / "projects"
    running.write(folder)
    file = cited.write(folder)
    settings = furnish(db).settings(sources=(f"claude-code:{folder}",))

    assert find(settings, POOL.session)
    running.user("Go on.").write(folder)
    assert (bool(find(settings, POOL.session)), len(built)) == (True, 1)
    file.write_text(file.read_text().replace(POOL.session, f"<private>{POOL.session}</private>"))
    assert find(settings, POOL.session) == []


def test_a_failure_goes_with_its_transcript(db, find, tmp_path):
    error = "zsh: command not found: timeout"
    file = (
        Chat(tmp_path / "shop").user("Start.").failed("timeout 60 make", error).write(tmp_path / "projects")
    )
    Chat(tmp_path / "blog").user("Write a post.").write(tmp_path / "projects")
    settings = db.settings(sources=(f"claude-code:{tmp_path / 'projects'}",))
    assert find(settings, error)
    file.unlink()
    assert find(settings, error) == []
