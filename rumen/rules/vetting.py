"""What Rumen takes from a model: a line only with evidence that Rumen itself holds.

The model chooses words and cites ids. Counts, quotes, projects and kind all come from the history.
"""

import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import PurePath
from uuid import UUID

from rumen.checks.shape import checked
from rumen.errors import UsageError
from rumen.instruction_files import holds_line
from rumen.ledger.rows import row_id
from rumen.model.evidence import Evidence
from rumen.model.keys import fingerprint
from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.rules import Check, Rule
from rumen.privacy.own_text import defused
from rumen.privacy.scrub import REDACTED, scrub
from rumen.rules.backtest import with_backtests
from rumen.rules.history import MAX_QUOTES, History, Item, Sighting, sessions_of
from rumen.rules.line_checks import advised_commands, foreign_name, was_seen_to_pass
from rumen.rules.lines import MAX_LINE_CHARS, flaw_of
from rumen.rules.offers import Offer
from rumen.rules.own_lines import OwnLine
from rumen.text.phrases import count
from rumen.text.sentences import clip
from rumen.text.words import terms

MAX_RULES = 100  # in one answer
_SAME_ADVICE = 0.6  # the share of two lines' telling words that both have
_OF_ONE_OCCASION = re.compile(r"#\d+\b|(?<![\w.])\d{4,}\b|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}\b")
_ADDRESS = re.compile(r"\b(?:\w+://|www\.)[^\s`]*\w")


@dataclass(frozen=True)
class Refusal:
    line: str
    why: str


@dataclass(frozen=True)
class Report:
    """A model found that an accepted rule, or a line of the user's own, came up."""

    id: UUID
    line: str
    sessions: int  # that it cited


@dataclass
class Vetted:
    proposed: list[tuple[Rule, tuple[Evidence, ...]]] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)
    counted: list[Report] = field(default_factory=list)
    superseded: list[Rule] = field(default_factory=list)  # waiting proposals that now have better words
    reported: dict[str, Rule] = field(default_factory=dict)  # accepted rules and own lines, with further keys


class _RefusedError(Exception):
    """The argument says why, so that a model can mend it."""


def vet(
    offers: Iterable[Offer | UsageError],
    history: History,
    rules: Sequence[Rule],
    own_lines: Sequence[OwnLine],
    projects: Sequence[str],
) -> Vetted:
    """`rules` are the stored ones of the history's projects, in every state. `projects` are all there are."""
    vetting = _Vetting(history, rules, own_lines, projects)
    for place, offer in enumerate(offers):
        if isinstance(offer, UsageError):
            vetting.result.refused.append(Refusal("", offer.message))
            continue
        line = clip(" ".join(scrub(offer.line[: 10 * MAX_LINE_CHARS]).split()), MAX_LINE_CHARS)
        check, flaw = _check_of(offer)
        try:
            if place >= MAX_RULES:
                raise _RefusedError(f"An answer may hold {MAX_RULES} rules at most.")
            vetting.take(offer, check)
        except _RefusedError as error:
            flaw = str(error)
        if flaw:
            vetting.result.refused.append(Refusal(line, flaw))
    proposed = vetting.result.proposed
    tried = with_backtests([rule for rule, _ in proposed], history.records)
    proposed[:] = zip(tried, (evidence for _, evidence in proposed), strict=True)
    return vetting.result


def _check_of(offer: Offer) -> tuple[Check | None, str]:
    """Its check, or why that is refused."""
    try:
        return (None if offer.check is None else checked(offer.check)), ""
    except UsageError as error:
        return None, f"The line is taken without its check. {error.message} {error.hint}"


