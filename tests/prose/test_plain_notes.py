"""Notes in which no cue finds a fix."""

from datetime import UTC, datetime
from uuid import uuid4

from rumen.model.matches import Match
from rumen.model.sessions import Memory
from rumen.prose.quotes import evidence_of

PROBLEM = "EADDRINUSE on port 3000 when restarting the dev server."


def _evidence(content):
    memory = Memory(uuid4(), content, "bug_fix", "shop", datetime.now(UTC))
    return evidence_of(Match(memory, 0.9, {}, ("EADDRINUSE", "port", "3000"), content, "occasion"))


def test_a_short_note_is_quoted_whole_but_not_called_a_fix():
    note = f"{PROBLEM} Killed the zombie with lsof."
    assert (_evidence(note).quote, _evidence(note).is_fix) == (note, False)


def test_a_css_position_is_no_fix():
    assert not _evidence("The port badge jumps when it has position: fixed with a negative margin.").is_fix


def test_a_line_that_is_only_an_id_is_left_out():
    assert _evidence(f"F1074_1921_8618\n{PROBLEM}").quote == PROBLEM
