"""What a check says of a session's steps, and what a check may hold."""

import pytest

from rumen.checks.deciding import BROKEN, FOLLOWED, Step, decide
from rumen.checks.shape import checked, read_check
from rumen.errors import UsageError

LINT = {"before_command": ["git commit"], "if_edited": ["*.py"], "unless_ran": ["make lint"]}
TESTS = {"before_finish": True, "if_edited": ["src/*"], "unless_edited": ["tests/*"]}
FINISH = Step("finish")


def edit(*paths, **more):
    return Step("edit", paths, **more)


def last_verdict(check, *steps):
    seen = 0
    for step in steps:
        verdict, seen = decide(check, seen, Step("command", [step]) if isinstance(step, str) else step)
    return verdict


@pytest.mark.parametrize(
    ("line", "fits"),
    [
        ("git commit -am x", True),
        ("/usr/bin/git -C . commit", True),
        ("git.exe commit", True),
        ("A=1 B='x y' git commit", True),
        ("env A=1 git commit", True),
        ("(cd api && git add . | cat; git commit)", True),
        ("if true; then git commit; fi", True),
        ("# it's time\ngit \\\n commit", True),
        ("git commit -m \"$(cat <<'EOF'\nit's done\nEOF\n)\"", True),
        ('git commit -m "a message that was cut …', True),
        ("git log --grep 'git commit'", False),
        ("echo git commit", False),
        ("ls # and; git commit", False),
        ("cat >notes <<EOF\ngit commit\nEOF", False),
        ("commit git", False),
        ("git status && echo commit", False),
        ("legit commit", False),
        ('git commit -m "never closed', False),
    ],
)
def test_a_pattern_fits_a_command_by_its_words(line, fits):
    assert (last_verdict({"before_command": ["git commit"]}, line) == BROKEN) == fits


@pytest.mark.parametrize(
    ("pattern", "line", "fits"),
    [
        ("npm run test*", "npm run test:unit", True),
        ("python*", "/opt/python3/bin/ruff", False),
        ("git push -f", "git push --force", False),
        ("ls a?", "ls ab", False),
        ("./gradlew check", "/code/shop/gradlew check", True),
        ("bin/test", "./bin/test", True),
        ("bin/test", "test", False),
        ("git commit 'wip *'", "git commit -m 'wip on it'", True),
    ],
)
def test_a_star_is_the_only_wildcard(pattern, line, fits):
    assert (last_verdict(checked({"before_command": [pattern]}), line) == BROKEN) == fits


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ([edit("a/b.py"), "git commit"], BROKEN),
        ([edit("a.py"), Step("command", ["make -s lint | tail"], failed=True), "git commit"], FOLLOWED),
        (["make lint", edit("a.py"), "git commit"], BROKEN),
        ([edit("a.py"), "make lint", edit("b.md"), edit("c.py", failed=True), "git commit"], FOLLOWED),
        ([edit("a.py"), "make lint && git commit"], FOLLOWED),
        ([edit("a.py"), "git commit && make lint && git commit"], BROKEN),
        ([edit("a.md"), "git commit"], None),
        ([edit("a.py", failed=True), "git commit"], None),
    ],
)
def test_a_command_excuses_only_the_edits_before_it(steps, verdict):
    assert last_verdict(LINT, *steps) == verdict


def test_a_command_that_fits_both_lists_counts_for_the_longer_pattern_and_a_tie_is_excused():
    def verdict(before, unless):
        return last_verdict({"before_command": [before], "unless_ran": [unless]}, "git commit -s -a")

    assert verdict("git commit", "git commit -s") == verdict("git -a", "git -s") == FOLLOWED
    assert verdict("git commit -a", "git commit") == BROKEN


def test_an_edit_excuses_at_any_time_and_also_while_it_is_made():
    assert last_verdict(TESTS, edit("src/a.py"), FINISH) == BROKEN
    assert last_verdict(TESTS, edit("tests/a.py"), edit("src/a.py"), FINISH) == FOLLOWED
    first = {"before_edit": ["*.py"], "unless_edited": ["tests/*"]}
    assert last_verdict(first, edit("tests/a.py")) == last_verdict(first, edit("a.py", "tests/b")) == FOLLOWED
    assert last_verdict(first, edit("tests/a.py", failed=True), edit("a.py")) == BROKEN


def test_a_branch_must_be_known_and_another_tool_is_its_name_and_arguments():
    on_main = {"before_edit": ["*"], "on_branch": ["main", "release/*"]}
    verdicts = [last_verdict(on_main, edit("a", branch=name)) for name in ("main", "release/1/x", "fix", "")]
    assert verdicts == [BROKEN, BROKEN, None, None]
    simplified = {"before_finish": True, "unless_ran": ["Skill simplify"]}
    assert last_verdict(simplified, Step("tool", ["Skill simplify it's all"]), FINISH) == FOLLOWED


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", "no JSON"),
        ("[]", "no object"),
        ("[" * 60_000, "nested"),
        ("{}", "exactly one"),
        ('{"before_command": ["ls"], "before_finish": true}', "exactly one"),
        ('{"before_comand": ["ls"]}', "before_command"),
        ('{"before_finish": 1}', "before_finish"),
        ('{"before_command": "ls"}', "no list"),
        ('{"before_command": [%s]}' % ",".join(['"a"'] * 21), "20 patterns"),  # noqa: UP031
        ('{"before_command": ["ls", "** x"]}', "before_command[1]"),
        ('{"before_command": ["a && b"]}', "one command"),
        ('{"before_command": ["CI=1 make"]}', "variables"),
        ('{"before_command": ["a \\"b"]}', "one command"),
        ('{"before_command": ["a\\u001b[2K"]}', "invisible"),
        ('{"before_command": ["login --password=Hx4tPq9wLe2Zk7"]}', "credential"),
        ('{"before_edit": ["/home/sam/a"]}', "repository"),
        ('{"before_edit": ["src/"]}', "src/*"),
    ],
)
def test_a_bad_check_is_refused_by_name(text, named):
    with pytest.raises(UsageError) as refusal:
        read_check(text)
    assert named in f"{refusal.value.message} {refusal.value.hint}"
