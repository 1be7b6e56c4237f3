"""What a model's line names, held against what the sessions show: commands, and other projects."""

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


def commands_in(line: str) -> Iterator[str]:
    """The code spans that look like commands, unless the line warns against them."""
    for span in re.finditer(CODE_SPAN, line):
        text = span[0].strip("`").strip()
        is_command = _LIKE_A_COMMAND.match(text) and not _BEGINS_CODE.match(text)
        if is_command and not _WARNED_AGAINST.search(line[: span.start()]):
            yield text


def was_seen_to_pass(command: str, records: Iterable[SessionRecord]) -> bool:
    """Whether a command that passed had these words in a row. A placeholder stands for any."""
    parts = (r"\s+".join(map(_quoted_or_not, part.split())) for part in _PLACEHOLDER.split(command))
    words = re.compile(rf"(?<![\w-]){'.*'.join(parts)}(?![\w-])")
    return any(
        action.kind == "command" and not action.failed and words.search(action.text)
        for record in records
        for action in record.actions
    )


def foreign_name(
    line: str, names: Iterable[str], projects: Collection[str], records: Sequence[SessionRecord]
) -> str | None:
    """A project's name in the line that one of the rule's `projects` has never used as a word."""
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


def _quoted_or_not(word: str) -> str:
    bare = word.strip("'\"")
    return f"['\"]?{re.escape(bare)}['\"]?"
