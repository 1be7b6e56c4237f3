"""The kinds of `test_kinds.py` again, with other tools' whole outputs. All of it is made up."""
# ruff: noqa: E501 - an output is easier to read on one line

from dataclasses import replace

import pytest

from rumen.snags.grouping import shared_causes
from tests.snags.support import after, fails, hits, instead, passes, taught
from tests.snags.test_kinds import is_answered, lines, snags, thrice

NAMES = ("orders", "stock", "people")


def each_name(failing, error, passing):
    """Three sessions, each with its own name in place of `@@`."""
    texts = failing, f"Exit code 1\n{error}", passing
    return [instead(*(text.replace("@@", name) for text in texts)) for name in NAMES]


@pytest.mark.parametrize(
    ("failing", "error", "passing", "told"),
    [
        ("sed -i 's/@@/x/' @@.txt", 'sed: 1: "@@.txt": extra characters at the end of p command', "gsed -i 's/@@/x/' @@.txt", "gsed"),
        ("sed -i 's/@@/x/' src/@@.c", 'sed: 1: "src/@@.c": unterminated substitute pattern', "sed -i '' 's/@@/x/' src/@@.c", "-i ''"),
        ("head -n -2 @@.csv", "head: illegal line count -- -2", "ghead -n -2 @@.csv", "ghead"),
        ("grep -P '@@' a.log", "grep: invalid option -- P\nusage: grep [-abc] [-A num]\n\t[-e pattern]", "grep -E '@@' a.log", "-E"),
        ("jq '.@@ | trim' a.json", "jq: error: trim/0 is not defined at <top-level>, line 1:\n.@@ | trim\njq: 1 compile error", "gojq '.@@ | trim' a.json", "gojq"),
        ("stat -c %s @@.bin", "stat: Option c gehört zu GNU", "gstat -c %s @@.bin", "gstat"),
        ("make @@", "Makefile:3: *** GNU Make 4 or newer, please.  Stop.", "gmake @@", "gmake"),
        ("make @@", "Makefile:14: *** missing separator.  Stop.", "gmake @@", "gmake"),
        ("bash bin/@@.sh", "bin/@@.sh: line 4: declare: -A: invalid option\ndeclare: usage: declare [-afFirtx] [-p]", "zsh bin/@@.sh", "zsh"),
        ("sh bin/@@.sh", "bin/@@.sh: 4: Bad substitution", "bash bin/@@.sh", "bash"),
        ("lua @@.lua", "lua: @@.lua:1: attempt to index a nil value (global 'jit')\nstack traceback:\n\t@@.lua:1: in main chunk\n\t[C]: in ?", "luajit @@.lua", "luajit"),
        ("node tools/@@.ts", 'node:internal/modules/esm/get_format:160\n  throw new ERR(ext);\n        ^\n\nTypeError [ERR_UNKNOWN_FILE_EXTENSION]: Unknown file extension ".ts" for /a/tools/@@.ts\n    at x (node:internal/a:1:2)\n\nNode.js v20.1.0', "npx tsx tools/@@.ts", "tsx"),
        ("mix ecto.migrat", '** (Mix) The task "ecto.migrat" could not be found. Did you mean "ecto.migrate"?', "mix ecto.migrate", "ecto.migrate"),
        ("./gradlew lintdbg", "\nFAILURE: Build failed with an exception.\n\n* What went wrong:\nTask 'lintdbg' not found in root project 'shop'. Some candidates are: 'lintDebug'.\n\n* Try:\n> Run gradlew tasks to get a list of available tasks.\n> Run with --stacktrace option to get the stack trace.\n\nBUILD FAILED in 1s", "./gradlew lintDebug", "lintDebug"),
        ("just fmt", "error: Justfile does not contain recipe `fmt`.\nDid you mean `format`?", "just format", "just format"),
        ("till db:up", "Usage: till [OPTIONS] COMMAND\nTry 'till --help' for help.\n\nError: No such command 'db:up'. Did you mean 'db-up'?", "till db-up", "db-up"),
        ("till rm @@", "`rm` is spelt `remove` here.", "till remove @@", "till remove"),
        ("till list-@@ --all", "Unbekannte Option --all. Meinten Sie --every?", "till list-@@ --every", "--every"),
        ("fly deploy-app", "Commande inconnue : deploy-app\nEssayez : fly launch", "fly launch", "fly launch"),
        ("npm run types", 'npm error Missing script: "types"\nnpm error\nnpm error Did you mean this?\nnpm error   npm run typecheck # run the "typecheck" package script\nnpm error\nnpm error To see a list of scripts, run:\nnpm error   npm run\nnpm error A complete log of this run can be found in: /a/b.log', "npm run typecheck", "typecheck"),
        ("bin/cake clear_cache", "Unknown command `cake clear_cache`.\nDid you mean: `cache clear_all`?\n\nOther valid choices:\n\n- cache clear", "bin/cake cache clear_all", "clear_all"),
        ("till stat", "Could not find command \"stat\".\nDid you mean?  \"totals\"", "till totals", "Could not find"),
        ("git checkout master", "error: pathspec 'master' did not match any file(s) known to git", "git checkout main", "checkout main"),
        ("docker compose exec app ./@@", 'service "app" is not running', "docker compose exec api ./@@", "exec api"),
        ("git push", "fatal: The current branch @@ has no upstream branch.", "git push -u origin @@", "-u origin …"),
        ("find @@ -printf %s", "find: -printf: unknown primary or operator", "gfind @@ -printf %s", "gfind … -printf"),
        ("Rscript @@.R", "Error in library(dplyr) : there is no package called ‘dplyr’\nExecution halted", "pixi run Rscript @@.R", "pixi run"),
        ("pip install shop[@@]", "zsh: no matches found: shop[@@]", "pip install 'shop[@@]'", "Quote"),
        ("rake import[@@]", "zsh: no matches found: import[@@]", "rake import\\[@@\\]", "Quote"),
        ("grep -r @@ . --include=*.kt", "(eval):1: no matches found: --include=*.kt", "grep -r @@ . --include='*.kt'", "Quote"),
        ("cat app/(@@)/page.tsx", "/bin/bash: eval: line 1: syntax error near unexpected token `('\n/bin/bash: eval: line 1: `cat app/(@@)/page.tsx'", 'cat "app/(@@)/page.tsx"', "Quote"),
        ("find . -name *.@@", "find: paths must precede expression: `b.@@'\nfind: possible unquoted pattern after predicate `-name'?", "find . -name '*.@@'", "Quote"),
        ("curl a.example/?q=@@", "fish: No matches for wildcard 'a.example/?q=@@'. See `help expand`.\ncurl a.example/?q=@@\n     ^", "curl 'a.example/?q=@@'", "Quote"),
        ("git show HEAD^:@@.c", "zsh: no matches found: HEAD^:@@.c", "git show 'HEAD^:@@.c'", "Quote"),
        ("gh api repos/a/@@/pulls?state=all&page=2", "zsh: no matches found: repos/a/@@/pulls?state=all", "gh api 'repos/a/@@/pulls?state=all&page=2'", "Quote"),
        ("python3 @@.py", "/bin/bash: Zeile 1: python3: Kommando nicht gefunden.", "py @@.py", "`py "),
        ("yarn @@", "bash: línea 1: yarn: orden no encontrada", "npm run @@", "npm run"),
        ("fd @@", "bash: 줄 1: fd: 명령어를 찾을 수 없음", "fdfind @@", "fdfind"),
        ("docker-compose up @@", "bash: riga 1: docker-compose: comando non trovato", "docker compose up @@", "docker compose"),
        ("rg @@ src", "bash: linha 1: rg: comando não encontrado", "grep -rn @@ src", "grep"),
        ("python @@.py", "Der Befehl \"python\" ist entweder falsch geschrieben oder\nkonnte nicht gefunden werden.", "py @@.py", "`py "),
        ("pytest tests/@@.py", "bash: 1. sor: pytest: parancs nem található", "uv run pytest tests/@@.py", "uv run"),
    ],
)  # fmt: skip
def test_one_snag_and_one_lesson(failing, error, passing, told):
    sessions = each_name(failing, error, passing)
    assert len(snags(*sessions)) == 1
    [lesson] = taught(hits(*sessions))
    assert told in lesson.line
    assert is_answered(lesson, failing.replace("@@", "tills"), error.replace("@@", "tills"))


