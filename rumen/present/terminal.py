"""The brief for a terminal. Everything is a `Text`, so Rich reads no markup in it."""

from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from rumen.model.brief import Brief
from rumen.present.cards import Card, Line
from rumen.present.outline import Outline
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN

_COLOURS = {"proposal": "blue", "failing": "yellow", "fix": "green", "question": "magenta"}


def render(brief: Brief, *, program: str = "rumen") -> RenderableType:
    outline, gap = Outline(brief, program), Text()
    parts: list[RenderableType] = [Text(BRIEF_OPEN, "bold"), Text(outline.dateline, "dim")]
    for warning in outline.warnings:
        parts += [gap, Text.assemble(("Warning: ", "bold yellow"), warning)]
    for section in outline.sections:
        colour = _COLOURS[section.name]
        parts += [gap, Text(section.heading, "bold underline")]
        if section.hint:
            parts.append(Text(section.hint, "dim"))
        for card in section.cards:
            parts += [gap, _heading(card, colour), _body(card, colour)]
    for mentions in outline.mentions:
        rows = _grid()
        for mention in mentions.lines:
            rows.add_row(Text(mention.id, "dim"), Text(mention.text))
        heading = Text(mentions.heading, "bold underline")
        parts += [gap, heading, Text(mentions.hint, "dim"), _indented(rows)]
    if outline.note:
        parts += [gap, Text(outline.note)]
    return Group(*parts, gap, Text(BRIEF_CLOSE, "dim"))


def _heading(card: Card, colour: str) -> Text:
    details = " · ".join(filter(None, (card.score, card.id)))
    return Text.assemble((card.title, f"bold {colour}"), (f" · {details}", "dim"))


def _body(card: Card, colour: str) -> RenderableType:
    others = f"  (or {', '.join(card.other_verbs)})" if card.other_verbs else ""
    return labelled(card.lines, colour, Text.assemble((card.command, "cyan"), (others, "dim")))


def labelled(lines: Iterable[Line], colour: str, last: Text | None = None) -> RenderableType:
    rows = _grid()
    for line in lines:
        text = Text.assemble((f"{line.place}: " if line.place else "", "dim"), line.text)
        text.append(f"  ({line.aside})" if line.aside else "", "dim")
        rows.add_row(Text(line.label, colour if line.key else "dim"), text)
    if last:
        rows.add_row(Text(), last)
    return _indented(rows)


def _grid() -> Table:
    rows = Table.grid(padding=(0, 2))
    rows.add_column(width=8, no_wrap=True)
    rows.add_column(overflow="fold")  # a long path or Japanese has no space to break at
    return rows


def _indented(rows: Table) -> Padding:
    return Padding(rows, (0, 0, 0, 2), expand=False)
