"""The brief for a terminal. Everything is a `Text`, so Rich reads no markup in it."""

from collections.abc import Iterable
from dataclasses import replace

from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from rumen.present.cards import Card, CardLine
from rumen.present.item_cards import card_of
from rumen.present.items import Brief, Item, Section
from rumen.present.page import page_of
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN

_COLOURS = {"proposal": "blue", "failing": "yellow", "fix": "green", "question": "magenta", "record": ""}
_SCREEN_ROWS, _FRAME_ROWS, _ID_COLUMNS = 40, 8, 12
MOST_ITEMS = 25  # of each kind, on a terminal without --limit


def fit(brief: Brief) -> Brief:
    """What one screen holds of the brief, rules first. Those that need no attention are only counted."""
    width = max(Console().width - _ID_COLUMNS, 20)
    room = _SCREEN_ROWS - _FRAME_ROWS
    shown: list[Item] = []
    left_out: list[Item] = []
    for item in sorted(brief.items, key=lambda item: item.section > Section.FAILING):
        if item.section is Section.RULE:
            continue
        card = None if item.warning else card_of(item, (), "rumen")
        texts = (card.gist or [card.title]) if card else [item.warning]
        rows = sum(-(-cell_len(text) // width) for text in texts)
        rows += 2 * all(item.section is not other.section for other in shown)  # for its heading
        if rows <= room:
            room -= rows
            shown.append(item)
        else:
            left_out.append(item)
    return replace(brief, items=tuple(shown), left_out=(*left_out, *brief.left_out))


def render(brief: Brief, *, program: str = "rumen", full: bool = True) -> RenderableType:
    page, gap = page_of(brief, program, one_screen=not full), Text()
    shown: list[RenderableType] = [Text(BRIEF_OPEN, "bold"), Text(page.dateline, "dim")]
    for warning in page.warnings:
        shown += [gap, Text.assemble(("Warning: ", "bold yellow"), warning)]
    for part in page.parts:
        if not full:
            shown += [gap, Text.assemble((part.heading, "bold underline"), (f"  {part.hint}", "dim"))]
            gists = (CardLine(card.id, "\n".join(card.gist) or card.title, key=True) for card in part.cards)
            shown.append(labelled(gists, _COLOURS[part.name]))
            continue
        shown += [gap, Text(part.heading, "bold underline"), *([Text(part.hint, "dim")] if part.hint else [])]
        for card in part.cards:
            if card.lines:
                shown += [gap, _heading(card, _COLOURS[part.name]), _body(card, _COLOURS[part.name])]
            else:
                shown.append(labelled([CardLine(card.id, card.title)], ""))
    if page.note:
        shown += [gap, Text(page.note)]
    return Group(*shown, gap, Text(BRIEF_CLOSE, "dim"))


def _heading(card: Card, colour: str) -> Text:
    details = " · ".join(filter(None, (card.score, card.id)))
    return Text.assemble((card.title, f"bold {colour}"), (f" · {details}", "dim"))


def _body(card: Card, colour: str) -> RenderableType:
    others = f"  (or {', '.join(card.other_verbs)})" if card.other_verbs else ""
    return labelled(card.lines, colour, Text.assemble((card.command, "cyan"), (others, "dim")))


def labelled(lines: Iterable[CardLine], colour: str, last: Text | None = None) -> RenderableType:
    rows = Table.grid(padding=(0, 2))
    rows.add_column(width=8, no_wrap=True)
    rows.add_column(overflow="fold")  # a long path or Japanese has no space to break at
    for line in lines:
        text = Text.assemble((f"{line.place}: " if line.place else "", "dim"), line.text)
        text.append(f"  ({line.aside})" if line.aside and line.text else line.aside, "dim")
        rows.add_row(Text(line.label, colour if line.key else "dim"), text)
    if last:
        rows.add_row(Text(), last)
    return Padding(rows, (0, 0, 0, 2), expand=False)
