"""JSON and JSON Lines, read within limits. A bad line is reported and the rest is read."""

import codecs
import errno
import io
import json
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from pydantic_core import from_json

from rumen.sources.files.skips import BadRecordError, Skips

MAX_LINE_BYTES = 32 * 2**20
MAX_DOCUMENT_BYTES = 64 * 2**20
MAX_DEPTH = 200  # pydantic-core's own limit
MAX_VALUES = 2_000_000  # parsed, each takes up to 100 bytes however short it was
LINE_SUFFIXES = (".jsonl", ".ndjson")
JSON_SUFFIXES = (".json", *LINE_SUFFIXES)

_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_PADDING = b" \t\r\n\0\x1a\x1e"

Numbered = Iterator[tuple[int, Any]]


class UnfinishedError(BadRecordError):
    """The JSON is right as far as it goes."""


def open_file(path: Path) -> io.BufferedReader:
    """Opening a pipe or a device could wait for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(errno.EINVAL, "not a regular file")
    return path.open("rb")


def read_bytes(path: Path, limit: int) -> bytes:
    with open_file(path) as stream:
        size = os.fstat(stream.fileno()).st_size
        if size > limit:
            raise BadRecordError(f"larger than the limit of {limit // 2**20} MiB")
        return stream.read(size)


def decode(data: bytes) -> str:
    try:
        return data.decode(_wide_encoding(data) or "utf-8-sig")
    except UnicodeError:
        raise BadRecordError("not UTF-8; save the file as UTF-8") from None


def parse_json(data: bytes) -> Any:
    if len(data) > MAX_VALUES and sum(map(data.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise BadRecordError(f"holds more than {MAX_VALUES:,} values")
    try:
        return from_json(data)
    except ValueError as error:
        reason = str(error).partition(" at line ")[0]
    if "recursion" in reason:
        raise BadRecordError(_TOO_DEEP)
    try:
        # JavaScript writes half a surrogate pair where it cut an emoji. Only this parser takes that.
        repaired = json.dumps(json.loads(data.decode(), strict=False), ensure_ascii=False)
    except RecursionError:
        raise BadRecordError(_TOO_DEEP) from None
    except ValueError as error:
        if reason.startswith("EOF"):
            raise UnfinishedError("not valid JSON: it ends too early") from None
        if isinstance(error, UnicodeError):
            raise BadRecordError("not UTF-8; save the file as UTF-8") from None
        raise BadRecordError(f"not valid JSON: {reason}") from None
    try:
        return from_json(repaired.encode("utf-8", "replace"))  # so that the limit on depth holds here too
    except ValueError:
        raise BadRecordError(_TOO_DEEP) from None


def json_records(path: Path, skips: Skips) -> Numbered:
    """The records of a file that holds them one a line, in an array, or one after another."""
    try:
        if _is_lines(path):
            values = _json_lines(path, skips)
        else:
            values = _document(path, decode(read_bytes(path, MAX_DOCUMENT_BYTES)), skips)
        for number, value in values:
            for record in value if isinstance(value, list) else [value]:
                yield number, record
    except OSError as error:
        skips.unreadable(path, error)
    except BadRecordError as error:
        advice = "; write one record a line, as `jq -c '.[]'` does" if "limit" in str(error) else ""
        skips.lost(path, None, f"{error}{advice}")


def _json_lines(path: Path, skips: Skips) -> Numbered:
    """A last line that is still being written is passed over."""
    with open_file(path) as stream:
        for number, line in enumerate(_lines(stream), 1):
            if line is None:
                skips.lost(path, number, f"longer than the limit of {MAX_LINE_BYTES // 2**20} MiB")
            elif data := line.removeprefix(codecs.BOM_UTF8).strip(_PADDING):
                try:
                    yield number, parse_json(data)
                except BadRecordError as error:
                    if line.endswith(b"\n") or not isinstance(error, UnfinishedError):
                        skips.lost(path, number, str(error))


def _is_lines(path: Path) -> bool:
    with open_file(path) as stream:
        head = stream.read(2**16)
    first = head.decode(_wide_encoding(head) or "utf-8-sig", "ignore").lstrip().partition("\n")[0].strip()
    if first in ("[", "{", "[{") or (first.startswith("[{") and first.endswith("},")):
        return False
    return path.suffix.lower() != ".json" or (first.startswith("{") and first.endswith("}"))


def _document(path: Path, text: str, skips: Skips) -> Numbered:
    """Record by record, so that each has a line number and only one is parsed at a time."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=lambda _: None)  # only finds the end
    start = len(text) - len(text.lstrip())
    in_array = text.startswith("[", start)
    position, line, counted = start + in_array, 1, 0
    while True:
        between = _BETWEEN_VALUES.match(text, position)
        position = between.end() if between else position
        line, counted = line + text.count("\n", counted, position), position
        if in_array and text.startswith("]", position):
            in_array, position = False, position + 1
            continue
        if position == len(text):
            if in_array:
                skips.lost(path, line, "not valid JSON: it ends too early")
            return
        try:
            end = decoder.raw_decode(text, position)[1]
        except json.JSONDecodeError as error:
            skips.lost(path, error.lineno, f"not valid JSON from here on: {error.msg}")
            return
        except (RecursionError, ValueError) as error:
            deep = isinstance(error, RecursionError)
            skips.lost(path, line, _TOO_DEEP if deep else "not valid JSON: a number is too long")
            return
        try:
            yield line, parse_json(text[position:end].encode())
        except BadRecordError as error:
            skips.lost(path, line, str(error))
        position = end


def _wide_encoding(head: bytes) -> str | None:
    """Windows PowerShell's `>` writes UTF-16."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    return "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else None


def _lines(stream: io.BufferedReader) -> Iterator[bytes | None]:
    """Lines end at a line feed alone. One that is too long comes as None and is never held whole."""
    wide = _wide_encoding(stream.peek(4))
    source: BinaryIO | io.TextIOWrapper = stream
    if wide:
        source = io.TextIOWrapper(stream, wide, "replace", newline="\n")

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
