"""Following a session from a failure to the moment that its command passes."""

import re
from dataclasses import replace

from rumen.model import Ending
from rumen.snags import remedies
from rumen.snags.causes import Cause
from rumen.snags.likeness import is_same, purposes, resembles
from rumen.snags.remedies import Attempt
from rumen.snags.shell import Step, file_name, hides_exit_code
from rumen.snags.shortening import show

_ABOUT_A_PLACE = re.compile(r"(?i)file|director|folder|path|module|package|repository|project|manifest")
_ABOUT_THE_TOOL = re.compile(
    r"(?i)command|argument|option|flag|config|script|module|package|found|find|version|memory"
    r"|spawn|denied|permitted"
)
_NOT_THERE = re.compile(r"command not found|(?:missing|unknown|no such) (?:script|task|command)|no rule to")
PATIENCE = 15  # commands after a failure, within which a pass is its retry
_PROMPT = 3
_PATIENCE_WITH_A_LOOK = 3  # sessions look at files all the time, so a later look is no retry


class Pending:
    """A failure whose command has not passed yet."""

    def __init__(self, cause: Cause, steps: list[Step]) -> None:
        self.cause = cause
        self.culprits = remedies.culprits(steps, cause)
        self.commands_left = _PATIENCE_WITH_A_LOOK if all(s.is_read_only for s in self.culprits) else PATIENCE
        self._steps = steps
        self._ran: list[Attempt] = []
        self._edited: set[str] = set()
        self._got_past = False
        self._working_commands = 0
        self._moved: Step | None = None  # the last `cd` since

    @property
    def edited(self) -> bool:
        return bool(self._edited)

    @property
    def is_clear(self) -> bool:
        """One step is to blame, and few commands have run since: so a pass is unlikely to be chance."""
        return len(self.culprits) == 1 and self._working_commands <= _PROMPT

    def note_edit(self, path: str) -> None:
        self._edited.add(file_name(path))

    def follow(
        self, steps: list[Step], *, passed: bool, tests_ran: bool
    ) -> tuple[Ending, list[Attempt]] | None:
        """Take a later command without this error. Return how the failure ended, if this ends it.

        `tests_ran`: the command named a failed test, so it got past whatever had kept the tests from running.
        """
        self._working_commands += any(not step.is_read_only for step in steps)
        # Where the program or script is not there, the next one that does such a job takes its place.
        any_tool = self.commands_left >= PATIENCE - 3 and bool(_NOT_THERE.search(self.cause.signature))
        any_tool = any_tool and not self._ran
        pairs = [(one, retry) for one in self.culprits if (retry := _retry_of(one, steps, any_tool=any_tool))]
        if not pairs:
            self._note(steps, passed=passed)
            return None
        # Where several steps were run again, the one that was changed is the one that had failed.
        failed, retry = min(pairs, key=lambda pair: is_same(*pair))
        self._note(steps[: steps.index(retry)], passed=True)
        changed = self._changed(failed, retry)
        if changed and self._only_narrows(changed):
            if passed and self.cause.kind == "lint" and all(one[:2] == "+-" for one in changed.changes):
                self._ran.append(replace(changed, how="ran"))  # its repairing form, if the check now passes
            if not self.edited:
                return None
        elif changed and (not self.edited or self.cause.kind == "shell"):
            self._got_past = True  # though it may go on to fail for another reason, which edits then mend
            passed = passed or (tests_ran and self.cause.kind != "test")
        if not passed:
            return None
        if changed and self._got_past:
            self._edited.clear()
            return "remedy", [*self._ran[-2:], changed]
        if self._ran:
            return "remedy", [replace(one, failing=show([failed])) for one in self._ran[-3:]]
        if self.edited:
            return "edited", []
        # Behind another filter, the same failure may just not show.
        visible = not hides_exit_code(steps) or [s.words for s in steps] == [s.words for s in self._steps]
        return ("retried", []) if visible and is_same(retry, failed) else None

    def repair(self) -> Attempt | None:
        """With no retry, the repairing form of a failed check still counts, if it passed."""
        checks = [step.words[0] for step in self.culprits if purposes(step) == {"check"}]
        repairs = (one for one in self._ran if "+repair" in one.changes and one.command.split()[0] in checks)
        return next(repairs, None) if self.cause.kind in ("lint", "guess") else None

    def _note(self, steps: list[Step], *, passed: bool) -> None:
        pipeline: list[Step] = []
        for step in steps:
            pipeline = [*pipeline, step] if pipeline and pipeline[-1].operator == "|" else [step]
            if step.program == "cd":
                self._moved = step
            elif any(is_same(step, old) for old in self._steps):
                continue
            elif step.edits:
                self.note_edit(step.target or step.words[-1])
            elif passed and self._could_help(step):
                self._ran += filter(None, [remedies.ran_first(pipeline, self.culprits[-1])])

    def _could_help(self, step: Step) -> bool:
        """Whether running it can have mended such a failure. Agents run much else on the way."""
        meant = purposes(step)
        if self.cause.signature.startswith("no tests ran"):
            return False
        if self.cause.kind == "lint":
            return bool(meant - {"build"}) or "clean" in step.words
        if re.search(r" in \S+\.\w+$|^undefined: ", self.cause.signature):  # a fault in the code
            return bool(meant & {"install", "generate"})
        return meant != {"repair"} or self.cause.kind != "test"

    def _changed(self, failed: Step, retry: Step) -> Attempt | None:
        # A script that was written to be run in place of inline code is no edit of the project.
        if not purposes(retry):
            self._edited -= {file_name(word) for word in retry.words} - {file_name(w) for w in failed.words}
        before = [step.words for step in self._steps[: self._steps.index(failed)] if step.program == "cd"]
        moved = self._moved if self._moved and self._moved.words not in before[-1:] else None
        # Agents put `cd` before any command. Beside another change it is the remedy only for a missing file.
        if (
            moved
            and not _ABOUT_A_PLACE.search(self.cause.line)
            and remedies.changed_form(failed, retry, None)
        ):
            moved = None
        return remedies.changed_form(failed, retry, moved, dropped_cd=self.cause.signature.startswith("cd:"))

    def _only_narrows(self, changed: Attempt) -> bool:
        """A check of less passes too, and mends nothing."""
        a_finding = self.cause.kind in ("lint", "test") or (
            purposes(self.culprits[0]) == {"check"} and not _ABOUT_THE_TOOL.search(self.cause.line)
        )
        return a_finding and not any(one == "+cd" or one.endswith("=") for one in changed.changes)


def _retry_of(failed: Step, steps: list[Step], *, any_tool: bool) -> Step | None:
    same = (step for step in steps if is_same(step, failed))
    return next(same, None) or next(
        (step for step in steps if resembles(step, failed, any_tool=any_tool)), None
    )
