"""What gets a card in the brief, from transcripts to the page."""

import pytest

from rumen.ledger import stored_rules
from rumen.ledger.access import open_ledger
from rumen.present import markdown
from rumen.present.views import as_json
from tests.support.cases import furnish, plant
from tests.support.transcripts import Chat
from tests.support.user import User

TURBO = ("bun run typecheck", "error: Could not locate executable `turbo` in your project.", "bun install")
VITE = ("bun run dev", "error: Cannot find package 'vite' imported from the configuration", "bun install")
NO_URL = ("make e2e", "error: Missing CLICKHOUSE_URL in the environment", None)


class Shop:
    def __init__(self, db, folder):
        self.db, self.folder = db, folder

    def meet(self, snag, days):
        command, error, remedy = snag
        for day in days:
            chat = Chat(days=day).user(f"Work on part {day}.").failed(command, error)
            (chat.ran(remedy).ran(command) if remedy else chat).write(self.folder)
        assert self.db.run(sources=(f"claude-code:{self.folder}",), lookback="all").ok

    def page(self, **filters):
        return markdown.render(User(self.db).brief(**filters))

    def decide(self, decision):
        with open_ledger(self.db.settings()) as ledger:
            (rule,) = stored_rules.list_rules(ledger)
            return decision(ledger, rule)


@pytest.fixture
def shop(make_db, tmp_path):
    return Shop(make_db("empty"), tmp_path)


def test_a_proposal_and_its_snag_are_one_card_ahead_of_a_costlier_snag_with_no_remedy(shop):
    shop.meet(NO_URL, range(1, 12))
    shop.meet(TURBO, (5, 4, 3))
    page = shop.page()
    assert (page.count("### "), page.count(f"This worked in 3 of them: {TURBO[2]}")) == (1, 1)
    assert page.index("### Proposed rule") < page.index("## For the record") < page.index(NO_URL[1][-18:])
    assert all(row["asked_at"] for row in shop.db.questions())
    assert "CLICKHOUSE" not in shop.page(limit=1)


def test_a_rejected_remedy_is_not_offered_as_a_fix(shop):
    shop.meet(TURBO, (5, 4, 3))
    shop.decide(stored_rules.reject)
    page = shop.page()
    assert ("### " in page, TURBO[2] in page, "you rejected its rule" in page) == (False, False, True)


def test_an_accepted_rule_gets_a_card_only_once_its_snag_is_back(shop):
    shop.meet(TURBO, (9, 8, 7))
    rule = shop.decide(stored_rules.accept)
    assert "### " not in shop.page()

    shop.db.execute(
        "UPDATE rumen_questions SET rule = rule || jsonb_build_object('decided_at', now() - '5d'::interval)"
    )
    shop.meet(TURBO, (2,))
    page = shop.page()
    assert "## Rules that are not working" in page
    assert f"rumen rules accept {str(rule.id)[:8]} --line TEXT" in page


def test_two_errors_with_one_remedy_do_not_also_stand_as_fixes(shop):
    shop.meet(TURBO, (9, 8, 7))
    shop.meet(VITE, (5, 4))
    page = shop.page()
    assert (page.count("### Proposed rule"), "## Fixes" in page) == (1, False)


def test_many_proposals_do_not_crowd_out_a_fix_and_the_limit_holds(make_db, tmp_path):
    shop = Shop(furnish(make_db()), tmp_path)
    plant(shop.db)
    for tool in ("alpha", "beta"):
        shop.meet((f"{tool} build", f"error: the {tool} schema is missing", f"{tool} generate"), (5, 4, 3))
    brief = as_json(User(shop.db).brief(limit=2))
    assert [insight["kind"] for insight in brief["insights"]] == ["recurring", "prior_art"]
    assert [rule["insight_id"] for rule in brief["proposals"]] == [brief["insights"][0]["id"]]
    assert (brief["more"], brief["more_proposals"]) == (1, 1)


def test_json_names_the_snags_that_were_folded_and_those_that_a_rule_ended(shop):
    shop.meet(TURBO, (9, 8, 7, 6))
    shop.meet(VITE, (9, 8, 7))
    brief = as_json(User(shop.db).brief())
    (shown,) = brief["insights"]
    (folded,) = brief["same_remedy"][shown["id"]]
    assert (shown["snag"]["error"], folded["snag"]["error"]) == (TURBO[1], VITE[1])

    rule = shop.decide(stored_rules.accept)
    brief = as_json(User(shop.db).brief())
    assert shown["id"] in [insight["id"] for insight in brief["working_rules"]]
    assert (brief["insights"], [one["id"] for one in brief["rules_in_force"]]) == ([], [str(rule.id)])
