"""After a refused login, what the next commands add is the credential."""

from dataclasses import replace

import pytest

from rumen.model.sessions import Message
from rumen.snags.failures import without_credentials
from rumen.snags.remedies import Attempt
from rumen.sources.conversation import shorten
from tests.snags.support import after, fails, hits, instead, passes, remedy_of

REFUSED = "Error: 401 Unauthorized"
SECRETS = ["marzipan", "k3Vq9xLm2Zp7", "70b1c2d9:ee41aa07", "Tr0ub4dor/9+x"]


@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize(
    ("failing", "passing"),
    [
        ("tillctl push", "tillctl push -w {}"),
        ("tillctl push", "tillctl push -w{}"),
        ("tillctl push", "tillctl push --with='{}'"),
        ("tillctl push", "tillctl push {}"),
        ("tillctl push", "TILL_X={} tillctl push"),
        ("tillctl push", "export TILL_X={} && tillctl push"),
        ("tillctl push", "tillctl login {} && tillctl push"),
        ("tillctl push", "echo {} | tillctl login --stdin && tillctl push"),
        ("tillctl push", "cat > .tillrc <<E\nword={}\nE\ntillctl push"),
        ("npm publish", "npm config set //npm.example/:_auth {} && npm publish"),
        ("curl https://till.example/a", "curl -H 'X-Till: {}' https://till.example/a"),
        ("curl https://till.example/a", "curl https://{}@till.example/a"),
        ("curl https://till.example/a", "curl 'https://till.example/a?t={}'"),
    ],
)
def test_it_reaches_no_failure_and_no_digest(failing, passing, secret):
    turns = [
        fails(failing, REFUSED),
        Message("user", f"Try {secret} for that."),
        passes(passing.format(secret), f"welcome, {secret}"),
        Message("agent", f"It went through with {secret} in place."),
    ]
    digest, conversation = shorten(turns, lambda: turns)
    kept = digest + repr(conversation.failures)
    assert "[redacted]" in digest
    assert secret[:8] not in kept
    assert secret[-8:] not in kept


def test_sessions_with_different_credentials_agree_on_the_remedy():
    first, second = (instead("tillctl push", REFUSED, f"tillctl push -w {secret}") for secret in SECRETS[:2])
    assert remedy_of(first).command == remedy_of(second).command == "tillctl push -w [redacted]"


def test_the_credential_that_was_refused_goes_too():
    session = instead("tillctl push -w 4old9pass", REFUSED, "tillctl push -w marzipan")
    assert "4old9pass" not in repr(hits(session))


@pytest.mark.parametrize("secret", ["k3Vq9xLm2ZpaB7", "9f8e7d6c5b4a", "marzipan2031"])
def test_an_unreadable_value_goes_whatever_the_error(secret):
    session = instead("tillctl push", "Error: ei onnistunut", f"tillctl push --with {secret}")
    assert remedy_of(session).command == "tillctl push --with [redacted]"


@pytest.mark.parametrize(
    "refusal", ["Fehler: Zugriff verweigert", "错误：认证失败", "Ошибка: доступ запрещён"]
)
def test_a_refusal_in_another_language_counts(refusal):
    assert "marzipan" not in repr(hits(instead("tillctl push", refusal, "tillctl push -w marzipan")))


def test_the_value_that_ends_a_setting_goes():
    session = after("tillctl push", REFUSED, "tillctl config basic.till.example sam marzipan")
    assert "marzipan" not in repr(hits(session))


@pytest.mark.parametrize("command", ["tillctl push -w {}", "TILL={} tillctl push"])
def test_a_random_value_goes_where_nothing_was_refused(command):
    found = hits([fails(command.format("zUYUKjymGJmpWb7q"), "Error: the disk is full")])
    assert found[0].failure.command == command.format("[redacted]")


def test_a_commit_or_a_mode_is_no_credential():
    assert "755" in remedy_of(after("./till", "Error: access denied", "chmod -R 755 bin")).command
    session = instead("git rebase main", "fatal: invalid upstream", "git rebase --onto 9f8e7d6c5b4a main")
    assert "[redacted]" not in repr(hits(session))


@pytest.mark.parametrize(
    "step", ["gh auth login", "aws sso login --profile work", "source .env", "tillctl login -w $TILL_KEY"]
)
def test_a_login_that_holds_no_credential_stays_whole(step):
    assert remedy_of(after("tillctl push", REFUSED, step)).command == step


def test_another_error_hides_no_ordinary_value():
    session = instead("tillctl push", "Error: no till has this signature", "tillctl push -w marzipan")
    assert remedy_of(session).command == "tillctl push -w marzipan"


def test_a_failure_that_an_earlier_release_stored_loses_its_credential():
    failure = hits([fails("tillctl push", REFUSED)])[0].failure
    attempt = Attempt("changed", "tillctl push -w marzipan", ("+-w", "+marzipan"), "tillctl push")
    stored = replace(failure, attempts=(attempt,), turns=("passed: tillctl push -w marzipan",))
    assert without_credentials(stored).attempts[0].command == "tillctl push -w [redacted]"
    assert "marzipan" not in repr(without_credentials(stored))
