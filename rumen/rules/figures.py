"""A rule's counts in words, for the user and for a model."""

from rumen.model.rules import Rule, RuleEffect
from rumen.text.phrases import count

_CLEAR_SESSIONS = 10  # after which a rule that came up again counts as working


def before_and_since(effect: RuleEffect) -> str:
    """In how many sessions its failure or instruction came up. What was not counted is not said."""
    parts = []
    if effect.hit_before:
        parts.append(f"{effect.hit_before} of {count(effect.sessions_before, 'session')} before")
    if effect.sessions_since:
        sessions = effect.sessions_since if parts else count(effect.sessions_since, "session")
        parts.append(f"{effect.hit_since} of {sessions} since")
    if effect.failed_as_advised:
        parts.append(f"in {effect.failed_as_advised} although its command was run")
    if effect.sessions_unread:
        parts.append(f"{count(effect.sessions_unread, 'later session')} unread")
    return ", ".join(
        parts if effect.sessions_since or effect.sessions_unread else [*parts, "no session since"]
    )


def is_back(rule: Rule) -> bool:
    """Its failure or instruction has come up since it was accepted, and not long ago."""
    return bool(rule.effect and rule.effect.hit_since and rule.effect.sessions_clear < _CLEAR_SESSIONS)


def is_worth_enforcing(rule: Rule) -> bool:
    """It is stated, by the hook or in the user's own file, and one session in ten still breaks its check."""
    effect = rule.effect
    if rule.enforced or not (rule.check and effect and effect.broken_since and effect.applied_since):
        return False
    return effect.applied_since <= effect.broken_since * _CLEAR_SESSIONS


def needs_attention(rule: Rule) -> bool:
    return is_back(rule) or is_worth_enforcing(rule)
