"""Each kind of failure and of change, in the words of several tools."""

from dataclasses import replace

import pytest

from rumen.model.sessions import ToolCall
from rumen.snags.causes import causes_of_call
from rumen.snags.failures import FailureLog
from rumen.snags.grouping import Hit, shared_causes, typical_hit
from rumen.snags.remedies import how_it_ended, worth_telling
from rumen.snags.signatures import key_of
from rumen.snags.tally import Calendar, tally
from rumen.snags.wording import snag_insight
from tests.snags.support import after, fails, hits, instead, passes, taught

EDIT = ToolCall("edit", "src/cart.py")


def lines(*sessions):
    return [lesson.line for lesson in taught(hits(*sessions))]


def thrice(session):
    return [session] * 3


def snags(*sessions):
    recurring = (cause.hits for cause in shared_causes(hits(*sessions)) if len(cause.hits) >= 3)
    shown = ((typical_hit(found).failure, how_it_ended(found)[1]) for found in recurring)
    return [failure.error for failure, remedy in shown if worth_telling(failure, remedy)]


def is_answered(lesson, command, error):
    return any(
        key in lesson.keys for cause in causes_of_call("", command, error, failed=True) for key in cause.keys
    )


# A failure is a failure, whatever its words


@pytest.mark.parametrize(
    ("failing", "error", "passing"),
    [
        ("date -d yesterday", "date: Wert fehlerhaft -- d", "gdate -d yesterday"),
        ("tar --wildcards -xf a.tar", "tar: Option --wildcards belongs to GNU", "gtar --wildcards -xf a.tar"),
        ("bin/console cache-clear", 'Perhaps you meant "cache:clear".', "bin/console cache:clear"),
        ("tix list --state open", "--state has been renamed to --status", "tix list --status open"),
        ("rake db:seeds", "Don't know how to build task 'db:seeds'\nDid you mean?  db:seed", "rake db:seed"),
        ("pip install rich", "bash: ligne 1: pip : commande introuvable", "pip3 install rich"),
        ("python a.py", "bash: 行 1: python: コマンドが見つかりません", "python3 a.py"),
        ("yarn build", "/bin/sh: строка 1: yarn: команда не найдена", "pnpm build"),
        ("mvn test", "Для сборки нужен профиль", "mvn test -Plocal"),
    ],
)
def test_a_recorded_failure_needs_no_word_of_trouble(failing, error, passing):
    session = instead(failing, f"Exit code 1\n{error}", passing)
    [lesson] = taught(hits(*thrice(session)))
    assert passing in lesson.line
    assert is_answered(lesson, failing, error)


def test_behind_a_pipe_a_line_counts_if_it_comes_with_failures_elsewhere():
    error = "Die Datenbank schläft noch"
    hidden = [passes("till open 2>&1 | tail -3", error)]
    assert snags(*thrice(hidden)) == []
    assert snags(hidden, hidden, [fails("till open", error)]) == [error]
    assert snags(hidden, hidden, [fails("till open", error)], [passes("till open", error)]) == []


@pytest.mark.parametrize(
    "call",
    [
        fails("git push", "<tool_use_error>Pushing is for people here.</tool_use_error>"),
        fails("cat .env", "PreToolUse:Bash hook error: secrets stay unread"),
        fails("grep -r x .", "<tool_use_error>Use the Grep tool for that.</tool_use_error>"),
        ToolCall("tool", "deploy", "Unknown skill: deploy", True, tool="Skill"),
        ToolCall("tool", "shop", "MCP error -32001: the workspace is archived", True, tool="mcp__tix__list"),
        ToolCall("edit", "uv.lock", "Blocked by a hook: that file is generated", True, tool="Edit"),
    ],
)
def test_a_refusal_and_another_tools_failure_recur_like_any_other(call):
    assert len(snags(*thrice([call]))) == 1


def test_an_edit_that_slips_is_no_snag():
    assert not shared_causes(
        hits([ToolCall("edit", "a.py", "String to replace not found", True, tool="Edit")])
    )


def test_another_tools_call_is_mended_by_a_change_too():
    session = [
        ToolCall("tool", "deploy", "Unknown skill: deploy", True, tool="Skill"),
        ToolCall("tool", "ops:deploy", tool="Skill"),
    ]
    assert lines(*thrice(session))[0].startswith("Use `Skill ops:deploy`, not `Skill deploy`")


