"""`rumen review`: each proposed rule with its reasons, and one key to decide."""

import sys
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import typer
from rich.console import Console
from rich.text import Text

from rumen.cli.check_commands import enforcement_lines, moments, readable_records
from rumen.cli.invocation import AllProjects, Invocation, Project, invocation
from rumen.cli.keyboard import Keyboard, open_keyboard
from rumen.errors import UsageError
from rumen.instruction_files import holds_line, loaded_files, loaded_text
from rumen.ledger import stored_rules
from rumen.ledger.stored_insights import list_insights
from rumen.ledger.stored_rules import list_rules
from rumen.model.rules import Rule
from rumen.model.snags import Snag
from rumen.present import cards, check_words
from rumen.present.cards import one_line, short_id
from rumen.present.terminal import labelled
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN, RULES_OPEN
from rumen.privacy.scrub import plain
from rumen.rules.block import as_markdown
from rumen.rules.file import is_outdated_in_file
from rumen.rules.lines import checked_line
from rumen.rules.scope import ProjectScope, scope_of, write_file
from rumen.sources.protocol import SessionRecord
from rumen.text.phrases import count
from rumen.wording import in_projects

_KEYS = {
    "a": "accept",
    "f": "accept and enforce",  # only for a rule with a check
    "e": "edit",
    "w": "everywhere",
    "r": "reject",
    "s": "skip",
    "m": "more",
    "q": "quit",
}
_FILES = ("CLAUDE.md", "AGENTS.md", "GEMINI.md")
_QUOTES_AT_FIRST = 3
_WITHOUT_A_TERMINAL = (
    "list --state proposed",
    "accept ID [--line TEXT] [--everywhere]",
    "reject ID",
    "--output FILE",
)


def review(context: typer.Context, project: Project = None, all_projects: AllProjects = False) -> None:
    this = invocation(context)
    with this.ledger() as ledger:
        scope = scope_of(ledger, this.settings(), project=project, all_projects=all_projects)
        proposals = list_rules(ledger, states=["proposed"], projects=scope.names)
        elsewhere = len(list_rules(ledger, states=["proposed"])) - len(proposals)
    where = f" in {scope.project}" if scope.project else ""
    lines = [f"{count(len(proposals), 'proposal') if proposals else 'No proposals'} to review{where}."]
    others = (
        [f"Other projects have {elsewhere}: `{this.program} review --all-projects`."] if elsewhere else []
    )
    if proposals and sys.stdin.isatty() and sys.stdout.isatty() and not this.out.as_json:
        review_rules(this, scope, proposals)
        this.out.result(others)
        return
    commands = [f"{this.program} rules {words}" for words in _WITHOUT_A_TERMINAL]
    if proposals:
        lines += ["The review needs a terminal. Without one, use:", *(f"  {line}" for line in commands)]
    this.out.result([*lines, *others], rules=proposals, commands=commands)


def review_rules(this: Invocation, scope: ProjectScope, proposals: Sequence[Rule]) -> None:
    with this.ledger() as ledger:
        insights = list_insights(ledger, ids=[rule.insight_id for rule in proposals if rule.insight_id])
    snags = {insight.id: insight.snag for insight in insights}
    with open_keyboard() as keyboard:
        review = _Review(this, keyboard, len(proposals))
        review.say(BRIEF_OPEN, "dim")  # so that a paste of the review is no evidence
        try:
            for number, rule in enumerate(proposals, 1):
                review.show(number, rule, snags.get(rule.insight_id) if rule.insight_id else None)
                if not review.decide(rule):
                    break
        except KeyboardInterrupt:
            review.sum_up()
            raise
        else:
            review.sum_up()
            review.offer_file(scope)
        finally:
            review.say(BRIEF_CLOSE, "dim")


