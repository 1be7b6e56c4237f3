"""The one function that applies a check, for the backtest, the counts and the hook, which imports this."""

from rumen.checks.patterns import any_fits, commands_in, longest_fit, may_fit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from rumen.model.rules import Check

FOLLOWED, BROKEN = "followed", "broken"
# What a session has done so far, as bits: it edited a file of `if_edited`, ran a command of `unless_ran`
# after that, or edited a file of `unless_edited`.
_EDITED, _RAN, _EDITED_EXCUSE = 1, 2, 4


class Step:
    """What an agent is about to do, or has done."""

    __slots__ = ("branch", "failed", "kind", "texts")

    def __init__(
        self, kind: str, texts: "Sequence[str]" = (), branch: str = "", failed: bool = False
    ) -> None:
        self.kind = kind  # command, tool, edit or finish
        self.texts = texts  # the command line, the tool's name and arguments, or paths in the repository
        self.branch = branch
        self.failed = failed


def decide(check: "Check", seen: int, step: Step) -> tuple[str | None, int]:
    """The verdict on the step, or None if the check does not apply to it; and `seen` after the step.

    `seen` is all that the check has to remember of a session. It starts at 0.
    """
    if step.kind == "edit":
        return _on_edit(check, seen, step)
    if step.kind == "finish":
        return (_verdict(check, seen, step) if check.get("before_finish") else None), seen
    before, unless = check.get("before_command", ()), check.get("unless_ran", ())
    line = step.texts[0]
    if not (may_fit(before, line) or may_fit(unless, line)):
        return None, seen
    verdict = None
    for command in commands_in(line) if step.kind == "command" else [tuple(line.split())]:
        as_moment, as_excuse = longest_fit(before, command), longest_fit(unless, command)
        if as_excuse and as_excuse >= as_moment:
            seen |= _RAN
        if as_moment and verdict != BROKEN:
            verdict = _verdict(check, seen, step) or verdict
    return verdict, seen


def decide_for_all(check: "Check", pasts: list[int], step: Step) -> tuple[str | None, list[int]]:
    """For a session whose `seen` is one of `pasts`. There is a verdict only if it is the same for each."""
    verdicts, after = zip(*[decide(check, seen, step) for seen in pasts], strict=True)
    return verdicts[0] if len(set(verdicts)) == 1 else None, sorted(set(after))


def possible_pasts(check: "Check") -> list[int]:
    """Every value that `seen` may have in a session whose earlier steps are unknown."""
    bits = {"if_edited": _EDITED, "unless_ran": _RAN, "unless_edited": _EDITED_EXCUSE}
    mask = sum(bit for key, bit in bits.items() if key in check)
    return [seen for seen in range(mask + 1) if seen & mask == seen]


def _on_edit(check: "Check", seen: int, step: Step) -> tuple[str | None, int]:
    excuse = _EDITED_EXCUSE if any_fits(check.get("unless_edited", ()), step.texts) else 0
    is_the_moment = any_fits(check.get("before_edit", ()), step.texts)
    verdict = _verdict(check, seen | excuse, step) if is_the_moment else None
    if step.failed:
        return verdict, seen
    if any_fits(check.get("if_edited", ()), step.texts):
        seen = (seen | _EDITED) & ~_RAN
    return verdict, seen | excuse


def _verdict(check: "Check", seen: int, step: Step) -> str | None:
    """Now that the check's moment has come."""
    if "if_edited" in check and not seen & _EDITED:
        return None
    if "on_branch" in check and not (step.branch and any_fits(check["on_branch"], [step.branch])):
        return None
    return FOLLOWED if seen & (_RAN | _EDITED_EXCUSE) else BROKEN
