"""The brief as Markdown, for an agent's context or a note."""

import re

from rumen.errors import UsageError
from rumen.present.cards import Card
from rumen.present.items import Brief, shorten
from rumen.present.page import COMMAND, page_of
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN
from rumen.privacy.scrub import plain
from rumen.text.markup import code

# Agents read this unrendered, so only what could act as markup is escaped: `max_size` stays whole.
_MARKUP = re.compile(r"[\\`*\[\]<>|~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w{1,32};)|(?<!\S)#|^[-+=]|!$")
_NUMBERED = re.compile(r"^(\d{1,9})([.)])(?= |$)")


def escape(text: str) -> str:
    """One line that renders as exactly this text, in a paragraph, heading, list or table."""
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", " ".join(plain(text).split())))


def render(brief: Brief, max_chars: int | None = None, *, program: str = "rumen") -> str:
    page = page_of(fit(brief, max_chars, program=program), program)
    blocks = [f"# {BRIEF_OPEN}", escape(page.dateline)]
    blocks += [f"> **Warning:** {_with_commands(warning)}" for warning in page.warnings]
    for part in page.parts:
        blocks += [f"## {part.heading}", _with_commands(part.hint), "\n".join(map(_card, part.cards)).strip()]
    blocks += [_with_commands(page.note), BRIEF_CLOSE]
    return "\n\n".join(filter(None, blocks)) + "\n"


def fit(brief: Brief, max_chars: int | None, *, program: str = "rumen") -> Brief:
    """What `render` shows of the brief within `max_chars`."""
    if max_chars is None:
        return brief
    shown = shorten(brief, lambda part: len(render(part, program=program)) <= max_chars)
    if (least := len(render(shown, program=program))) > max_chars:
        raise UsageError(
            f"This brief needs at least {least} characters, and {max_chars} were allowed.",
            "Raise the limit: an insight takes about 600.",
        )
    return shown


def _card(card: Card) -> str:
    if not card.lines:
        return f"- `{card.id}` {escape(card.title)}"
    rows = ["", f"### {escape(card.title)}{f' ({card.score})' if card.score else ''}", ""]
    for line in card.lines:
        place = f" ({escape(line.place)})" if line.place else ""
        text = code(line.text) if line.code else escape(line.text)
        rows.append(f"- **{line.label}**{place}: {text}{f' ({escape(line.aside)})' if line.aside else ''}")
    others = ", ".join(f"`{verb}`" for verb in card.other_verbs)
    return "\n".join([*rows, f"- `{card.command}`{f' (or {others})' if others else ''}"])


def _with_commands(text: str) -> str:
    parts = COMMAND.split(text)
    for n, part in enumerate(parts):
        parts[n] = f"`{part}`" if n % 2 else part.replace(part.strip(), escape(part), 1)
    return "".join(parts)