class _Review:
    """Opens the ledger for each decision, since a user may leave the review standing for hours."""

    def __init__(self, this: Invocation, keyboard: Keyboard, total: int) -> None:
        self._this = this
        self._keyboard = keyboard
        self._total = total
        self._console = Console()
        self._decided: Counter[str] = Counter()

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(plain(text), style), soft_wrap=True)

    def show(self, number: int, rule: Rule, snag: Snag | None) -> None:
        self._keyboard.forget_typed()
        self.say()
        heading = f"Proposal {number} of {self._total}{in_projects(rule.projects)}"
        self._console.rule(Text(f"{one_line(heading)} · {short_id(rule.id)}"), align="left", style="dim")
        self.say()
        self._console.print(Text(one_line(rule.line), "bold"))
        self.say()
        reasons = cards.reasons(rule, snag, _QUOTES_AT_FIRST)
        if rule.check:
            reasons.append(cards.CardLine("Check", check_words.described(rule)))
        if rule.backtest and rule.backtest.recommended:
            advice = "Recommended. With `f`, an agent is stopped there once a session, and may then go on."
            reasons.append(cards.CardLine("Enforce", advice, key=True))
        self._console.print(labelled(reasons, "bold yellow"))
        self.say()

    def decide(self, rule: Rule) -> bool:
        """False if the user quits."""
        keys = {key: meaning for key, meaning in _KEYS.items() if rule.check or key != "f"}
        while True:
            match self._keyboard.choose(keys):
                case "a":
                    self._accept(rule)
                case "f":
                    self._accept(rule, enforce=True)
                case "w":
                    self._accept(rule, everywhere=True)
                case "e":
                    if not (line := self._reworded(rule)):
                        continue
                    self._accept(rule, line)
                case "r":
                    self._reject(rule)
                case "s":
                    self.say("Skipped.", "dim")
                case "m":
                    self._show_evidence(rule)
                    continue
                case _:
                    return False
            return True

    def _accept(
        self, rule: Rule, line: str | None = None, *, everywhere: bool = False, enforce: bool | None = None
    ) -> None:
        with self._this.ledger(judging=True) as ledger:
            rule = stored_rules.accept(ledger, rule, line, everywhere=everywhere, enforce=enforce)
        self._decided["accepted"] += 1
        done = "Accepted for every project." if everywhere else "Accepted."
        self._confirm(done, "green", f"reject {short_id(rule.id)}")
        for said in enforcement_lines(self._this, rule) if rule.enforced else ():
            self.say(said)

    def _reject(self, rule: Rule) -> None:
        with self._this.ledger(judging=True) as ledger:
            stored_rules.reject(ledger, rule)
        self._decided["rejected"] += 1
        self._confirm("Rejected.", "red", f"accept {short_id(rule.id)}")

    def _confirm(self, done: str, colour: str, opposite: str) -> None:
        undo = f" If you change your mind: {self._this.program} rules {opposite}"
        self._console.print(Text.assemble((done, f"bold {colour}"), (undo, "dim")))

    def _reworded(self, rule: Rule) -> str | None:
        self.say("Enter accepts it in these words. Esc goes back.", "dim")
        typed = rule.line
        while typed := self._keyboard.edit(typed):
            try:
                return checked_line(typed)
            except UsageError as error:
                self.say(f"{error.message} {error.hint}", "yellow")
        return None

    def _show_evidence(self, rule: Rule) -> None:
        for item in reversed(rule.evidence):
            self._console.print(labelled(cards.evidence_in_full(item), ""))
            self.say()
        if rule.sessions > len(rule.evidence):
            self.say(f"  Quotes are kept from {len(rule.evidence)} of the {rule.sessions} sessions.", "dim")
        if rule.insight_id:
            command = f"{self._this.program} insights show {short_id(rule.insight_id)}"
            self.say(f"  `{command}` has the turns around each.", "dim")
        if rule.backtest and rule.backtest.stops:
            self.say()
            self.say("  Where its check would have stopped the agent:", "bold")
            for line in moments(rule, self._records):
                self.say(line)
        self.say()
        self._console.print(Text(one_line(rule.line), "bold"))
        self.say()

    @cached_property
    def _records(self) -> list[SessionRecord]:
        return readable_records(self._this)

    def sum_up(self) -> None:
        accepted, rejected = self._decided["accepted"], self._decided["rejected"]
        left = self._total - accepted - rejected
        self.say()
        self.say(f"{accepted} accepted, {rejected} rejected, {left} left for next time.", "bold")

    def offer_file(self, scope: ProjectScope) -> None:
        write_later = f"`{self._this.program} rules --output FILE`"
        if not scope.root:
            if self._decided["accepted"]:
                self.say(f"To share a repository's rules with your team, run {write_later} there.")
            return
        with self._this.ledger() as ledger:
            rules = stored_rules.list_rules(ledger, projects=scope.names)
        file = _instruction_file(scope.root)
        loaded = loaded_text("claude" if file.name == "CLAUDE.md" else None, str(scope.root))
        shareable = [rule for rule in rules if rule.accepted and not rule.everywhere]
        missing = [rule for rule in shareable if not holds_line(loaded, as_markdown(rule.line))]
        if not (missing or any(map(is_outdated_in_file, rules))):
            return
        self._keyboard.forget_typed()
        change = f"Write {count(len(missing), 'rule')} to" if missing else "Update"
        self.say(f"{change} {file}? The hook gives rules to your own agents. The file is for your team.")
        if self._keyboard.choose({"y": "write it", "n": "not now", "q": "quit"}) != "y":
            self.say(f"Not written. {write_later} does it at any time.", "dim")
            return
        with self._this.ledger(judging=True) as ledger:
            changes = write_file(ledger, self._this.settings(), file, scope.project)
        for line in changes.lines():
            self.say(line)


def _instruction_file(root: Path) -> Path:
    """The one that holds Rumen's rules already, or else the one that most agents load."""
    existing = [root / name for name in _FILES if (root / name).is_file()]
    for file in existing:
        if RULES_OPEN.encode() in file.read_bytes():
            return file
    if str((root / "AGENTS.md").resolve()) in loaded_files("claude", str(root)):
        return root / "AGENTS.md"
    return existing[0] if existing else root / "CLAUDE.md"
