"""After a refused login, what a retry adds is the credential, and nothing else is."""

import pytest

from rumen.model.sessions import Message
from tests.snags.support import fails, passes, record_of

REFUSED = "Error: 401 Unauthorized"


def kept(failing, *later, error=REFUSED):
    return repr(record_of([fails(failing, error), *map(passes, later)]))


@pytest.mark.parametrize("secret", ["marzipan7", "70b1c2d9:ee41aa07", "Tr0ub4dor/9+x"])
@pytest.mark.parametrize(
    ("failing", "retry"),
    [
        ("tillctl push", "tillctl push -x {}"),
        ("tillctl push", "tillctl push -x{}"),
        ("tillctl push", "tillctl push --with='{}'"),
        ("tillctl push", "tillctl push {}"),
        ("tillctl push", "TILL_X={} tillctl push"),
        ("tillctl push", "export TILL_X={} && tillctl push"),
        ("tillctl push", "tillctl login {} && tillctl push"),
        ("tillctl push", "echo {} | tillctl login --stdin && tillctl push"),
        ("npm publish", "npm config set //npm.example/:_auth {} && npm publish"),
        ("curl https://till.example/a", "curl -H 'X-Till: {}' https://till.example/a"),
        ("curl https://till.example/a", "curl 'https://till.example/a?t={}'"),
    ],
)
def test_it_leaves_all_that_is_kept_of_the_session(failing, retry, secret):
    turns = [
        fails(failing, REFUSED),
        Message("user", f"Try {secret} for that."),
        passes(retry.format(secret)),
        Message("agent", f"It went through with {secret} in place."),
    ]
    text = repr(record_of(turns))
    assert "[redacted]" in text
    assert secret[:8] not in text
    assert secret[-8:] not in text


def test_the_credential_that_was_refused_goes_too():
    assert "4old9word" not in kept("tillctl push -x 4old9word", "tillctl push -x marzipan7")


@pytest.mark.parametrize("later", ["tillctl push -p marzipan", "tillctl login marzipan && tillctl push"])
def test_a_plain_word_goes_where_its_place_says_that_it_is_a_password(later):
    assert "marzipan" not in kept("tillctl push", later)


@pytest.mark.parametrize("error", ["Fehler: Zugriff verweigert", "错误：认证失败", "Ошибка: доступ запрещён"])
def test_a_refusal_in_another_language_counts(error):
    assert "marzipan7" not in kept("tillctl push", "tillctl push -x marzipan7", error=error)


def test_after_another_error_only_a_random_value_goes():
    text = kept("tillctl push", "tillctl push -x k3Vq9xLm2ZpaB7 -y build42", error="Error: ei onnistunut")
    assert "k3Vq9xLm2ZpaB7" not in text
    assert "build42" in text


@pytest.mark.parametrize(
    "later",
    [
        "tillctl push -D warnings The",
        "tillctl push -destination id=5F2A7C10-3B4D-4E6F-8A9B-0C1D2E3F4A5B",
        "tillctl push --device R58M12ABCDE",
        "git checkout 9f8e7d6c5b4a && tillctl push",
        "tillctl show build42",
        "export STAGE=build42",
        "gh auth login && aws sso login --profile work && tillctl push -p $TILL_KEY",
    ],
)
def test_words_devices_and_what_other_commands_add_stay(later):
    assert "[redacted]" not in kept("tillctl push", later)


ASKED = "I need the staging password. What is it?"


@pytest.mark.parametrize(
    ("question", "answer", "secret"),
    [
        (ASKED, "{}", "Hx4tPq9wLe2"),
        (ASKED, "`{}`", "marzipan"),
        (ASKED, "it's {}, don't commit it", "marzipan7"),
        ("Which PIN unlocks the till?", "{}", "480213"),
        ("It wants to know who I am.", "{}", "k3Vq9xLm2Zp"),
        ("Go on?", "log in as bob / {}", "marzipan7"),
        ("Go on?", "charge {}", "4111-1111-1111-1111"),
    ],
)
def test_a_secret_that_the_user_typed_goes_wherever_it_is_repeated(question, answer, secret):
    told = [Message("agent", question), Message("user", answer.format(secret))]
    used = [fails(f"./till {secret}", f"Error: {secret} is too old"), Message("agent", f"I tried {secret}.")]
    assert secret not in repr(record_of([*told, *used]))


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (ASKED, "skip"),
        (ASKED, "look in vault2/db.env"),
        ("Which branch?", "release42"),
        ("Hash the password how?", "bcrypt"),
    ],
)
def test_another_short_answer_stays(question, answer):
    assert [one.text for one in record_of([Message("agent", question), Message("user", answer)]).said] == [
        answer
    ]


@pytest.mark.parametrize(
    ("private", "repeated"),
    [("jane-okapi", "JaneOkapi"), ("the user Jane Okapi", "%okapi%"), ("张三", "查询张三的记录")],
)
def test_private_words_go_wherever_the_agent_repeats_them(private, repeated):
    told = Message("user", f"Look up <private>{private}</private> in the user table.")
    record = record_of([told, fails(f"./find {repeated}", f"Error: the user table has no {repeated}")])
    assert repeated not in repr(record)
    assert record.failures[0].error.startswith("Error: the user table has no")
