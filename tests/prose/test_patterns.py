"""Recurring problems, superseded decisions, and problems that were left open."""

import pytest

from rumen.model.sessions import SESSION_TYPE
from tests.prose.cases import AGAIN, NOTES, transcript
from tests.prose.support import FIXES, PROBLEM, fill, ids, opened, relate
from tests.support.database import GENERATIONS


@pytest.mark.parametrize("store", GENERATIONS)
def test_one_memory_and_two_sessions_are_three_occasions(make_db, store):
    db = make_db(store)
    fill(db)
    old, mirror = db.memory(FIXES[0]), store != "contract"
    last_week = db.session(transcript(FIXES[1], seed=1), "blog", hours=150, mirror=mirror)
    today = db.session(transcript(PROBLEM, seed=2), mirror=mirror)
    # The contract's stand-in scores a reworded problem too low for any use.
    seen = relate(db, today, scorer="rumen").sightings
    assert len(seen) == 3
    assert (seen[0].memory.id, seen[2].memory.id, seen[2].memory.source_type) == (old, today, SESSION_TYPE)
    assert [each.occasion for each in relate(db, last_week, scorer="rumen").sightings] == [
        each.occasion for each in seen
    ]


def test_two_occasions_are_not_recurring(db):
    db.memory(FIXES[0])
    assert relate(db, db.session(PROBLEM)).sightings == ()


def test_a_chain_is_not_one_problem(db):
    halves = {db.memory(PROBLEM), db.memory(NOTES["presigned"], "blog")}
    relation = relate(db, db.session(f"{PROBLEM}\n{NOTES['presigned']}"))
    assert set(ids(relation.matches)) == halves
    assert relation.sightings == ()


def test_a_crowded_component_is_not_one_problem(db):
    def report(*words):
        return f"Map annotation pin callout {' '.join(words)}"

    db.memory(report("flickers", "zooming"), "a")
    db.memory(report("overlaps", "toolbar"), "b")
    session = db.session(report("ignores", "colour"))
    assert len(relate(db, session).sightings) == 3
    for n in range(12):
        db.memory(report(*(f"{letter * 3}{'xyzwvutsrqpo'[n]}" for letter in "bcdfghjklmnpqrst")), f"p{n}")
    assert relate(db, session).sightings == ()


def test_a_low_threshold_makes_nothing_recur(db):
    fill(db)
    relation = relate(db, db.session(AGAIN["sqlite"]), min_similarity=0)
    assert len(relation.matches) > 2
    assert relation.sightings == ()


def test_sightings_are_capped(db):
    for n in range(20):
        db.memory(FIXES[0], f"project-{n}", days=30 + n)
    assert len(relate(db, db.session(PROBLEM)).sightings) == 12


OLD = "Background jobs run on Celery with the RabbitMQ broker."
NEW = "Background jobs run on Procrastinate in Postgres instead of Celery and RabbitMQ."


@pytest.mark.parametrize(
    ("text", "project", "hours", "leans"),
    [
        ("Added a background job for invoices as a Celery task on the RabbitMQ broker.", "shop", 2, True),
        ("Added a background job for invoices as a Celery task on the RabbitMQ broker.", "shop", 900, False),
        ("Added a background job for invoices as a Celery task on the RabbitMQ broker.", "blog", 2, False),
        ("Added a background job for invoices with Procrastinate.", "shop", 2, False),
        ("Ported the background jobs on the Celery RabbitMQ broker over to Procrastinate.", "shop", 2, False),
        ("Removed Celery and the RabbitMQ broker from the background jobs.", "shop", 2, False),
        ("Added a background job for invoices.", "shop", 2, False),
    ],
)
def test_leaning_on_a_superseded_decision(db, text, project, hours, leans):
    fill(db)
    new = db.memory(NEW, days=20, source_type="decision")
    old = db.memory(OLD, days=200, source_type="decision", superseded_by=new)
    pair = relate(db, db.session(text, project, hours)).leans_on
    assert (pair and (pair.old.id, pair.new.id)) == ((old, new) if leans else None)


def test_an_open_problem_is_taken_up_by_a_later_session_or_memory(db):
    fill(db)
    db.memory(FIXES[0])
    left = db.session(PROBLEM, hours=100)
    unrelated, resumed = (
        db.session(AGAIN["bom"]),
        db.session(FIXES[1], hours=5, mirror=False, project="client"),
    )

    def returned(later, **settings):
        with opened(db, **settings) as (finder, sessions):
            return finder.returned_to(sessions[left], PROBLEM, [sessions[id_] for id_ in later])

    assert returned([unrelated, resumed])
    assert not returned([unrelated, resumed], isolate_projects="client")
    db.memory(FIXES[2], days=1)
    assert returned([unrelated], isolate_projects="client")
