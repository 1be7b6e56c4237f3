"""Whether a call failed, and with which errors. The hook and the record both ask here.

A call has failed if the agent recorded that, or if its output fits a tool's format: a pipe, a wrapper or a
hook may hide the exit code.
"""

import re

from rumen.snags import formats
from rumen.snags.shell import Step, file_name, hides_exit_code, steps_of, tool_step
from rumen.snags.signatures import family_signature, key_of, loose_signature, narrow_signature, signature_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    # `shell`: the shell or a program of the command speaks under its own name. `output`: a line of a short
    # output that fits no format. `unsure`: a line that may come with any failure, such as the last of a
    # long output, or an error that is logged beside failed tests.
    Kind = Literal["shell", "lint", "error", "test", "output", "unsure"]

OUTPUT_ENDS = "output ends:"
_CHARS_AT_EACH_END = 12_000  # errors come first or last; the middle of a long log is progress
_MOST_OF_A_KIND = {"shell": 2, "lint": 12, "error": 3, "test": 3, "output": 6, "unsure": 3}
_STACK_LINES, _ASKED_LINES = 30, 12
_SHORT_OUTPUT_LINES, _END_LINES, _END_CHARS = 6, 3, 280

# Patterns begin with the line break, which is found far faster than a `^`.
_PREFIX = rf"(?m)\n(?:{formats.PREFIXES[0][1]})?(?:{'|'.join(row[1] for row in formats.PREFIXES[1:])})?[ \t]*"
_MECHANICS = "|".join(row[1] for row in formats.MECHANICS)
_TRAILER = "|".join(row[1] for row in formats.TRAILERS)
# The word before the line's number is in the user's language.
_SHELL = r"(?:\(eval\)|(?:\S*/)?-?(?:ba|z|da|k|fi)?sh)(?:: ?(?:eval: |-c: )?(?:[^\s:]+ )?\d+)?: ?"
_NO_SUCH_COMMAND = r"command not found|: not found$|is not recognized as|[Uu]nknown command"
_SURE_ERROR_WORDS = (
    r"not found|no such|cannot|can't|could not|does not|unable|invalid|illegal|unknown|unrecognized|denied"
    r"|refused|blocked|unsupported"
)
_ERROR_WORDS = (
    rf"(?i)\b(?:{_SURE_ERROR_WORDS}|not|no|\w+n't|fail(?:s|ed)?|error|unexpected|missing|requires?)\b"
)
_PARTS_OF_LABELS = ("rror", "RROR", "atal", "ATAL", "anic", "xception", "Denied", "NotFound", "Refused")
_NAMED_SIGNATURES = ("command not found", "missing module", "no tests ran")  # these are never varied
# Something is absent or forbidden. Any other exception is a bug of the file that raised it.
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
    """One error of a failed call. It is no dataclass, since `dataclasses` is slow to import."""

    __slots__ = ("detail", "error", "kind", "line", "loose", "narrow", "other_lines", "rule", "signature")

    def __init__(self, kind: "Kind", line: str, signature: str, rule: str = "") -> None:
        self.kind = kind
        self.line = line
        self.error = line  # what is shown: the line, or the output's end where no line is known as the error
        self.signature = signature
        self.rule = rule  # a linter's
        self.detail = self.narrow = self.loose = ""  # the next line, and two variants of the signature
        self.other_lines: list[str] = []  # of an output that fits no format. A rule may hold the key of any

    @property
    def keys(self) -> list[str]:
        """What a rule may know it by, the narrowest first."""
        signatures = (self.narrow, self.signature, self.loose, family_signature(self.signature))
        others = (_without_its_label(line, frozenset()) for line in self.other_lines)
        return list(dict.fromkeys(map(key_of, filter(None, (*signatures, *others)))))


