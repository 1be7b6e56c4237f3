"""The health check and the webhook."""

import pytest

from tests.support.cases import IMAGE, LEFT_OPEN, POOL, furnish, plant, replace_search
from tests.support.servers import endpoint, free_port


@pytest.fixture
def web():
    with endpoint() as server:
        yield server


def test_the_monitor_hears_of_success_and_of_each_kind_of_failure(make_db, web):
    db, env = make_db("contract"), {"RUMEN_HEALTHCHECK_URL": f"{web.url}/ping/abc?rid=1"}
    codes = [db.cli("run", "--once", env=env).code, db.cli("run", "--once", "--dry-run", env=env).code]
    plant(db)
    replace_search(db, "RAISE 'down'")
    codes.append(db.cli("run", "--once", env=env).code)
    db.execute("DROP FUNCTION memory_hybrid_search")
    codes.append(db.cli("run", "--once", env=env).code)
    codes.append(db.cli("run", "--once", env={**env, "DATABASE_URL": ""}).code)
    codes.append(db.cli("run", "--once", env={**env, "RUMEN_MIN_SIMILARITY": "70"}).code)

    assert codes == [0, 0, 1, 3, 2, 2]
    assert [path for path, _ in web.requests] == ["/ping/abc?rid=1", *["/ping/abc/fail?rid=1"] * 4]


def test_an_unreachable_monitor_fails_no_run_and_its_address_stays_secret(db):
    result = db.cli("run", "--once", env={"RUMEN_HEALTHCHECK_URL": f"http://127.0.0.1:{free_port()}/t0ken"})
    assert (result.code, "healthcheck_failed" in result.err, "t0ken" in result.err) == (0, True, False)


def test_a_failed_delivery_is_tried_again_and_a_good_one_is_not(db, web):
    furnish(db).memory(POOL.memory)
    db.session(POOL.session + LEFT_OPEN)
    web.status = 500
    report = db.run(webhook_url=web.url)
    assert (report.ok, "HTTP 500" in report.notes[-1], db.questions()[0]["asked_at"]) == (True, True, None)

    web.status = 200
    db.run(webhook_url=web.url)
    db.run(webhook_url=web.url)

    assert len(web.requests) == 2
    assert POOL.fix in str(web.requests[1][1])
    assert db.questions()[0]["asked_at"]


def test_the_webhook_gets_only_what_is_new(db, web):
    plant(furnish(db))
    db.run(webhook_url=web.url)
    plant(db, IMAGE)
    db.run(webhook_url=web.url)
    assert [(POOL.fix in str(body), IMAGE.fix in str(body)) for _, body in web.requests] == [
        (True, False),
        (False, True),
    ]
