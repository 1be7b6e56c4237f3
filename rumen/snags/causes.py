"""Whether a call failed, and which lines of its output name the cause. The hook imports this.

A recorded failure is a failure, whatever its words. Words count only where a pipe hid the outcome.
"""

import re

from rumen.snags import formats
from rumen.snags.shell import Step, file_name, hides_exit_code, steps_of, tool_step
from rumen.snags.signatures import is_trailer, key_of, numbers_of, signature_of

_EACH_END = 12_000  # errors come first or last; the middle of a long log is progress
_MOST_OF_A_KIND = {"shell": 2, "lint": 12, "error": 3, "test": 3}
_STACK_LINES = 30
_SHORT = 6  # lines, of an output that is all about one thing

# Patterns begin with the line break, which is found far faster than a `^`.
_PREFIX = rf"(?m)\n(?:{formats.PREFIXES[0][1]})?(?:{'|'.join(row[1] for row in formats.PREFIXES[1:])})?[ \t]*"
# The word before the line's number is in the user's language.
SHELL = r"(?:\(eval\)|(?:\S*/)?-?(?:ba|z|da|k|fi)?sh)(?:: ?(?:eval: |-c: )?(?:[^\s:]+ )?\d+)?: ?"
IN_A_FILE = r" in \S+\.\w+$"  # how the signature of a fault in the code ends
_NO_SUCH_COMMAND = r"command not found|: not found$|is not recognized as|[Uu]nknown command"
_SURE_WORDS = (
    r"not found|no such|cannot|can't|could not|does not|unable|invalid|illegal|unknown|unrecognized|denied"
    r"|refused|blocked|unsupported"
)
_SURELY_TROUBLE = rf"(?i)^\w.*\b(?:{_SURE_WORDS})\b|^(?:{_SURE_WORDS})\b"
_TROUBLE = (
    rf"(?i)\b(?:{_SURE_WORDS}|not|no (?!\w+ (?:applied|found\.|needed))|\w+n't|fail(?:s|ed)?|error|unexpected"
    r"|missing|rejected|ignored|must|needs?|requires?|required|usage|bad|conflict|already)\b"
)
_LABELLED = "|".join(row[3] for row in formats.CAUSES if row[0] == "error" and not row[2])
_PARTS_OF_LABELS = ("rror", "RROR", "atal", "ATAL", "anic", "xception", "Denied", "NotFound", "Refused")
_BY_NAME = ("command not found", "missing module", "no tests ran")  # such a signature is whole
_PROSE = r"(?![$>+?#=|]|-[^-]|--\W|\d+ +[|│])[^\t]*(?: |[^\x00-\x7f])[^\t]*$"
_ASIDE = r"(?i)\W*(?:warn|hint|note|info|debug)"
# Something is absent or forbidden. Any other exception is a bug of the code that raised it.
_OF_THE_MACHINE = (
    r"(?i)no module|cannot (?:find|load|import)|could not (?:find|load|resolve)|not found|no such|missing"
    r"|denied|refused|not permitted|in use|not (?:set|installed)|certificate|syntaxerror|indentationerror"
)
_ABOUT_A_NAME = r"(?i)undefined: |undeclared|unresolved|cannot find|not be found|not defined"
_ASSERTION = r"(?i)^\W*(?:(?:\w*assert\w*|error): +)?(?:expect|assert|not equal|should |received )"
_FRAME = (
    r'(?:File "|at (?:.*\(|.* in )?|from )?'
    r'((?:[A-Za-z]:)?[^\s:"()]+\.\w{1,6}|<\w+>)(?:", line |:|:line )\d+'
)
_LIBRARY = (
    r"site-packages|node_modules|/lib/python|/gems/|/go/src/|/runtime/|/testing/|/rustc/|<frozen"
    r"|^at (?:java|jdk|sun|kotlin|org\.(?:junit|springframework|gradle)|System|Microsoft)\."
)


