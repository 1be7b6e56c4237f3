"""The file of `rules export` and `rules import`: every decision, with its repository, and no quotes."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    model_validator,
)

from rumen.checkouts import is_home, slashed
from rumen.checks.shape import checked
from rumen.errors import UsageError
from rumen.model.repositories import KnownRepository
from rumen.model.rules import Rule, RuleKind
from rumen.privacy.scrub import REDACTED, plain, scrub
from rumen.rules.lines import flaw_of

MAX_BYTES = 16 * 2**20
MAX_RULES = 10_000
_CLOCK_SKEW = timedelta(minutes=5)


def _plain_text(text: str) -> str:
    if not text.strip() or re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", text) or REDACTED in scrub(text):
        raise ValueError("it is empty, or holds a credential or a control character")
    return text


def _path_inside(path: str) -> str:
    if ".." in re.split(r"[/\\]", path):
        raise ValueError("it leads out of the repository")
    return path


def _line(line: str) -> str:
    if line and (flaw := flaw_of(line)):
        raise ValueError(flaw.rstrip("."))
    return " ".join(line.split())


def _check(check: Any) -> Any:
    try:
        return check if check is None else checked(check)
    except UsageError as error:
        raise ValueError(error.message.rstrip(".")) from None


_Text = Annotated[str, Field(max_length=1_000), AfterValidator(_plain_text)]
_Mark = Annotated[str, Field(max_length=500, pattern=r"^(?:git:[0-9a-f-]+|remote:[^\x00-\x1f]+)$")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class SavedRepository(_Strict):
    name: _Text
    marks: list[_Mark] = Field([], max_length=1_000)
    folders: list[_Text] = Field([], max_length=1_000)  # with `~` for the home folder

    def as_known(self, name: str) -> KnownRepository:
        folders = (re.sub(r"^~(?=/)", lambda _: slashed(str(Path.home())), path) for path in self.folders)
        return KnownRepository(name, name, tuple(self.marks), dict.fromkeys(folders, name))


class SavedRule(_Strict):
    id: UUID
    state: Literal["accepted", "rejected", "replaced"]
    line: Annotated[str, AfterValidator(_line)]  # a rejection may have lost its words with its evidence
    decided_at: AwareDatetime
    kind: RuleKind = "reminder"
    author: Literal["rumen", "model", "user"] = "user"
    projects: list[_Text] = Field([], max_length=1_000)
    everywhere: StrictBool = False
    keys: list[Annotated[str, Field(pattern=r"^[0-9a-f]{8,64}$")]] = Field([], max_length=10_000)
    check: Annotated[Any, AfterValidator(_check)] = None
    enforced: StrictBool = False
    written: list[Annotated[str, Field(pattern=r"^[0-9a-f]{10}$")]] = Field([], max_length=1_000)
    written_to: list[Annotated[_Text, AfterValidator(_path_inside)]] = Field([], max_length=1_000)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.state == "accepted" and not self.line:
            raise ValueError("an accepted rule needs a line")
        if self.enforced and not (self.check and self.state == "accepted"):
            raise ValueError("only an accepted rule with a check can be enforced")
        return self


class Backup(_Strict):
    rumen_rules: Literal[1]  # the format
    repositories: list[SavedRepository] = Field(max_length=1_000)  # one project may have several
    rules: list[SavedRule] = Field(max_length=MAX_RULES)


def backup_of(rules: Sequence[Rule], known: Sequence[KnownRepository]) -> tuple[Backup, list[Rule]]:
    """And the accepted rules that are left out, since only an earlier release would take their words."""
    saved, left_out = [], []
    for rule in rules:
        if rule.decided_at and rule.state in ("accepted", "rejected", "replaced"):
            if rule.accepted and flaw_of(rule.line):
                left_out.append(rule)
            elif not (rule.file and rule.state == "replaced"):  # an own line that left its file
                values = {name: getattr(rule, name) for name in SavedRule.model_fields}
                saved.append(SavedRule(**values | {"line": "" if flaw_of(rule.line) else rule.line}))
    projects = {name for rule in saved for name in rule.projects}
    repositories = [
        SavedRepository(
            name=name,
            marks=[] if one.is_only_a_name else list(one.marks),
            folders=sorted(set(_top_folders([path for path, own in one.folders.items() if own == name]))),
        )
        for one in known
        for name in sorted(projects & {one.project, *one.folders.values()})
    ]
    saved.sort(key=lambda rule: (rule.decided_at, rule.id))
    return Backup(rumen_rules=1, repositories=repositories, rules=saved), left_out


def _top_folders(folders: Sequence[str]) -> Iterator[str]:
    for folder in folders:
        if folder.isprintable() and not any(folder.startswith(f"{other}/") for other in folders):
            parts = folder.split("/")
            ends = (end for end in range(2, len(parts)) if parts[end - 1] != "tmp")
            homes = [end for end in ends if is_home("/".join(parts[:end]))]
            yield "/".join(["~", *parts[homes[-1] :]]) if homes else folder


def read_backup(data: bytes, name: str, now: datetime) -> Backup:
    """Raises `UsageError`, which names the first place at fault."""

    def bad(why: str) -> UsageError:
        hint = "Nothing was imported. Mend that, or make the file again with `rumen rules export`."
        return UsageError(f"{name} is no export of rules: {plain(scrub(why))}.", hint)

    if len(data) > MAX_BYTES:
        raise bad("it is larger than 16 MiB")
    try:
        backup = Backup.model_validate(json.loads(data))
    except json.JSONDecodeError as error:
        raise bad(f"{error.msg}, at line {error.lineno}, column {error.colno}") from None
    except UnicodeError:
        raise bad("it is not UTF-8 or UTF-16") from None
    except ValidationError as error:
        first = error.errors()[0]
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:40]}" for part in first["loc"])
        why = "it should be an object" if first["type"] == "model_type" else first["msg"]
        raise bad(f"{path.lstrip('.') or 'the top'}: {why.removeprefix('Value error, ')}") from None
    except (RecursionError, ValueError):
        raise bad("it is nested too deeply, or holds a huge number") from None
    places: dict[UUID, int] = {}
    for place, rule in enumerate(backup.rules):
        if not datetime.fromtimestamp(0, now.tzinfo) < rule.decided_at <= now + _CLOCK_SKEW:
            raise bad(f"rules[{place}].decided_at: it lies in the future, or before 1970")
        if places.setdefault(rule.id, place) != place:
            raise bad(f"rules[{place}].id: rules[{places[rule.id]}] has the same")
    return backup
