"""Following a session from a failure to the moment that its job is done."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from rumen.model.snags import Ending
from rumen.snags.causes import IN_A_FILE, Cause
from rumen.snags.changes import (
    FOLDER,
    QUOTES,
    Attempt,
    as_a_step,
    changes_between,
    does_the_job,
    only_watches,
    purpose,
    rejects_a_word,
    words_of,
)
from rumen.snags.shell import Step, file_name, hides_exit_code, is_path, show

PATIENCE = 15  # calls after a failure, within which a pass is its retry
_MOST_CHANGES = 6  # words. With more, it is another command
_SOON = 3  # calls


@dataclass(frozen=True, slots=True)
class Call:
    """A call as retries are compared. Its texts are scrubbed."""

    tool: str  # empty for a shell
    steps: list[Step]
    options: dict[str, str]
    folder: str
    passed: bool
    causes: list[Cause]


class Pending:
    """A failure whose job is not yet known to be done. `ending` and `attempts` say how it stands."""

    def __init__(self, cause: Cause, call: Call, output: str) -> None:
        self.cause = cause
        self.culprits = culprits(call.steps, cause)
        self.calls_left = PATIENCE
        self.ending: Ending = "unknown"
        self.attempts: tuple[Attempt, ...] = ()
        self.call = call
        self._output = output[:2_000]  # it may suggest the right word
        self._ran: list[Attempt] = []
        self._edited: set[str] = set()
        self._working_calls = 0
        self._got_past = False
        self._moved: Step | None = None  # the last `cd` since

    @property
    def edited(self) -> bool:
        return bool(self._edited)

    @property
    def is_clear(self) -> bool:
        """Few calls have run since, so a pass is unlikely to be chance."""
        return self._working_calls <= _SOON

    def note_edit(self, path: str) -> None:
        if self.attempts and self.attempts[-1].how == "changed":
            self.calls_left = 0
        else:
            self._edited.add(file_name(path))

    def may_be_retried_by(self, steps: list[Step]) -> bool:
        """Whether the steps can matter. Most calls after a failure only look around."""
        is_a_look = self.culprits[0].is_read_only
        return is_a_look or any(step.edits or step.program == "cd" or not step.is_read_only for step in steps)

    def follow(self, call: Call) -> None:
        """Take a later call that does not have this error."""
        if self.attempts and self.attempts[-1].how == "changed":
            self._doubt_the_change(call)
            return
        self._working_calls += any(not step.is_read_only for step in call.steps)
        # Where several steps were run again, the one that was changed is the one that had failed.
        failed, retry = min(
            self._retries(call), key=lambda pair: pair[0].words == pair[1].words, default=(None,) * 2
        )
        if not (failed and retry):
            self._note(call.steps, passed=call.passed)
            return
        self._note(call.steps[: call.steps.index(retry)], passed=True)
        changed = self._changed(failed, retry, call)
        # A test, a linter or a compiler that has its say shows that the error is out of its way.
        got_further = not _is_a_finding(self.cause) and any(map(_is_a_finding, call.causes))
        if changed and (self.cause.kind == "shell" or not self.edited):
            self._got_past = True  # it may go on to fail for another reason, which edits then mend
        if changed and self._got_past and (call.passed or got_further):
            self._edited.clear()
            self.ending, self.attempts, self.calls_left = "remedy", (*self._ran[-2:], changed), _SOON
        elif self._is_done(failed, retry, passed=call.passed, got_further=got_further):
            self._end_unchanged(failed, retry, call)
        elif (
            call.passed
            and self.cause.kind == "lint"
            and (options := changes_between(failed, retry, self.cause.line))
        ):
            self._ran.append(Attempt("ran", show([retry]), tuple(options)))  # it may be the repairing form
        elif not changed and retry.operands[:1] != failed.operands[:1]:
            self._note([retry], passed=call.passed)  # another script of one interpreter

    def _retries(self, call: Call) -> Iterator[tuple[Step, Step]]:
        for failed in self.culprits if call.tool == self.call.tool else ():
            same = [step for step in call.steps if step.words == failed.words]
            others = (step for step in call.steps if all(step.words != old.words for old in self.call.steps))
            alike = (step for step in others if does_the_job(step, failed, self.cause.line, self._output))
            if retry := next(iter(same), None) or next(alike, None):
                yield failed, retry

    def _doubt_the_change(self, call: Call) -> None:
        """If the very call that failed now passes, what came between was a step, and replaces nothing."""
        changed = self.attempts[-1]
        again = any(show([step]) == changed.failing for step in call.steps) and call.passed
        if again and changed.command.split(" (")[0] != changed.failing and FOLDER not in changed.changes:
            self.attempts, self.calls_left = (*self.attempts[:-1], replace(changed, how="ran")), 0

    def _end_unchanged(self, failed: Step, retry: Step, call: Call) -> None:
        lines_differ = [step.words for step in call.steps] != [step.words for step in self.call.steps]
        if self._ran:
            self.ending = "remedy"
            self.attempts = tuple(replace(attempt, failing=show([failed])) for attempt in self._ran[-3:])
        elif self.edited:
            self.ending = "edited"
        elif retry.words != failed.words or (hides_exit_code(call.steps) and lines_differ):
            return  # behind another filter, the same failure may just not show
        else:
            self.ending = "retried"
        self.calls_left = 0

    def _is_done(self, failed: Step, retry: Step, *, passed: bool, got_further: bool) -> bool:
        """A retry on other files, or with other options, may pass without fixing anything."""
        if only_watches(retry, failed):
            return passed or (got_further and bool(self._ran))
        return passed and (self.edited or set(retry.bare) <= set(failed.bare))

    def _note(self, steps: list[Step], *, passed: bool) -> None:
        pipeline: list[Step] = []
        for step in steps:
            pipeline = [*pipeline, step] if pipeline and pipeline[-1].operator == "|" else [step]
            if step.program == "cd":
                self._moved = step
            elif any(step.words == old.words for old in self.call.steps):
                continue
            elif step.edits:
                self.note_edit(step.target or step.words[-1])
            elif passed and self._could_help(step) and (attempt := as_a_step(pipeline)):
                self._ran.append(attempt)
                # After the repairing form of a check, agents seldom check again.
                is_its_repair = purpose(step) == "repair" and step.words[0] == self.culprits[0].words[0]
                if is_its_repair and purpose(self.culprits[0]) == "check":
                    self.ending, self.attempts = (
                        "remedy",
                        (replace(attempt, failing=show(self.culprits[:1])),),
                    )

    def _could_help(self, step: Step) -> bool:
        """Whether running it can have mended such a failure. Agents run much else on the way."""
        if self.call.passed:  # it is only a guess that anything was wrong
            return False
        if {"git", "gh"}.intersection(step.job[:2]) and {"submodule", "lfs", "auth"}.isdisjoint(step.job):
            return any({"git", "gh"}.intersection(failed.job[:2]) for failed in self.culprits)
        if self.cause.kind == "lint":
            return purpose(step) in ("repair", "install", "generate")
        if re.search(f"{IN_A_FILE}|^undefined: ", self.cause.signature):  # a fault in the code
            return purpose(step) in ("install", "generate") or bool(words_of(self.cause.line) & set(step.job))
        return purpose(step) != "repair" or "test" not in (self.cause.kind, purpose(self.culprits[0]))

    def _changed(self, failed: Step, retry: Step, call: Call) -> Attempt | None:
        # A script that was written to be run in place of inline code is no edit of the project.
        if not purpose(retry):
            self._edited -= set(map(file_name, retry.bare)) - set(map(file_name, failed.bare))
        changes = changes_between(failed, retry, self.cause.line)
        is_a_verdict = purpose(failed) == "check" and not rejects_a_word(self.cause.line)
        if is_a_verdict or self.cause.kind == "lint" or (_is_a_finding(self.cause) and purpose(failed)):
            # A check of less passes too. Only what starts it, or its environment, can be the remedy.
            starters = {failed.program, retry.program, "run", "exec"} if self.cause.kind != "lint" else set()
            changes = [change for change in changes if change.endswith("=") or change[1:] in starters]
        moved = None if self.cause.kind == "lint" else self._move(failed, call)
        # Agents put `cd` before any command. Unless the error is about a place, it must be all that changed.
        is_all = not changes and self.is_clear and self.cause.kind in ("shell", "error")
        if QUOTES in changes or not (
            is_all or re.search(r"(?i)file|director|path|module|package|project", self.cause.line)
        ):
            moved = None
        if moved or self.cause.signature.startswith("cd:"):
            changes.append(FOLDER)
        options = {
            name: value
            for name, value in call.options.items()
            # A limit of time is set freely, and counts only where time ran out.
            if value != self.call.options.get(name, "false")
            and (not value.isdigit() or "times out" in self.cause.signature)
        }
        command = show([moved, retry] if moved else [retry], keep={change[1:] for change in changes})
        if options:
            changes = [f"+{name}:" for name in options]
            command += f" ({', '.join(f'{name}: {value}' for name, value in options.items())})"
        return (
            Attempt("changed", command, tuple(dict.fromkeys(changes)), show([failed]))
            if 0 < len(changes) <= _MOST_CHANGES
            else None
        )

    def _move(self, failed: Step, call: Call) -> Step | None:
        """The `cd` that makes the retry run elsewhere than the failure."""
        before = self.call.steps[: self.call.steps.index(failed)]
        was_in = [step.bare[-1] for step in before if step.program == "cd"][-1:] or [self.call.folder]
        if self._moved:
            return self._moved if self._moved.bare[-1] != was_in[0] else None
        is_elsewhere = call.folder and self.call.folder and was_in == [self.call.folder] != [call.folder]
        return Step(["cd", call.folder], "&&") if is_elsewhere else None


def _is_a_finding(cause: Cause) -> bool:
    return cause.kind in ("lint", "test") or bool(re.search(IN_A_FILE, cause.signature))


def culprits(steps: list[Step], cause: Cause) -> list[Step]:
    """The steps of a failed command line that the error may have come from."""
    others = [step for step in steps if step.program != "cd"]
    working = [step for step in others if not step.is_read_only] or others[:1]
    if cause.signature.startswith("cd:"):  # the step that counts is the one that the `cd` was for
        return working[:1]
    named = set(re.findall(r"[^\s'\"`:,]+", cause.line))
    blamed = [step for step in others if cause.kind == "shell" and step.program in named]
    # The shell names the word that it stumbled over, and a program the path.
    telling = {word for word in named if is_path(word) or (cause.kind == "shell" and not word.isalpha())}
    blamed += [step for step in others if not telling.isdisjoint(step.bare)]
    if re.match(r"[A-Z]\w+Error", cause.line):  # an interpreter's, so inline code is the likeliest
        blamed += [step for step in working if step.bare[1:2] in (["-c"], ["-e"], ["-"])]
    wanted = {"lint": "check", "test": "test"}.get(cause.kind)
    return blamed[:1] or [step for step in working if wanted and purpose(step) == wanted] or working
