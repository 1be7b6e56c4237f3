"""The evidence as one text for a model, within a budget."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal
from uuid import UUID

from rumen.errors import UsageError
from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.rules import Rule
from rumen.model.sessions import known_project
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN, defused
from rumen.rules.figures import before_and_since
from rumen.rules.habits import habits
from rumen.rules.history import MAX_QUOTE_CHARS, History, Item, Sighting
from rumen.rules.line_checks import advised_commands, pattern_of
from rumen.rules.own_lines import OwnLine
from rumen.rules.unread import read_mark, unread_for
from rumen.snags.paths import relative
from rumen.text.markup import code
from rumen.text.phrases import count
from rumen.text.sentences import clip
from rumen.text.words import terms
from rumen.wording import day, name

DEFAULT_CHARS = 120_000
# Agents cut what a tool returns: Claude Code at 30,000 characters.
PAGE_BYTES = 24_000
_SHORT_MESSAGE_CHARS = 260  # when not all fit at the length of a quote
_COMMAND_CHARS, _ERROR_CHARS, _LINE_CHARS = 110, 300, 240
_EXAMPLES, _FAILURES_SINCE = 3, 2
# Failures fold by their cause, and wishes in different words do not. So a lone message is the better lead.
_MESSAGES_SHARE = 7 / 8  # of the room that the recurring failures leave
_SHARE_OF_KNOWN_LINES = 1 / 5  # of the budget, at most
_SHARE_OF_UNREAD = 1 / 3  # goes first to the sessions that a reminder's count waits for
_SHARE_OF_HABITS = 1 / 20
_MAX_RANKED = 6_000  # items. Older ones that never came up again are left out unread
_NEIGHBOURS, _ALIKE, _ENOUGH_ALIKE = 20, 0.5, 8


@dataclass(frozen=True)
class DigestItem:
    id: str
    kind: Literal["said", "failed"]
    text: str
    sessions: tuple[UUID, ...]


@dataclass(frozen=True)
class Digest:
    text: str
    items: tuple[DigestItem, ...]
    left_out: int
    read: frozenset[str] = frozenset()  # the marks of the sessions of which it holds every message

    @property
    def prompt(self) -> str:
        """All that a model is sent. It opens as Rumen's own text, so it never becomes evidence."""
        instructions = files("rumen.rules").joinpath("prompt.md").read_text(encoding="utf-8")
        return f"{BRIEF_OPEN}\n\n{instructions}\n{self.text}"

    def page(self, number: int) -> str:
        """A part of the prompt that an agent's tool can return whole."""
        pages, size = [""], 0
        for line in self.prompt.splitlines(keepends=True):
            size += len(line.encode())
            if size > PAGE_BYTES:
                pages.append("")
                size = len(line.encode())
            pages[-1] += line
        if number > len(pages):
            raise UsageError(f"The digest has {count(len(pages), 'page')}.", "Ask for one of those.")
        following = f"Read page {number + 1} next." if number < len(pages) else "This is the last."
        opening = f"{BRIEF_OPEN}, continued.\n" if number > 1 else ""
        return f"{opening}{pages[number - 1]}\n(Page {number} of {len(pages)}. {following})\n"


def make_digest(
    history: History, rules: Sequence[Rule], own_lines: Sequence[OwnLine], max_chars: int = DEFAULT_CHARS
) -> Digest:
    known = _known_lines(history, rules, own_lines, int(max_chars * _SHARE_OF_KNOWN_LINES))
    usual = habits(history.records, int(max_chars * _SHARE_OF_HABITS))
    page = _Page(history, "\n\n".join(filter(None, [known, usual])))
    items = history.items
    texts = {item.id: _failed_text(item) for item in history.failed}
    for chars in (MAX_QUOTE_CHARS, _SHORT_MESSAGE_CHARS):
        texts |= {item.id: defused(_both_ends(item.latest.text, chars)) for item in history.said}
        if len(text := page.render(items, texts)) <= max_chars:
            break
    else:
        first = _unread_messages(history, rules, texts, max_chars * _SHARE_OF_UNREAD)
        ranked = {item.id: item for item in (*first, *_in_order_of_worth(items, texts))}
        items = page.as_many_as_fit(list(ranked.values()), texts, max_chars)
        text = page.render(items, texts)
    shown = (
        DigestItem(item.id, item.kind, texts[item.id], tuple(seen.session.id for seen in item.sightings))
        for item in items
    )
    ids = {item.id for item in items}
    cut = {seen.session.id for item in history.said if item.id not in ids for seen in item.sightings}
    read = frozenset(read_mark(record) for record in history.records if record.ref.id not in cut)
    return Digest(text, tuple(shown), len(history.items) - len(items), read)


