"""Times as tools and people spell them. One without a zone is UTC."""

import re
from datetime import UTC, datetime
from typing import Annotated

from dateutil import parser
from pydantic import BeforeValidator

from rumen.sources.files.disk import BadRecordError

_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_HOURS |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_EPOCH = re.compile(r"\d{9,19}(\.\d+)?")
_DAY_OR_MONTH_FIRST = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?![\d:])")
# In "GMT+0100 (Central European Time)", dateutil would turn the sign round and choke on the name.
_ZONE_WORDS = re.compile(r"\b(?:GMT|UTC)(?=[+-]\d)|\s*[(\[][^()\[\]]*[)\]]$")
_FIX = "write it like 2026-03-04T09:15:00Z"


def parse_time(value: object) -> datetime:
    if isinstance(value, str) and value.startswith("20") and value.endswith("Z"):  # every row of a transcript
        try:
            return datetime.fromisoformat(value)
        except ValueError:
            pass
    try:
        time = _parse(value)
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except BadRecordError:
        raise
    except (ValueError, ArithmeticError, OSError):
        raise BadRecordError(f"not a date; {_FIX}") from None
    if not 1970 <= time.year < 3000:
        raise BadRecordError(f"the year {time.year} is out of range; {_FIX}")
    return time


def optional_time(value: object) -> datetime | None:
    return None if value is None or value == "" else parse_time(value)


Time = Annotated[datetime, BeforeValidator(parse_time)]
OptionalTime = Annotated[datetime | None, BeforeValidator(optional_time)]


def _parse(value: object) -> datetime:
    if not isinstance(value, str) or len(value) > 100:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return _from_epoch(value)
        raise ValueError
    text = value.strip()
    is_number = "-" not in text and _EPOCH.fullmatch(text)
    if is_number and not (len(text) == 14 and text.startswith("20")):  # 20260304091500
        return _from_epoch(float(text))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _from_words(text)


def _from_epoch(number: float) -> datetime:
    if 19700101 <= number <= 29991231:  # as seconds these would all lie in 1970
        return datetime.fromisoformat(str(int(number)))
    if not 1e8 <= number < 1e20:
        raise ValueError
    while number >= 1e11:  # milli-, micro- or nanoseconds
        number /= 1000
    return datetime.fromtimestamp(number, UTC)


def _from_words(text: str) -> datetime:
    text = _ZONE_WORDS.sub("", text)
    numeric = _DAY_OR_MONTH_FIRST.search(text)
    day_first = bool(numeric and numeric[2] == ".")
    if numeric and not day_first and int(numeric[1]) != int(numeric[3]):  # noqa: SIM102
        if max(int(numeric[1]), int(numeric[3])) <= 12:
            raise BadRecordError(f"{numeric[0]} could have the day or the month first; {_FIX}")
    # dateutil fills gaps from a default, so two defaults show whether the date is complete.
    one, other = (
        parser.parse(text, default=datetime(year, part, part), dayfirst=day_first, tzinfos=_zone)  # noqa: DTZ001
        for year, part in ((2000, 1), (2004, 3))
    )
    if one != other:
        raise ValueError
    return one


def _zone(name: str | None, offset: int | None) -> int | None:
    if offset is not None or name is None:
        return offset
    if name not in _HOURS:
        raise BadRecordError(f"the zone {name} is unknown or ambiguous; {_FIX}")
    return _HOURS[name] * 3600
