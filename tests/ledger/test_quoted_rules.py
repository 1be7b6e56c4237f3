"""A rule that a model worded rests on quotes, which go with their sources like any other."""

import os

import pytest

from rumen.ledger.access import open_ledger
from rumen.ledger.reconcile import reconcile
from rumen.ledger.stored_rows import SNAGS_AND_RULES
from rumen.model.evidence import Evidence
from rumen.model.findings import Finding
from rumen.model.rules import Rule
from rumen.model.sessions import SESSION_TYPE
from rumen.sources.opening import open_library
from tests.support.transcripts import Chat
from tests.support.user import User

LINE = "Work on a branch, never on trunk."


@pytest.fixture
def said(db, tmp_path):
    """The transcripts of three sessions that a proposal quotes, and a function that makes a run."""
    sources = [f"claude-code:{tmp_path}"]
    quotes = {days: f"Please do this on a branch, zq{days}x." for days in (3, 2, 1)}
    chats = [Chat("/code/shop", days).user(quote) for days, quote in quotes.items()]
    for chat in chats:
        os.utime(chat.write(tmp_path), (chat.time.timestamp(),) * 2)
    settings = db.settings(sources=sources)
    with open_library(settings) as library, open_ledger(settings) as ledger:
        evidence = tuple(
            Evidence(
                *(ref.id, quote, ref.project, ref.end, SESSION_TYPE, ref.text_hash, 1.0),
                source=ref.origin.kind,
                place=ref.origin.place,
                folder=ref.folder,
            )
            for ref, quote in zip(library.list_sessions(None)[::-1], quotes.values(), strict=True)
        )

        def find(rows):
            rule = Rule(rows.id_of("branch"), LINE, "proposed", "reminder", "model", ("shop",), sessions=3)
            return [Finding("branch", "make_rule", evidence=evidence, rule=rule)]

        reconcile(ledger, SNAGS_AND_RULES, find)
    return chats, lambda **more: db.run(sources=sources, **more)


def test_a_proposal_stays_while_its_sessions_go_on_and_goes_with_one_of_them(db, said, tmp_path):
    chats, run = said
    chats[0].user("And now the footer.").write(tmp_path)
    run()
    assert [(rule.line, len(rule.evidence)) for rule in User(db).rules()] == [(LINE, 3)]

    chats[0].path(tmp_path).unlink()
    run()
    assert (User(db).rules(), LINE in db.ledger_text(), "zq3x" in db.ledger_text()) == ([], False, False)


def test_an_accepted_line_stays_and_its_quotes_go(db, said, tmp_path):
    (chats, run), user = said, User(db)
    user.accept(user.rules()[0])

    chats[0].path(tmp_path).unlink()
    run()
    assert ("zq3x" in db.ledger_text(), "zq2x" in db.ledger_text()) == (False, True)

    run(exclude_projects="shop")
    assert "zq" not in db.ledger_text()
    assert [(rule.state, rule.line) for rule in user.rules()] == [("accepted", LINE)]
