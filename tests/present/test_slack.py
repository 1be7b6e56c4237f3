import json

import pytest

from rumen.present import slack
from tests.present.briefs import MARKUP, brief, crowded, everywhere, insight, question


def texts(body):
    return [one for block in body["blocks"] for one in block.get("elements", [block.get("text")]) if one]


def test_stored_text_reaches_no_field_that_slack_parses():
    body = slack.payload(everywhere(f"@here {MARKUP}"))
    assert "<" not in json.dumps(body)
    holders = [one for one in texts(body) if "@here" in one["text"]]
    assert holders
    assert {(one["type"], one["emoji"]) for one in holders} == {("plain_text", False)}
    assert "@" not in body["text"]


@pytest.mark.parametrize(
    "value",
    [
        brief(),
        crowded(),
        everywhere("&" * 5000),
        everywhere("語" * 5000),
        brief(*(insight() for _ in range(100)), questions=[question()] * 100),
    ],
    ids=["empty", "crowded", "ampersands", "japanese", "many"],
)
def test_the_message_keeps_to_slacks_limits(value):
    body = slack.payload(value)
    assert len(body["blocks"]) <= 50
    assert len(json.dumps(body["blocks"], ensure_ascii=False).encode()) <= 12_000
    assert all(0 < len(one["text"]) <= 3_000 for one in texts(body))
    shown, sent = slack.fit(value), json.dumps(body)
    assert bool(shown.insights) == bool(value.insights)
    assert [one for one in value.insights if str(one.id)[:8] in sent] == list(shown.insights)
    assert ("Left out for space" in sent) == (shown != value)