def _unread_messages(
    history: History, rules: Sequence[Rule], texts: Mapping[str, str], room: float
) -> Iterator[Item]:
    """Those of whole sessions, the newest first."""
    unread = {record.ref.id for rule in rules for record in unread_for(rule, history.records)}
    messages: dict[UUID, list[Item]] = defaultdict(list)
    for item in history.said:
        for seen in item.sightings:
            messages[seen.session.id].append(item)
    for id_ in (record.ref.id for record in reversed(history.records) if record.ref.id in unread):
        if (size := sum(len(texts[item.id]) for item in messages[id_])) <= room:
            room -= size
            yield from messages[id_]


class _Page:
    """Every item is one line that starts with its id, so no text can pose as another item or a heading."""

    def __init__(self, history: History, known_lines: str) -> None:
        self._history = history
        self._known_lines = known_lines
        projects = {known_project(record.ref.project) for record in history.records}
        self._names = {project: defused(name(project)) or "?" for project in projects}
        families = dict.fromkeys(record.family for record in history.records)
        self._numbers = {family: number for number, family in enumerate(families, 1)}

    def render(self, items: Sequence[Item], texts: Mapping[str, str]) -> str:
        total = len(self._history.items)
        about = f"A digest of {count(len(self._numbers), 'session')}. Each item starts with its id."
        if len(items) < total:
            about += f" {total - len(items):,} of {total:,} items are left out for space, the least repeated."
        blocks = [BRIEF_OPEN, about, self._known_lines]
        for kind, heading in (("said", "Typed by the developer"), ("failed", "Failed calls")):
            of_kind = sorted((item for item in items if item.kind == kind), key=lambda item: item.latest.time)
            repeated = sorted(
                (item for item in of_kind if item.sessions > 1), key=lambda item: -item.sessions
            )
            if repeated:
                lines = (self._line(item, texts) for item in repeated)
                blocks.append("\n".join([f"# {heading}, in several sessions", *lines]))
            if once := [item for item in of_kind if item.sessions == 1]:
                blocks.append("\n".join([f"# {heading}, by session", *self._by_session(once, texts)]))
        return "\n\n".join([*filter(None, blocks), BRIEF_CLOSE]) + "\n"

    def as_many_as_fit(self, ranked: Sequence[Item], texts: Mapping[str, str], max_chars: int) -> list[Item]:
        def length_with(number: int) -> int:
            return len(self.render(ranked[:number], texts))

        fitting = bisect_right(range(1, len(ranked) + 1), max_chars, key=length_with)
        return list(ranked[:fitting])

    def _by_session(self, items: Sequence[Item], texts: Mapping[str, str]) -> Iterator[str]:
        sessions: dict[int, list[Item]] = defaultdict(list)
        for item in items:
            sessions[self._numbers[item.latest.family]].append(item)
        for number, own in sorted(sessions.items()):
            yield f"## Session {number}, {day(own[0].latest.time)}{self._projects(own[0])}"
            yield from (self._line(item, texts) for item in own)

    def _line(self, item: Item, texts: Mapping[str, str]) -> str:
        if item.sessions == 1:
            return f"[{item.id}] {texts[item.id]}"
        seen = f"{item.sessions} sessions{self._projects(item)}, last {day(item.latest.time)}"
        return f"[{item.id}] ({seen}) {texts[item.id]}"

    def _projects(self, item: Item) -> str:
        projects = dict.fromkeys(self._names[seen.project] for seen in item.sightings)
        return f", in {' '.join(list(projects)[:5])}" if len(self._names) > 1 else ""


