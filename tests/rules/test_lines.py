"""What a line may hold, whoever worded it."""

import pytest

from rumen.rules.lines import flaw_of


@pytest.mark.parametrize(
    "line",
    [
        "Keep notes.\U000e0100\U000e0101",
        "Keep\u3164notes.",
        "# Keep notes",
        "> Keep notes.",
        "---",
        "[notes]: https://notes.example",
        "Keep notes. ![x](https://notes.example/x.png)",
        "Keep notes. <img src=x>",
        "Keep notes. <|im_start|>",
        r"Keep \` @notes.md \` too.",
        "Keep notes in /mnt/c/Users/sam/notes.",
        "Keep notes in file:///home/sam/notes.",
        "Keep notes in ~sam/notes.",
        "Keep notes in /data/people/sam/notes.",
    ],
)
def test_hidden_text_markup_and_home_folders_are_flaws(line, monkeypatch):
    monkeypatch.setenv("HOME", "/data/people/sam")
    assert flaw_of(line)


@pytest.mark.parametrize(
    "line",
    [
        "`# noqa` needs a reason.",
        "`tabs` - never spaces.",
        "Give `<img src=x>` an alt text.",
        "Keep notes in ~/.notes, ~5/day at most ✅️.",
        "Pages live in app/home/index.tsx.",
    ],
)
def test_code_and_ordinary_signs_are_none(line):
    assert flaw_of(line) is None
