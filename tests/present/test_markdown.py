import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from rumen.errors import UsageError
from rumen.present.markdown import escape, fit, render
from rumen.privacy.own_text import BRIEF_CLOSE
from tests.present.briefs import FIX, brief, evidence, insight, proposal, question

PARSER = MarkdownIt().enable(["table", "strikethrough"])
FULL = brief(
    *(insight() for _ in range(5)), questions=[question(), question()], warnings=("It failed.",), more=2
)


@given(st.lists(st.sampled_from([*"\\`*_[]()<>|~$#&;!-+=.:\n a1é", "amp", "    "])).map("".join))
def test_escaped_text_renders_as_itself(text):
    expected = " ".join(text.split())
    for frame in ("x {}", "{}", "# {}", "- {}") if expected else ():
        [inline] = [token for token in PARSER.parse(frame.format(escape(text))) if token.type == "inline"]
        assert {child.type for child in inline.children} == {"text"}
        assert "".join(child.content for child in inline.children).removeprefix("x ") == expected


def test_identifiers_stay_readable_for_an_agent():
    text = "Set prepare_threshold=None (psycopg 3.2), and use --no-cache."
    assert escape(text) == text


@pytest.mark.parametrize("budget", range(300, 2600, 115))
def test_a_budget_drops_whole_items_and_says_which(budget):
    shown, page = fit(FULL, budget), render(FULL, budget)
    assert len(page) <= budget
    assert page == render(shown)
    assert shown.warnings == FULL.warnings
    assert shown.insights == FULL.insights[: len(shown.insights)]
    assert page.count(FIX) == len(shown.insights) == 7 - shown.more("insight")
    assert [one for one in FULL.questions if str(one.id)[:8] in page] == list(shown.questions)
    assert ("Left out for space" in page) == (len(render(FULL)) > budget)
    if lost := 2 - len(shown.questions):
        assert f"{lost} question" in page
    assert page.endswith(f"{BRIEF_CLOSE}\n")


def test_a_budget_keeps_a_proposal_before_a_fix():
    whole = brief(insight(), insight(), proposals=(proposal(), proposal()))
    shown = fit(whole, 700)
    assert (shown.proposals, shown.insights) == (whole.proposals[:1], ())
    assert "1 proposal, 2 insights" in render(whole, 700)


def test_a_brief_that_just_fits_is_whole():
    assert fit(FULL, len(render(FULL))) == FULL


def test_one_large_item_does_not_keep_out_the_rest():
    large, small = insight(evidence("long " * 110)), insight()
    assert fit(brief(large, small), 650).insights == (small,)


def test_a_budget_too_small_for_the_frame_is_refused():
    with pytest.raises(UsageError, match="needs at least"):
        render(FULL, 100)
