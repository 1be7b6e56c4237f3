"""The brief as the body of a Slack incoming webhook.

Stored text goes only into `plain_text` objects, in which Slack parses no mention, link or markup.
"""

import json
import re
from html import escape
from typing import Any

from rumen.present.cards import Card
from rumen.present.items import Brief, shorten
from rumen.present.page import page_of
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN
from rumen.text.phrases import count

MAX_BLOCKS, MAX_TEXT_CHARS = 50, 3_000
# Slack documents no limit for a whole message, but refuses blocks from about 13,000 characters on.
MAX_BYTES = 12_000

Block = dict[str, Any]


def payload(brief: Brief) -> dict[str, Any]:
    counts = [
        count(len(brief.insights) + brief.more("insight"), "insight"),
        count(len(brief.questions), "question"),
    ]
    if proposals := len(brief.proposals) + brief.more("proposal"):
        counts.insert(0, count(proposals, "proposed rule"))
    return {
        # The notification. Slack does parse this field, so it holds nothing from a memory.
        "text": f"{BRIEF_OPEN}. {', '.join(counts)}.",
        "blocks": _blocks(fit(brief)),
        "unfurl_links": False,
        "unfurl_media": False,
    }


def fit(brief: Brief) -> Brief:
    """What `payload` holds of the brief."""

    def fits(part: Brief) -> bool:
        blocks = _blocks(part)
        return len(blocks) <= MAX_BLOCKS and len(json.dumps(blocks, ensure_ascii=False).encode()) <= MAX_BYTES

    return shorten(brief, fits)


def _blocks(brief: Brief) -> list[Block]:
    page = page_of(brief)
    blocks: list[Block] = [{"type": "header", "text": _text(BRIEF_OPEN)}, _context(_text(page.dateline))]
    blocks += [_section(f"Warning: {warning}") for warning in page.warnings]
    for part in page.parts:
        blocks.append({"type": "header", "text": _text(part.heading)})
        if part.hint:
            blocks.append(_context(_text(part.hint)))
        for card in part.cards:
            blocks += _card(card)
    if page.note:
        blocks.append(_section(page.note))
    return [*blocks, _context(_text(BRIEF_CLOSE))]


def _card(card: Card) -> list[Block]:
    if not card.lines:
        return [_section(f"{card.id} {card.title}")]
    rows = [" · ".join(filter(None, (card.title, card.score)))]
    for line in card.lines:
        place, aside = (f" ({text})" if text else "" for text in (line.place, line.aside))
        rows.append(f"{line.label}{place}: {line.text}{aside}")
    others = f" (or {', '.join(card.other_verbs)})" if card.other_verbs else ""
    action = {"type": "mrkdwn", "text": f"`{card.command}`{others}", "verbatim": True}
    return [{"type": "divider"}, _section("\n".join(rows)), _context(action)]


def _section(text: str) -> Block:
    return {"type": "section", "text": _text(text)}


def _context(element: Block) -> Block:
    return {"type": "context", "elements": [element]}


def _text(text: str) -> Block:
    text = escape(text, quote=False)  # exactly the three characters that Slack reserves
    if len(text) > MAX_TEXT_CHARS:
        text = re.sub(r"&\w*$", "", text[: MAX_TEXT_CHARS - 1]) + "…"
    return {"type": "plain_text", "text": text, "emoji": False}
