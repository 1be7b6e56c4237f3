"""What the hook counts, and the trouble that the user hears of at a session's start."""

import shutil

from tests.support.command_line import cli
from tests.wiring.support import failure, reply, start, told


def _notice():
    return reply(start()).get("systemMessage", "")


def test_the_hooks_counts_are_the_projects_and_outlast_its_table(taught):
    assert all(map(told, (start(), failure(), failure())))
    shutil.rmtree(taught.table.parent)
    taught.meet(folder="/code/blog", sessions=1)
    taught.run()
    for project, counts in (("shop", (1, 2)), ("blog", (0, 0))):
        status = cli("status", "--project", project, "--json").json
        assert (status["starts_with_rules"], status["failures_answered"]) == counts


def test_a_rule_that_keeps_coming_back_is_told_once(taught):
    taught.db.execute(
        "UPDATE rumen_questions SET rule = rule || jsonb_build_object('decided_at', now() - interval '90h')"
    )
    for is_told in (False, True, False):
        taught.meet(sessions=1)
        taught.run()
        assert ("keeps coming back" in _notice()) == is_told


def test_background_runs_that_keep_failing_are_told_once_until_one_passes(taught):
    def notices_after_each(*sources):
        for source in sources:
            cli("run", "--once", "--background", "--source", source)
            yield "background runs failed" in _notice()

    bad = "no-such-kind"
    assert list(notices_after_each(bad, bad, bad, taught.source, bad, bad)) == [0, 1, 0, 0, 0, 1]
