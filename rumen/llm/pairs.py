"""What a model is shown of a session and a memory that it cites, and how much of its answer is believed."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files

from rumen.model.keys import text_hash
from rumen.model.matches import Judgment, Match
from rumen.model.sessions import TRANSCRIPT_TYPES, Session
from rumen.privacy.own_text import clean, defused
from rumen.privacy.scrub import scrub
from rumen.prose.statements import text_of
from rumen.text.sentences import Sentence, sentences
from rumen.text.words import terms
from rumen.wording import inline

MAX_EXCERPT_CHARS = 1_500
MAX_SUMMARY_CHARS = 160
_MAX_FIX_CHARS = 1_000
_FOLLOWING = 3  # sentences after the problem, which often tell its cause or its fix
_LABEL_CHARS = len("  …\n> command: …\n")
# What a model could make up and a reader would act on: quotations, code, links, and names with digits.
_CHECKABLE = re.compile(
    r"\"([^\"]+)\"|`([^`]+)`|‘([^’]+)’|«([^»]+)»|(?<!\w)'([^']+)'(?!\w)|((?:https?://|www\.)\S*\w)"
    r"|(--\w[\w-]*|\w+(?:[./]\w+)+|[A-Za-z]*[\d_][A-Za-z\d_]*)"
)

Rarity = Callable[[str], float]  # of a term in the store


@dataclass(frozen=True)
class Pair:
    session: Session
    match: Match
    rarity: Rarity

    @cached_property
    def id(self) -> str:
        """It stays while the session goes on. It changes with the memory's text, or its shared problem."""
        memory = self.match.memory
        problem = self.match.statement if memory.source_type in TRANSCRIPT_TYPES else ""
        return "p" + text_hash(repr((self.session.ref.key, str(memory.id), self._memory_text, problem)))[:10]

    @cached_property
    def excerpts(self) -> tuple[str, str]:
        """The session's, and the memory's."""
        now, then = sentences(clean(self.session.text)), self._memory_sentences
        shared = terms(" ".join(sentence.text for sentence in now)) & terms(self._memory_text)
        weights = {term: self.rarity(term) ** 2 for term in shared}
        return _excerpt(now, self.match.own_statement, weights), _excerpt(then, self.match.statement, weights)

    def judgment_in(self, entry: Mapping[str, object]) -> Judgment | None:
        """None if the entry of the answer says neither yes nor no."""
        if not isinstance(same := entry.get("same"), bool):
            return None
        fix = entry.get("fix")
        words = (
            re.findall(r"\w+", fix) if same and isinstance(fix, str) and len(fix) <= _MAX_FIX_CHARS else []
        )
        # A model may drop a backtick or a line break. What is quoted is then the memory's own spelling.
        pattern = r"(?<!\w)[^\w\s]{0,3}" + r"\W+".join(words) + r"(?!\w)[^\w\s]{0,3}"
        found = re.search(pattern, self._memory_text) if words else None
        return Judgment(same, found.span() if found else None)

    def fix(self, judgment: Judgment) -> str:
        return self._memory_text[slice(*judgment.fix)] if judgment.fix else ""

    def summary_in(self, entry: Mapping[str, object]) -> str | None:
        """The model's sentence, unless it holds what neither excerpt has."""
        text = entry.get("text")
        if not isinstance(text, str) or len(text) > MAX_SUMMARY_CHARS or defused(text) != text:
            return None
        summary, known = inline(text).replace("＠", "@"), " ".join(self.excerpts).lower()
        claims = (found[found.lastindex or 0].lower().strip(" .,…") for found in _CHECKABLE.finditer(summary))
        is_backed = all(re.search(rf"(?<![a-z\d]){re.escape(claim)}(?![a-z\d])", known) for claim in claims)
        if not (summary and is_backed):
            return None
        return summary if summary.endswith((".", "!", "?", "。")) else f"{summary}."

    @cached_property
    def _memory_sentences(self) -> Sequence[Sentence]:
        return sentences(clean(text_of(self.match.memory)))

    @cached_property
    def _memory_text(self) -> str:
        return " ".join(map(_written, self._memory_sentences))


def prompt_for(pairs: Sequence[Pair]) -> str:
    parts = [files("rumen.llm").joinpath("prompt.md").read_text(encoding="utf-8")]
    for pair in pairs:
        hours = abs(pair.session.ref.end - pair.match.memory.created_at).total_seconds() / 3600
        apart = f"{hours:.0f} hours" if hours < 48 else f"{hours / 24:.0f} days"
        now, then = pair.excerpts
        parts.append(f"[{pair.id}] {apart} apart\nNOW\n{now}\nTHEN\n{then}\n")
    return "\n".join(parts)


def _written(sentence: Sentence) -> str:
    return " ".join(sentence.text.split()) + ("…" if sentence.is_cut and sentence.text[-1] != "…" else "")


def _excerpt(text: Sequence[Sentence], statement: str, weights: Mapping[str, float]) -> str:
    """The problem, the first and the last sentence, and those with the rarest shared words, in their order.

    Each line starts with a label, so that no text can pose as the start of a pair.
    """
    everywhere = range(len(text))
    starts = (at for at in everywhere if statement.startswith(text[at].text))
    stated = sorted(starts, key=lambda at: -len(text[at].text))[:1]
    following = [later for at in stated for later in everywhere[at + 1 : at + 1 + _FOLLOWING]]
    rarest = sorted(everywhere, key=lambda at: -sum(sorted(weights.get(t, 0) for t in terms(text[at].text))))
    chosen, room = set(), MAX_EXCERPT_CHARS
    for at in dict.fromkeys([*stated, *everywhere[:1], *everywhere[-1:], *following, *rarest]):
        if (size := len(text[at].text) + _LABEL_CHARS) <= room:
            chosen.add(at)
            room -= size
    lines = []
    for at in sorted(chosen):
        lines += ["  …"] if at and at - 1 not in chosen else []
        lines.append(f"{'>' if at in stated else ' '} {text[at].speaker}: {_written(text[at])}")
    return scrub("\n".join(lines))[:MAX_EXCERPT_CHARS]  # removing Markdown can uncover a secret
