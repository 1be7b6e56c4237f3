"""A Claude Code transcript is a tree. A rewind leaves no trace but a prompt whose parent is further back."""

from collections.abc import Iterator

from rumen.sources.agents.transcript import Row

_ROOT = -1


class Branches:
    """Follows prompts, not rows: calls made side by side branch too, and nothing of them is abandoned."""

    def __init__(self) -> None:
        self._prompt_of: dict[str, int] = {}  # by a row's id: the number of the prompt that it came after
        self._lines: list[int] = []  # of each prompt
        self._parents: list[int] = []
        self._linked = False  # a file whose rows name no parents is one straight line

    def __contains__(self, row_id: str) -> bool:
        return row_id[:100] in self._prompt_of

    def add(self, row: Row, line: int, *, prompt: bool) -> None:
        parent, last = row.get("parentUuid", ""), len(self._lines) - 1
        known = self._prompt_of.get(str(parent)[:100])
        self._linked |= known is not None
        if prompt:
            edited_first_prompt = parent is None and self._linked
            self._parents.append(_ROOT if edited_first_prompt else last if known is None else known)
            self._lines.append(line)
        if isinstance(id_ := row.get("uuid"), str):
            self._prompt_of[id_[:100]] = len(self._lines) - 1

    def abandoned(self) -> Iterator[range]:
        """The lines that the last prompt does not descend from."""
        prompt = len(self._lines) - 1
        while prompt > _ROOT:
            parent = self._parents[prompt]
            if parent + 1 < prompt:
                yield range(self._lines[parent + 1], self._lines[prompt])
            prompt = parent
