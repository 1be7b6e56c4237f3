"""JSON and JSON Lines, read within limits. A bad line is reported and the rest is read."""

import errno
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from rumen.sources.files.disk import NOT_UTF8, BadRecordError, Skips, open_file, read_bytes

MAX_LINE_BYTES = 32 * 2**20
MAX_DOCUMENT_BYTES = 64 * 2**20
MAX_DEPTH = 200  # readers walk a value recursively
MAX_VALUES = 2_000_000  # parsed, each takes up to 100 bytes however short it was
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_ENDS_EARLY = "not valid JSON: it ends too early"
_DECODER = json.JSONDecoder(strict=False)  # its strings may hold NUL or half a surrogate pair
_GAP_IN_LINE = re.compile(r"[\s\0]*")  # a crash can leave a run of NULs in a log
_GAP_IN_DOCUMENT = re.compile(r"[\s,\[\]]*")
_CUT_TOKEN = re.compile(r"[\w\\.+-]{0,6}")  # the start of a `false`, a number or an escape

Numbered = Iterator[tuple[int, Any]]


class _UnfinishedError(BadRecordError):
    """The JSON is valid as far as it goes, so its writer may not have finished."""


def parse_json(data: bytes) -> Any:
    """Parse one value within the limits."""
    values = [value for _, value in _values(_text(data), _GAP_IN_LINE)]
    if len(values) != 1:
        raise BadRecordError(f"not valid JSON: it holds {len(values)} values")
    return values[0]


def _text(data: bytes) -> str:
    if len(data) > MAX_VALUES and sum(map(data.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise BadRecordError(f"holds more than the limit of {MAX_VALUES:,} values")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        if error.reason == "unexpected end of data":
            raise _UnfinishedError(_ENDS_EARLY) from None
        raise BadRecordError(NOT_UTF8) from None


def _values(text: str, gap: re.Pattern[str]) -> Numbered:
    """Yield values that stand one after another, each with its position. Raise at the first bad one."""
    end = 0
    while (between := gap.match(text, end)) and (start := between.end()) < len(text):
        try:
            value, end = _DECODER.raw_decode(text, start)
        except RecursionError:
            raise BadRecordError(_TOO_DEEP) from None
        except json.JSONDecodeError as error:
            raise _explained(error) from None
        except ValueError:
            raise BadRecordError("not valid JSON: a number is too long") from None
        if text.count("[", start, end) + text.count("{", start, end) > MAX_DEPTH and _is_too_deep(value):
            raise BadRecordError(_TOO_DEEP)
        yield start, value


def _explained(error: json.JSONDecodeError) -> BadRecordError:
    if "\0" in error.doc[:2]:  # as in UTF-16 without a byte order mark
        return BadRecordError(NOT_UTF8)
    stops_in_a_token = error.pos > 0 and _CUT_TOKEN.fullmatch(error.doc, error.pos)
    if stops_in_a_token or error.msg.startswith("Unterminated"):
        return _UnfinishedError(_ENDS_EARLY)
    where = f" at line {error.lineno}" if error.lineno > 1 else ""
    return BadRecordError(f"not valid JSON: {error.msg}{where}")


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        children = (child for node in level for child in (node.values() if type(node) is dict else node))
        if not (level := [child for child in children if type(child) in (dict, list)]):
            return False
    return True


def json_records(path: Path, skips: Skips, shape: Any = None) -> Numbered:
    """Yield each record with its line number. They may be one a line, in an array, or one after another.

    A line that fits the `shape` is decoded by that, which is quicker. Its depth is then not checked.
    """
    try:
        values = _json_lines(path, skips, shape) if _is_lines(path) else _document(path)
        for number, value in values:
            for record in value if isinstance(value, list) else [value]:
                yield number, record
    except OSError as error:
        skips.unreadable(path, error)
    except BadRecordError as error:
        advice = "; write one record a line, as `jq -c '.[]'` does" if "limit" in str(error) else ""
        skips.lost(path, None, f"{error}{advice}")


def _json_lines(path: Path, skips: Skips, shape: Any) -> Numbered:
    """A last line that is still being written is passed over."""
    decoder = shape and msgspec.json.Decoder(shape)
    with _opened(path) as stream:
        for number, line in enumerate(_lines(stream), 1):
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
                continue
            try:
                for record in _records_in_line(line):
                    yield number, record
            except BadRecordError as error:
                if line.endswith(b"\n") or not isinstance(error, _UnfinishedError):
                    skips.lost(path, number, str(error))


def _records_in_line(line: bytes) -> Iterator[Any]:
    """Two writers may share a line, and one may cut the other's record short."""
    text, found = _text(line).rstrip().strip("\0"), False
    try:
        for _, record in _values(text, _GAP_IN_LINE):
            found = True
            yield record
    except BadRecordError:
        second = text.rfind(text[:12], 1)  # a log's records all begin alike
        if not found and second > 0 and text.startswith('{"'):
            with suppress(BadRecordError):
                yield parse_json(text[second:].encode())
        raise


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
    # In UTF-16 a NUL stands between the letters of every word.
    lines = [line.replace(b"\0", b"").decode("utf-8", "replace").lower() for line in found if line]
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


def _is_lines(path: Path) -> bool:
    with _opened(path) as stream:
        first = stream.read(2**16).decode("utf-8-sig", "replace").lstrip().partition("\n")[0].strip()
    if first in ("[", "{", "[{") or (first.startswith("[{") and first.endswith("},")):
        return False
    return path.suffix.lower() != ".json" or (first.startswith("{") and first.endswith("}"))


def _document(path: Path) -> Numbered:
    """An array's brackets count as gaps, so that each of its records has a line number."""
    text = _text(read_bytes(path, MAX_DOCUMENT_BYTES)).rstrip()
    line, counted = 1, 0
    for start, record in _values(text, _GAP_IN_DOCUMENT):
        line, counted = line + text.count("\n", counted, start), start
        yield line, record
    if text.lstrip().startswith("[") and not text.endswith("]"):
        raise BadRecordError(_ENDS_EARLY)


def _lines(stream: io.BufferedReader) -> Iterator[bytes | None]:
    """Yield each line, or None for one that is too long, which is never held whole."""
    while line := stream.readline(MAX_LINE_BYTES + 1):
        if len(line) <= MAX_LINE_BYTES:
            yield line
            continue
        while line and not line.endswith(b"\n"):
            line = stream.readline(2**20)
        yield None
