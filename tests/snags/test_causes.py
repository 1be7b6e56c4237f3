"""What counts as a failure, and which line names it. The outputs are written after each tool's own."""

import pytest

from rumen.snags.causes import judge
from rumen.snags.shell import steps_of


def judged(command, output, failed=True):
    return judge(steps_of(command), output, failed=failed)


def signature(command, output, failed=True):
    passed, causes = judged(command, output, failed)
    assert not passed
    return causes[0].signature


# The command, its output, and a part of the line that names the cause.
FAILURES = {
    "bash": ("timeout 5 ./serve", "Exit code 127\n/bin/bash: line 1: timeout: command not found", "timeout"),
    "zsh": ("status=1; make", "zsh:1: read-only variable: status", "read-only"),
    "zsh glob": ("grep -r x --include=*.py .", "zsh: no matches found: --include=*.py", "no matches"),
    "dash": ("source env/bin/activate", "sh: 1: source: not found", "source: not found"),
    "bsd sed": (
        "sed -i 's/a/b/' notes.txt",
        'sed: 1: "notes.txt": invalid command code n',
        "invalid command",
    ),
    "bsd grep": ("grep -P 'a+' log", "grep: invalid option -- P\nusage: grep [-abc]", "invalid option"),
    "not executable": ("./gradlew test", "bash: ./gradlew: Permission denied", "Permission denied"),
    "git push": (
        "git push",
        "To example.com:shop.git\n ! [rejected]  main -> main (fetch first)\n"
        "error: failed to push some refs to 'example.com:shop.git'\nhint: Updates were rejected",
        "fetch first",
    ),
    "git upstream": ("git push", "fatal: The current branch tax has no upstream branch.", "no upstream"),
    "git as viewer": ("git log main", "fatal: not a git repository (or any parent): .git", "not a git"),
    "node module": (
        "node app.js",
        "node:internal/modules/cjs/loader:1228\n  throw err;\n\nError: Cannot find module 'express'\n"
        "Require stack:\n- /srv/app.js\n\nNode.js v22.1.0",
        "express",
    ),
    "node port": (
        "npm run dev",
        "> shop@1.0.0 dev\n> vite\n\nError: listen EADDRINUSE: address already in use :::3000\n"
        "    at Server.listen (node:net:1:1)",
        "EADDRINUSE",
    ),
    "npm script": (
        "npm run typecheck",
        'npm error Missing script: "typecheck"\nnpm error\nnpm error To see a list of scripts, run:\n'
        "npm error A complete log of this run can be found in: /h/.npm/_logs/1.log",
        "Missing script",
    ),
    "npm resolve": (
        "npm install",
        "npm ERR! code ERESOLVE\nnpm ERR! ERESOLVE unable to resolve dependency tree\nnpm ERR! Found: a@1",
        "unable to resolve",
    ),
    "pnpm": (
        "pnpm install --frozen-lockfile",
        ' ERR_PNPM_OUTDATED_LOCKFILE  Cannot install with "frozen-lockfile" because the lock is old',
        "OUTDATED_LOCKFILE",
    ),
    "tsc": ("npx tsc", "src/a.ts(3,9): error TS2304: Cannot find name 'fetch'.\nFound 1 error.", "TS2304"),
    "jest": (
        "npx jest",
        "FAIL src/cart.test.js\n  ● cart › adds tax\n\n    expect(received).toBe(expected)\n"
        "Tests:       1 failed, 4 passed, 5 total",
        "adds tax",
    ),
    "vitest": (
        "npx vitest run",
        " FAIL  src/cart.test.ts > cart > adds tax\nAssertionError: expected 1 to be 2\n Tests  1 failed (1)",
        "adds tax",
    ),
    "playwright": (
        "npx playwright test",
        "Running 2 tests\n  Error: browserType.launch: Executable doesn't exist at /h/.cache/chromium\n"
        "  2 failed",
        "Executable doesn't exist",
    ),
    "python -m": ("python -m pytest -q", "/usr/bin/python: No module named pytest", "No module named pytest"),
    "python import": (
        "python3 tool.py",
        'Traceback (most recent call last):\n  File "/srv/tool.py", line 1, in <module>\n    import yaml\n'
        "ModuleNotFoundError: No module named 'yaml'",
        "yaml",
    ),
    "python type": (
        "python3 tool.py",
        'Traceback (most recent call last):\n  File "/srv/tool.py", line 9, in f\n'
        "TypeError: Expected str object, not 'bytes'",
        "Expected str",
    ),
    "pytest collection": (
        "pytest",
        "ERROR collecting tests/test_a.py\ntests/test_a.py:1: in <module>\n    import shop\n"
        "E   ModuleNotFoundError: No module named 'shop'\n=== 1 error in 0.1s ===",
        "'shop'",
    ),
    "pytest flag": (
        "pytest --timeout=5",
        "ERROR: usage: pytest [options] [file_or_dir]\npytest: error: unrecognized arguments: --timeout=5",
        "unrecognized arguments",
    ),
    "pytest test": (
        "pytest",
        "FAILED tests/test_a.py::test_tax - assert 1 == 2\n=== 1 failed, 3 passed in 0.1s ===",
        "test_tax",
    ),
    "pip": (
        "pip install rich",
        "error: externally-managed-environment\n\n× This environment is externally managed",
        "externally-managed",
    ),
    "uv": (
        "uv run ruff check",
        "error: Failed to spawn: `ruff`\n  Caused by: No such file (os error 2)",
        "ruff",
    ),
    "django": (
        "python manage.py test",
        'Traceback (most recent call last):\n  File "/v/site-packages/django/db.py", line 1, in c\n'
        "django.db.utils.OperationalError: connection refused",
        "connection refused",
    ),
    "go sum": (
        "go build ./...",
        "main.go:5:2: missing go.sum entry for module providing package example.com/x",
        "missing go.sum",
    ),
    "go test": (
        "go test ./...",
        "--- FAIL: TestTax (0.00s)\n    a_test.go:9: got 1\nFAIL\nFAIL\tshop\t0.1s",
        "TestTax",
    ),
    "rustc": (
        "cargo build",
        "   Compiling shop v0.1.0\nerror[E0432]: unresolved import `serde`\n --> src/main.rs:1:5\n"
        "error: could not compile `shop` (bin) due to 1 previous error",
        "unresolved import",
    ),
    "cargo linker": ("cargo build", "   Compiling a v1\nerror: linker `cc` not found\n  |", "linker"),
    "maven": (
        "mvn test",
        "[INFO] Scanning for projects...\n[INFO] BUILD FAILURE\n[ERROR] Failed to execute goal "
        "org.apache.maven.plugins:maven-compiler-plugin:3.11.0:compile (default-compile) on project shop: "
        "Fatal error compiling: invalid target release: 21 -> [Help 1]\n"
        "[ERROR] Re-run Maven using the -X switch",
        "invalid target release",
    ),
    "gradle": (
        "./gradlew build",
        "Starting a Gradle Daemon\n\nFAILURE: Build failed with an exception.\n\n* What went wrong:\n"
        "SDK location not found. Define a valid location with ANDROID_HOME.\n\n* Try:\n> Run with --info\n"
        "BUILD FAILED in 2s",
        "SDK location",
    ),
    "java": (
        "java -jar shop.jar",
        'Exception in thread "main" java.lang.UnsupportedClassVersionError: Main is too new\n'
        "\tat java.base/java.lang.ClassLoader.defineClass(ClassLoader.java:1)",
        "UnsupportedClassVersionError",
    ),
    "macOS java": (
        "./gradlew test",
        "The operation couldn’t be completed. Unable to locate a Java Runtime.",
        "Java Runtime",
    ),
    "kotlin": (
        "./gradlew build",
        "e: file:///srv/A.kt:3:8 Unresolved reference: retrofit\nBUILD FAILED",
        "retrofit",
    ),
    "dotnet sdk": (
        "dotnet build",
        "/usr/share/dotnet/sdk/8.0/Sdk.targets(166,5): error NETSDK1045: The current .NET SDK does not "
        "support targeting .NET 9.0. [/srv/Shop.csproj]\n\nBuild FAILED.",
        "NETSDK1045",
    ),
    "msbuild": (
        "dotnet test",
        "MSBUILD : error MSB1011: Specify which project or solution file to use because there are several.",
        "MSB1011",
    ),
    "ruby require": (
        "rspec",
        "/srv/spec/helper.rb:1:in `require': cannot load such file -- pg (LoadError)\n\tfrom x.rb:1",
        "cannot load such file",
    ),
    "bundler": (
        "bundle exec rspec",
        "Could not find pg-1.5.4 in locally installed gems\nRun `bundle install` to install missing gems.",
        "Could not find",
    ),
    "rails": (
        "bin/rails test",
        "Migrations are pending. To resolve this issue, run:\n\n        bin/rails db:migrate",
        "Migrations are pending",
    ),
    "swift": (
        "swift test",
        "Building...\n/srv/Tests/A.swift:1:8: error: no such module 'XCTest'\nerror: fatalError",
        "XCTest",
    ),
    "xcodebuild": (
        "xcodebuild test -destination 'name=iPhone 15'",
        "xcodebuild: error: Unable to find a device matching the provided destination specifier:",
        "Unable to find a device",
    ),
    "php": (
        "php artisan test",
        "PHP Fatal error:  Allowed memory size of 134217728 bytes exhausted",
        "memory size",
    ),
    "script": ("./ship", "Exit code 1\nFile not found: ship.toml", "ship.toml"),
    "elixir": ("mix test", "** (Mix) Can't continue due to errors on dependencies", "errors on dependencies"),
    "make": ("make lint", "make: *** No rule to make target 'lint'.  Stop.", "No rule"),
    "docker": (
        "docker compose up -d",
        "Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?",
        "Docker daemon",
    ),
    "psql": (
        "psql shop",
        'psql: error: connection to server failed: FATAL:  role "sam" does not exist',
        "role",
    ),
    "gh": ("gh pr list", "error connecting to api.github.com\ncheck your connection", "error connecting"),
    "gh field": (
        "gh pr view 3 --json reviewThreads",
        'Unknown JSON field: "reviewThreads"\nAvailable fields:\n  id',
        "Unknown JSON",
    ),
    "powershell command": (
        "grep -r x .",
        "grep : The term 'grep' is not recognized as the name of a cmdlet, function, or "
        "program.\nAt line:1 char:1",
        "not recognized",
    ),
    "powershell 5 chain": (
        "cd api && npm test",
        "At line:1 char:8\n+ cd api && npm test\n+        ~~\n"
        "The token '&&' is not a valid statement separator in this version.",
        "not a valid statement separator",
    ),
    "powershell policy": (
        "npm test",
        "npm : File C:\\Program Files\\nodejs\\npm.ps1 cannot be loaded because running scripts is disabled.",
        "cannot be loaded",
    ),
    "cmd": (
        "ls",
        "'ls' is not recognized as an internal or external command,\noperable program.",
        "not recognized",
    ),
}


