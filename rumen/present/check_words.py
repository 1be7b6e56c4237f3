"""A check, its backtest and its counts in plain words."""

from collections.abc import Sequence

from rumen.checks.stop_log import stop_counts
from rumen.model.rules import Backtest, Check, Rule
from rumen.text.markup import code
from rumen.text.phrases import count


def described(rule: Rule) -> str:
    """The rule's check, and what it would have done."""
    assert rule.check
    tried = [_would_have_stopped(rule.backtest, rule.kind if rule.keys else None)] if rule.backtest else []
    return " ".join([when(rule.check), *tried])


def when(check: Check) -> str:
    """The moment at which the check stops an agent, as a sentence."""
    if "before_command" in check:
        moment = f"Before {_any(check['before_command'])}"
    elif "before_edit" in check:
        moment = f"Before an edit of {_files(check['before_edit'])}"
    else:
        moment = "Before the agent ends its turn"
    if "on_branch" in check:
        moment += f" on the branch {_any(check['on_branch'])}"
    conditions = []
    if "if_edited" in check:
        conditions.append(f"{_files(check['if_edited'])} was edited")
    if "unless_ran" in check:
        commands, period = check["unless_ran"], "since" if "if_edited" in check else "in the session"
        none_ran = (
            f"{_any(commands)} has not run" if len(commands) == 1 else f"none of {_any(commands)} has run"
        )
        conditions.append(f"{none_ran} {period}")
    text = f"{moment}, if {' and '.join(conditions)}" if conditions else moment
    if "unless_edited" in check:
        text += f", unless {_files(check['unless_edited'])} is edited in the session"
    return f"{text}."


def _would_have_stopped(backtest: Backtest, kind: str | None) -> str:
    """With the rule's `kind`, also how many of the stops were borne out."""
    if not backtest.sessions:
        return "No transcript with calls was there to try it on."
    text = f"It would have stopped {len(backtest.stops)} of {count(backtest.sessions, 'session')}"
    if not (kind and backtest.stops):
        return f"{text}."
    what_came = "you then asked for it" if kind == "reminder" else "the call then failed"
    return f"{text}; in {sum(stop.borne_out for stop in backtest.stops) or 'none'} {what_came}."


def followed(rule: Rule) -> str:
    """How the rule has fared by its check since it was accepted. Empty until that is counted."""
    effect = rule.effect
    if not (rule.check and effect and effect.applied_since is not None and effect.broken_since is not None):
        return ""
    if not effect.applied_since:
        return "has not applied yet"
    kept = effect.applied_since - effect.broken_since
    return f"followed in {kept} of {count(effect.applied_since, 'session')} where it applied"


def stopped(rule: Rule) -> str:
    """How often the hook has stopped an agent on this machine, and what came of it."""
    stops, complied, went_on = stop_counts(rule.id.hex) if rule.enforced else (0, 0, 0)
    if not stops:
        return "enforced, and no stop yet" if rule.enforced else ""
    outcomes = {
        "complied": complied,
        "went on regardless": went_on,
        "did not try again": stops - complied - went_on,
    }
    then = ", ".join(f"{outcome} in {number}" for outcome, number in outcomes.items() if number)
    return f"enforced, and stopped the agent in {count(stops, 'session')}: it {then}"


def _files(patterns: Sequence[str]) -> str:
    return "any file" if "*" in patterns else f"a file that fits {_any(patterns)}"


def _any(patterns: Sequence[str]) -> str:
    *first, last = map(code, patterns)
    return f"{', '.join(first)} or {last}" if first else last
