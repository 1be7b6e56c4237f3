"""The repositories that the ledger knows: their index, their names, and what has become of their folders."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count

from rumen.checkouts import Checkout, checkout_of, folded, folder_name
from rumen.identity import address_of, keys_of, local_origin, marks_of
from rumen.model.repositories import KnownRepository


def index_of(known: Collection[KnownRepository]) -> dict[str, KnownRepository]:
    """By the keys that `identity.keys_of` gives. A mark stays with the first, and a path goes to the last."""
    index: dict[str, KnownRepository] = {}
    borne = {bare_name(name) for one in known if not one.is_only_a_name for name in (one.name, one.project)}
    for one in known:
        for mark in one.marks:
            if not (one.is_only_a_name and mark.removeprefix("name:") in borne):
                index.setdefault(mark, one)
        for address in one.marked("remote"):
            if "." in address.partition("/")[0]:
                index.setdefault(f"any-host:{_without_host(address)}", one)
        kinds = ["gone", *([] if one.marked("git") else ["plain"]), *([] if one.marks else ["unmarked"])]
        index |= {f"{kind}:{folder}": one for folder in one.folders for kind in kinds}
    return index


def repository_at(
    folder: str, checkout: Checkout, index: dict[str, KnownRepository]
) -> KnownRepository | None:
    return next(filter(None, map(index.get, keys_of(folder, checkout))), None)


def as_on_disk(known: Sequence[KnownRepository]) -> list[KnownRepository]:
    """With the marks that their checkouts have now, also those in which no session has taken place lately."""
    index = index_of(known)
    updated = []
    for one in known:
        on_disk = ((folder, checkout_of(folder)) for folder in one.folders)
        checkouts = [
            own for folder, own in on_disk if own.from_git and repository_at(folder, own, index) is one
        ]
        distinct = {marks_of(own)[-1] for own in checkouts if marks_of(own) and not local_origin(own)}
        if len(distinct) > 1 and not one.marks:  # nothing tells which of them it was
            updated.append(KnownRepository(one.name, one.project))
        else:
            marks = (mark for own in checkouts for mark in marks_of(own))
            updated.append(with_marks(one, [mark for mark in marks if index.get(mark, one) is one]))
    return updated


def with_marks(one: KnownRepository, marks: Sequence[str]) -> KnownRepository:
    """An address gives way to its successor, since another repository may take the old one."""
    has_address = any(mark.startswith("remote:") and "/" in mark for mark in marks)
    outdated = ("name:", "remote:") if has_address else ("name:",) if marks else ()
    kept = [mark for mark in one.marks if not mark.startswith(outdated)]
    return replace(one, marks=tuple(sorted({*kept, *marks})))


def new_repository(checkout: Checkout, known: Collection[KnownRepository]) -> KnownRepository:
    path = address_of(checkout.remotes[0]) if checkout.remote else checkout.root
    (name,) = free_names(checkout.name or "repository", [path], known)
    return KnownRepository(name, name, tuple(marks_of(checkout)), {checkout.root: name})


def free_names(name: str, paths: Sequence[str], known: Collection[KnownRepository]) -> list[str]:
    """For new repositories of one name, by their addresses or folders. What stands above tells them apart."""
    taken = {folded(name) for one in known if not one.is_only_a_name for name in (one.name, one.project)}
    above = [[part for part in path.split("/")[:-1] if part] for path in paths]

    def candidates() -> Iterator[list[str]]:
        for depth in range(max(map(len, above)) + 1):
            if depth or folded(name) not in map(bare_name, taken):
                yield ["/".join([*parts[max(len(parts) - depth, 0) :], name]) for parts in above]
        for number in count(2):
            yield [f"{number + place}/{name}" for place in range(len(paths))]

    return next(names for names in candidates() if len({*map(folded, names)} - taken) == len(paths))


def bare_name(name: str) -> str:
    """Without what tells it from its namesakes."""
    return folded(name.rpartition("/")[2])


def other_names(one: KnownRepository) -> Iterable[str]:
    """What its user may call it: it keeps its first name, whatever its remote is called later."""
    addresses = [address for address in one.marked("remote") if "/" in address]
    return filter(None, (*map(folder_name, addresses), *map(_without_host, addresses)))


def session_mark(key: str) -> str:
    data = key.encode("utf-8", "replace")
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]) % 2**16:04x}"


def _without_host(address: str) -> str:
    return "/".join(address.split("/")[-2:])