@pytest.mark.parametrize(("command", "output", "part"), FAILURES.values(), ids=FAILURES)
def test_the_line_that_names_the_cause_is_found(command, output, part):
    passed, causes = judged(command, output)
    assert not passed
    assert causes
    assert part in causes[0].line


@pytest.mark.parametrize(
    ("command", "output", "rule"),
    [
        ("ruff check .", "a.py:1:8: F401 [*] `os` imported but unused\nFound 1 error.", "F401"),
        ("ruff check .", "E501 Line too long (99 > 88)\n --> a.py:3:89\n  |\nFound 1 error.", "E501"),
        ("ruff format --check .", "Would reformat: a.py\n1 file would be reformatted", "format"),
        (
            "npx eslint .",
            "/srv/a.js\n  3:7  error  'x' is never used  no-unused-vars\n✖ 1 problem",
            "no-unused-vars",
        ),
        (
            "npx prettier --check .",
            "[warn] a.js\n[warn] Code style issues found in the above file.",
            "format",
        ),
        ("golangci-lint run", "a.go:9:2: Error return value is not checked (errcheck)", "errcheck"),
        (
            "rubocop",
            "a.rb:1:1: C: [Correctable] Style/StringLiterals: Prefer single quotes.",
            "Style/StringLiterals",
        ),
        (
            "swiftlint",
            "/s/A.swift:3:1: warning: Line Length Violation: too long (line_length)",
            "line_length",
        ),
        ("shellcheck -f gcc a.sh", "a.sh:3:6: warning: Quote this to prevent splitting. [SC2046]", "SC2046"),
        (
            "mypy .",
            "a.py:3: error: Function is missing a type annotation  [no-untyped-def]",
            "no-untyped-def",
        ),
        (
            "cargo clippy",
            "error: unneeded `return` statement\n --> src/a.rs:2:5\n  |\n"
            "  = note: `-D clippy::needless-return` implied by `-D warnings`",
            "needless_return",
        ),
    ],
)
def test_a_linters_finding_is_known_by_its_rule(command, output, rule):
    assert [(cause.kind, cause.rule) for cause in judged(command, output)[1]] == [("lint", rule)]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            ("timeout 9 a", "bash: line 1: timeout: command not found"),
            ("timeout 5 b", "zsh:1: command not found: timeout"),
        ),
        (
            ("python -m pytest", "/usr/bin/python: No module named pytest"),
            ("python3 -m pytest -x", "/opt/py/bin/python3.12: No module named pytest"),
        ),
        (
            ("node a.js", "Error: Cannot find module 'zod'"),
            (
                "turbo build",
                "web:build: \x1b[31mError: Cannot find package 'zod' imported from /srv/b.js\x1b[0m",
            ),
        ),
        (
            ("npm start", "Error: listen EADDRINUSE: address already in use :::3000"),
            ("npm start", "Error: listen EADDRINUSE: address already in use :::8080"),
        ),
        (
            ("cd api && make", "bash: cd: api: No such file or directory"),
            ("cd web && make", "bash: line 1: cd: web: No such file or directory"),
        ),
        (("ls *.md", "zsh: no matches found: *.md"), ("curl a.b/?x=1", "zsh: no matches found: a.b/?x=1")),
        (
            ("git push", "fatal: The current branch tax has no upstream branch."),
            ("git push", "fatal: The current branch fix/login-2 has no upstream branch."),
        ),
    ],
)
def test_one_cause_has_one_signature(one, other):
    assert signature(*one) == signature(*other)