@pytest.mark.parametrize(
    "refusal",
    [
        "PreToolUse:Bash hook error: [guard.sh]: force pushes go through review",
        "Permission to use Bash with command git push -f origin @@ has been denied.",
        "<tool_use_error>Die Richtlinie verbietet das.</tool_use_error>",
        "Hook PreToolUse:Bash denied this tool",
        "This command requires approval",
        "Blocked by hook",
    ],
)
def test_a_refusal_recurs(refusal):
    assert len(snags(*([fails(f"git push -f origin {n}", refusal.replace("@@", n))] for n in NAMES))) == 1


@pytest.mark.parametrize(
    ("commands", "error"),
    [
        (("mix test", "mix compile", "mix format"), '** (Mix) Could not find a Mix.Project, please ensure you are running Mix in a directory with a mix.exs file'),
        (("cargo test", "cargo build", "cargo clippy"), "error: could not find `Cargo.toml` in `/home/sam/code/shop` or any parent directory"),
        (("mvn test", "mvn -q package", "mvn verify"), "[INFO] Scanning for projects...\n[INFO] ------\n[INFO] BUILD FAILURE\n[INFO] ------\n[INFO] Total time:  0.1 s\n[ERROR] The goal you specified requires a project to execute but there is no POM in this directory (/a). Please verify you invoked Maven from the correct directory. -> [Help 1]\n[ERROR] \n[ERROR] To see the full stack trace of the errors, re-run Maven with the -e switch."),
        (("flutter test", "flutter analyze", "flutter pub get"), "Error: No pubspec.yaml file found.\nThis command should be run from the root of your Flutter project."),
        (("npm test", "npm run lint", "npm run build"), "npm error code ENOENT\nnpm error syscall open\nnpm error path /a/package.json\nnpm error errno -2\nnpm error enoent Could not read package.json: Error: ENOENT: no such file or directory, open '/a/package.json'\nnpm error enoent This is related to npm not being able to find a file.\nnpm error A complete log of this run can be found in: /a.log"),
        (("make test", "make lint", "make docs"), "make: *** No rule to make target '@@'.  Stop."),
        (("./gradlew test", "./gradlew build", "./gradlew check"), "bash: ./gradlew: No such file or directory"),
        (("terraform plan", "terraform validate", "terraform apply"), "╷\n│ Error: No configuration files\n│ \n│ Plan requires configuration to be present.\n╵"),
        (("docker compose ps", "docker compose up -d", "docker compose logs db"), "no configuration file provided: not found"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("moved", ["cd /home/sam/code/shop/core && {}", "(cd core; {})"])
def test_a_folder(commands, error, moved):
    sessions = (instead(run, error.replace("@@", run.split()[-1]), moved.format(run)) for run in commands)
    [line] = lines(*sessions)
    assert "from `core`" in line


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("swift build", "error: 'shop': Invalid manifest\nsandbox-exec: sandbox_apply: Operation not permitted"),
        ("docker ps", "permission denied while trying to connect to the Docker daemon socket at unix:///a.sock"),
        ("git push", "ssh: connect to host a.example port 22: Operation not permitted\nfatal: Could not read from remote repository.\n\nPlease make sure you have the correct access rights"),
        ("ps aux", "(eval):1: operation not permitted: ps"),
        ("mix test", "** (File.Error) could not make directory \"/a/.hex\": not owner\n    (elixir 1.16) lib/file.ex:3: File.mkdir_p!/1"),
    ],
)  # fmt: skip
def test_the_sandbox(command, error):
    outside = replace(passes(command), options=(("dangerouslyDisableSandbox", "true"),))
    [line] = lines(*thrice([fails(command, f"Exit code 1\n{error}"), outside]))
    assert "Sandbox" in line


@pytest.mark.parametrize(
    ("failing", "error", "passing", "told"),
    [
        ("glab mr view @@ -R sam/till", "ERROR: 404 Not Found", "glab mr view @@ -R acme/till", "acme/till"),
        ("curl -f localhost:3000/orders/@@", "curl: (7) Failed to connect to localhost port 3000 after 0 ms: Couldn't connect to server", "curl -f localhost:4000/orders/@@", "4000"),
        ("curl -f https://a.example/v1/orders/@@", "curl: (22) The requested URL returned error: 410", "curl -f https://a.example/v2/orders/@@", "v2"),
        ("kubectl logs web-@@", 'Error from server (NotFound): pods "web-@@" not found', "kubectl logs web-@@ -n shop", "-n shop"),
        ("docker pull sam/till:@@", "Error response from daemon: manifest for sam/till:@@ not found", "docker pull acme/till:@@", "acme/till"),
        ("gh run view @@ --log", "failed to get run: HTTP 404: Not Found (https://a.example/repos/sam/till/actions/runs/@@)", "gh run view @@ --log -R acme/till", "acme/till"),
    ],
)  # fmt: skip
def test_no_number_of_one_occasion(failing, error, passing, told):
    numbers = "731", "748", "790"
    [line] = lines(*(instead(*(t.replace("@@", n) for t in (failing, error, passing))) for n in numbers))
    assert told in line
    assert not any(number in line for number in numbers)


@pytest.mark.parametrize(
    ("failing", "error", "idle", "added"),
    [
        ("systemctl restart till", "Failed to restart till.service: Interactive authentication required.", "systemctl is-active till", "--user"),
        ("aws s3 rm s3://a/b", "delete failed: s3://a/b An error occurred (AccessDenied)", "aws s3 presign s3://a/b", "--profile ops"),
        ("aws ec2 stop-instances --instance-ids i-1", "An error occurred (UnauthorizedOperation) when calling", "aws ec2 describe-instances --instance-ids i-1", "--profile ops"),
        ("docker volume rm data", "Error response from daemon: remove data: volume is in use", "docker volume inspect data", "--force"),
        ("gh pr merge 12", "GraphQL: Merge commits are not allowed on this repository.", "gh pr checks 12", "--squash"),
        ("helm uninstall till", "Error: uninstall: Release not loaded: till: release: not found", "helm install till", "-n shop"),
        ("git stash pop", "error: Your local changes would be overwritten by merge", "git stash drop", "--index"),
        ("kubectl delete pod web", 'Error from server (Forbidden): pods "web" is forbidden: User cannot delete resource', "kubectl get pod web", "--context ops"),
        ("git tag -d v1", "error: tag 'v1' not found.", "git tag -l", "--no-sign"),
        ("git push origin main", "error: failed to push some refs\n ! [rejected] main -> main (fetch first)", "git push -n origin main", "--force-with-lease"),
        ("ansible-playbook site.yml", "fatal: [web]: FAILED! => Missing sudo password", "ansible-playbook site.yml --check", "-K"),
        ("php artisan migrate", "SQLSTATE[HY000] [2002] Connection refused", "php artisan migrate --pretend", "--env=testing"),
        ("mvn deploy", "[ERROR] Failed to deploy artifacts: status code: 401", "mvn deploy -DdryRun=true", "-Prelease"),
        ("./release.sh", "error: the tag is taken", "DRY_RUN=1 ./release.sh", "--bump"),
        ("pulumi up", "error: the stack is locked by another", "pulumi up --preview-only", "--stack dev"),
        ("dotnet ef database update 2>&1", "Error: the database is locked", "dotnet ef database update 2>&1 | grep -v warn", "--no-build"),
        ("bundle install", "Could not reach host index.example", "time bundle install", "--local"),
        ("bundle install", "Could not reach host index.example", "sleep 5 && bundle install --verbose", "--local"),
        ("pod install", "[!] CDN: trunk URL couldn't be downloaded", "timeout 300 pod install | tee pod.log", "--repo-update"),
        ("rsync -av a/ b:", "rsync: connection unexpectedly closed", "rsync -avn a/ b:", "--partial"),
        ("git branch -d tax", "error: The branch 'tax' is not fully merged.", "git branch --contains tax", "--force"),
        ("gh api -X DELETE repos/a/b", "gh: The repository is archived", "gh api repos/a/b", "-F force=true"),
        ("tofu plan", "Error: Error acquiring the state lock", "tofu plan -no-color | tail", "-lock=false"),
        ("npm ci", "npm error network timeout reached", "npm ci --loglevel verbose", "--prefer-offline"),
        ("nix build", "error: the daemon hung up on us", "nix build; echo $?", "--offline"),
    ],
)  # fmt: skip
def test_another_job_a_rehearsal_and_a_plain_retry_mend_nothing(failing, error, idle, added):
    assert lines(*thrice(instead(failing, error, idle))) == []
    assert lines(*thrice(instead(failing, error, f"{failing} {added}")))


@pytest.mark.parametrize(
    ("command", "flaky", "chore"),
    [
        ("mix test", "  1) test drains (Shop.QueueTest)\n     test/queue_test.exs:4\n     Assertion with == failed\n\n9 tests, 1 failure", "task 41 start"),
        ("ctest", "The following tests FAILED:\n\t  3 - queue_drains (Timeout)\nErrors while running CTest", "jj describe -m wip"),
        ("ctest", "The following tests FAILED:\n\t  3 - queue_drains (Timeout)\nErrors while running CTest", "cmake --build out"),
        ("dart test", "00:02 +3 -1: queue drains [E]\n  TimeoutException after 0:00:02: Test timed out\n00:02 +3 -1: Some tests failed.", "dart format ."),
    ],
)  # fmt: skip
def test_routine_beside_a_flaky_test(command, flaky, chore):
    assert lines(*[[passes(chore)]] * 8, *thrice(after(command, flaky, chore))) == []


@pytest.mark.parametrize(
    ("failing", "error", "step"),
    [
        ("mix run priv/seeds.exs", '** (Postgrex.Error) ERROR 42P01 (undefined_table) relation "carts" does not exist', "mix ecto.migrate"),
        ("npx prisma db seed", "The table `main.Cart` does not exist in the current database.", "npx prisma db push"),
        ("flask seed", "sqlite3.OperationalError: no such table: cart", "flask db upgrade"),
        ("bin/rails test", "ActiveRecord::PendingMigrationError: Migrations are pending", "bin/rails db:test:prepare"),
        ("cmake --build out", "Error: /a/out is not a directory", "cmake -S . -B out"),
        ("npx playwright test", "Error: browserType.launch: Executable doesn't exist at /a/chrome", "npx playwright install chromium"),
        ("./gradlew run", "Error: the schema is behind", "./gradlew flywayMigrate"),
        ("make test", "psql: error: database \"shop_test\" does not exist", "make test-db"),
        ("python tools/report.py", "FileNotFoundError: [Errno 2] No such file or directory: 'cache.db'", "python tools/fetch.py"),
        ("cabal build", "Error: cabal: Could not resolve dependencies:\n[__0] trying: shop-0.1", "cabal update"),
    ],
)  # fmt: skip
def test_a_prerequisite(failing, error, step):
    [line] = lines(*thrice(after(failing, error, step)))
    assert line.startswith(f"Run `{step}`")


@pytest.mark.parametrize(
    ("error", "known", "other"),
    [
        ("dial tcp [::1]:{}: connect: connection refused", 5672, 9092),
        ("Errno::ECONNREFUSED: Failed to open TCP connection to localhost:{}", 9200, 4566),
        ("** (DBConnection.ConnectionError) tcp connect (db.local:{}): connection refused", 5432, 3306),
        ("requests.exceptions.ConnectionError: HTTPConnectionPool(host='localhost', port={}): Max retries exceeded", 8000, 9000),
        ("java.net.ConnectException: Connection refused: localhost/127.0.0.1:{}", 27017, 6379),
        ("Error: listen EADDRINUSE: address already in use :::{}", 3000, 8080),
        ("error: the server said HTTP/1.1 {}", 401, 503),
        ("Error: connect ECONNREFUSED 127.0.0.1:{}\n    at TCP.done (node:net:1:2)", 5432, 11211),
    ],
)  # fmt: skip
def test_a_steady_number_is_the_cause(error, known, other):
    [lesson] = taught(hits(*thrice(after("just seed", error.format(known), "just up"))))
    assert is_answered(lesson, "just seed", error.format(known))
    assert not is_answered(lesson, "just seed", error.format(other))


@pytest.mark.parametrize(
    ("failing", "error", "old", "new"),
    [
        ("docker build .", "Cannot connect to the Docker daemon. Is it running?", "open -a Docker", "colima start"),
        ("pytest", "ModuleNotFoundError: No module named 'rich'", "poetry install", "uv sync"),
        ("npm start", "Error: this needs a newer Node", "nvm use 20", "fnm use 22"),
        ("rake seed", "Redis::CannotConnectError: refused", "docker compose up -d redis", "docker compose up -d valkey"),
        ("make api", "error: the client is out of date", "make generate", "buf generate"),
    ],
)  # fmt: skip
def test_a_newer_remedy(failing, error, old, new):
    lately = [fails(failing, error), passes(old), *after(failing, error, new)]
    [line] = lines(*[after(failing, error, old)] * 4, *thrice(lately))
    assert new in line
    assert old not in line


def test_errors_behind_one_long_label_stay_apart():
    reasons = ["the network is gone"] * 3 + ["the name is taken", "the disk is full", "the image is too old"]
    sessions = ([fails("docker run till", f"Error response from daemon: {reason}")] for reason in reasons)
    [cause] = [cause for cause in shared_causes(hits(*sessions)) if len(cause.hits) > 1]
    assert len(cause.hits) == 3


GRADLE = (
    "FAILURE: Build failed with an exception.\n\n* What went wrong:\nExecution failed for task ':a'.\n> {}\n\n"
    "* Try:\n> Run with --stacktrace option to get the stack trace.\n\nBUILD FAILED in 1s\n"
    "1 actionable task: 1 executed"
)
MAVEN = (
    "[INFO] BUILD FAILURE\n[ERROR] {}\n[ERROR] \n[ERROR] Re-run Maven using the -X switch.\n"
    "[ERROR] For more information about the errors and possible solutions, please read these articles:\n"
    "[ERROR] [Help 1] http://a.example/MojoFailureException"
)
CMAKE = "-- Looking for pthread_create - not found\n" * 9 + "CMake Error at a.txt:9 (f):\n  {}\n\n-- The end"
TERRAFORM = "╷\n│ Error: {}\n" + "│ \n│ The lock file lists other providers.\n" * 4 + "╵"


@pytest.mark.parametrize("output", [GRADLE, MAVEN, CMAKE, TERRAFORM])
@pytest.mark.parametrize(
    "call", [fails, lambda command, output: passes(f"{command} 2>&1 | tail -40", output)]
)
def test_a_build_is_known_by_its_reason_and_not_by_what_surrounds_it(output, call):
    reasons = "Could not resolve dependencies for core", "Could not resolve dependencies for the web project"
    found = snags(*([call("./build", output.format(reason))] for reason in reasons * 3))
    assert len(found) == 2
    assert all(any(error.endswith(reason) for error in found) for reason in reasons)


def test_another_form_of_a_linters_output_is_no_remedy():
    finding = "a.md:3:1: Say it plainly (plain_words)"
    assert lines(*thrice(instead("prose a.md", finding, "prose --output line a.md"))) == []


def test_judging_a_remedy_does_not_change_how_its_command_is_read_next():
    session = instead("zig build", "error: no build.zig file in this directory", "cd core && zig build")
    first, second = lines(*thrice(session)), lines(*thrice(session))
    assert first == second != []


def test_a_script_in_place_of_inline_code_is_more_than_an_option_left_out():
    failing, error = "ruby -e 'puts 1\nputs 2'", "SyntaxError: the input ends too soon"
    scripts = "count.rb", f"'{'long ' * 20}.rb'"
    [line] = lines([fails(failing, error)], *(instead(failing, error, f"ruby {name}") for name in scripts))
    assert line.startswith("Use `ruby FILE.rb`, not `ruby -e …`")
