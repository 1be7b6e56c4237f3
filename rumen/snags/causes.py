"""Whether a command failed, and which lines of its output name the cause. The hook imports this.

The exit code alone does not tell: a pipe hides it. Nor does the output alone: passing tests log errors
on purpose, and `cat` prints other people's.
"""

import re

from rumen.snags.diagnostics import failed_test, is_summary, located, no_tests_ran, tests_passed
from rumen.snags.shell import Step, file_name, hides_exit_code
from rumen.snags.signatures import MAX_LINE_CHARS, is_trailer, signature_of

EACH_END = 12_000  # errors come first or last; the middle of a long log is progress
_MOST_OF_A_KIND = {"shell": 2, "lint": 12, "error": 3, "test": 3}
_STACK_LINES = 30
_SHORT = 6  # lines, of an output that is all about its error
_SAY_LITTLE = frozenset({"cd", "echo", "export", "set", "sleep", "pwd", "which", "true"})

_COLOUR = r"(?:\x1b|\^\[)\[[0-9;?]*[A-Za-z]"
# What task runners, CI, Docker, pytest and npm put before another program's line.
_PREFIX = (
    r"(?:(?:[^\t]+\t[^\t]+\t)?\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z )?(?:\[[a-z][\w:./@-]*\] |#\d+ [\d.]+ |E   +"
    r"|npm (?:ERR!|error) |[\w.-]+-\d+ +\| |(?:@[\w./-]+[: ]|[\w./-]+:)[a-z][\w:-]*:(?: |$))?"
)
_SHELL = r"(?:\(eval\)|(?:\S*/)?-?(?:ba|z|da|k|fi)?sh)(?:: ?(?:line |eval: line |-c: line )?\d+)?: ?"
_NO_SUCH_COMMAND = r"command not found|: not found$|is not recognized as|[Uu]nknown command"
_LABELLED = (
    r"(?:[\w.-]+:? )?\[?(?i:error|fatal(?: error)?|panic)(?:\[\w+\]| [A-Z]{1,4}\d+)?[:\]] +\S|ERROR +\S"
    r"|(?:time=\S+ )?level=(?:error|fatal) "
    r"|(?:Uncaught |Unhandled exception\. |Caused by: |Exception in thread \S+ )?"
    r"(?:[\w$]+[.:]+)*[A-Z]\w*(?:Error|Exception|Denied|NotFound|Refused)(?: \[\w+\])?: \S"
    r"|\S+:\d+:in .*\(\S*Error\)$"
)
# Most lines are neither, and these two tell so at a tenth of the cost.
_MAY_BE_LABELLED = r"rror|RROR|atal|ATAL|anic|xception|Denied|NotFound|Refused"
_MAY_REPORT = rf"{_MAY_BE_LABELLED}|[:(\[]\d|ail|AIL|[✕✗×●━─]|rspec|Diff in|reformat|Code style"
_TROUBLE = (
    r"(?i)\b(?:not|no (?!\w+ (?:applied|found\.|needed))|cannot|\w+n't|unable|fail(?:s|ed)?|error"
    r"|invalid|illegal|unknown|unrecognized|unexpected"
    r"|missing|denied|refused|rejected|blocked|ignored|must|needs?|requires?|required|usage|bad|conflict"
    r"|timed out|already|unsupported)\b"
)
# Something is absent or forbidden. Any other exception is a bug of the code that raised it.
_OF_THE_MACHINE = (
    r"(?i)no module|cannot (?:find|load|import)|could not (?:find|load|resolve)|not found|no such|missing"
    r"|denied|refused|not permitted|in use|not (?:set|installed)|certificate|syntaxerror|indentationerror"
)
_ASSERTION = (
    r"(?i)^\W*(?:(?:\w*assert\w*|error): +)?(?:expect|assert|not equal|should |received )|error trace"
)
_ABOUT_A_NAME = r"(?i)undefined: |undeclared|unresolved|cannot find|not be found|not defined"
# A runner that repeats the command, or says how far it is.
_PROGRESS = (
    r"[$>+#\d-]|[\w./-]+(?: [\w./:=-]+)* --?[a-z][^:]*$|\W*[A-Z][a-z]+(?:ing|ed) |.*\d ?m?s\b|[A-Z?]{1,2} "
    r"|\[[^\]]*\]$"
)
_FRAME = (
    r'(?:File "|at (?:.*\(|.* in )?|from )?'
    r'((?:[A-Za-z]:)?[^\s:"()]+\.\w{1,6}|<\w+>)(?:", line |:|:line )\d+'
)
_LIBRARY = (
    r"site-packages|node_modules|/lib/python|/gems/|/go/src/|/runtime/|/testing/|/rustc/|<frozen"
    r"|^at (?:java|jdk|sun|kotlin|org\.(?:junit|springframework|gradle)|System|Microsoft)\."
)
_GAVE_UP = (
    r"(?m)^\W*(?:npm (?:ERR!|error) |ELIFECYCLE|ERR_PNPM|BUILD FAIL|Build FAILED|make\S*: \*\*\*"
    r"|\w+ FAILED \*\*)"
)