@pytest.mark.parametrize(
    "call",
    [
        replace(fails("make", "This build makes each module in turn\n" * 900), cut=True),
        fails("make", "Exit code 2"),
        fails("make", "Compiling shop\nmake: *** [all] Error 2"),
    ],
)
def test_a_failure_that_names_no_cause_is_kept_with_what_came_next_but_is_no_snag(call):
    session = [call, passes("make clean"), EDIT, passes("make")]
    [cause] = shared_causes(hits(*thrice(session)))
    assert cause.hits[0].failure.next_calls == ("passed: make clean", "edit: src/cart.py")
    assert snags(*thrice(session)) == []


# The lesson is the change


@pytest.mark.parametrize("spelt", ["'{}'", '"{}"'])
def test_quoting_is_one_lesson(spelt):
    commands = [("pip install", "rich[all]"), ("curl", "a.example/?q=1"), ("cat", "app/[id]/page.tsx")]
    [line] = lines(
        *(
            instead(f"{run} {word}", f"zsh: no matches found: {word}", f"{run} {spelt.format(word)}")
            for run, word in commands
        )
    )
    assert line.startswith("Quote ")


def test_a_folder_is_one_lesson():
    error = "Could not locate Gemfile or .bundle/ directory"
    commands = ("bundle exec rspec", "bundle exec rubocop", "bundle install")
    [line] = lines(*(instead(run, error, f"cd /home/sam/code/shop/api && {run}") for run in commands))
    assert "from `api`" in line


def test_a_folder_may_be_an_argument_of_the_call():
    session = [
        replace(fails("dotnet build", "MSBUILD : error MSB1003: Specify a project file."), folder="/x/shop"),
        replace(passes("dotnet build"), folder="/home/sam/code/shop/src"),
    ]
    assert "from `src`" in lines(*thrice(session))[0]


@pytest.mark.parametrize(
    ("error", "option", "told"),
    [
        ("curl: (6) Could not resolve host", ("dangerouslyDisableSandbox", "true"), True),
        ("error: no route to the registry", ("sandbox_permissions", "require_escalated"), True),
        ("Command timed out after 2m 0s", ("timeout", "600000"), True),
        ("error: no route to the registry", ("timeout", "600000"), False),
    ],
)
def test_an_option_of_the_call_is_a_change_and_never_harmless(error, option, told):
    session = [fails("pod install", error), replace(passes("pod install"), options=(option,))]
    found = taught(hits(*thrice(session)))
    assert [": ".join(option) in lesson.line for lesson in found] == [True] * told
    assert not any(lesson.snag.remedy.harmless for lesson in found)


def test_a_line_has_the_part_that_changed_and_no_number_of_one_occasion():
    error = "GraphQL: Could not resolve to a Repository with the name 'sam/till'."
    command = "gh pr view {} --repo {}/till"
    [line] = lines(
        *(instead(command.format(n, "sam"), error, command.format(n, "acme")) for n in (12, 57, 301))
    )
    assert line.startswith("Use `gh pr view … --repo acme/till`")


# What is no remedy


@pytest.mark.parametrize(
    ("failing", "error", "passing"),
    [
        ("git branch -d tax", "error: the branch 'tax' is not fully merged", "git branch --show-current"),
        ("git branch -d tax", "error: branch 'tax' not found", "git branch -a"),
        ("helm upgrade shop ./chart", "Error: UPGRADE FAILED: another is running", "helm rollback shop"),
        ("docker rm web", "Error: cannot remove a running container web", "docker inspect web"),
        ("git rebase main", "error: could not apply 8aa\nhint: git add, or skip it instead", "git add a.ts"),
        ("cargo clippy", "error: this borrow is of no use", "cargo clippy --bin till"),
        ("terraform apply", "Error: the quota is used up", "terraform plan"),
        ("cargo publish", "error: the crate exists already", "cargo publish --dry-run"),
        ("rsync -a site/ box:site", "rsync: the disk is full", "rsync -a -n site/ box:site"),
        (
            "kubectl apply -f a.yaml",
            "error: the quota is used up",
            "kubectl apply -f a.yaml --dry-run=client",
        ),
        ("pytest tests/db", "E   KeyError: 'SHOP_URL' is not set", "pytest -q tests/unit"),
        ("make up", "Error: the lock is held", "make up 2>&1 | tail -5"),
        ("make up 2>&1 | head", "Error: the lock is held", "make up > up.log"),
    ],
)
def test_another_job_a_rehearsal_and_the_same_command_again_are_no_remedy(failing, error, passing):
    assert lines(*thrice(instead(failing, error, passing))) == []