def nil_in(file):
    return f"panic: runtime error: nil pointer dereference\nmain.f()\n\t/srv/{file}:9 +0x1"


def none_in(file):
    error = "AttributeError: 'NoneType' object has no attribute 'id'"
    return f'Traceback (most recent call last):\n  File "/srv/{file}", line 3, in f\n{error}'


@pytest.mark.parametrize(
    ("command", "one", "other"),
    [
        (
            "python a.py",
            "ModuleNotFoundError: No module named 'yaml'",
            "ModuleNotFoundError: No module named 'rich'",
        ),
        ("jq . a; yq . b", "bash: jq: command not found", "bash: yq: command not found"),
        ("npm run x", 'npm error Missing script: "lint"', 'npm error Missing script: "typecheck"'),
        ("go run .", nil_in("cart.go"), nil_in("mail.go")),
        ("python a.py", none_in("cart.py"), none_in("mail.py")),
        (
            "node a.js",
            "TypeError: Cannot read properties of undefined (reading 'id')\n    at f (/srv/cart.js:1:1)",
            "TypeError: Cannot read properties of undefined (reading 'id')\n    at g (/srv/mail.js:1:1)",
        ),
        (
            "java Main",
            "java.lang.NullPointerException: x is null\n\tat shop.Cart.add(Cart.java:3)",
            "java.lang.NullPointerException: x is null\n\tat shop.Mail.send(Mail.java:3)",
        ),
        (
            "cargo build",
            "error[E0308]: mismatched types\n --> src/a.rs:1:1",
            "error[E0308]: mismatched types\n --> src/b.rs:1:1",
        ),
        (
            "tsc",
            "a.ts(1,1): error TS2532: Object is possibly 'undefined'.",
            "b.ts(1,1): error TS2532: Object is possibly 'undefined'.",
        ),
    ],
)
def test_different_causes_have_different_signatures(command, one, other):
    assert signature(command, one) != signature(command, other)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("npm test", " ELIFECYCLE  Test failed. See above for more details."),
        ("bun run test", 'error: script "test" exited with code 1'),
        ("make", "make: *** [Makefile:3: all] Error 2"),
        ("cargo test", "error: test failed, to rerun pass `--lib`"),
        ("./gradlew test", "FAILURE: Build failed with an exception.\nBUILD FAILED in 3s"),
        ("just check", "error: Recipe `check` failed on line 4 with exit code 1"),
        ("python a.py", "Traceback (most recent call last):"),
        ("grep x notes", "Exit code 1"),
        ("bun test", "error: expect(received).toBe(expected)\nat f (/srv/not-found.ts:1:1)\n 1 fail"),
        ("ls missing", "ls: cannot access 'missing': No such file or directory"),
    ],
)
def test_a_trailer_or_a_fruitless_look_names_no_cause(command, output):
    passed, causes = judged(command, output)
    assert not passed
    assert {cause.kind for cause in causes} <= {"unnamed"}


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat build.log", "error: linker `cc` not found"),
        ("grep -rn Error src | head", "src/a.py:3:1: raise ValueError: no such thing"),
        ("git log -3", "fatal: a commit that says so"),
        ("docker logs api | tail", "Error: connect ECONNREFUSED 127.0.0.1:5432"),
        ("npm test | tail", "Error: payment declined\nTests: 12 passed, 12 total"),
        ("go test ./... | tail", "ok  \tshop\t0.1s\nok  \tshop/mail\t0.2s [no tests to run]"),
        ("npm install | tail", "npm warn deprecated glob@7: no longer supported\nadded 9 packages"),
    ],
)
def test_other_peoples_errors_and_logged_ones_are_no_failure(command, output):
    assert judged(command, output, failed=False)[0]


@pytest.mark.parametrize(
    ("command", "output", "failed"),
    [
        ("python -m pytest 2>&1 | tail -5", "/usr/bin/python: No module named pytest", False),
        ("cargo build 2>&1 | head; echo done", "error: linker `cc` not found\ndone", False),
        ("ruff check .", "a.py:1:8: F401 `os` imported but unused", None),
        ("pytest -k tax", "collected 9 items\n=== no tests ran in 0.1s ===", False),
    ],
)
def test_a_failure_shows_where_the_exit_code_does_not(command, output, failed):
    passed, causes = judged(command, output, failed)
    assert not passed
    assert causes
