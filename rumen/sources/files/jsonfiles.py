"""JSON and JSON Lines, read within limits. A bad line is reported and the rest is read."""

import codecs
import errno
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from rumen.sources.files.disk import NOT_UTF8, BadRecordError, Skips, decode, open_file, read_bytes

MAX_LINE_BYTES = 32 * 2**20
MAX_DOCUMENT_BYTES = 64 * 2**20
MAX_DEPTH = 200  # readers walk a value recursively
MAX_VALUES = 2_000_000  # parsed, each takes up to 100 bytes however short it was
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_BETWEEN_RECORDS = re.compile(r"[\s\0]*")
_FINDS_THE_END = json.JSONDecoder(strict=False, object_pairs_hook=lambda _: None)
_CUT_TOKEN = re.compile(r"[\w\\.+-]{0,6}")  # the start of a `false`, a number or an escape
_PADDING = b" \t\r\n\0\x1a\x1e"

Numbered = Iterator[tuple[int, Any]]


class UnfinishedError(BadRecordError):
    """The JSON is valid as far as it goes, so its writer may not have finished."""


def parse_json(data: bytes) -> Any:
    """Parse one value within the limits. Its strings may hold NUL or half a surrogate pair."""
    if len(data) > MAX_VALUES and sum(map(data.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise BadRecordError(f"holds more than {MAX_VALUES:,} values")
    try:
        value = json.loads(data, strict=False)
    except RecursionError:
        raise BadRecordError(_TOO_DEEP) from None
    except ValueError as error:
        raise _explained(error) from None
    if data.count(b"[") + data.count(b"{") > MAX_DEPTH and _is_too_deep(value):
        raise BadRecordError(_TOO_DEEP)
    return value


def _explained(error: ValueError) -> BadRecordError:
    if isinstance(error, UnicodeDecodeError):
        cut, reason = error.reason == "unexpected end of data", NOT_UTF8
    elif isinstance(error, json.JSONDecodeError):
        at_the_end = error.pos > 0 and bool(_CUT_TOKEN.fullmatch(error.doc, error.pos))
        cut = error.msg.startswith("Unterminated") or (at_the_end and error.msg != "Extra data")
        reason = f"not valid JSON: {error.msg}"
    else:
        cut, reason = False, "not valid JSON: a number is too long"
    return UnfinishedError("not valid JSON: it ends too early") if cut else BadRecordError(reason)


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        children = (child for each in level for child in (each.values() if type(each) is dict else each))
        if not (level := [child for child in children if type(child) in (dict, list)]):
            return False
    return True


def json_records(path: Path, skips: Skips, shape: Any = None, first_line: int = 1) -> Numbered:
    """Yield each record with its line number. They may be one a line, in an array, or one after another.

    A line that fits the `shape` is decoded by that, which is quicker. Its depth is then not checked.
    """
    try:
        if _is_lines(path):
            values = _json_lines(path, skips, shape, first_line)
        else:
            values = _document(path, decode(read_bytes(path, MAX_DOCUMENT_BYTES)), skips)
        for number, value in values:
            if number >= first_line:
                for record in value if isinstance(value, list) else [value]:
                    yield number, record
    except OSError as error:
        skips.unreadable(path, error)
    except BadRecordError as error:
        advice = "; write one record a line, as `jq -c '.[]'` does" if "limit" in str(error) else ""
        skips.lost(path, None, f"{error}{advice}")


def _json_lines(path: Path, skips: Skips, shape: Any, first_line: int) -> Numbered:
    """A last line that is still being written is passed over."""
    decoder = shape and msgspec.json.Decoder(shape)
    with _opened(path) as stream:
        for number, line in islice(enumerate(_lines(stream), 1), first_line - 1, None):
            if decoder and line and len(line) <= MAX_VALUES:
                try:
                    record = decoder.decode(line)
                except (ValueError, RecursionError):
                    pass  # what follows repairs it, or says what is wrong
                else:
                    yield number, record
                    continue
            if line is None:
                skips.lost(path, number, f"longer than the limit of {MAX_LINE_BYTES // 2**20} MiB")
            elif data := line.removeprefix(codecs.BOM_UTF8).strip(_PADDING):
                try:
                    yield number, parse_json(data)
                except BadRecordError as error:
                    records, whole = _run_together(data)
                    yield from ((number, record) for record in records)
                    unfinished = isinstance(error, UnfinishedError) and not line.endswith(b"\n")
                    if not (whole or unfinished):
                        skips.lost(path, number, str(error))


def _run_together(data: bytes) -> tuple[list[Any], bool]:
    """The records of a line that two writers shared, and whether they are all of it."""
    text, records, position = data.decode("utf-8", "replace"), [], 0
    with suppress(ValueError, RecursionError):
        while text.startswith("{", position) and len(data) <= MAX_VALUES:
            end = _FINDS_THE_END.raw_decode(text, position)[1]
            if not position and end == len(text):  # one record, so something else is wrong with it
                break
            records.append(parse_json(text[position:end].encode()))
            position = _skip(_BETWEEN_RECORDS, text, end)
    # A record that was cut short may be followed by a whole one, which begins as it does.
    if not records and (start := data.rfind(data[:12], 1)) > 0 and data.startswith(b'{"'):
        with suppress(BadRecordError):
            return [parse_json(data[start:])], False
    return records, position == len(text)


def checksum_before(path: Path, line_number: int) -> int | None:
    """Of the lines before that one. None if the file cannot be read."""
    checksum = 0
    try:
        with _opened(path) as stream:
            for line in islice(_lines(stream), line_number - 1):
                checksum = zlib.crc32(line or b"", checksum)
    except OSError:
        return None
    return checksum


def lost_lines(skips: Skips) -> list[str] | None:
    """The lines that could not be read, in lower case. None if something else was lost too."""
    wanted: dict[Path, set[int | None]] = {}
    for path, line in skips.lost_at:
        wanted.setdefault(path, set()).add(line)
    found: list[bytes | None] = []
    with suppress(OSError):
        for path, numbers in wanted.items():
            if path.name.lower().endswith(JSON_SUFFIXES) and _is_lines(path):
                with _opened(path) as stream:
                    found += (line for number, line in enumerate(_lines(stream), 1) if number in numbers)
    lines = [line.decode("utf-8", "replace").lower() for line in found if line]
    return lines if len(lines) == len(set(skips.lost_at)) and skips.losses == len(skips.lost_at) else None


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    with open_file(path) as stream:
        if path.suffix != ".zst":
            yield stream
            return
        import zstandard

        try:
            unpacked = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
            yield io.BufferedReader(unpacked)
        except zstandard.ZstdError:
            raise OSError(errno.EINVAL, "not compressed with Zstandard, or damaged") from None


def _skip(between: re.Pattern[str], text: str, position: int) -> int:
    found = between.match(text, position)
    return found.end() if found else position


def _is_lines(path: Path) -> bool:
    with _opened(path) as stream:
        head = stream.read(2**16)
    first = head.decode(_encoding(head), "ignore").lstrip().partition("\n")[0].strip()
    if first in ("[", "{", "[{") or (first.startswith("[{") and first.endswith("},")):
        return False
    return path.suffix.lower() != ".json" or (first.startswith("{") and first.endswith("}"))


def _document(path: Path, text: str, skips: Skips) -> Numbered:
    """Parse record by record, so that each has a line number and only one is in memory at a time."""
    start = len(text) - len(text.lstrip())
    in_array = text.startswith("[", start)
    position, line, counted = start + in_array, 1, 0
    while True:
        position = _skip(_BETWEEN_VALUES, text, position)
        line, counted = line + text.count("\n", counted, position), position
        if in_array and text.startswith("]", position):
            in_array, position = False, position + 1
            continue
        if position == len(text):
            if in_array:
                skips.lost(path, line, "not valid JSON: it ends too early")
            return
        try:
            end = _FINDS_THE_END.raw_decode(text, position)[1]
        except json.JSONDecodeError as error:
            skips.lost(path, error.lineno, f"not valid JSON from here on: {error.msg}")
            return
        except (RecursionError, ValueError) as error:
            skips.lost(path, line, str(_explained(error)) if isinstance(error, ValueError) else _TOO_DEEP)
            return
        try:
            yield line, parse_json(text[position:end].encode())
        except BadRecordError as error:
            skips.lost(path, line, str(error))
        position = end


def _encoding(head: bytes) -> str:
    return json.detect_encoding(head.lstrip(b"\0"))  # a log that was truncated in place begins with NULs


def _lines(stream: io.BufferedReader) -> Iterator[bytes | None]:
    """Yield each line as UTF-8, or None for one that is too long, which is never held whole."""
    encoding = _encoding(stream.peek(4))
    source: BinaryIO | io.TextIOWrapper = stream
    if not encoding.startswith("utf-8"):
        source = io.TextIOWrapper(stream, encoding, "replace", newline="\n")

    def read(limit: int) -> bytes:
        line = source.readline(limit)
        return line.encode() if isinstance(line, str) else line

    with source:
        while line := read(MAX_LINE_BYTES + 1):
            if len(line) <= MAX_LINE_BYTES:
                yield line
                continue
            while line and not line.endswith(b"\n"):
                line = read(2**20)
            yield None