def test_a_look_between_a_failure_and_its_pass_is_no_remedy():
    assert lines(*thrice(after("git status", "fatal: index file corrupt", "sha256sum .git/index"))) == []


@pytest.mark.parametrize(
    ("error", "chore"),
    [
        ("FAILED tests/test_queue.py::test_drains - assert 3 == 0", "tix move SHOP-41 doing"),
        ("FAILED tests/test_queue.py::test_drains - assert 3 == 0", "make build"),
        ("ConnectionResetError: the peer went away", "./notes.sh save"),
    ],
)
def test_a_step_that_runs_as_often_without_the_failure_is_no_remedy(error, chore):
    flaky = thrice(after("pytest", error, chore))
    assert lines(*flaky)
    assert lines(*[[passes(chore)]] * 8, *flaky) == []


def test_an_install_is_a_remedy_though_other_sessions_ran_it_in_time():
    assert lines(*[[passes("npm ci")]] * 8, *thrice(after("npm test", "sh: jest: not found", "npm ci")))


@pytest.mark.parametrize(
    ("failing", "error", "step"),
    [
        ("php artisan db:seed", "Error: table 'baskets' is not there", "php artisan migrate"),
        ("bin/rails db:seed", "Migrations are pending. Run db:migrate", "bin/rails db:migrate"),
        ("./run.sh", "bash: ./run.sh: Permission denied", "chmod +x ./run.sh"),
        ("terraform plan", "Error: the providers have changed", "terraform plan -refresh-only"),
        ("yarn", "Error: the cache is damaged", "yarn cache clean"),
    ],
)
def test_if_the_very_command_passes_later_what_came_between_was_a_step(failing, error, step):
    [line] = lines(*thrice(after(failing, error, step)))
    assert line.startswith(f"Run `{step}` first if `{failing}`")


@pytest.mark.parametrize(
    ("old", "new"), [("service mysql start", "docker start db"), ("npm install", "pnpm install")]
)
@pytest.mark.parametrize("tries_the_old", [True, False])
def test_a_newer_remedy_wins(old, new, tries_the_old):
    failing, error = "make seed", "Error: the seeder cannot start"
    lately = [fails(failing, error), passes(old)] * tries_the_old + after(failing, error, new)
    [line] = lines(*[after(failing, error, old)] * 4, *thrice(lately))
    assert line.startswith(f"Run `{new}`")


# What varies is blurred, and what never does is the cause


@pytest.mark.parametrize(
    ("error", "known", "other"),
    [
        ("Error: connect ECONNREFUSED ::1:{}", 3306, 9200),
        ("curl: (22) The requested URL returned error: {}", 503, 404),
        ("Error: this needs Java {}", 21, 17),
        ("Error: cannot reach http://localhost:{}/health", 8080, 3000),
    ],
)
def test_a_number_that_never_varies_is_part_of_the_cause(error, known, other):
    [steady] = taught(hits(*thrice(after("make check", error.format(known), "make up"))))
    assert is_answered(steady, "make check", error.format(known))
    assert not is_answered(steady, "make check", error.format(other))

    [varied] = taught(hits(*(after("make check", error.format(known + n), "make up") for n in range(3))))
    assert is_answered(varied, "make check", error.format(other))


def test_an_operand_that_the_error_repeats_is_blurred_if_it_varies():
    error = "Error: ticket {} needs an owner before it can close"
    sessions = (
        instead(f"tix close {name}", error.format(name), f"tix close {name} --claim")
        for name in ("ant", "bee", "cod")
    )
    [lesson] = taught(hits(*sessions))
    assert lesson.line.startswith("Use `tix close … --claim`")
    assert is_answered(lesson, "tix close dab", error.format("dab"))


def test_a_cause_keeps_the_signatures_that_stored_verdicts_know_it_by():
    found = hits(*thrice([fails("make", "Error: connect ECONNREFUSED ::1:3306")]))
    blurred = found[0].failure.signature
    renamed = [Hit(hit.session, replace(hit.failure, signature="old", error="old")) for hit in found]
    assert blurred not in shared_causes(found)[0].signatures
    assert {blurred, "old"} <= set(shared_causes(found, {key_of(blurred)}, renamed)[0].signatures)