def causes_of_call(
    tool: str, text: str, output: str, *, failed: bool | None, cut: bool = False
) -> list[Cause]:
    """The errors of a call, or none if it passed. `tool` is empty for a shell.

    `failed` is None where the agent did not record it. With `cut`, the output has lost its end.
    """
    if not failed and (tool or not output):
        return []
    if failed and not output.startswith("Exit code") and re.search(_MECHANICS, output[:100]):
        return []
    steps = [tool_step(tool, text)] if tool else steps_of(text)
    works = any(not step.is_read_only for step in steps)
    if not (works or failed):  # most calls only look, and then only a complaint of the command itself counts
        ends = output[:1_000] + output[-1_000:]
        speakers = ("sh", "(eval)", "usage", "Usage", *(step.program for step in steps))
        if not any(f"{name}:" in ends for name in speakers):
            return []
    lines = _lines(output, _CHARS_AT_EACH_END if works else 1_000)
    typed = frozenset(word.strip("'\"") for step in steps for word in step.words)
    causes = _complaints(lines, steps, typed, failed=bool(failed))
    is_hidden = failed is None or hides_exit_code(steps)
    summaries = _summaries(lines) if works else {}
    outcome = next(iter(summaries), "")
    if works:
        causes += _in_known_formats(lines, typed, every_kind=failed or is_hidden or outcome == "failed")
    if outcome == "passed" and not failed and all(cause.kind == "error" for cause in causes):
        return []  # a passing test may log an error
    if outcome == "empty" and not causes:
        runner = next(step.program for step in steps if not step.is_read_only)
        return [Cause("output", summaries[outcome], f"no tests ran in {runner}")]
    if not causes and (
        (failed and not _is_a_search(steps, lines, output))
        or outcome == "failed"
        or _is_a_bare_error(steps, lines, is_hidden=is_hidden and works)
    ):
        causes = [] if works else _in_known_formats(lines[:1], typed, every_kind=False)
        causes = causes or _end_of([] if cut else lines, steps, typed, is_summed_up=bool(outcome))
    if "passed" in summaries or any(cause.kind == "test" for cause in causes):  # tests log errors on purpose
        for cause in causes:
            if cause.kind == "error" and not re.search(_OF_THE_MACHINE, cause.line):
                cause.kind = "unsure"
    return _first_of_each_kind(causes, lines, steps)


def _lines(output: str, each_end: int) -> list[str]:
    if len(output) > 2 * each_end:  # whole lines only: half a line could hold half a secret
        output = output[:each_end].rpartition("\n")[0] + "\n" + output[-each_end:].partition("\n")[2]
    if "\x1b" in output or "^[" in output or "tool_use_error>" in output:
        output = re.sub(r"(?:\x1b|\^\[)\[[0-9;?]*[A-Za-z]|</?tool_use_error>", "", output)
    lines = (line.rstrip() for line in re.sub(_PREFIX, "\n", f"\n{output}").splitlines() if len(line) < 1_000)
    return [line for line in lines if line and not line.startswith(("Exit code ", "Shell cwd was reset"))]


def _summaries(lines: list[str]) -> dict[str, str]:
    """What runners say of the whole run, with their lines. The outcome that counts comes first."""
    end = "\n".join(lines[-40:])
    said: dict[str, str] = {}
    for outcome, _, clue, pattern, _ in formats.OUTCOMES:
        if outcome not in said and clue in end and (found := re.search(f"(?m)^(?:{pattern}).*", end)):
            said[outcome] = found[0]
    return {outcome: said[outcome] for outcome in ("failed", "passed", "empty") if outcome in said}


def _before_usage(lines: list[str]) -> list[str]:
    """The few lines with which a program complains before it prints its usage."""
    first = lines[:_SHORT_OUTPUT_LINES]
    return lines[: next((at for at, line in enumerate(first) if line.lower().startswith("usage")), 0)]


def _is_a_bare_error(steps: list[Step], lines: list[str], *, is_hidden: bool) -> bool:
    """A complaint that its program's usage follows, or one that is nearly all that came through a pipe."""
    if _before_usage(lines):
        return bool(re.search(_ERROR_WORDS, lines[0]))
    heads = [step for at, step in enumerate(steps) if not at or steps[at - 1].operator != "|"]
    prints_more = any(step.is_read_only and step.program not in ("cd", "echo", "sleep") for step in heads)
    is_alone = is_hidden and not prints_more and 0 < len(lines) <= _SHORT_OUTPUT_LINES
    return is_alone and bool(re.match(rf"(?i)(?:\w.*)?\b(?:{_SURE_ERROR_WORDS})\b", lines[0]))