class _Vetting:
    def __init__(
        self, history: History, rules: Sequence[Rule], own_lines: Sequence[OwnLine], projects: Sequence[str]
    ) -> None:
        self._history = history
        self._projects = projects
        self._rules = {rule.id: rule for rule in rules}
        self._own_lines = own_lines
        self.result = Vetted()

    def take(self, offer: Offer, check: Check | None) -> None:
        line = re.sub(r"^[-*+] +", "", offer.line.strip())
        cited = {id_: self._history.find(id_) for id_ in offer.evidence}
        items = list({item.id: item for item in cited.values() if item}.values())
        unknown = [clip(scrub(id_[:100]), 20) for id_, item in cited.items() if not item]
        old = self._replaced_by(offer)
        wrong = self._own_line(offer.corrects, items) if offer.corrects else None
        if items and not old and self._is_a_report(line, items, wrong, check):
            return
        if flaw := flaw_of(line) or _flaw_in_models_line(line):
            raise _RefusedError(flaw)
        line = " ".join(line.split())
        if old and items:
            is_unchanged = _is_same_line(line, old.line)
            self._note(old, items, check if is_unchanged else None)
            if is_unchanged:
                return
        if old:
            items += [item for item in self._history.items if _shares_keys(old, item) and item not in items]
        _require_enough(items, unknown, earlier=old.sessions if old else 0)
        if name := foreign_name(line, self._projects, _projects(items), self._history.records):
            raise _RefusedError(f"It names {name}, which is another project. Leave that out.")
        _refuse_numbers_of_one_occasion(line, items)
        if any(_is_same_line(line, rule.line) for rule, _ in self._proposed_for(items)):
            raise _RefusedError("This answer has that rule already.")
        rule, evidence = _proposal(line, items, self._cautions(line, items, unknown))
        rule = replace(rule, check=check)
        if old and old.enforced:
            caution = (
                "The rule that it replaces is enforced, and so will this be."
                if check in (None, old.check)
                else "The rule that it replaces is enforced, with another check. Accepting this ends that."
            )
            rule = replace(rule, cautions=(caution, *rule.cautions))
        if wrong:
            file = PurePath(wrong.file).name
            caution = (
                f"The model finds that your {file} prescribes what fails. Correct this there: {wrong.text}"
            )
            rule = replace(rule, cautions=(scrub(caution), *rule.cautions))
        if old:
            rule = replace(rule, replaces=old.id, projects=old.projects or rule.projects)
            rule = replace(rule, id=row_id(proposal_key(line, rule.projects)))
        self.result.proposed.append((rule, evidence))
        self._supersede(rule, items)

    def _proposed_for(self, items: Sequence[Item]) -> list[tuple[Rule, tuple[Evidence, ...]]]:
        return [entry for entry in self.result.proposed if _applies(entry[0], items)]

    def _replaced_by(self, offer: Offer) -> Rule | None:
        if not offer.replaces:
            return None
        digits = offer.replaces.strip().lower().replace("-", "")
        found = [rule for rule in self._rules.values() if rule.accepted and rule.id.hex.startswith(digits)]
        if len(found) != 1 or len(digits) < 4:
            raise _RefusedError('"replaces" is not the id of an accepted rule in the digest.')
        return found[0]

    def _own_line(self, words: str, items: Sequence[Item]) -> OwnLine | None:
        """The line of these sessions' instruction files that has the words, which the digest may have cut."""
        projects = {seen.project for seen in _sightings(items)}
        words = words.strip().removeprefix("- ")
        start = words.removesuffix("…").strip() if words.endswith("…") and len(words) > 40 else None
        there = (own for own in self._own_lines if own.project in projects)
        return next(
            (own for own in there if holds_line(own.text, words) or own.text.startswith(start or ())), None
        )

    def _is_a_report(
        self, line: str, items: Sequence[Item], wrong: OwnLine | None, check: Check | None
    ) -> bool:
        """Count the items for the one rule or own line that the words repeat. Refuse what else is settled.

        A line that corrects a `wrong` one resembles it, and is no report of it.
        """
        decided = [rule for rule in self._rules.values() if rule.state in ("accepted", "rejected")]
        decided = [rule for rule in decided if _applies(rule, items)]
        own = self._own_line(line, items)
        rule = next((rule for rule in decided if _is_same_line(line, rule.line)), None)
        if not (rule or own):
            alike = (rule for rule in decided if _says_the_same(rule, line, items))
            rule = max(alike, key=lambda rule: _likeness(line, rule.line), default=None)
        if rule and rule.accepted:
            self._note(rule, items, check)
            return True
        if rule := rule or next(
            (rule for rule in decided if not own and _rests_on_same_evidence(rule, items)), None
        ):
            name = f"{rule.id.hex[:8]}, in these words or on this evidence"
            advice = ' To reword it, give its id as "replaces".' if rule.accepted else ""
            raise _RefusedError(f"The user {rule.state} rule {name}.{advice}")
        projects = {seen.project for seen in _sightings(items)}
        there = (other for other in self._own_lines if other.project in projects and not wrong)
        own = own or next(
            (other for other in there if not other.is_code and _is_same_advice(line, other.text)), None
        )
        if own and not own.is_code:
            new = own.as_rule("reminder" if items[0].kind == "said" else "snag")
            stored = self._rules.get(new.id, new)
            self._note(stored if stored.state == "own" else new, items, check, own.key)
        return bool(own and not own.is_code)

    def _note(self, rule: Rule, items: Sequence[Item], check: Check | None, key: str = "") -> None:
        key = key or str(rule.id)
        rule = self.result.reported.get(key, rule)
        keys = dict.fromkeys([*rule.keys, *(name for item in items for name in item.keys)])
        self.result.reported[key] = replace(rule, keys=tuple(keys), check=rule.check or check)
        self.result.counted.append(Report(rule.id, rule.line, sessions_of(_sightings(items))))

    def _supersede(self, rule: Rule, items: Sequence[Item]) -> None:
        """A waiting proposal gives way to one on its evidence. The new one has an id of its own."""
        for waiting in self._rules.values():
            if waiting.state == "proposed" and waiting.id != rule.id and _applies(waiting, items):
                shares_evidence = any(_shares_keys(waiting, item) for item in items)
                same_lesson = set(waiting.keys) == set(rule.keys) or terms(waiting.line) & terms(rule.line)
                if shares_evidence and same_lesson and set(waiting.projects) <= set(rule.projects):
                    self.result.superseded.append(waiting)

    def _cautions(self, line: str, items: Sequence[Item], unknown: Sequence[str]) -> tuple[str, ...]:
        sightings, projects = list(_sightings(items)), _projects(items)
        records = [record for record in self._history.records if record.ref.project in projects]
        errors = " ".join(seen.text for seen in sightings if seen.failure)
        cautions = [
            f"`{command}` is not among the commands that Rumen saw pass. Check what it does."
            for command in advised_commands(line)
            # An error's own words are no command, unless they could run: an error may be a lure.
            if (command not in errors or shutil.which(command.split()[0]))
            and not was_seen_to_pass(command, records)
        ]
        if len(projects) > 1:
            cautions.append(f"It would hold in {', '.join(projects)}. Check that it suits each of them.")
        typed = " ".join(seen.text for seen in sightings if not seen.failure)
        if any(address not in typed for address in _ADDRESS.findall(line)):
            cautions.append("It holds an address that you did not type.")
        if unknown:
            cautions.append(
                f"The model also cited {count(len(unknown), 'id')} that the digest does not have."
            )
        if not _projects(items):
            cautions.append("Its sessions name no project, so it reaches agents only if accepted everywhere.")
        return tuple(cautions)