def test_a_log_goes_on_from_where_it_had_settled():
    start = [*after("npm start", "Error: no vite here", "npm ci"), *[passes("make docs")] * 5]
    rest = [
        fails("npm start", "Error: no vite here"),
        *instead("python a.py", "sh: python: not found", "python3 a.py"),
    ]
    whole, first = FailureLog(), FailureLog()
    for turn in start:
        whole.add(turn)
        first.add(turn)
    assert first.settled
    resumed = FailureLog(first.failures())
    for turn in [EDIT, *rest]:
        whole.add(turn)
        resumed.add(turn)
    assert resumed.failures() == whole.failures()


def test_an_error_that_repeats_the_whole_command_is_one_cause():
    commands = ("tail a.log", "gh pr checks && date", "curl localhost | head")
    refusals = (
        [fails(f"sleep 9; {run}", f"<tool_use_error>A wait that is followed by: {run}")] for run in commands
    )
    assert len(snags(*refusals)) == 1


def test_errors_that_one_change_mends_are_one_snag():
    errors = ("sh: vite: not found", "Error: Cannot find module 'zod'", "error: the lockfile wants more")
    assert len(snags(*(after("npm start", error, "npm ci") for error in errors))) == 1


def test_a_line_that_follows_all_sorts_of_errors_is_no_cause():
    errors = ("error: the disk is full", "error: the port is taken", "error: the key is too short")
    sessions = [[fails("till up", f"{error}\nerror: the till stays shut for today")] for error in errors * 3]
    assert sorted(snags(*sessions)) == sorted(errors)


@pytest.mark.parametrize(
    ("error", "path"),
    [
        ("bash: syntax error near unexpected token `('", "app/(shop)/page.tsx"),
        ("zsh: no matches found: app/(shop)/page.tsx", "app/(shop)/page.tsx"),
        ("fatal: pathspec 'routes/.tsx' did not match any files", "routes/$id.tsx"),
        ("fatal: pathspec 'My' did not match any files", "My Notes/a.md"),
    ],
)
def test_brackets_dollars_and_spaces_want_quotes_too(error, path):
    assert lines(*thrice(instead(f"git add a.ts {path}", error, f"git add a.ts '{path}'")))[0].startswith(
        "Quote"
    )


@pytest.mark.parametrize(
    ("failing", "error", "passing", "told"),
    [
        (
            "bun test",
            "ReferenceError: document is not defined\n at /a/b.ts:1:2",
            "bun run test",
            "Use `bun run test`",
        ),
        (
            "go build",
            "go: cannot write its cache",
            "export GOCACHE=.cache && go build",
            "Run `export GOCACHE=.cache`",
        ),
        ("tix", "sh: tix: command not found", "/opt/tix/bin/tix", "Use `/opt/tix/bin/tix`"),
        ("bun test", "error: SHOP_URL is not set", "bun test:env", "Use `bun test:env`"),
        (
            "strings a.bin",
            "sh: strings: command not found",
            "grep -ao till a.bin",
            "Use `grep -ao till a.bin`",
        ),
        ("tix ship", "ship has been renamed: say `tix publish`", "tix publish", "Use `tix publish`"),
    ],
)
def test_a_runner_an_export_and_a_suggested_name_are_changes(failing, error, passing, told):
    assert lines(*thrice(instead(failing, error, passing)))[0].startswith(told)


@pytest.mark.parametrize(("between", "retry"), [([], "npx tsc"), ([passes("npm ci")], "npm run typecheck")])
def test_a_change_counts_though_the_compiler_then_finds_faults(between, retry):
    session = [
        fails("npm run typecheck", 'npm error Missing script: "typecheck"'),
        *between,
        fails(retry, "a.ts(1,2): error TS2322: Type 'string' is not assignable to type 'number'."),
        EDIT,
        passes(retry),
    ]
    assert len(lines(*thrice(session))) == 1


def test_a_snag_is_told_with_the_line_that_usually_follows_its_error():
    [cause] = shared_causes(
        hits(*thrice([fails("till up", "Error: the start was refused:\nRun till init once")]))
    )
    snag = tally(cause.hits, Calendar([], ()))
    assert "refused: Run till init once" in snag_insight(snag, cause.hits, "").text
