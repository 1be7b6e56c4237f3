"""Nothing private, secret or executable by a terminal survives scrubbing. Keys are assembled at run time."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rumen.privacy.scrub import REDACTED, plain, scrub, strip_private
from tests.privacy.secret_forms import HARMLESS, cases, leaks


def body(length):
    return ("aB3dE6gH9jK2mN5pQ8sT1vW4yZ7" * 10)[:length]


KEYS = [
    *(prefix + body(40) for prefix in ("sk-", "sk-ant-api03-", "sk-proj-", "ghp_", "github_pat_", "glpat-")),
    *(prefix + body(36) for prefix in ("sk_live_", "whsec_", "xoxb-12-", "npm_", "hf_", "AIza", "sbp_")),
    "AKIA" + body(16).upper(),
    f"eyJ{body(20)}.eyJ{body(30)}.{body(43)}",
    f"SG.{body(22)}.{body(43)}",
]
PASSWORD = "hunter" + "2swordfish"
CONTROLS = ["\x00", "\x07", "\r", "\x1b[31m", "\x1b]0;title\x07", "\u200b", "\u200d", "\u202e", "\ud800"]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("a <private>x</private> b", "a b"),
        ('a <PRIVATE why="1>2">x\ny</Private > b', "a b"),
        ("a <private>x<private>y</private>z</private> b", "a b"),
        ("a <private>x</private> b <private>y</private> c", "a b c"),
        ("a <private>x\n[assistant] y", "a"),
        ("a <private why=", "a"),
        ("x\n[user] y</private> b", "b"),
        ("a &lt;private&gt;x&lt;/private&gt; b", "a b"),
        ("a <private/> b", "a b"),
        ("a private <private-key> List<PrivateKey>", "a private <private-key> List<PrivateKey>"),
    ],
)
def test_private_blocks_go(text, left):
    assert strip_private(text).split() == left.split()


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_a_key_goes_and_its_sentence_stays(key):
    assert scrub(f"It failed with {key} again") == f"It failed with {REDACTED} again"
    assert body(8) not in scrub(f"[user] cut at {key[:-4]}")


@pytest.mark.parametrize(
    "shape",
    [
        "postgres://app:{}@db:5432/shop",
        "redis://:{}@cache",
        "https://me@example.com:p@/#{}@host/path",
        "[user] use postgres://app:{}\n[assistant] ok",
        "host=db password={} dbname=shop",
        "export PGPASSWORD='{}'",
        "DB_PASS={}",
        "AWS_SECRET_ACCESS_KEY = {}",
        "GITHUB_TOKEN: {}",
        "**Password:** `{}`",
        '{{"apiKey": "two words {}"}}',
        json.dumps(json.dumps({"client_secret": "@"}))
        .replace("{", "{{")
        .replace("}", "}}")
        .replace("@", "{}"),
        '"cache_key": "user password={}"',
        "Authorization: Basic {}",
        "curl -H 'X-Api-Key: {}'",
        "curl -u admin:{} localhost",
        "Cookie: sid={}; theme=dark",
        "login --password {} --verbose",
        "mysql -u root -p{} shop",
        "GET /feed?page=2&access_token={}&x=1",
        "CREATE ROLE app PASSWORD '{}'",
        "<password>{}</password>",
        "the password is {}.",
        "https://hooks.slack.com/services/T0/B0/{}",
        "DB_PASSWORD_PROD={}",
        "API_KEY_2={} API_KEYS=x",
        "API_KEYS={}",
        "GITHUB_TOKEN_CI: '{}'",
        "PASS={}",
        "DBPASS={}",
        "connect --pass {}",
        "aws configure set aws_secret_access_key {}",
        "ENV DB_PASSWORD {}",
        "docker login ghcr.io -u bob -p {}",
        "- name: DB_PASSWORD\n  value: {}",
        '{{"name": "API_TOKEN", "value": "{}"}}',
        "app:{}@tcp(db:3306)/shop",
        "Пароль: {}",
        "contraseña: {}",
    ],
)
def test_a_password_goes_wherever_it_stands(shape):
    cleaned = scrub(shape.format(PASSWORD))
    assert "swordfish" not in cleaned
    assert REDACTED in cleaned


@pytest.mark.parametrize("around", ["{}", "[user] İ tried this:\n{}\n[assistant] And then?"])
def test_a_secret_goes_in_any_language_format_or_command_line(around):
    assert [case for case in cases() if leaks(around.format(case[0]), case[1])] == []


def test_scrubbing_twice_changes_nothing_more():
    """Stored text is scrubbed again after an upgrade."""
    once = [scrub(form.replace("§", secret)) for form, secret in cases()]
    assert [text for text in once if scrub(text) != text] == []


def test_hashes_paths_error_codes_and_code_stay():
    assert [line for line in HARMLESS if scrub(line) != line] == []


@pytest.mark.parametrize("shape", ["try {} now", "https://ping.example.com/{}/fail", "X={}", "('{}')"])
@pytest.mark.parametrize("token", [body(24), f"{body(20)}+{body(23)}", f"zz_{body(30)}"])
def test_a_long_random_token_goes_without_a_name(shape, token):
    assert not leaks(shape.format("§"), token)


def test_a_random_word_after_its_name_goes():
    assert scrub(f"Use the API key {body(20)} there") == f"Use the API key {REDACTED} there"


def test_a_private_key_goes_with_either_end_missing():
    begin, end = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
    lines = f"{body(64)}\n{body(64)}\n{body(20)}=="
    assert scrub(f"a {begin}\n{lines}\n{end} b") == f"a {REDACTED} b"
    assert scrub(f"[user] {begin} {lines}\n[assistant] b") == f"[user] {REDACTED}\n[assistant] b"
    assert scrub(f"{lines}\n{end} b") == f"{REDACTED} b"


@pytest.mark.parametrize(
    "text",
    [
        "SyntaxError: Unexpected token: '<' at position 0",
        'FATAL: password authentication failed for user "app"',
        "max_tokens=4096, token: expired, primary_key=True, sort_key: created_at",
        "def login(password: str): token = get_token()",
        "PASSWORD=$DB_PASSWORD api_key=os.environ['KEY'] secret: ${{ secrets.DEPLOY }}",
        "http://localhost:5173/@vite/client and git@github.com:me/repo.git",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b, id 123e4567-e89b-12d3-a456-426614174000",
        "task-runner-configuration-2024 uses sk-learn; PWD=/srv/app",
        "The password is wrong, so the Bearer token is missing.",
        "PASSWORD_MIN_LENGTH=12 DB_PASSWORD_FILE=/run/db1 secret_name=prod-db-01 max_tokens=10000000",
        "PASS: test_login2, and the access_token expired after docker login failed",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert scrub(text) == text


def test_plain_keeps_lines_scripts_and_emoji():
    kept = "größer\n\t日本語 👩\u200d💻"
    assert plain(f"\x1b[1;31m{kept}\x1b[0m\x00\r\n\x1b]8;;http://x\x1b\\") == kept + "\n"


@given(st.text(st.characters() | st.sampled_from("\x1b[]m;\x07\x00\ud800")))
def test_plain_text_is_storable_and_inert(text):
    cleaned = plain(text)
    assert plain(cleaned) == cleaned
    assert not [byte for byte in cleaned.encode() if byte < 32 and byte not in b"\n\t"]


@given(st.sampled_from(KEYS), st.sampled_from(CONTROLS), st.data())
def test_a_control_character_saves_no_key_and_no_block(key, control, data):
    text = f"kept {key} <private>hidden</private> kept"
    at = data.draw(st.integers(0, len(text)))
    assert scrub(text[:at] + control + text[at:]).split() == ["kept", REDACTED, "kept"]


@given(st.lists(st.sampled_from(["<private>", "</private>", "<", ">", "\x1b", "\x1b[", "\x1b]", "a", "\n"])))
def test_nothing_before_a_block_can_open_it(pieces):
    assert "hidden" not in scrub("".join(pieces) + "<private>hidden")


@given(st.text(), st.sampled_from(KEYS), st.text())
def test_a_key_goes_amid_any_text(before, key, after):
    assert key[-16:] not in scrub(f"{before} {key} {after}")


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        *(
            ("", unit)
            for unit in ("<private ", "</private ", "\x1b]", "\x1b[1", "sk-", "eyJ", "://a:", "_key=")
        ),
        *(("", unit) for unit in ("_token ", "login ", "a:", "token_a", "secret\n")),
        *(("", unit) for unit in ('token="', "password ", "--", "mysql ", "-----BEGIN PRIVATE KEY", "M.")),
        *(
            (start, "a")
            for start in ("private key ", "x://u:", "password=", "cookie: ", "curl -u ", "bearer ")
        ),
        *(("", unit) for unit in ("pass", "pw:", "secret 'a1' ", "password: |\n ", "aB3", "aB3/", "echo ")),
        *(("sudo -S ", unit) for unit in ("echo a", "echo '", " -u ", "curl ", "htpasswd -b ", 'auth("')),
        *((start, " ") for start in ("password", "</private", "authorization:", "private key " + "A" * 50)),
    ],
)
def test_work_is_linear(start, unit):
    """Quadratic work on this much would take minutes."""
    text = start + unit * (200_000 // len(unit))
    assert len(scrub(text)) < 3 * len(text)
