"""The brief for a terminal. Everything is a `Text`, so Rich reads no markup in it."""

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from rumen.model import Brief
from rumen.present.cards import Card
from rumen.present.outline import Outline
from rumen.text.own_text import BRIEF_CLOSE, BRIEF_OPEN


def render(brief: Brief, *, program: str = "rumen") -> RenderableType:
    outline, gap = Outline(brief, program), Text()
    parts: list[RenderableType] = [Text(BRIEF_OPEN, "bold"), Text(outline.dateline, "dim")]
    for warning in outline.warnings:
        parts += [gap, Text.assemble(("Warning: ", "bold yellow"), warning)]
    for colour, cards in (
        ("green", outline.insights),
        ("blue", outline.rules),
        ("magenta", outline.questions),
    ):
        for card in cards:
            parts += [gap, _heading(card, colour), Padding(_body(card, colour), (0, 0, 0, 2), expand=False)]
    if outline.note:
        parts += [gap, Text(outline.note)]
    return Group(*parts, gap, Text(BRIEF_CLOSE, "dim"))


def _heading(card: Card, colour: str) -> Text:
    details = " · ".join(filter(None, (card.score, card.id)))
    return Text.assemble((card.title, f"bold {colour}"), (f" · {details}", "dim"))


def _body(card: Card, colour: str) -> Table:
    body = Table.grid(padding=(0, 2))
    body.add_column(width=8, no_wrap=True)
    body.add_column(overflow="fold")  # a long path or Japanese has no space to break at
    for line in card.lines:
        text = Text.assemble((f"{line.place}: " if line.place else "", "dim"), line.text)
        text.append(f"  ({line.aside})" if line.aside else "", "dim")
        body.add_row(Text(line.label, colour if line.key else "dim"), text)
    others = f"  (or {', '.join(card.other_verbs)})" if card.other_verbs else ""
    body.add_row(Text(), Text.assemble((card.command, "cyan"), (others, "dim")))
    return body
