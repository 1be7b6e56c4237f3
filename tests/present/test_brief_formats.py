"""What every format of the brief has to say, as its reader sees it."""

import html as entities
import re
import uuid
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from rumen.ledger.stored_rows import Answer
from rumen.present import html, markdown, slack, terminal
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN, strip_own_text
from tests.present.briefs import (
    ESCAPES,
    FIX,
    MARKUP,
    NOW,
    PROBLEM,
    brief,
    crowded,
    everywhere,
    evidence,
    insight,
    on_terminal,
    proposal,
    question,
    subject,
)


def visible(page):
    return entities.unescape(re.sub(r"<[^>]*>", "", page.rpartition("<body>")[2]))


def in_slack(value):
    blocks = slack.payload(value)["blocks"]
    objects = (one for block in blocks for one in block.get("elements", [block.get("text")]) if one)
    return entities.unescape("\n".join(one["text"] for one in objects))


READERS = {
    "terminal": on_terminal,
    "markdown": lambda value: visible(MarkdownIt().enable("strikethrough").render(markdown.render(value))),
    "html": lambda value: visible(html.render(value)),
    "slack": in_slack,
}


@pytest.fixture(params=READERS)
def read(request):
    return lambda value: " ".join(READERS[request.param](value).split())


def test_an_insight_says_what_where_when_and_how_to_act_once(read):
    one = insight()
    page = read(brief(one))
    assert page.count(PROBLEM) == page.count(FIX) == 1
    for part in (
        "billing, 2026-03-09",
        "shop, 2026-01-09",
        "0.84",
        f"rumen insights useful {str(one.id)[:8]}",
    ):
        assert part in page
    assert "mnestra" not in page.lower()


def test_proposals_lead_then_come_fixes_and_then_the_rest(read):
    idle, rule = insight(evidence("Jobs go missing.", is_fix=False)), proposal(cautions=("Mind the gap.",))
    page = read(brief(idle, insight(), questions=[question()], proposals=(rule,), more_proposals=2))
    parts = (
        rule.line,
        "3 sessions, 2026-03-01 to 2026-03-10",
        "Mind the gap.",
        FIX,
        "Left open",
        "go missing",
    )
    places = [page.index(part) for part in parts]
    assert places == sorted(places)
    assert f"rumen rules accept {str(rule.id)[:8]}" in page
    assert "2 more proposals" in page


def test_a_quote_says_whether_the_user_typed_it(read):
    assert "by a tool" in read(brief(proposals=(proposal(),)))
    assert "by you" in read(brief(proposals=(proposal(typed=True),)))


def test_only_a_recorded_fix_is_called_one(read):
    page = read(brief(insight(evidence("Jobs go missing.", "global", is_fix=False, source="astramem"))))
    assert "Fix" not in page
    assert "unknown project, 2026-01-09, from astramem" in page


def test_a_models_words_stand_beside_the_quote(read):
    text = f"Rumen recalls: Eviction ate your jobs before. Recorded in shop on 2026-01-09: “{FIX}”"
    page = read(brief(replace(insight(text=text), summary="Eviction ate your jobs before.")))
    assert "Eviction ate your jobs before." in page
    assert page.count(FIX) == 1


def test_answers_warnings_and_the_rest_are_shown(read):
    answer = Answer(uuid.uuid4(), "Does it apply?", "Only on staging.", NOW)
    asked = question()
    page = read(brief(insight(answers=(answer,)), questions=[asked], warnings=("It failed.",), more=7))
    for part in ("Only on staging.", "Warning: It failed.", "7 more insights", "rumen brief --limit 8"):
        assert part in page
    assert f"rumen questions answer {str(asked.id)[:8]} TEXT" in page


def test_a_question_about_a_fix_shares_its_card(read):
    one = insight()
    values = {"kind": "apply_fix", "insight_id": one.id, "evidence": one.evidence, "subject": subject()}
    asked = question(f"Rumen asks: a fix was recorded: “{FIX}” Does it apply here?", **values)
    assert read(brief(questions=[asked])).count(FIX) == 1
    page = read(brief(one, questions=[asked]))
    assert page.count(FIX) == page.count(PROBLEM) == 1
    assert "Does this fix apply? Answer" in page.replace(":", "")


def test_a_recurring_problem_shows_its_span_and_its_fix(read):
    seen = [evidence(PROBLEM, "api", 90, False), evidence(), evidence(PROBLEM, "api", 2, False)]
    page = read(brief(insight(*seen, kind="recurring")))
    for part in ("3 times in 2 projects", "2025-12-10", "2026-03-08", FIX):
        assert part in page


def test_a_broken_run_does_not_read_as_a_quiet_night(read):
    assert "Nothing is waiting" in read(brief())
    assert "Nothing is waiting" not in read(brief(warnings=("It failed.",)))


def test_markup_stays_text_and_escapes_are_dropped(read):
    page = read(everywhere(ESCAPES + MARKUP))
    assert f"“{MARKUP}”" in page
    assert f"Warning: {MARKUP}" in page
    assert not set("\x1b\x07\u202e") & set(page)


def test_a_pasted_brief_leaves_no_evidence(read):
    page = read(crowded())
    assert page.startswith(BRIEF_OPEN)
    assert page.endswith(BRIEF_CLOSE)
    assert strip_own_text(f"Before. {page} After.").split() == ["Before.", "After."]


def test_a_quoted_closing_line_does_not_end_the_brief_early(read):
    page = read(brief(insight(about=subject(BRIEF_CLOSE))))
    assert FIX in page
    assert FIX not in strip_own_text(page)


def test_a_narrow_terminal_loses_nothing():
    page = on_terminal(crowded(), width=50)
    assert max(map(cell_len, page.splitlines())) <= 50
    assert "/very/long/path/without/any/space" * 9 in "".join(page.split())


def test_commands_name_the_program_as_the_reader_calls_it():
    for render in (on_terminal, markdown.render, html.render):
        assert "rumen --demo insights useful" in render(brief(insight()), program="rumen --demo")


def test_prose_shows_both_sides_and_never_says_that_there_is_no_fix(read):
    value = brief(insight(evidence("Jobs go missing.", is_fix=False)))
    for page in (read(value), on_terminal(value, full=False)):
        assert [
            part for part in (PROBLEM, "Jobs go missing.", "No fix was recognised") if part not in page
        ] == []
    assert "rumen learn" in read(brief())


def test_one_screen_has_a_line_for_each_proposal_and_counts_what_it_leaves_out():
    proposals = [proposal(f"Run `make gen{n}` first.") for n in range(5)]
    whole = brief(*crowded().insights * 3, proposals=proposals)
    page = on_terminal(terminal.fit(whole), width=100, full=False)
    assert len(page.splitlines()) <= 40
    assert len([row for row in page.splitlines() if "make gen" in row and "3 sessions" in row]) == 5
    assert ("no stubs" in page, "more insights" in page, "rumen brief --full" in page) == (False, True, True)
