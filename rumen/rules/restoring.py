"""Taking a backup's decisions into the ledger, all or none. Of two decisions, the later stands."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from uuid import UUID, uuid5

from rumen.known_repositories import free_names, index_of
from rumen.ledger.database import Ledger
from rumen.ledger.places import known_repositories
from rumen.ledger.stored_rules import every_rule, is_within, store_decisions
from rumen.model.repositories import KnownRepository
from rumen.model.rules import Rule
from rumen.rules.backup import Backup, SavedRepository, SavedRule


@dataclass
class Restored:
    imported: list[Rule] = field(default_factory=list)
    unchanged: int = 0  # the ledger has the same decision, or a later one
    hidden: int = 0  # of an excluded project


def restore(ledger: Ledger, backup: Backup) -> Restored:
    known = known_repositories(ledger)
    names: dict[str, list[str]] = defaultdict(list)  # the backup's projects, as this ledger calls them
    new: list[KnownRepository] = []
    for saved in backup.repositories:
        if not (found := _known_as(saved, [*known, *new])) and (saved.marks or saved.folders):
            paths = [mark.removeprefix("remote:") for mark in saved.marks if mark.startswith("remote:")]
            new.append(
                found := saved.as_known(
                    free_names(
                        saved.name.rpartition("/")[2], [*paths, *saved.folders, ""][:1], [*known, *new]
                    )[0]
                )
            )
        names[saved.name].append(found.project if found else saved.name)

    result, before = Restored(), {rule.id: rule for rule in every_rule(ledger)}
    related: dict[UUID | str, list[Rule]] = defaultdict(list)  # by id, by line and by key
    for stored in before.values():
        related[_as_random(stored.id)].append(stored)
        for key in (stored.line, *stored.keys):
            related[key].append(stored)
    imported: dict[UUID, Rule] = {}
    for decision in sorted(backup.rules, key=lambda rule: rule.decided_at):
        projects = tuple(dict.fromkeys(own for name in decision.projects for own in names.get(name, [name])))
        if not all(map(ledger.privacy.admits, projects)):
            result.hidden += 1
        elif rule := _decided(decision, projects, related):
            carried = (one for one in new if one.project in projects)
            imported[rule.id] = replace(rule, repositories=(*rule.repositories, *carried))
        else:
            result.unchanged += 1
    result.imported += imported.values()
    store_decisions(ledger, result.imported, before)
    return result


def _known_as(saved: SavedRepository, known: Sequence[KnownRepository]) -> KnownRepository | None:
    """By its marks. A path tells only where neither side has any."""
    index, keys = index_of(known), sorted(saved.marks)
    for address in (mark.removeprefix("remote:") for mark in saved.marks if mark.startswith("remote:")):
        keys += [f"any-host:{address}", f"remote:{'/'.join(address.split('/')[-2:])}"]
    if not saved.marks:
        keys += [f"gone:{folder}" for folder in saved.as_known("").folders]
    return next(filter(None, map(index.get, keys)), None)


def _decided(
    decision: SavedRule, projects: tuple[str, ...], related: dict[UUID | str, list[Rule]]
) -> Rule | None:
    """The rule as the decision leaves it. None if it changes nothing."""

    def found(*keys: UUID | str) -> list[Rule]:
        rules = (rule for key in keys if key for rule in related[key])
        return [
            rule for rule in rules if not (rule.projects and projects) or any(map(rule.holds_in, projects))
        ]

    # The second id is for when a namesake's rule has the first.
    ids = [_as_random(decision.id), _as_random(uuid5(decision.id, " ".join(projects)))]
    same = found(*ids)
    alike = found(decision.line) if decision.state != "replaced" else []
    alike = [rule for rule in alike if rule.state not in ("own", "replaced")]
    # The same words may be another rule, for more projects than the decision is about.
    same += [rule for rule in alike if decision.everywhere or is_within(rule, projects)]
    # The user may have rejected other words for the same failure.
    opposed = [
        rule for rule in found(*decision.keys) if (rule.state, decision.state) == ("rejected", "accepted")
    ]
    # It may have been moved to another project since. A namesake shares only an id that a run derived.
    moved = [
        rule
        for rule in related[ids[0]]
        if rule.id == decision.id == ids[0] or rule.decided_at == decision.decided_at
    ]
    if any(_is_later(rule, decision) for rule in [*same, *alike, *opposed, *moved]):
        return None
    free = ids[1] if related[ids[0]] else ids[0]
    old = same[0] if same else Rule(free, "", "proposed", decision.kind, decision.author)
    return replace(
        old,
        **decision.model_dump(include={"state", "line", "decided_at", "everywhere", "check", "enforced"}),
        projects=tuple(dict.fromkeys([*(old.projects if old.accepted else ()), *projects])),
        keys=tuple(dict.fromkeys([*old.keys, *decision.keys])),
        written=tuple(dict.fromkeys([*old.written, *decision.written])),
        written_to=tuple(dict.fromkeys([*old.written_to, *decision.written_to])),
        backtest=old.backtest if old.check == decision.check else None,
        effect=None,
        replaces=None,
    )


def _is_later(rule: Rule, decision: SavedRule) -> bool:
    if rule.state == "proposed" or not rule.decided_at:
        return False
    if decision.state == "replaced" and rule.accepted:  # a replaced rule keeps the time of its acceptance
        return rule.decided_at > decision.decided_at
    return rule.decided_at >= decision.decided_at


def _as_random(id_: UUID) -> UUID:
    """A run derives ids of version 5 from what it finds, so an imported row must not take one of those."""
    return UUID(int=id_.int, version=4)
