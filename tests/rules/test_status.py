"""`rumen status`, the brief's scope, and what the user hears at a session's start."""

from tests.rules.support import LINE


def test_the_brief_and_the_status_are_about_this_repository_and_count_the_rest(sam):
    sam.says("Use tabs here.", "I said tabs.", "Still no tabs?", where=sam.repository("client"))
    sam.run()
    sam.propose("Indent with tabs.", sam.ids("tabs", "--project", "client"), "--project", "client")
    sam.propose(LINE, sam.ids("changelog"))
    here, everywhere = (" ".join(sam.call("brief", *flags).out.split()) for flags in ([], ["--all-projects"]))
    assert (LINE in here, "tabs" in here, "tabs" in everywhere) == (True, False, True)
    assert "Other projects have 1 proposal" in here
    status = sam.json("status")
    assert [status[key] for key in ("project", "rules", "proposals", "proposals_elsewhere")] == [
        "shop",
        0,
        1,
        1,
    ]
    assert ("rumen review" in status["next_step"], sam.json("status", "--all-projects")["proposals"]) == (
        True,
        2,
    )
    sam.shop = sam.repository("fresh")
    assert (sam.json("status")["proposals"], "no session of this" in sam.call("status").out) == (0, True)
