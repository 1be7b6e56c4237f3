"""A session of Mnestra's together with its transcript. Mnestra's hook keeps only the last messages."""

from rumen.model import MAX_TEXT_CHARS, text_hash
from rumen.text.turns import is_conversation, said, split_lines

_COMPARED_CHARS = 80


def joined_text(summary: str, digest: str) -> str:
    """The summary, with those turns of the digest that it lacks."""
    known = " ".join(summary.split())
    turns = [line for line in split_lines(digest)[0] if said(line)[:_COMPARED_CHARS] not in known]
    if not turns:
        return summary
    own = split_lines(summary)[0]
    return "\n".join([*turns, *own] if is_conversation(summary) else [*own, *turns])[:MAX_TEXT_CHARS]


def joined_hash(of_summary: str, of_transcript: str) -> str:
    return text_hash(f"{of_summary} {of_transcript}")