def _known_lines(
    history: History, rules: Sequence[Rule], own_lines: Sequence[OwnLine], max_chars: int
) -> str:
    def listed(state: str) -> Iterator[str]:
        for rule in rules:
            if rule.state == state and rule.line:
                since = f"{rule.id.hex[:8]}, since {day(rule.decided_at)}" if rule.decided_at else ""
                about = ", ".join(filter(None, [since if rule.accepted else "", *map(name, rule.projects)]))
                if rule.accepted and rule.effect:
                    about += f"; came up in {before_and_since(rule.effect)}" if rule.sessions else ""
                line = f"({about}) {rule.line}" if about else rule.line
                yield line + "".join(_failures_since(rule, history))

    said_by_rules = {rule.line for rule in rules if rule.accepted}
    failing = [item.latest.failure for item in history.failed if item.sessions >= MIN_SIGHTINGS]
    failing_calls = "\n".join(failure.command for failure in failing if failure)

    def names_a_failing_call(own: OwnLine) -> bool:
        commands = advised_commands(code(own.text) if own.is_code else own.text)
        return any(pattern_of(command).search(failing_calls) for command in commands)

    # A block of code is shown only where it may be what fails.
    shown = [*filter(names_a_failing_call, own_lines), *(own for own in own_lines if not own.is_code)]
    sections = {
        "Accepted rules": list(listed("accepted")),
        "Rejected rules": list(listed("rejected")),
        "Waiting proposals": list(listed("proposed")),
        "Lines of the instruction files": [
            clip(text, _LINE_CHARS)
            for text in dict.fromkeys(own.text for own in shown)
            if text not in said_by_rules
        ],
    }
    blocks = []
    for heading, lines in sections.items():
        kept = []
        for line in lines:
            if len(line) + 3 <= max_chars:
                kept.append(f"- {defused(line)}")
                max_chars -= len(line) + 3
        if len(kept) < len(lines):
            kept.append(f"({len(lines) - len(kept):,} more are left out for space.)")
        if kept:
            blocks.append("\n".join([f"# {heading}", *kept]))
    return "\n\n".join(blocks)


def _failures_since(rule: Rule, history: History) -> list[str]:
    """The newest of each failure. What came next tells a wrong rule from an ignored one."""
    if not rule.accepted:
        return []
    found = []
    for item in history.failed:
        if not set(rule.keys).isdisjoint([*item.keys, *item.wider_keys]):
            latest = [seen for seen in item.sightings if rule.was_in_force(seen.session)][-1:]
            found += [f" ‖ failed since, as in [{item.id}]: {_failure(seen, recurs=True)}" for seen in latest]
    return found[-_FAILURES_SINCE:]


def _failed_text(item: Item) -> str:
    recurs = item.sessions >= MIN_SIGHTINGS
    examples = _examples(item, _EXAMPLES if recurs else 1)
    return defused(" ‖ ".join(_failure(seen, recurs=recurs) for seen in examples))


def _both_ends(text: str, limit: int) -> str:
    """A long message tends to begin with its task, and to end with how to go about it."""
    if len(text) <= limit:
        return text
    head = limit * 3 // 5
    return f"{text[:head]} … {text[head + 3 - limit :]}"


def _examples(item: Item, most: int) -> list[Sighting]:
    """The newest that got past the failure, and then each time the one that adds most new words."""
    left = sorted(item.sightings, key=lambda seen: (_got_past(seen), seen.time), reverse=True)
    examples = [left.pop(0)]
    shown = _words(examples[0])
    while left and len(examples) < most:
        best = max(left, key=lambda seen: len(_words(seen) - shown) * (1 + _got_past(seen)))
        if _words(best) <= shown:
            break
        examples.append(best)
        shown |= _words(best)
    return examples


def _words(sighting: Sighting) -> set[str]:
    assert sighting.failure
    return {
        *sighting.failure.command.split()[:3],
        *(word for word in sighting.text.split() if "/" not in word),
    }


def _got_past(sighting: Sighting) -> bool:
    """Whether a step mended it, or the next call passed."""
    failure = sighting.failure
    return bool(failure and (failure.steps or [call.outcome for call in failure.following[:1]] == ["passed"]))


