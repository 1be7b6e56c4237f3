"""What the brief leaves out."""

import pytest

from tests.support.cases import POOL, furnish, plant


@pytest.mark.parametrize("verdict", ["dismiss", "useful"])
def test_a_verdict_covers_the_same_lesson_under_the_projects_other_name(db, verdict):
    plant(furnish(db), project="billing", mirror=False)
    db.session(POOL.session, "payments", hours=3, mirror=False)
    db.run()
    db.execute("DELETE FROM rumen_insights WHERE kind = 'recurring'")
    judged, other = db.insights()
    db.cli("insights", verdict, judged["id"])

    def shown(**env):
        return [one["id"] for one in db.cli("brief", "--json", env=env).json["insights"]]

    assert shown() == [str(other["id"])]
    assert shown(RUMEN_PROJECT_ALIASES="billing=payments") == []
