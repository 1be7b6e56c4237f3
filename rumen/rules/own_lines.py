"""The lines that people wrote into a project's instruction files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from rumen.checkouts import checkout_of
from rumen.instruction_files import AGENTS, FENCED_CODE, MAX_FILE_BYTES, loaded_files, without_comments
from rumen.ledger.database import Ledger
from rumen.ledger.rows import row_id
from rumen.ledger.stored_rules import change_rule, list_rules
from rumen.model.keys import fingerprint
from rumen.model.rules import Rule, RuleKind
from rumen.model.sessions import SessionRef, known_project
from rumen.privacy.scrub import scrub
from rumen.rules.lines import MAX_LINE_CHARS
from rumen.rules.scope import top_of
from rumen.text.sentences import clip

_DOCUMENT = re.compile(r"(?i)\.(?:mdc?|markdown|\w+rules)$")
_PERSONAL = re.compile(r"(?i)\.(?:local|override)\.md$")
_BULLET = re.compile(r"^[ \t>]*(?:[-*+]|\d{1,3}[.)]) +")
_NO_PROSE = re.compile(r"[ \t]*(?:#|@\S+$|[-|:= ]*$)")  # a heading, an import, a rule or an empty line


@dataclass(frozen=True)
class OwnLine:
    text: str  # scrubbed, and with its wrapped lines joined
    project: str | None
    file: str
    is_code: bool = False  # it stands in a fenced block
    personal_to: frozenset[str] = frozenset()  # the agents that load it, unless its file is the project's

    @property
    def key(self) -> str:
        return fingerprint("make_rule", "own", self.project, self.text)

    def as_rule(self, kind: RuleKind) -> Rule:
        """Rumen counts how often it comes up, and never gives it to an agent or changes it."""
        projects = (self.project,) if self.project else ()
        rule = Rule(row_id(self.key), self.text, "own", kind, "user", projects)
        # Sessions that began after the file's last change had the line for certain.
        changed = datetime.fromtimestamp(Path(self.file).stat().st_mtime, UTC)
        return replace(rule, decided_at=changed, file=scrub(self.file))


def own_lines(project: str | None, folder: Path) -> list[OwnLine]:
    """From every document that some agent loads in the folder. An import such as `@.env.local` is none."""
    loaded = {agent: loaded_files(agent, str(folder)) for agent in AGENTS}
    files = {file: text for by_file in loaded.values() for file, text in by_file.items()}
    prose, code = [], []
    for file in filter(_DOCUMENT.search, files):
        is_shared = Path(file).is_relative_to(folder.resolve()) and not _PERSONAL.search(file)
        agents = frozenset(() if is_shared else (agent for agent in AGENTS if file in loaded[agent]))
        prose += [OwnLine(line, project, file, personal_to=agents) for line in _lines(files[file])]
        code += [
            OwnLine(line, project, file, is_code=True, personal_to=agents) for line in _code(files[file])
        ]
    return [*prose, *code]


def lines_to_send(
    lines: Iterable[OwnLine], sessions: Iterable[SessionRef], reader: str = ""
) -> list[OwnLine]:
    """A personal file goes only with sessions that are all its own agent's, and never to another agent."""
    kinds = {(ref.read_from or ref.origin).kind for ref in sessions}
    agents = {kind.partition("-")[0] for kind in kinds} | ({reader} & AGENTS.keys())
    return [
        line for line in lines if not line.personal_to or (len(agents) == 1 and agents <= line.personal_to)
    ]


def lines_of_projects(sessions: Iterable[SessionRef]) -> list[OwnLine]:
    """Of each project, from its latest checkout that is still on this machine."""
    refs = sorted(sessions, key=lambda ref: ref.end, reverse=True)
    tops: dict[str, Path] = {}
    for project, folder in dict.fromkeys((known_project(ref.project), ref.folder) for ref in refs):
        if project and project not in tops and folder and checkout_of(folder).from_git:
            tops[project] = top_of(Path(folder))
    return [line for project, top in tops.items() for line in own_lines(project, top)]


def retire_own_lines(ledger: Ledger) -> None:
    """Stop counting the lines that have left their files."""
    for rule in list_rules(ledger, states=["own"]):
        file = Path(rule.file)
        # A file whose folder is not here either may be another machine's.
        if file.parent.is_dir() and rule.line not in _lines_in(file):
            change_rule(ledger, rule.id, lambda now: replace(now, state="replaced", keys=(), effect=None))


def _lines_in(file: Path) -> list[str]:
    if not file.is_file():
        return []
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        return _lines(without_comments(stream.read(MAX_FILE_BYTES)))


def _code(markdown: str) -> list[str]:
    """Without the fences, a prompt's `$` and comments."""
    rows = (row for block in re.finditer(FENCED_CODE, scrub(markdown)) for row in block[0].splitlines()[1:-1])
    lines = (" ".join(row.split()).removeprefix("$ ").partition(" # ")[0] for row in rows)
    return [clip(line, MAX_LINE_CHARS) for line in lines if line and not line.startswith("#")]


def _lines(markdown: str) -> list[str]:
    lines: list[str] = []
    goes_on = False
    for row in re.sub(FENCED_CODE, "", scrub(markdown)).splitlines():
        if _NO_PROSE.match(row):
            goes_on = False
            continue
        text = " ".join(_BULLET.sub("", row).split())
        if goes_on and not _BULLET.match(row) and not text.startswith("|"):
            lines[-1] += f" {text}"
        else:
            lines.append(text)
        goes_on = not text.endswith((".", "!", "?", "。", "|"))
    return [clip(line, MAX_LINE_CHARS) for line in lines]