class Cause:
    """A line that may say why a call failed.

    `kind` is shell, lint, error or test. Or it is guess, for a line that needs a remedy to prove it;
    unnamed, where no line names the cause; unsure, for a line of a call whose
    outcome is hidden; or routine, for one of a call that passed.
    """

    __slots__ = ("detail", "exact", "kind", "line", "loose", "rule", "signature")

    def __init__(self, kind: str, line: str, signature: str, rule: str = "") -> None:
        self.kind = kind
        self.line = line
        self.signature = signature
        self.rule = rule
        self.detail = ""  # the next line that says something, which often has the reason or the remedy
        self.exact = ""  # the signature with the line's numbers, if it has any
        self.loose = ""  # the signature without its details and the command's operands, if it has any

    @property
    def keys(self) -> list[str]:
        """What it may be known by, the narrowest first."""
        keys = [key_of(signature) for signature in (self.exact, self.signature, self.loose) if signature]
        return list(dict.fromkeys([*keys, key_in_any_file(self.signature)]))


def key_in_any_file(signature: str) -> str:
    """A snag keeps to one file's fault. A rule that a model drew from several answers it in any file."""
    return key_of(re.sub(IN_A_FILE, " in any file", signature))


def causes_of_call(tool: str, text: str, output: str, *, failed: bool | None) -> list[Cause]:
    """What a call of any tool may have failed with. `tool` is empty for a shell."""
    passed, causes = judge([tool_step(tool, text)] if tool else steps_of(text), output, failed=failed)
    return [cause for cause in causes if not passed or cause.kind in ("guess", "unsure")]


def judge(
    steps: list[Step], output: str, *, failed: bool | None, cut: bool = False
) -> tuple[bool, list[Cause]]:
    """Return whether the call passed, and the causes in its output, the likeliest first.

    `failed` is None where the agent did not record it. With `cut`, the output has lost its end. A call that
    passed may have causes too: lines that come with a pass, or that are unsure.
    """
    has_run = output.startswith("Exit code")
    if failed and not has_run and any(re.search(row[1], output[:100]) for row in formats.MECHANICS):
        return False, []
    works = any(not step.is_read_only for step in steps)
    if not (works or failed or _may_complain(steps, output[:1_000] + output[-1_000:])):
        return True, []  # most calls only look
    lines = _lines(output, _EACH_END if works else 1_000)
    typed = frozenset(word.strip("'\"") for step in steps for word in step.words)
    causes = _complaints(lines, steps, typed, recorded=bool(failed))
    hidden = failed is not False or hides_exit_code(steps)
    recorded = bool(failed) and _is_its_own(steps, lines, output)
    # A program that follows a complaint with its usage has failed, though a pipe may hide that.
    if any(line.lower().startswith("usage: ") for line in lines[1:_SHORT]) and re.search(_TROUBLE, lines[0]):
        failed = recorded = True
    outcome, summary = _outcome(lines) if works else ("", "")
    if works:
        causes += _reported(lines, typed, every_kind=hidden or outcome == "failed")
    if outcome == "empty" and not causes:
        runner = next(step.program for step in steps if not step.is_read_only)
        return False, [Cause("guess", summary, f"no tests ran in {runner}")]
    if not failed and outcome == "passed" and all(cause.kind == "error" for cause in causes):
        return True, _few(causes, steps)
    if causes or (failed and not recorded) or (not failed and all(step.prints_files for step in steps)):
        return not (causes or failed), _detailed(_few(causes, steps), lines, steps)
    if failed or outcome == "failed":
        causes = _by_its_place([] if cut else lines, steps, typed, summed_up=bool(outcome))
        return False, _detailed(_few(causes, steps), lines, steps)
    return _without_a_record(lines, steps, typed, hidden=hidden)


def _may_complain(steps: list[Step], output: str) -> bool:
    speakers = ("sh:", "(eval)", "sage: ", "is not rec", *(f"{step.program}:" for step in steps))
    is_brief = output.count("\n") <= 2 * _SHORT and not all(step.prints_files for step in steps)
    return is_brief or any(speaker in output for speaker in speakers)


def _is_its_own(steps: list[Step], lines: list[str], output: str) -> bool:
    """Whether a recorded failure is more than a search that found nothing, or a file that is not there."""
    if re.match(r"<tool_use_error>|\S+ hook ", output) or (lines and re.match(r"(?i)error|fatal", lines[0])):
        return True
    last = next((step for step in reversed(steps) if step.program != "echo"), None)
    if last is None or not last.prints_files:
        return last is not None
    works = any(not step.is_read_only for step in steps)
    return works and (not hides_exit_code(steps) or 0 < len(lines) <= _SHORT)


