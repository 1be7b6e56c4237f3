"""The run that a session's end starts."""

from tests.support.cases import IMAGE, furnish, plant
from tests.support.transcripts import Chat


def test_it_counts_failures_at_once_and_compares_prose_once_a_day(db, tmp_path):
    def meet_the_error(days):
        chat = Chat(tmp_path / "shop", days=days).user(f"Start server {days}.")
        chat.failed("timeout 60 make", "zsh: command not found: timeout").write(tmp_path / "projects")

    def session_ends():
        sources = {"RUMEN_SOURCES": f"claude-code:{tmp_path / 'projects'}"}
        report = db.cli("run", "--once", "--background", "--json", env=sources).json
        return report["sessions_processed"], report["sessions_remaining"]

    meet_the_error(2)
    meet_the_error(1)
    assert session_ends() == (2, 0)

    meet_the_error(0.5)
    plant(furnish(db), IMAGE)
    assert session_ends() == (0, 2)
    assert (len(db.insights("recurring")), db.insights()) == (1, [])

    db.execute("UPDATE rumen_jobs SET started_at = started_at - interval '25 hours'")
    assert session_ends() == (2, 0)
    assert any(IMAGE.fix in insight["insight_text"] for insight in db.insights())