class Cause:
    """`kind` is shell, lint, error or test; or guess, for a line that nothing but its place marks."""

    __slots__ = ("kind", "line", "rule", "signature")

    def __init__(self, kind: str, line: str, signature: str, rule: str = "") -> None:
        self.kind = kind
        self.line = line
        self.signature = signature
        self.rule = rule


def judge(steps: list[Step], output: str, *, failed: bool | None) -> tuple[bool, list[Cause]]:
    """Return whether the command passed, and the causes in its output, the likeliest first.

    `failed` is None where the agent did not record it. A command that passed may have causes too: those
    were logged on purpose.
    """
    works = any(not step.is_read_only for step in steps)
    lines = _lines(output, EACH_END if works else 1_000)
    typed = frozenset(word.strip("'\"") for step in steps for word in step.words)
    complaints = _complaints(lines, steps, typed)
    if not works:
        its_own = failed or any(line.startswith("Usage: ") for line in lines[:_SHORT])
        complains = r"(?i)(?:fatal|error|unknown|invalid|graphql:|http \d)"
        if its_own and not complaints and lines and re.match(complains, lines[0]):
            complaints = [_error(lines[:1], 0, typed)]
        return not (failed or complaints), _few(complaints)

    gave_up = any(re.match(_LABELLED, line) and is_trailer(line) for line in lines[-4:])
    gave_up = gave_up or bool(re.search(_GAVE_UP, output[-1_000:]))
    unsure = failed is not False or gave_up or hides_exit_code(steps)
    causes = _few([*complaints, *_reported(lines, typed, unsure=unsure)])
    summary = tests_passed("\n".join(lines[-40:]))
    if not causes and summary is not False and (nothing := no_tests_ran(lines[-40:])):
        runner = next(step.program for step in steps if not step.is_read_only)
        return False, [Cause("guess", nothing, f"no tests ran in {runner}")]
    if not failed and summary and not gave_up and all(one.kind == "error" for one in causes):
        return True, causes
    has_failed = bool(failed or gave_up or summary is False)
    if not causes and unsure and not summary and _prints_only_its_work(steps):
        cut = any(step.program in ("tail", "grep") for step in steps) and len(lines) > _SHORT
        causes = _guess(lines, typed, has_failed=has_failed, from_the_start=not cut)
    return not (has_failed or causes), causes


def _prints_only_its_work(steps: list[Step]) -> bool:
    """No step of the line prints a file or a listing, except as a filter in a pipe."""
    heads = [
        step
        for step, before in zip(steps, [None, *steps], strict=False)
        if not before or before.operator != "|"
    ]
    return all(not step.is_read_only or step.edits or step.program in _SAY_LITTLE for step in heads)


def _lines(output: str, each_end: int) -> list[str]:
    if len(output) > 2 * each_end:  # whole lines only: half a line could hold half a secret
        output = output[:each_end].rpartition("\n")[0] + "\n" + output[-each_end:].partition("\n")[2]
    if "\x1b" in output or "^[" in output:
        output = re.sub(_COLOUR, "", output)
    prefix = re.compile(_PREFIX).match
    lines = (
        line[found.end() :].strip()
        for line in output.splitlines()
        if len(line) <= 1_000 and (found := prefix(line))
    )
    return [line for line in lines if line and not line.startswith("Exit code ")]