def _lines(output: str, each_end: int) -> list[str]:
    if len(output) > 2 * each_end:  # whole lines only: half a line could hold half a secret
        output = output[:each_end].rpartition("\n")[0] + "\n" + output[-each_end:].partition("\n")[2]
    if "\x1b" in output or "^[" in output or "tool_use_error>" in output:
        output = re.sub(r"(?:\x1b|\^\[)\[[0-9;?]*[A-Za-z]|</?tool_use_error>", "", output)
    output = re.sub(_PREFIX, "\n", f"\n{output}")
    lines = [line.rstrip() for line in output.splitlines() if len(line) < 1_000]
    return [line for line in lines if line and not line.startswith(("Exit code ", "Shell cwd was reset"))]


def _outcome(lines: list[str]) -> tuple[str, str]:
    """What the output's end says of the whole run, and in which line."""
    end = "\n".join(lines[-40:])
    said: dict[str, str] = {}
    for outcome, _, clue, pattern, _ in formats.OUTCOMES:
        if clue in end and (found := re.search(f"(?m)^(?:{pattern}).*", end)):
            said.setdefault(outcome, found[0])
    # A runner's last word. Above a summary of passes, such a line was logged by a test.
    last_words = lines[-2:] if "passed" in said else lines[-10:]
    if any(re.match(_LABELLED, line) and is_trailer(line) for line in last_words):
        said.setdefault("failed", "")
    return next(((name, said[name]) for name in ("failed", "passed", "empty") if name in said), ("", ""))


def _complaints(lines: list[str], steps: list[Step], typed: frozenset[str], *, recorded: bool) -> list[Cause]:
    """What the shell, or a program that the command names, says under its own name."""
    programs = {step.program: step for step in steps}
    causes: dict[str, Cause] = {}
    speakers = ("sh", "(eval)", ".exe", *filter(None, programs))
    for line in lines:
        if not (line.partition(":")[0].lower().endswith(speakers) or "is not rec" in line):
            continue
        shell = re.match(SHELL, line)
        message = re.sub(r"^(\w+):\d+:", r"\1:", line[shell.end() :]) if shell else line
        name, _, said = message.partition(": ")
        step = programs.get(file_name(name).lower()) if said else None
        if (shell or step or "is not rec" in line) and re.search(_NO_SUCH_COMMAND, message):
            words = re.findall(r"[\w./-]+", re.sub(_NO_SUCH_COMMAND, " ", message))
            name = next((word for word in reversed(words) if word in typed), message)
            causes[name] = Cause("shell", line, f"command not found: {signature_of(name)}")
        elif shell or (step and _complains(step, said, recorded=recorded and len(lines) <= _SHORT)):
            message = f"{step.program}: {said}" if step and not shell else message
            complaint, _, operand = message.rpartition(": ")
            if complaint and operand in typed and not re.match(r"--?[\w-]+$", operand):
                message = f"{complaint}: ‹path›"
            causes.setdefault(name, Cause("shell", line, signature_of(message, typed)))
    return list(causes.values())


def _complains(step: Step, said: str, *, recorded: bool) -> bool:
    # To look for a file and not find it is no failure.
    if step.prints_files and step.program != "cd":
        named = {word.strip("'‘’\":") for word in said.split()[:3]}
        if "No such file" in said or (": " in said and not named.isdisjoint(step.operands)):
            return False
    return bool(re.search(_TROUBLE, said) or (recorded and not re.search(_ASIDE, said))) and not is_trailer(
        said
    )


def _reported(lines: list[str], typed: frozenset[str], *, every_kind: bool) -> list[Cause]:
    """What fits a tool's format. After a clean exit, only labelled errors are worth a look."""
    text = "\n".join(["", *lines])
    labelled = any(part in text for part in _PARTS_OF_LABELS)
    found: dict[int, Cause | None] = {}
    for kind, _, clue, pattern, _ in formats.CAUSES:
        if (every_kind or kind == "error") and (clue in text if clue else labelled):
            for match in re.finditer(f"(?m)\n(?:{pattern})", text):
                at = text.count("\n", 0, match.start())
                if at not in found:
                    found[at] = _cause(kind, match.groupdict(), lines, at, typed)
    return [cause for _, cause in sorted(found.items()) if cause]


