"""Commands on one short line, with the part that matters uncut."""

from collections.abc import Collection, Sequence

from rumen.snags.likeness import purposes, task
from rumen.snags.shell import Step, file_name, is_path, steps_of

MAX_WORD_CHARS = 70
_MAX_STEP_CHARS = 160


def show(steps: Sequence[Step], keep: Collection[str] = ()) -> str:
    """Long texts and lists of files give way. The words in `keep` never do."""
    return _joined(steps, [_shortened(step, keep) for step in steps])


def _shortened(step: Step, keep: Collection[str]) -> list[str]:
    words: list[str] = []
    files = 0
    for word in step.words:
        files += is_path(word)
        long = "\n" in word or len(word) > (_MAX_STEP_CHARS if step.program == "cd" else MAX_WORD_CHARS)
        if word not in keep and (long or (files > 2 and is_path(word))):
            name = file_name(word)
            word = (
                f"…/{name}"
                if is_path(word)
                and files <= 2
                and len(name) < MAX_WORD_CHARS
                and name.isprintable()
                and " " not in word
                else "…"
            )
        if word != "…" or words[-1:] != ["…"]:
            words.append(word)
    for at in range(len(words) - 1, 1, -1):
        if len(" ".join(words)) > _MAX_STEP_CHARS and words[at] not in keep:
            words[at : at + 1 + (words[at + 1 : at + 2] == ["…"])] = ["…"]
    return words


def without_particulars(command: str, counterpart: str, others: Sequence[str]) -> str:
    """The command with `…` for arguments that its counterpart has too, and most other sessions had not."""
    shared, theirs = _words_of(counterpart), [_words_of(other) for other in others]
    steps, parts = steps_of(command), []
    for step in steps:
        words = step.words[:1]
        for word in step.words[1:]:
            usual = 2 * sum(word in other for other in theirs) > len(theirs)
            names_the_job = (
                word[0] == "-"
                or word in task(step)[: 2 + (purposes(step) == {"install"})]
                or step.program == "cd"
            )
            shown = word if usual or names_the_job else "…" if word in shared else _kind_of(word, others)
            if shown == words[-1] and shown != word:
                continue
            if not (shown == "…" and words[-1].endswith("…")):
                words.append(shown)
        parts.append(words)
    return _joined(steps, parts)


def _kind_of(word: str, others: Sequence[str]) -> str:
    """What most sessions' paths have in common with this one: their first folder, or else their ending."""
    if not is_path(word):
        return word
    folder, ending = word.strip("'\"").partition("/")[0] + "/", "." + word.strip("'\"").rpartition(".")[2]
    for part, shown in ((f" {folder}", f"{folder}…"), (ending, f"FILE{ending}")):
        if len(part) > 2 and "…" not in part and 2 * sum(part in other for other in others) > len(others):
            return shown
    return word


def _words_of(command: str) -> set[str]:
    return {word for step in steps_of(command) for word in step.words}


def _joined(steps: Sequence[Step], parts: Sequence[list[str]]) -> str:
    operators = ["", *(" | " if step.operator == "|" else " && " for step in steps)]
    return "".join(operator + " ".join(words) for operator, words in zip(operators, parts, strict=False))
