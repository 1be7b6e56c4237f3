"""What got a session past a failure, and what several sessions agree on."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rumen.model.sessions import Message, ToolCall
from rumen.snags.grouping import shared_causes
from rumen.snags.remedies import how_it_ended
from tests.snags.support import ending, fails, hits, passes

EDIT = ToolCall("edit", "src/cart.py")
NO_PYTEST = "/usr/bin/python: No module named pytest"


@pytest.mark.parametrize(
    ("failing", "error", "working"),
    [
        ("python -m pytest -q", NO_PYTEST, "uv run pytest -q"),
        ("python -m pytest tests/a.py", NO_PYTEST, ".venv/bin/python -m pytest tests/a.py"),
        ("pytest", "bash: pytest: command not found", "poetry run pytest tests/test_cart.py"),
        ("pytest", "E   ModuleNotFoundError: No module named 'shop'", "PYTHONPATH=src pytest"),
        ("python tool.py", "zsh:1: command not found: python", "python3 tool.py"),
        ("pip install rich", "error: externally-managed-environment", "uv pip install rich"),
        ("pip install rich", "error: externally-managed-environment", "uv add rich"),
        ("timeout 60 make check", "zsh:1: command not found: timeout", "make check"),
        ("timeout 60 ./probe", "zsh:1: command not found: timeout", "gtimeout 60 ./probe"),
        ("npm test", 'npm error Unsupported URL Type "workspace:"', "pnpm test"),
        ("npm run typecheck", 'npm error Missing script: "typecheck"', "npx tsc --noEmit"),
        ("docker-compose up -d", "bash: docker-compose: command not found", "docker compose up -d"),
        ("git push", "fatal: The current branch tax has no upstream branch.", "git push -u origin tax"),
        (
            "sed -i 's/a/b/' notes.txt",
            'sed: 1: "notes.txt": invalid command code n',
            "sed -i '' 's/a/b/' notes.txt",
        ),
        ("grep -oP 'v1' notes.txt", "grep: invalid option -- P", "grep -oE 'v1' notes.txt"),
        ("rg tax src", "bash: rg: command not found", "grep -r tax src"),
        (
            "rspec spec",
            "a.rb:1:in `require': cannot load such file -- pg (LoadError)",
            "bundle exec rspec spec",
        ),
        ("gradle test", "bash: gradle: command not found", "./gradlew test"),
        (
            "mvn test",
            "[ERROR] Fatal error compiling: invalid target release: 21",
            "JAVA_HOME=/opt/jdk21 mvn test",
        ),
        ("dotnet test", "MSBUILD : error MSB1011: Specify which project to use.", "dotnet test Shop.sln"),
        ("swift test", "error: no such module 'XCTest'", "xcrun swift test"),
        (
            "cargo test",
            "error: could not find `Cargo.toml` in `/srv` or any parent directory",
            "cd core && cargo test",
        ),
        ("go test ./...", "error: cgo needs a compiler here", "CGO_ENABLED=0 go test ./..."),
        (
            "xcodebuild test -destination 'name=iPhone 15'",
            "xcodebuild: error: Unable to find a device matching the destination",
            "xcodebuild test -destination 'name=iPhone 17'",
        ),
        (
            "npm test",
            "npm : File C:\\n\\npm.ps1 cannot be loaded because scripts are disabled.",
            "npm.cmd test",
        ),
    ],
)
def test_a_changed_form_that_passes_is_the_remedy(failing, error, working):
    session = [fails(failing, error), passes("ls"), passes(working)]
    kind, remedy = ending(session, session, session)
    assert (kind, remedy.how, remedy.command, remedy.times) == ("remedy", "changed", working, 3)


@pytest.mark.parametrize(
    ("command", "error", "first"),
    [
        ("npm test", "sh: vitest: command not found", "npm ci"),
        ("python tool.py", "ModuleNotFoundError: No module named 'yaml'", "pip install pyyaml"),
        ("python -m pytest", NO_PYTEST, "python -m pip install pytest"),
        ("uv run pytest", "error: Failed to spawn: `pytest`", "uv sync --extra test"),
        ("npx playwright test", "Error: Executable doesn't exist at /h/chromium", "npx playwright install"),
        ("pytest", "bash: pytest: command not found", "source .venv/bin/activate"),
        ("pytest", "E   psycopg.OperationalError: connection refused", "docker compose up -d db"),
        ("npm run build", "Error: @prisma/client did not initialize yet", "npx prisma generate"),
        ("npm start", "Error: ENOENT: no such file or directory, open '.env'", "cp .env.example .env"),
        ("go build ./...", "main.go:5:2: missing go.sum entry for example.com/x", "go mod tidy"),
        ("git push", " ! [rejected] main -> main (fetch first)", "git pull --rebase"),
        ("./gradlew test", "bash: ./gradlew: Permission denied", "chmod +x gradlew"),
        ("bin/rails test", "Migrations are pending. To resolve this issue, run:", "bin/rails db:migrate"),
        ("dotnet build", "a.targets(1,1): error NETSDK1004: Assets file not found.", "dotnet restore"),
        ("ruff check .", "a.py:1:1: I001 Import block is un-sorted", "ruff check --fix ."),
        ("ruff format --check .", "Would reformat: a.py", "ruff format ."),
        ("rubocop", "a.rb:1:1: C: Style/StringLiterals: Prefer single quotes.", "rubocop -a"),
        ("npm run dev", "Error: listen EADDRINUSE: address already in use :::3000", "pkill -f vite"),
        ("npm run dev", "Error: listen EADDRINUSE: address in use", "lsof -ti:3000 | xargs kill -9"),
        ("uv sync", "bash: uv: command not found", "curl -LsSf example.com/install.sh | sh"),
    ],
)
def test_what_ran_before_the_retry_passed_is_the_remedy(command, error, first):
    session = [
        fails(command, error),
        passes("cat README.md"),
        passes(first),
        passes("git status"),
        passes(command),
    ]
    _, remedy = ending(session, session, session)
    assert (remedy.how, remedy.command) == ("ran", first)


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ([passes("ls"), passes("cat pyproject.toml"), passes("pytest")], "retried"),
        ([EDIT, passes("pytest")], "edited"),
        ([passes("sed -i 's/a/b/' conftest.py"), passes("pytest")], "edited"),
        ([EDIT, passes("pytest -x -v")], "edited"),
        ([EDIT, passes("ruff format ."), passes("git add -A"), passes("pytest")], "edited"),
        ([passes("pytest tests/test_other.py")], "unknown"),
        ([passes("pip install a"), fails("pytest", "E   shop.TaxError: no rate for Mars")], "unknown"),
        ([Message("agent", "Fixed by running `pip install a`.")], "unknown"),
    ],
)
def test_looking_editing_narrowing_and_claiming_are_no_remedy(after, expected):
    session = [fails("pytest", "E   shop.TaxError: no rate for Mars"), *after]
    assert ending(session, session, session) == (expected, None)


def test_a_changed_form_counts_though_it_first_met_a_failing_test():
    red = fails("uv run pytest", "FAILED tests/test_a.py::test_tax\n1 failed in 0.1s")
    session = [fails("python -m pytest", NO_PYTEST), red, EDIT, passes("uv run pytest")]
    assert ending(session, session, session, session[:1])[1].command == "uv run pytest"


def test_sessions_that_disagree_give_no_remedy():
    tries = ("make db", "docker restart cache", "brew services start redis")
    sessions = [
        [fails("npm test", "Error: connect ECONNREFUSED"), passes(one), passes("npm test")] for one in tries
    ]
    assert ending(*sessions) == ("various", None)


def test_a_remedy_counts_its_sessions_and_drops_their_particulars():
    sessions = [
        [fails(f"python -m pytest tests/{name}.py", NO_PYTEST), passes(f"uv run pytest tests/{name}.py")]
        for name in ("cart", "mail", "tax")
    ]
    _, remedy = ending(*sessions, [fails("python -m pytest", NO_PYTEST)])
    assert (remedy.command, remedy.failing, remedy.times) == (
        "uv run pytest tests/…",
        "python -m pytest tests/…",
        3,
    )


def test_lines_that_come_together_are_one_cause():
    output = "Error: SHOP_KEY is not set\nError: could not load the payment settings"
    assert len(shared_causes(hits(*[[fails("npm start", output)]] * 3))) == 1


def test_a_line_that_passing_tests_print_too_is_no_cause():
    logged = passes("npm test", "Error: payment declined by bank\nTests: 9 passed, 9 total")
    failed = fails("npm test", "Error: payment declined by bank")
    assert shared_causes(hits([logged], [logged], [failed], [failed], [failed])) == []


def test_a_secret_reaches_no_part_of_a_failure():
    url = "postgres://sam:hunter2hunter2@db/shop"
    session = [fails(f"psql {url}", f"psql: error: could not connect to {url}"), passes(f"psql -w {url}")]
    assert "hunter2" not in repr(hits(session))
    assert hits(session)[0].failure.attempts


PIECES = st.lists(
    st.sampled_from([*"\"'`\\;&|<>$()= \n", "cd", "git", "--x=", "-c", "error: ", "a.py:1:1: ", "<<E", "…"])
)


@given(st.lists(st.tuples(PIECES, PIECES, st.booleans()), max_size=6))
def test_no_command_or_output_raises(calls):
    session = [ToolCall("command", "".join(line), "".join(output), failed) for line, output, failed in calls]
    for cause in shared_causes(hits(session, session)):
        assert how_it_ended(cause.hits)[0] in ("remedy", "edited", "retried", "various", "unknown")


def test_the_change_that_lets_the_tests_run_is_the_remedy_although_one_then_fails():
    session = [
        fails("pytest tests/db", "E   KeyError: 'DATABASE_NAME' is not set"),
        fails("DATABASE_NAME=test pytest tests/db", "FAILED tests/db/test_cart.py::test_sum - assert 1 == 2"),
        EDIT,
        passes("make test"),
    ]
    assert ending(session)[1].command.startswith("DATABASE_NAME=test pytest")


def test_one_look_with_another_tool_is_no_remedy():
    session = [fails("ls *.md NEWS*", "zsh: no matches found: NEWS*"), passes('find . -name "*.md"')]
    assert ending(session)[1] is None