def _flaw_in_models_line(line: str) -> str | None:
    if defused(line) != line:
        return (
            "It holds a tag, or words that pose as Rumen's own. Put a placeholder in its command's backticks."
        )
    if REDACTED in line:
        return f"It holds {REDACTED}. Say where the value comes from."
    return None


def _require_enough(items: Sequence[Item], unknown: Sequence[str], earlier: int) -> None:
    sessions = sessions_of(_sightings(items))
    if not items or max(sessions, earlier) < MIN_SIGHTINGS:
        made_up = f" These ids are not in the digest: {', '.join(unknown[:5])}." if unknown else ""
        raise _RefusedError(
            f"Its evidence comes from {count(sessions, 'session')}, "
            f"and a rule needs {MIN_SIGHTINGS}.{made_up}"
        )


def _refuse_numbers_of_one_occasion(line: str, items: Sequence[Item]) -> None:
    for number in _OF_ONE_OCCASION.findall(line):
        having = sessions_of(seen for seen in _sightings(items) if number.lstrip("#") in _shown(seen))
        if having == 1 or not (having or number.isdigit()):  # a bare number may be a limit, or a year
            raise _RefusedError(f"Its sessions do not share {number}. Leave out numbers of one occasion.")


def proposal_key(line: str, projects: Iterable[str]) -> str:
    return fingerprint("make_rule", "model", line, *sorted(projects))