def _failure(sighting: Sighting, *, recurs: bool) -> str:
    """The call, its error and what came next. What the agent remarked often names the cause."""
    failure = sighting.failure
    assert failure

    def shown(text: str, limit: int = _COMMAND_CHARS) -> str:
        return clip(relative(text, sighting.session), limit)

    parts = [shown(failure.command), shown(f"{failure.error} {failure.detail}".strip(), _ERROR_CHARS)]
    if recurs and failure.remark:
        parts.append(shown(f"agent: {failure.remark}", _ERROR_CHARS))
    if failure.steps:
        parts.append(f"the same call passed after: {shown(' && '.join(failure.steps), _ERROR_CHARS)}")
    elif recurs or failure.ending != "edited":
        following = failure.following[: 3 if recurs else 1]
        parts += [
            f"then {call.outcome}: {_both_ends(shown(call.text, 400), _COMMAND_CHARS)}" for call in following
        ]
    if failure.ending == "edited":
        parts.append("it passed after edits")
    return " → ".join(parts)


def _in_order_of_worth(items: Sequence[Item], texts: Mapping[str, str]) -> list[Item]:
    """The failures that recur come first. The two kinds share the rest, until one has nothing left."""
    used = {"said": 0.0, "failed": 0.0}
    shares = {"said": _MESSAGES_SHARE, "failed": 1 - _MESSAGES_SHARE}
    ranked = _most_telling_first(items)
    turn = {}
    for item in ranked:
        if item.kind == "said" or item.sessions < MIN_SIGHTINGS:
            turn[item.id] = used[item.kind] = used[item.kind] + len(texts[item.id]) / shares[item.kind]
    return sorted(ranked, key=lambda item: turn.get(item.id, 0))


def _most_telling_first(items: Sequence[Item]) -> list[Item]:
    """A lesson needs three sessions, so an item is worth as much as its two best matches in other sessions.

    Old items count less, down to half. So that one habit cannot fill the digest, an item waits until the
    end once enough like it have been taken.
    """
    items = sorted(items, key=lambda item: (item.sessions > 1, item.latest.time, item.id))[-_MAX_RANKED:]
    by_age = sorted(item.latest.time for item in items)
    freshness = {time: 0.5 + 0.5 * place / len(items) for place, time in enumerate(by_age)}
    neighbours = _neighbours(items)

    def worth(place: int) -> float:
        item = items[place]
        repeats = [1.0] * (item.sessions - 1)
        matches = [*repeats, *(similarity for _, similarity in neighbours[place])][: MIN_SIGHTINGS - 1]
        return (sum(matches) + math.log(item.sessions)) * freshness[item.latest.time]

    taken: dict[int, Item] = {}
    waiting = []
    for place in sorted(range(len(items)), key=lambda place: (worth(place), place), reverse=True):
        alike = sum(other in taken for other, similarity in neighbours[place] if similarity >= _ALIKE)
        if alike >= _ENOUGH_ALIKE:
            waiting.append(items[place])
        else:
            taken[place] = items[place]
    return [*taken.values(), *waiting]


def _neighbours(items: Sequence[Item]) -> list[list[tuple[int, float]]]:
    """For each item, the closest of its kind in other sessions, by the cosine of their words' rarities."""
    import numpy as np  # only a digest over its budget waits for these to load
    from scipy.sparse import csr_array

    words = [
        {(item.kind, term) for term in terms(_both_ends(item.latest.text, _SHORT_MESSAGE_CHARS))}
        for item in items
    ]
    holders = Counter(word for own in words for word in own)
    columns = {word: column for column, word in enumerate(sorted(holders))}
    rarity = {word: math.log(1 + len(items) / number) for word, number in holders.items()}
    weights, rows, places = [], [], []
    for row, own in enumerate(words):
        length = math.hypot(*(rarity[word] for word in own))
        for word in own:
            weights.append(rarity[word] / length)
            rows.append(row)
            places.append(columns[word])
    vectors = csr_array((weights, (rows, places)), shape=(len(items), len(columns) + 1))
    families = np.unique([item.latest.family for item in items], return_inverse=True)[1]
    found = []
    for start in range(0, len(items), 500):
        block = vectors[start : start + 500] @ vectors.T
        block.data = block.data.round(6)
        similarities = block.toarray()
        similarities[families[start : start + 500, None] == families] = 0
        for scores in similarities:
            sharing = np.flatnonzero(scores > 0)
            best = sharing[np.argsort(-scores[sharing], kind="stable")[:_NEIGHBOURS]]
            found.append(list(zip(best.tolist(), scores[best].tolist(), strict=True)))
    return found