def _cause(
    kind: str, parts: dict[str, str], lines: list[str], at: int, typed: frozenset[str]
) -> Cause | None:
    line, rule = parts.get("line", lines[at]), "format" if kind == "unformatted" else parts.get("rule", "")
    if kind == "test":
        return Cause("test", line, f"test {parts['test'].lower()}")
    if kind == "error":
        at = next(below for below in range(at, len(lines)) if lines[below].endswith(line))
        return None if is_trailer(line) or re.search(_ASSERTION, line) else _error(line, lines, at, typed)
    if kind == "finding" and line != lines[at]:
        is_a_warning = line.startswith("warning")
        level = r"^(?:(?:[Ee]rror|[Ww]arning|fatal error|[CWEFR]): |(?:error|warning) (?=[A-Z]+\d))"
        line = re.sub(rf"{level}(?:\[Correctable\] )?| \[\S+proj\]$", "", line)
        rule = _rule_in(line)
        if is_a_warning and not rule:
            return None
    elif line == lines[at]:
        rule = rule.replace("-", "_")  # Clippy spells a rule both ways
    elif rule:
        line = f"{line} ({rule})"
    if rule:
        return Cause("lint", line, f"rule {rule.lower()}", rule)
    # Add the file name, so that one compile error in two files is two signatures. A missing name is one.
    where = "" if re.search(_ABOUT_A_NAME, line) else f" in {file_name(parts['file'])}"
    return None if is_trailer(line) else Cause("error", line, signature_of(line) + where)


def _rule_in(message: str) -> str:
    # A type checker's category covers many different mistakes, so there the message counts.
    if re.search(
        r"^undefined|\(typecheck\)$|\[(?:\w+-(?:type|defined|arg|value)|import-\S+|misc)\]$", message
    ):
        return ""
    found = next(filter(None, (re.search(row[1], message) for row in formats.RULES)), None)
    return " ".join(found.groups()) if found else ""


def _error(line: str, lines: list[str], at: int, typed: frozenset[str]) -> Cause:
    """Any two programs may dereference nil, so an exception is known by the file that raised it too."""
    signature = _unlabelled(line, typed)
    if not re.search(_OF_THE_MACHINE, line):
        raised = re.search(r"(?:Error|Exception)\b|^panic", line)
        before = reversed(lines[max(at - _STACK_LINES, 0) : at]) if raised else ()
        after = lines[at + 1 : at + (_STACK_LINES if raised else 2)]
        stack = [frame for frame in before if frame.startswith('File "')] or after
        frames = (re.match(_FRAME, frame) for frame in stack if not re.search(_LIBRARY, frame))
        if frame := next(filter(None, frames), None):
            signature += f" in {file_name(frame[1])}"
    return Cause("error", line, signature)


def _unlabelled(line: str, typed: frozenset[str]) -> str:
    return signature_of(re.sub(r"(?i)^(?:error|fatal)(?:: |(?=\[))", "", line), typed)


def _telling(lines: list[str], steps: list[Step]) -> list[str]:
    """Without trailers, tables, code, assertions, frames, a runner's echo, or a viewer's word on a file."""
    viewers = tuple(f"{step.program}: " for step in steps if step.prints_files)
    prose = (line for line in lines if re.match(_PROSE, line) and not line.startswith(viewers))
    prose = (
        line
        for line in prose
        if not (re.search(_ASSERTION, line) or re.match(f"(?=at |File ){_FRAME}", line))
    )
    return [line for line in prose if not (is_trailer(line) or _outcome([line])[0])]


def _by_its_place(
    lines: list[str], steps: list[Step], typed: frozenset[str], *, summed_up: bool
) -> list[Cause]:
    """The call failed, and its output has no known shape."""
    working = [step for step in steps if not step.is_read_only]
    job = " ".join(working[-1].job[:2]) if working else ""
    if timed_out := [line for line in _ends(lines) if line.startswith("Command timed out")]:
        return [Cause("guess", timed_out[0], f"{job} times out")] if job else []
    if line := next(iter(_likely_lines(lines, steps, summed_up=summed_up)), None):
        return [Cause("error", line, _unlabelled(line, typed))]
    # Nothing names the cause, so it is known by what failed.
    return [Cause("unnamed", lines[-1] if lines else "It printed nothing.", f"{job} fails")] if job else []