def _is_a_search(steps: list[Step], lines: list[str], output: str) -> bool:
    """Whether a recorded failure is only a search that found nothing, or a look for a missing file."""
    if re.match(r"<tool_use_error>|\S+ hook ", output) or (lines and re.match(r"(?i)error|fatal", lines[0])):
        return False
    last = next((step for step in reversed(steps) if step.program != "echo"), None)
    if last and not last.prints_files:
        return False
    works = any(not step.is_read_only for step in steps)
    return not works or (hides_exit_code(steps) and not 0 < len(lines) <= _SHORT_OUTPUT_LINES)


def _complaints(lines: list[str], steps: list[Step], typed: frozenset[str], *, failed: bool) -> list[Cause]:
    """What the shell, or a program that the command names, says under its own name."""
    programs = {step.program: step for step in steps}
    speakers = ("sh", "(eval)", ".exe", *filter(None, programs))
    causes: dict[str, Cause] = {}
    for line in lines:
        if not (line.partition(":")[0].lower().endswith(speakers) or "is not rec" in line):
            continue
        shell = re.match(_SHELL, line)
        message = re.sub(r"^(\w+):\d+:", r"\1:", line[shell.end() :]) if shell else line
        name, _, said = message.partition(": ")
        step = programs.get(file_name(name).lower()) if said else None
        if (shell or step or "is not rec" in line) and re.search(_NO_SUCH_COMMAND, message):
            words = re.findall(r"[\w./-]+", re.sub(_NO_SUCH_COMMAND, " ", message))
            name = next((word for word in reversed(words) if word in typed), message)
            causes[name] = Cause("shell", line, f"command not found: {signature_of(name)}")
        elif shell or (
            step and _is_an_error(step, said, is_all=failed and len(lines) <= _SHORT_OUTPUT_LINES)
        ):
            message = f"{step.program}: {said}" if step and not shell else message
            complaint, _, operand = message.rpartition(": ")
            if complaint and operand in typed and not re.match(r"--?[\w-]+$", operand):
                message = f"{complaint}: ‹path›"
            causes.setdefault(name, Cause("shell", line, signature_of(message, typed)))
    return list(causes.values())


def _is_an_error(step: Step, said: str, *, is_all: bool) -> bool:
    """`is_all`: the call failed, and printed little else."""
    if step.prints_files and step.program != "cd":  # to look for a file and not find it is no failure
        named = {word.strip("'‘’\":") for word in said.split()[:3]}
        if "No such file" in said or (": " in said and not named.isdisjoint(step.operands)):
            return False
    is_aside = re.match(r"(?i)\W*(?:warn|hint|note|info|debug)", said)
    return bool(re.search(_ERROR_WORDS, said) or (is_all and not is_aside)) and not re.search(_TRAILER, said)


def _in_known_formats(lines: list[str], typed: frozenset[str], *, every_kind: bool) -> list[Cause]:
    """After a clean exit, a linter's findings are warnings, and only a labelled error counts."""
    text = "\n".join(["", *lines])
    has_a_label = any(part in text for part in _PARTS_OF_LABELS)
    found: dict[int, Cause | None] = {}
    for kind, _, clue, pattern, _ in formats.CAUSES:
        if (every_kind or kind == "error") and (clue in text if clue else has_a_label):
            for match in re.finditer(f"(?m)\n(?:{pattern})", text):
                at = text.count("\n", 0, match.start())
                if at not in found:
                    found[at] = _cause(kind, match.groupdict(), lines, at, typed)
    causes = [cause for _, cause in sorted(found.items()) if cause]
    # A linter's totals count only where a filter has cut off its findings.
    return [cause for cause in causes if not cause.line.startswith("* ")] or causes


def _cause(
    kind: str, parts: dict[str, str], lines: list[str], at: int, typed: frozenset[str]
) -> Cause | None:
    """`parts` are the groups of a row of `formats.CAUSES`, which fits the line `at`."""
    line, rule = parts.get("line", lines[at]), "format" if kind == "unformatted" else parts.get("rule", "")
    if kind == "test":
        return Cause("test", line, f"test {parts['test'].lower()}")
    if kind == "error":
        at = next(below for below in range(at, len(lines)) if lines[below].endswith(line))
        if re.search(_TRAILER, line) or re.search(_ASSERTION, line):
            return None
        return Cause("error", line, _without_its_label(line, typed) + _raised_in(line, lines, at))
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
    # One compile error in two files is two signatures. A missing name is one.
    where = "" if re.search(_ABOUT_A_NAME, line) else f" in {file_name(parts['file'])}"
    return None if re.search(_TRAILER, line) else Cause("error", line, signature_of(line) + where)


