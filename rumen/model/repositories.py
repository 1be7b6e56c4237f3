"""A repository, as the ledger remembers it."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class KnownRepository:
    """It keeps its name for good, and no other gets that name. So a rule needs to hold only the name.

    One with no marks and no folders only holds its name, which several repositories bore.
    """

    name: str
    project: str  # what its rows call it: the name, unless Mnestra, an alias or an isolation says otherwise
    # `git:…` and `remote:ADDRESS`, as `identity.py` makes them. `name:NAME` where no folder of it is known.
    marks: tuple[str, ...] = ()
    folders: Mapping[str, str] = field(default_factory=dict)  # each with its project
    sessions: str = ""  # a short hash of each, so that none passes to a later repository in the same folder

    def marked(self, kind: str) -> list[str]:
        return [mark.partition(":")[2] for mark in self.marks if mark.startswith(f"{kind}:")]

    @property
    def is_only_a_name(self) -> bool:
        return bool(self.marked("name"))
