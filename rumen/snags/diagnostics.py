"""The shapes in which linters, compilers and test runners report. The hook imports this."""

import re

# `file:12:3: message`, `file(12,3): message`, and without the column where a level or a rule follows.
_LOCATED = (
    r"(?:at |e: (?:file:)?|\[ERROR\] )?(?P<file>(?:[A-Za-z]:)?[^\s:()]+\.\w{1,8})(?::\d+:\d+"
    r"|\(\d+,\d+\)|:\[\d+,\d+\]"
    r"|:\d+(?=:? (?:error|warning|[A-Z]{1,4}\d{2,4})\b)):? +(?:- )?(?P<message>\S.*)"
)
_STYLISH = r"\d+:\d+ +(?:error|warning|✖) +(\S.*?)  +([\w@/.-]+)$"  # under a line that names the file
_UNFORMATTED = r"Diff in \S|[Ww]ould reformat:? \S|\[warn\] Code style issues|Code style issues found"
_LEVEL = (
    r"(?:(?:[Ee]rror|[Ww]arning|fatal error|[CWEFR]): |(?:error|warning) (?=[A-Z]+\d))(?:\[Correctable\] )?"
)
_RUST_LINT = r"rust-clippy/\S+#(\w+)|`-D ([\w:-]+)` implied|#\[(?:warn|deny)\(([\w:]+)\)\]"
_RULES = (
    r"^([\w-]+: ).* (\([\w-]+\))$",  # `rule: message (linter)`
    r"^([A-Z]{1,4}\d{2,4})\b(?!:? *error)",
    r"^([A-Za-z][\w-]*(?:/[A-Za-z][\w-]*)+)(?::|  | [━─]|$)",
    r" (\([a-z][\w-]{2,}\))$",
    r" (\[[\w@/:=-]{3,}\])$",
)
# A compiler's code covers many different mistakes, so there the message counts.
_COMPILER = (
    r"^(?:TS|CS|BC|FS|C|LNK)\d{4,5}\b(?!: [A-Z].* \([a-z-]+\)$)|\(typecheck\)$|^(?:undefined|cannot find)"
    r"|\[(?:arg-type|assignment|attr-defined|call-arg|import-\S+|misc|name-defined|return-value)\]$"
)
_FAILED_TEST = (
    r"(?:--- FAIL: |\(fail\) |FAILED (?=\S+::)|FAIL: |[✕✗×] (?=.* \(?\d+ ?ms\)?$)|● (?=.* › )"
    r"|Failed (?=.* \[\d)|rspec \S+ # |FAIL +(?=\S+ > ))(.+?)(?: - .*| [(\[]?[\d.]+ ?m?s[)\]]?)?$"
    r"|test (\S+) \.\.\. FAILED|thread '((?!main')\S+)'.* panicked at|Test [Cc]ase '(.+)' failed"
    r"|(\S+ > .+) FAILED$"
)
_TEST_SUMMARY = (
    r"(?im)^\W*(?:tests?(?: result| run)?:? .*|executed .*)?\b(\d+) (pass|fail)(?:ed|ing|ures?)?\b.*"
    r"|^(?:(ok)\s+\S+\s+\S+|(?-i:(FAIL))\b.*|\d+ errors?|\d+ (?:examples|runs), .*)$"
)
_NO_TESTS = (
    r"(?i)\bno tests? (?:ran|to run|found|matches|were found)|\b0 passed; 0 failed;.* [1-9]\d* filtered"
    r"|^ran 0 tests"
)


def located(line: str, following: list[str]) -> tuple[str, str, str] | None:
    """The message, lint rule and file of a finding. A compiler's error has no rule."""
    if re.match(_UNFORMATTED, line):
        return line, "format", ""
    if found := re.match(_STYLISH, line):
        return f"{found[1]} ({found[2]})", found[2], ""
    if line.endswith(("━━━", "───")) and following:  # a heading with the rule, and then the message
        heading = [word for word in line.rstrip("━─ ").split() if not word.isupper()]
        if len(heading) >= 2 and re.search(r"\.\w", heading[-2]):
            return f"{following[0].lstrip('×✖!⚠ℹi ')} ({heading[-1]})", heading[-1], ""
    if following and following[0].startswith("--> "):  # the message, and then its place
        if found := re.match(_RULES[1], line):
            return line, found[1], ""
        if line.startswith("error"):
            return line, _rust_lint(following), following[0][4:].partition(":")[0]
    if not (found := re.match(_LOCATED, line)) or re.match(r"(?:note|help|info)\b", found["message"]):
        return None
    message = re.sub(rf"^{_LEVEL}| \[\S+proj\]$", "", found["message"])
    rules = () if re.search(_COMPILER, message) else (re.search(pattern, message) for pattern in _RULES)
    if rule := next(filter(None, rules), None):
        return message, " ".join(part.strip("()[]: ") for part in rule.groups()), ""
    return None if found["message"].startswith("warning") else (message, "", found["file"])


def _rust_lint(following: list[str]) -> str:
    for line in following:
        if line.startswith(("error", "warning")):
            break
        if found := re.search(_RUST_LINT, line):
            return found[found.lastindex or 0].removeprefix("clippy::").replace("-", "_")
    return ""


def failed_test(line: str) -> str | None:
    """The name of the test that the line reports as failed."""
    found = re.match(_FAILED_TEST, line)
    return found[found.lastindex or 0] if found else None


def tests_passed(output: str) -> bool | None:
    """What the runner's own summary says, or None if there is none."""
    passed = None
    for found in re.finditer(_TEST_SUMMARY, output):
        if found[4] or re.search(r"(?i)\b[1-9]\d* (?:fail|error)|failures: [1-9]|failed: +[1-9]", found[0]):
            return False
        passed = True
    return passed


def is_summary(line: str) -> bool:
    return bool(re.match(_TEST_SUMMARY, line))


def no_tests_ran(lines: list[str]) -> str | None:
    """The line in which a runner says that it ran no test, if it did not also run some. Many exit with 0."""
    said = [line for line in lines if re.search(_NO_TESTS, line)]
    others = (line for line in lines if line not in said)
    some_ran = any(
        re.search(r"\b[1-9]\d* (?:pass|fail)|^(?:ok\s|PASS |--- |test .* \.\.\. )", line) for line in others
    )
    return said[0] if said and not some_ran else None