def _rule_in(message: str) -> str:
    # A type checker's category covers many different mistakes, so there the message counts.
    if re.search(
        r"^undefined|\(typecheck\)$|\[(?:\w+-(?:type|defined|arg|value)|import-\S+|misc)\]$", message
    ):
        return ""
    found = next(filter(None, (re.search(row[1], message) for row in formats.RULES)), None)
    return " ".join(found.groups()) if found else ""


def _raised_in(line: str, lines: list[str], at: int) -> str:
    """Any two programs may dereference nil, so an exception is known by the file that raised it too."""
    if re.search(_OF_THE_MACHINE, line):
        return ""
    raised = re.search(r"(?:Error|Exception)\b|^panic", line)
    before = reversed(lines[max(at - _STACK_LINES, 0) : at]) if raised else ()
    after = lines[at + 1 : at + (_STACK_LINES if raised else 2)]
    stack = [frame for frame in before if frame.startswith('File "')] or after
    frames = (re.match(_FRAME, frame) for frame in stack if not re.search(_LIBRARY, frame))
    return next((f" in {file_name(frame[1])}" for frame in frames if frame), "")


def _without_its_label(line: str, typed: frozenset[str]) -> str:
    return signature_of(re.sub(r"(?i)^(?:error|fatal)(?:: |(?=\[))", "", line), typed)


def _end_of(lines: list[str], steps: list[Step], typed: frozenset[str], *, is_summed_up: bool) -> list[Cause]:
    """No line is known to be the error, so none is picked: the failure is known by each of its last lines."""
    job = " ".join(next((step.job[:2] for step in reversed(steps) if not step.is_read_only), ()))
    if timed_out := [line for line in lines[:3] + lines[-3:] if line.startswith("Command timed out")]:
        return [Cause("unsure", timed_out[0], f"{job} times out")] if job else []
    lines = _before_usage(lines) or lines
    is_short = len(lines) <= _SHORT_OUTPUT_LINES
    own = [line for line in lines[-10:] if not re.search(_TRAILER, line) and not _summaries([line])]
    end = own if is_short else own[-_END_LINES:]
    sentences = [line for line in end if re.search(r"[^\W\d]{2}.* .*[^\W\d]{2}|[^\W\x00-\x7f]{4}", line)]
    kind: Kind = "output" if is_short and not is_summed_up else "unsure"
    causes = [Cause(kind, line, _without_its_label(line, typed)) for line in sentences]
    shown = end or lines[-_END_LINES:]
    while not is_short and len(shown) > 1 and sum(map(len, shown)) > _END_CHARS:
        shown = shown[1:]  # whole lines only, as the scrubber needs them
    text = "\n".join(shown)
    if job and not causes:
        causes = [Cause("unsure", "", f"{job} fails")]
    for cause in causes:
        if len(lines) != 1 or not cause.line:
            cause.error = f"{OUTPUT_ENDS} {text}" if text else "It printed nothing."
    for cause in causes[-1:]:
        cause.other_lines = lines[:_ASKED_LINES] + lines[_ASKED_LINES:][-_ASKED_LINES:]
    return causes


def _first_of_each_kind(causes: list[Cause], lines: list[str], steps: list[Step]) -> list[Cause]:
    kept: dict[str, Cause] = {}
    room = dict(_MOST_OF_A_KIND)
    for cause in causes:
        if cause.signature in kept or not room[cause.kind]:
            continue
        kept[cause.signature] = cause
        room[cause.kind] -= 1
        if cause.kind not in ("lint", "test") and not cause.signature.startswith(_NAMED_SIGNATURES):
            operands = {word.lower() for step in steps for word in step.operands}
            cause.narrow = narrow_signature(cause.signature, cause.line)
            cause.loose = loose_signature(cause.signature, operands)
        if cause.kind in ("shell", "error") and cause.line in lines[:-1]:
            following = lines[lines.index(cause.line) + 1]
            if re.search(r"\w", following) and not (
                re.search(_TRAILER, following) or re.match(_FRAME, following)
            ):
                cause.detail = following
    return list(kept.values())
