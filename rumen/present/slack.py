"""The brief as the body of a Slack incoming webhook.

Stored text goes only into `plain_text` objects, in which Slack parses no mention, link or markup.
"""

import json
import re
from html import escape
from typing import Any

from rumen.model.brief import Brief
from rumen.present.budget import shorten
from rumen.present.cards import Card
from rumen.present.outline import Outline
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN
from rumen.text.phrases import count

MAX_BLOCKS, MAX_TEXT_CHARS = 50, 3_000
# Slack documents no limit for a whole message, but refuses blocks from about 13,000 characters on.
MAX_BYTES = 12_000

Block = dict[str, Any]


def payload(brief: Brief) -> dict[str, Any]:
    insights, questions = len(brief.insights) + brief.more, len(brief.questions)
    counts = [count(insights, "insight"), count(questions, "question")]
    if proposals := len(brief.proposals) + brief.more_proposals:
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
    outline = Outline(brief)
    blocks: list[Block] = [{"type": "header", "text": _text(BRIEF_OPEN)}, _context(_text(outline.dateline))]
    blocks += [_section(f"Warning: {warning}") for warning in outline.warnings]
    for section in outline.sections:
        blocks.append({"type": "header", "text": _text(section.heading)})
        if section.hint:
            blocks.append(_context(_text(section.hint)))
        for card in section.cards:
            blocks += _card(card)
    for mentions in outline.mentions:
        blocks += [{"type": "header", "text": _text(mentions.heading)}, _context(_text(mentions.hint))]
        blocks += [_section(f"{mention.id} {mention.text}") for mention in mentions.lines]
    if outline.note:
        blocks.append(_section(outline.note))
    return [*blocks, _context(_text(BRIEF_CLOSE))]


def _card(card: Card) -> list[Block]:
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