def _likely_lines(lines: list[str], steps: list[Step], *, summed_up: bool) -> list[str]:
    is_short = len(lines) <= _SHORT
    # After steps that print files, only the end is the failed step's.
    is_mixed = not (is_short or _prints_only_its_work(steps))
    telling = _telling(lines[-3:] if is_mixed else lines[:12] + lines[12:][-12:], steps)
    if len(lines) == 1 and re.match(_LABELLED, lines[0]) and not is_trailer(lines[0], spare_words=0):
        return lines  # however few its words, a runner has said nothing before it
    complaining = [line for line in telling if re.search(_TROUBLE, line) and not re.match(_ASIDE, line)]
    # Beside a runner's summary, a few words without trouble in them are more of the summary.
    if is_short and not summed_up:
        return complaining or sorted(telling, key=len, reverse=True)
    return complaining or _messages([line for line in _ends(lines) if line in telling])


def _ends(lines: list[str]) -> list[str]:
    return lines[:3] + lines[3:][-3:]


def _messages(lines: list[str]) -> list[str]:
    """The sentences, and no reports of progress, such as `Compiling shop` or `Ran 4 tests`."""
    report = r"\W|\w+(?:ing|ed)\b|.*\b\d+ ?(?:m?s\b|[a-z]+s\b)"
    return [
        line for line in lines if (line.count(" ") > 3 or not line.isascii()) and not re.match(report, line)
    ]


def _without_a_record(
    lines: list[str], steps: list[Step], typed: frozenset[str], *, hidden: bool
) -> tuple[bool, list[Cause]]:
    """No format fits. The user's own history will tell whether a line comes with failures or with passes."""
    works = any(not step.is_read_only for step in steps)
    if not (hidden or works):
        return True, []
    if not hidden:
        passing = _messages(_ends(lines)) if len(lines) > _SHORT else _telling(lines, steps)
        return True, [Cause("routine", line, _unlabelled(line, typed)) for line in passing]
    is_alone = len(lines) <= _SHORT and _prints_only_its_work(steps)
    likely = [line for line in _ends(lines) if re.search(_TROUBLE, line) and not re.match(_ASIDE, line)]
    if not (telling := _telling(likely or (lines if is_alone and works else []), steps)):
        return True, []
    line = telling[0]
    kind = "guess" if is_alone and likely else "unsure"
    if kind == "guess" and works and re.search(_SURELY_TROUBLE, line):
        kind = "error"
    return kind != "error", _few([Cause(kind, line, _unlabelled(line, typed))], steps)


def _prints_only_its_work(steps: list[Step]) -> bool:
    """No step beside the one that counts prints a file or a listing, except as a filter in a pipe."""
    heads = [step for at, step in enumerate(steps) if not at or steps[at - 1].operator != "|"]
    printing = [step for step in heads if not (step.edits or step.program in ("cd", "echo", "sleep"))]
    return len(printing) == 1 or not any(step.is_read_only for step in printing)


def _few(causes: list[Cause], steps: list[Step]) -> list[Cause]:
    """The first of each kind, with their narrower and wider signatures."""
    kept: dict[str, Cause] = {}
    room = dict(_MOST_OF_A_KIND)
    for cause in causes:
        if cause.signature not in kept and room.setdefault(cause.kind, 1):
            kept[cause.signature] = cause
            room[cause.kind] -= 1
            if cause.kind not in ("lint", "test", "unnamed") and not cause.signature.startswith(_BY_NAME):
                _vary(cause, {word.lower() for step in steps for word in step.operands})
    return list(kept.values())


def _detailed(causes: list[Cause], lines: list[str], steps: list[Step]) -> list[Cause]:
    for cause in causes[:1]:
        if cause.kind in ("shell", "error") and cause.line in lines:
            following = _telling(lines[lines.index(cause.line) + 1 :][:3], steps)
            cause.detail = next((line for line in following if not re.match(_FRAME, line)), "")
    return causes


def _vary(cause: Cause, operands: set[str]) -> None:
    if numbers := numbers_of(cause.line):
        cause.exact = f"{cause.signature} with {numbers}"
    if re.search(IN_A_FILE, cause.signature):
        return
    # What follows a whole clause and its colon is a detail, such as the command again.
    # `Error from the server:` is no clause but a label.
    head = re.match(r"(?!error )(?:\S+ ){3,}?\S+:(?= )|.*", cause.signature)
    words = head[0].split() if head else []
    loose = ["‹word›" if word.strip(":,.#") in operands else word for word in words]
    # In `unknown skill: deploy`, the word is all that there is to tell.
    if len(words) - loose.count("‹word›") >= 4 and " ".join(loose) != cause.signature:
        cause.loose = " ".join(loose)
