"""A fork is a transcript that begins with another's turns. Those count for the earlier session alone."""

from collections.abc import Iterator, Mapping

from rumen.sources.agents.reading import Facts


def forks(sessions: Mapping[str, Facts]) -> Iterator[tuple[str, str, frozenset[int]]]:
    """Yield each fork's key, the key of the session that it has most from, and the steps that it copied."""
    beginning_with: dict[int, list[str]] = {}
    for key, facts in sessions.items():
        if facts.steps:
            beginning_with.setdefault(facts.steps[0], []).append(key)
    # After a compaction, a fork begins in the middle of the other session.
    holding: dict[int, list[str]] = {}
    for key, facts in sessions.items():
        for step in beginning_with.keys() & facts.steps:
            holding.setdefault(step, []).append(key)

    def age(key: str) -> tuple[bool, bool, tuple[int, ...], str]:
        """A copy need not say that it is one. Then the earlier is the one that ended, or went on, first."""
        facts = sessions[key]
        return bool(facts.parent), bool(facts.forked_from), facts.step_times, key

    for step, family in holding.items():
        owners: dict[int, str] = {}
        for key in sorted(family, key=age) if len(family) > 1 else ():
            steps = sessions[key].steps
            if steps[0] == step and (copied := [one for one in steps if one in owners]):
                yield key, owners[copied[-1]], frozenset(copied)
            owners.update({one: key for one in steps if one not in owners})
