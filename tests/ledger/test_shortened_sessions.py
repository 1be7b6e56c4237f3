"""A transcript's digest changes from release to release. That alone redoes and retracts nothing."""

import uuid

import pytest

from rumen.run.retraction import holds_quote
from tests.sources.samples import write_transcript
from tests.support.cases import POOL, furnish
from tests.support.database import ago

ASIDE = "The staging cluster belongs to Mirela until Friday."
FILLER = [("assistant", f"Renamed helper number {n} and tidied its module. " * 8) for n in range(80)]
OTHER_HASHES = """
UPDATE rumen_jobs SET sessions = regexp_replace(sessions::text, '[0-9a-f]{64}', 'old', 'g')::jsonb;
UPDATE rumen_insights SET subject = subject || '{"text_hash": "old"}',
                          evidence = jsonb_set(evidence, '{0,content_hash}', '"old"')
"""


@pytest.fixture
def history(db, tmp_path):
    """An insight as an earlier release left it, with a quote that today's digest leaves out."""
    earlier, later, then, now = str(uuid.uuid4()), str(uuid.uuid4()), ago(days=20), ago(hours=3)

    class History:
        def write(self, aside=ASIDE, more=()):
            turns = [("user", POOL.session), *FILLER[:40], ("assistant", aside), *FILLER[40:]]
            write_transcript(tmp_path, earlier, "shop", then, *turns, ("assistant", POOL.memory))
            write_transcript(tmp_path, later, "billing", now, ("user", POOL.session), *more)

        def run(self):
            return db.run(sources=[f"claude-code:{tmp_path}"], min_similarity=0.3)

    furnish(db)
    History().write()
    History().run()
    db.execute(OTHER_HASHES)
    db.execute("UPDATE rumen_insights SET evidence = jsonb_set(evidence, '{0,quote}', %s)", [f'"{ASIDE}"'])
    return History()


def test_another_digest_neither_redoes_a_session_nor_retracts_its_quote(db, history):
    (before,) = db.insights()
    assert history.run().skipped == {"done": 1}
    (after,) = db.insights()
    assert after["evidence"][0]["quote"] == ASIDE
    assert [after[name] for name in ("state", "insight_text", "updated_at")] == [
        before[name] for name in ("state", "insight_text", "updated_at")
    ]


def test_a_session_that_goes_on_is_due_again(history):
    history.write(more=[("user", "It is still failing.")])
    assert history.run().sessions_processed == 1


@pytest.mark.parametrize("edit", ["", f"<private>{ASIDE}</private>", ASIDE.replace("Mirela", "someone")])
def test_an_edit_outside_the_digest_still_takes_the_quote_out(db, history, edit):
    history.run()
    history.write(aside=edit)
    assert history.run().insights_retracted == 1
    assert "Mirela" not in db.ledger_text()


@pytest.mark.parametrize(
    ("quote", "held"),
    [
        ("Fixed by pinning the driver.", True),
        ("The build broke — Fixed by pinning the driver…", True),
        ("The driver broke the build.", False),
        ("Fixed by pinning the compiler.", False),
    ],
)
def test_a_quote_may_skip_markup_and_sentences_but_not_reorder_words(quote, held):
    text = f"# the build broke\n{'other matters. ' * 40}\nfixed by **pinning** [the](https://x.test) driver."
    assert holds_quote(text, quote) is held