def _complaints(lines: list[str], steps: list[Step], typed: frozenset[str]) -> list[Cause]:
    """What the shell, or a program that the command names, says under its own name."""
    programs, causes = {step.program: step for step in steps}, []
    from_the_shell = re.compile(_SHELL).match
    for line in lines:
        shell = from_the_shell(line)
        if not (
            shell
            or "is not rec" in line
            or any(name in line[:200].partition(": ")[0].lower() for name in programs if ": " in line)
        ):
            continue
        message = re.sub(r"^(\w+):\d+:", r"\1:", line[shell.end() :]) if shell else line
        step = programs.get(file_name(message.partition(": ")[0]).lower()) if ": " in message else None
        if (shell or step or "is not rec" in line) and re.search(_NO_SUCH_COMMAND, message):
            words = re.findall(r"[\w./-]+", re.sub(_NO_SUCH_COMMAND, " ", message))
            name = next((word for word in reversed(words) if word in typed), message)
            causes.append(Cause("shell", line, f"command not found: {signature_of(name)}"))
        elif shell or (step and re.search(_TROUBLE, message) and not is_trailer(message.partition(": ")[2])):
            # To look for a file and not find it is no failure.
            if step and step.is_read_only and step.program != "cd" and re.search("(?i)no such f", message):
                continue
            message = f"{step.program}: {message.partition(': ')[2]}" if step and not shell else message
            complaint, _, operand = message.rpartition(": ")
            if complaint and operand in typed and not re.match(r"--?[\w-]+$", operand):
                message = f"{complaint}: ‹path›"
            if not any(one.signature.partition(": ")[0] == complaint.partition(": ")[0] for one in causes):
                causes.append(Cause("shell", line, signature_of(message, typed)))
    return causes


def _reported(lines: list[str], typed: frozenset[str], *, unsure: bool) -> list[Cause]:
    """Findings, failed tests and labelled errors. After a clean exit, only the last are worth a look."""
    causes = []
    may_report = re.compile(_MAY_REPORT if unsure else _MAY_BE_LABELLED).search
    for at, line in enumerate(lines):
        if not (may_report(line) or (unsure and lines[at + 1 : at + 2] and lines[at + 1].startswith("--> "))):
            continue
        if unsure and (finding := located(line, lines[at + 1 : at + _STACK_LINES])):
            message, rule, file = finding
            if rule:
                causes.append(Cause("lint", message, f"rule {rule.lower()}", rule))
            elif not is_trailer(message):
                # A slip of the pen is known by its file too. A missing name is the same anywhere.
                where = "" if re.search(_ABOUT_A_NAME, message) else f" in {file_name(file)}"
                causes.append(Cause("error", message, signature_of(message) + where))
        elif unsure and (test := failed_test(line)):
            causes.append(Cause("test", line, f"test {test.lower()}"))
        elif re.match(_LABELLED, line) and not (is_trailer(line) or re.search(_ASSERTION, line)):
            causes.append(_error(lines, at, typed))
    return causes


def _error(lines: list[str], at: int, typed: frozenset[str]) -> Cause:
    """Any two programs may dereference nil, so an exception is known by the file that raised it too."""
    line = lines[at]
    signature = signature_of(re.sub(r"(?i)^(?:error|fatal)(?:: |(?=\[))", "", line), typed)
    if not re.search(_OF_THE_MACHINE, line):
        raised = re.search(r"(?:Error|Exception)\b|^panic", line)
        before, after = (
            lines[max(at - _STACK_LINES, 0) : at],
            lines[at + 1 : at + (_STACK_LINES if raised else 2)],
        )
        stack = [each for each in reversed(before) if raised and each.startswith('File "')] or after
        frames = (re.match(_FRAME, each) for each in stack if not re.search(_LIBRARY, each))
        if frame := next(filter(None, frames), None):
            signature += f" in {file_name(frame[1])}"
    return Cause("error", line, signature)


def _guess(lines: list[str], typed: frozenset[str], *, has_failed: bool, from_the_start: bool) -> list[Cause]:
    """The output has no known shape: take the first line that complains, or else the first."""
    said = [
        line
        for line in lines[:12] + lines[12:][-12:]
        if " " in line and not (is_trailer(line) or is_summary(line))
    ]
    complaining = [line for line in said if re.search(_TROUBLE, line) and line[0] not in "$>+-?["]
    if not has_failed:  # a pipe may have hidden it
        complaining = [
            line
            for line in complaining
            if len(lines) <= _SHORT and re.match(r"(?!.*(?:warn|hint|note|info))[a-z][^\"{]*: ", line)
        ]
        return [Cause("guess", line, signature_of(line, typed)) for line in complaining[:1]]
    if complaining:
        return [Cause("error", complaining[0], signature_of(complaining[0], typed))]
    first = [line for line in said[:3] if from_the_start and not re.match(_PROGRESS, line)]
    return [Cause("guess", line, signature_of(line, typed)) for line in first[:1]]


def _few(causes: list[Cause]) -> list[Cause]:
    kept: dict[str, Cause] = {}
    room = dict(_MOST_OF_A_KIND)
    for cause in causes:
        if cause.signature not in kept and room[cause.kind] and len(cause.line) <= 3 * MAX_LINE_CHARS:
            kept[cause.signature] = cause
            room[cause.kind] -= 1
    return list(kept.values())