def _proposal(
    line: str, items: Sequence[Item], cautions: tuple[str, ...]
) -> tuple[Rule, tuple[Evidence, ...]]:
    sightings = list(_sightings(items))
    typed = sessions_of(seen for seen in sightings if not seen.failure)
    projects = _projects(items)
    shared = [
        key for key, number in Counter(key for item in items for key in item.wider_keys).items() if number > 1
    ]
    rule = Rule(
        row_id(proposal_key(line, projects)),
        line,
        "proposed",
        "reminder" if typed >= sessions_of(seen for seen in sightings if seen.failure) else "snag",
        "model",
        projects,
        keys=tuple(dict.fromkeys([*(key for item in items for key in item.keys), *shared])),
        sessions=sessions_of(sightings),
        first_seen=min(seen.time for seen in sightings),
        last_seen=max(seen.time for seen in sightings),
        cautions=cautions,
    )
    # The newest of every item comes before the second newest of any, so that the quotes differ.
    quoted: dict[str, Sighting] = {}
    by_closeness = sorted(items, key=lambda item: -len(terms(item.latest.text) & terms(line)))
    for round_ in zip_longest(*(reversed(item.sightings) for item in by_closeness)):
        for seen in filter(None, round_):
            quoted.setdefault(seen.family, seen)
    chosen = sorted(list(quoted.values())[:MAX_QUOTES], key=lambda seen: seen.time)
    return rule, tuple(seen.evidence(line) for seen in chosen)


def _sightings(items: Iterable[Item]) -> Iterator[Sighting]:
    return (seen for item in items for seen in item.sightings)


def _shown(seen: Sighting) -> str:
    return f"{seen.text} {seen.failure.command}" if seen.failure else seen.text


def _projects(items: Iterable[Item]) -> tuple[str, ...]:
    counts = Counter(filter(None, (seen.project for seen in _sightings(items))))
    return tuple(project for project, _ in counts.most_common())


def _applies(rule: Rule, items: Iterable[Item]) -> bool:
    """A rule that lost its evidence may no longer name its projects."""
    return rule.everywhere or not rule.projects or not set(rule.projects).isdisjoint(_projects(items))


def _shares_keys(rule: Rule, item: Item) -> bool:
    return not set(rule.keys).isdisjoint([*item.keys, *item.wider_keys])


def _says_the_same(rule: Rule, line: str, items: Sequence[Item]) -> bool:
    """A model can say one thing in many ways, so on the same evidence one shared word is enough."""
    shares_evidence = any(_shares_keys(rule, item) for item in items)
    return _is_same_advice(line, rule.line) or (shares_evidence and _likeness(line, rule.line) > 0)


def _rests_on_same_evidence(rule: Rule, items: Sequence[Item]) -> bool:
    """Without the items that the rule rests on, too few sessions are left for a new rule."""
    fresh = [item for item in items if not _shares_keys(rule, item)]
    needed = max(MIN_SIGHTINGS, sessions_of(_sightings(items)) / 2)
    return len(fresh) < len(items) and sessions_of(_sightings(fresh)) < needed


def _likeness(line: str, other: str) -> float:
    ours, theirs = terms(line), terms(other)
    return len(ours & theirs) / (len(ours | theirs) or 1)


def _is_same_line(line: str, other: str) -> bool:
    return holds_line(line, other) and holds_line(other, line)


def _is_same_advice(line: str, other: str) -> bool:
    is_alike = len(terms(line) & terms(other)) > 1 and _likeness(line, other) >= _SAME_ADVICE
    return is_alike or _is_same_line(line, other)
