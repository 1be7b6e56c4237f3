"""Database URLs, as installers write them and as people mistype them."""

import sys
from contextlib import suppress
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rumen.errors import UsageError
from rumen.postgres import MAX_URL_CHARS, parse_url

passwords = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=30)
debris = st.lists(
    st.sampled_from([*":/@?&=%#[]'\" ,\\\n", "%40", "%ff", "h", "5432", "user=", "\udc80"])
).map("".join)


@given(
    passwords,
    st.sampled_from(["postgres", "postgresql", "postgresql+psycopg"]),
    st.sampled_from(["", "'", '"']),
)
def test_an_installers_url_is_read_whole(password, scheme, mark):
    options = "pgbouncer=true&sslmode=require&connection_limit=1"
    address = parse_url(f" {mark}{scheme}://u.ref:{quote(password, safe='')}@host:6543/db?{options}{mark}\n")
    expected = {"user": "u.ref", "host": "host", "port": "6543", "dbname": "db", "sslmode": "require"}
    assert address.parameters == {**expected, "password": password}


@pytest.mark.parametrize("password", ["p@ss", "a/b", "a#b", "what?", "50%", "a:b", "x y", "a?b=c"])
def test_a_password_that_was_not_encoded_still_works(password):
    parameters = parse_url(f"postgres://u:{password}@host/db").parameters
    assert (parameters["password"], parameters["host"]) == (password, "host")


def test_an_at_sign_may_stand_in_an_option():
    assert parse_url("postgres://host/db?user=me@example.org").parameters["user"] == "me@example.org"


@given(debris, debris, debris)
def test_no_spelling_crashes_or_shows_the_password(before, after, tail):
    try:
        shown = str(address := parse_url(f"postgres://u:{before}S3CRET{after}@host{tail}")) + repr(address)
    except UsageError as error:
        shown = str(error)
    assert "S3CRET" not in shown


@given(debris.filter(bool))
def test_the_work_grows_no_faster_than_the_url(piece):
    def steps(times):
        events = []
        sys.setprofile(lambda *_: events.append(1))
        try:
            with suppress(UsageError):
                parse_url("postgres://" + (piece * times)[: times * 4])
        finally:
            sys.setprofile(None)
        return len(events)

    assert steps(2000) <= 12 * steps(200) + 500


def test_an_endless_url_is_refused():
    with pytest.raises(UsageError, match="longer than"):
        parse_url("postgres://" + "@" * MAX_URL_CHARS)
