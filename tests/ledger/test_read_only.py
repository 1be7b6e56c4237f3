"""On a database that takes no writes, as Supabase's when it is full, all that only shows still works."""

from tests.support.cases import LEFT_OPEN, POOL, furnish


def test_the_brief_and_the_lists_still_work(db):
    furnish(db).memory(POOL.memory)
    db.session(POOL.session + LEFT_OPEN)
    db.run()
    db.execute(f"ALTER DATABASE {db.name} SET default_transaction_read_only = on")

    for command in ("brief", "questions"):
        assert len(db.cli(command, "--json").json["questions"]) == 1
    assert POOL.fix in db.cli("insights").out
    refused = db.cli("insights", "useful", db.insights()[0]["id"])
    assert (bool(refused.code), "read-only" in refused.err) == (True, True)
