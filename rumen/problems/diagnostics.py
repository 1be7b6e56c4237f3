"""The shapes in which linters, compilers and test runners report. The hook imports this."""

import re

# `file:12:3: message`, `file(12,3): message`, and without the column where a level or a rule follows.
_LOCATED = (
    r"(?:at )?(?:[A-Za-z]:)?[^\s:()]+\.\w{1,8}(?::\d+:\d+|\(\d+,\d+\)|:\[\d+,\d+\]"
    r"|:\d+(?=:? (?:error|warning|[A-Z]{1,4}\d{2,4})\b)):? +(?:- )?(\S.*)"
)
_STYLISH = r"\d+:\d+ +(?:error|warning|✖) +(\S.*?)  +([\w@/.-]+)$"  # under a line that names the file
_LEVEL = r"(?i:error|warning|fatal error|[CWEFR](?=:))(?::| ) ?(?:\[Correctable\] )?"
_RULES = (
    r"^([\w-]+: ).* (\([\w-]+\))$",  # `rule: message (linter)`
    r"^([A-Z]{1,4}\d{2,4})\b(?!:? *error)",
    r"^([A-Za-z][\w-]*(?:/[A-Za-z][\w-]*)+)(?::|  | [━─]|$)",
    r" (\([a-z][\w-]{2,}\))$",
    r" (\[[\w@/:=-]{3,}\])$",
)
# A compiler's code covers many different mistakes, so there the message counts.
_COMPILER = r"^(?:TS|CS|BC|FS|C|LNK)\d{4,5}\b|\(typecheck\)$|^(?:undefined|cannot find)"
_FAILED_TEST = (
    r"(?:--- FAIL: |\(fail\) |FAILED (?=\S+::)|FAIL: |[✕✗×] (?=.* \(?\d+ ?ms\)?$)|● (?=.* › )"
    r"|Failed (?=.* \[\d)|rspec \S+ # |FAIL +(?=\S+ > ))(.+?)(?: - .*| [(\[]?[\d.]+ ?m?s[)\]]?)?$"
    r"|test (\S+) \.\.\. FAILED|thread '((?!main')\S+)'.* panicked at|Test [Cc]ase '(.+)' failed"
    r"|(\S+ > .+) FAILED$"
)
_TEST_SUMMARY = (
    r"(?im)^\W*(?:tests?(?: result| run)?:? .*|executed .*)?\b(\d+) (pass|fail)(?:ed|ing|ures?)?\b.*"
    r"|^(?:(ok)\s+\S+\s+\S+|(FAIL)\b.*)$"
)


def located(line: str, following: list[str]) -> tuple[str, str] | None:
    """The message and the lint rule of a finding at a place in a file. A compiler's error has no rule."""
    if found := re.match(_STYLISH, line):
        return f"{found[1]} ({found[2]})", found[2]
    if line.endswith(("━━━", "───")) and following:  # a heading with the rule, and then the message
        heading = [word for word in line.rstrip("━─ ").split() if not word.isupper()]
        if len(heading) >= 2 and re.search(r"\.\w", heading[-2]):
            return f"{following[0].lstrip('×✖!⚠ℹi ')} ({heading[-1]})", heading[-1]
    if following and following[0].startswith("--> ") and (found := re.match(_RULES[1], line)):
        return line, found[1]
    if not (found := re.match(_LOCATED, line)) or re.match(r"(?:note|help|info)\b", found[1]):
        return None
    message = re.sub(rf"^{_LEVEL}| \[\S+proj\]$", "", found[1])
    if re.search(_COMPILER, message):
        return message, ""
    rule = next(filter(None, (re.search(pattern, message) for pattern in _RULES)), None)
    return message, " ".join(part.strip("()[]: ") for part in rule.groups()) if rule else ""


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
