"""What a line names, held against what the sessions show: commands, and other projects."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from rumen.instruction_files import CODE_SPAN
from rumen.sources.protocol import SessionRecord

_LIKE_A_COMMAND = re.compile(r"(?:\w+=\S* +)*(?:[a-z./~$][\w./~$-]* +[^=:{ ]|[.~]?/\S+\.(?:sh|py)$)")
_BEGINS_CODE = re.compile(
    r"(?:if|else|for|while|return|let|const|var|import|from|use|def|func|fn|class|new) "
)
_WARNED_AGAINST = re.compile(r"(?i)(?:\b(?:not|never|avoid|instead of|rather than)|n't)(?: \w+)? $")
_PLACEHOLDER = re.compile(r"<[\w -]+>|…")
# A program and its subcommands. The last bare word may be an operand, as in `make shop`.
_SUBCOMMANDS = re.compile(r"(?:(?<=^`)|(?<=&& ))(?!cd )[a-z][\w-]* (?:[a-z][\w-]* (?=[a-z])){0,2}")


def advised_in(line: str) -> Iterator[str]:
    """The code spans, unless the line warns against them."""
    for span in re.finditer(CODE_SPAN, line):
        if not _WARNED_AGAINST.search(line[: span.start()]):
            yield span[0].strip("`").strip()


def advised_commands(line: str) -> Iterator[str]:
    return (text for text in advised_in(line) if _LIKE_A_COMMAND.match(text) and not _BEGINS_CODE.match(text))


def pattern_of(command: str) -> re.Pattern[str]:
    """Finds the command's words in a row. A placeholder stands for any."""
    parts = (r"\s+".join(map(_quoted_or_not, part.split())) for part in _PLACEHOLDER.split(command))
    return re.compile(rf"(?<![\w-]){'.*'.join(parts)}(?![\w-])")


def was_seen_to_pass(command: str, records: Iterable[SessionRecord]) -> bool:
    words = pattern_of(command)
    return any(
        action.kind == "command" and not action.failed and words.search(action.text)
        for record in records
        for action in record.actions
    )


def foreign_name(
    line: str, names: Iterable[str], projects: Collection[str], records: Sequence[SessionRecord]
) -> str | None:
    """A project's name in the line that one of the rule's `projects` has never used as a word."""
    line = re.sub(CODE_SPAN, lambda span: _SUBCOMMANDS.sub(" ", span[0]), _PLACEHOLDER.sub("x", line))
    for name in names:
        whole = re.compile(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])")
        if whole.search(line):
            using = {record.ref.project for record in records if any(map(whole.search, _texts(record)))}
            if not {name, *using}.issuperset(projects):
                return name
    return None


def _texts(record: SessionRecord) -> Iterator[str]:
    yield from (message.text for message in record.said)
    yield from (action.text for action in record.actions)
    yield from (f"{failure.error} {failure.detail} {failure.remark}" for failure in record.failures or ())


def _quoted_or_not(word: str) -> str:
    bare = word.strip("'\"")
    return f"['\"]?{re.escape(bare)}['\"]?"
