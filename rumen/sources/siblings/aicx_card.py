"""One AICX card: its sidecar, its header, its signals and its messages."""

import hashlib
import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from rumen.sources.files.dates import OptionalTime, Time
from rumen.sources.files.disk import BadRecordError, decode, read_bytes, unknown_version
from rumen.sources.files.jsonfiles import parse_json

MAX_CARD_BYTES = 8 * 2**20  # AICX's own limit

_HEADINGS = {"insight": "insight", "intent": "intent", "decision": "decision", "outcome": "outcome"}
_HEADINGS |= {"results": "result", "notes": "highlight", "ultrathink": "ultrathink", "plan mode": "plan_mode"}
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_BRACKET_HEADER = re.compile(r"\s*\[((?:project|agent|date):[^\n]*)\]")
_MESSAGE = re.compile(r"^\[(\d\d?):(\d\d):(\d\d)\][ \xa0]([\w-]+):", re.MULTILINE)
_FILE_NAME = re.compile(r"(\d{4})_(\d\d)(\d\d)_([^_]+)_(.+)_\d+")


class Signal(BaseModel):
    kind: str
    text: str


class _TruthStatus(BaseModel):
    role: str | None = None
    stale_against_current_head: bool | None = None


class CardFacts(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    project: str | None = None
    agent: str = ""
    date: Time
    session_id: str
    cwd: str | None = None
    started_at: OptionalTime = None
    completed_at: OptionalTime = None
    content_sha256: str | None = None
    kind: str | None = None
    frame_kind: str | None = None
    signals: list[Signal] | None = None
    truth_status: _TruthStatus | None = None

    @property
    def is_history(self) -> bool:
        truth = self.truth_status
        return not truth or not (truth.role == "example" or truth.stale_against_current_head)


def sidecar_of(card: Path) -> Path:
    return card.with_suffix(".meta.json")


def read_sidecar(card: Path) -> dict[str, Any]:
    try:
        fields = parse_json(decode(read_bytes(sidecar_of(card), MAX_CARD_BYTES)).encode())
    except FileNotFoundError:
        return {}
    if not isinstance(fields, dict):
        raise BadRecordError("not a JSON object")
    return {name: value for name, value in fields.items() if value is not None}


def read_facts(card: Path, sidecar: dict[str, Any]) -> CardFacts:
    """The sidecar wins over the header, and the header over the path."""
    fields = sidecar
    if not {"project", "agent", "date", "session_id"} <= sidecar.keys():
        fields = _from_path(card) | split_header(normalised(read_bytes(card, MAX_CARD_BYTES)))[0] | sidecar
    version = str(fields.get("schema_version", fields.get("schema", 1))).strip()
    if not re.fullmatch(r"(?:card\.)?v?[12](?:\.\d+)*", version, re.IGNORECASE):
        raise unknown_version(version, "card.v1 and card.v2")
    if "date" not in fields:
        raise BadRecordError("not a card: no sidecar, header or file name gives its date")
    return CardFacts.model_validate({"session_id": card.stem} | fields)


def normalised(data: bytes) -> str:
    return decode(data).replace("\r\n", "\n").replace("\r", "\n")


def hash_matches(facts: CardFacts, data: bytes, text: str) -> bool:
    """An editor or Git may have added a BOM or carriage returns, which changes nothing."""
    hashes = (hashlib.sha256(form).hexdigest() for form in (data, text.encode()))
    return not facts.content_sha256 or facts.content_sha256.strip().lower() in hashes


def split_header(text: str) -> tuple[dict[str, Any], str]:
    if header := _FRONT_MATTER.match(text):
        pairs = header[1].split("\n")
    elif header := _BRACKET_HEADER.match(text):
        pairs = header[1].split("|")
    else:
        return {}, text
    fields = {
        name.strip(): value.strip().strip("\"'") for name, _, value in (p.partition(":") for p in pairs)
    }
    known = ("project", "agent", "date", "session_id", "schema", "frame_kind")
    return {name: fields[name] for name in known if fields.get(name)}, text[header.end() :]


def split_signals(body: str) -> tuple[str, str]:
    """The block comes before the first message. Later, its tags are only quoted."""
    if not body.lstrip().startswith("[signals]") or "[/signals]" not in body:
        return "", body
    block, _, rest = body.lstrip().removeprefix("[signals]").partition("[/signals]")
    return block, rest


def signals_in(block: str) -> Iterator[Signal]:
    kind = None
    for line in map(str.strip, block.split("\n")):
        if line.startswith("- ") and kind and not line.startswith(("- [ ]", "- [x]")):
            yield Signal(kind=kind, text=line[2:])
        elif line.endswith(":"):
            kind = _HEADINGS.get(line[:-1].lower())


def messages(body: str, date: datetime) -> Iterator[tuple[datetime, str, str]]:
    """Time, role and text. A card without messages, such as a plan, is one text by the assistant."""
    before, *parts = _MESSAGE.split(body)
    if before.strip():
        yield date, "", before.strip()
    day, previous = datetime.combine(date, time.min, date.tzinfo), date
    for index in range(0, len(parts), 5):
        hours, minutes, seconds = map(int, parts[index : index + 3])
        moment = day + timedelta(hours=hours, minutes=minutes, seconds=seconds)
        if moment < previous - timedelta(hours=12):  # past midnight
            day, moment = day + timedelta(days=1), moment + timedelta(days=1)
        previous = moment
        yield moment, parts[index + 3].lower(), parts[index + 4].strip()


def _from_path(card: Path) -> dict[str, Any]:
    fields = {}
    if name := _FILE_NAME.fullmatch(card.stem):
        fields = {"date": f"{name[1]}-{name[2]}-{name[3]}", "agent": name[4], "session_id": name[5]}
    if card.parts[-7:-6] == ("store",):
        fields["project"] = card.parts[-5]
    return fields
