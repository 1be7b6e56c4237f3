import pytest
from hypothesis import given
from hypothesis import strategies as st

from rumen.model.evidence import MAX_QUOTE_CHARS
from rumen.model.keys import text_hash
from rumen.model.sessions import Message
from rumen.prose.fixes import find_fix
from rumen.prose.quotes import evidence_of, subject_of
from rumen.sources.conversation import shorten
from rumen.text.sentences import sentences
from rumen.text.words import terms
from tests.prose.values import FIX, PROBLEM, match, relation, transcript


@pytest.mark.parametrize(
    "rest",
    [
        "Fixed by raising statement_timeout.",
        "Root cause: a sequential scan. Fix: raise statement_timeout.",
        "The fix was to raise statement_timeout.",
        "\n## Solution\n- raise **statement_timeout** to a minute",
        "Raising statement_timeout fixed it.",
        "Fixed by adding an index. That didn't help. The real fix was raising statement_timeout.",
        "Fixed by raising statement_timeout. Shall I open a pull request?",
        "Fixed by changing the settings to:\n```\nwork_mem = 64MB;\nstatement_timeout = 60s;\n```",
        "Lösung: statement_timeout erhöhen.",
        "statement_timeoutを増やして解決した。",
    ],
)
def test_a_recorded_fix_is_the_quote(rest):
    item = evidence_of(match(f"{PROBLEM}. {rest}"))
    assert item.is_fix
    assert "statement_timeout" in item.quote


@pytest.mark.parametrize(
    "rest",
    [
        "",
        "We should fix it by raising the limit.",
        "Was this fixed by raising the limit?",
        "Proposed fix: raise the limit.",
        "Fix: TBD",
        "Fixed by changing the settings to:",
        "Solution: the driver should stream its rows.",
        "Not fixed by raising the limit.",
        "Fixed by raising the limit. Update: that didn't help.",
        "Raised the limit to a minute, but it still fails.",
        "Fixed by raising the limit. Still not working.",
        "Fixed by raising the limit. That wasn't it.",
        "Fixed by raising the limit. I spoke too soon.",
        "Fixed by raising the limit. Nope, it died the same way.",
        "Here is my plan:\n1. Profile it\n2. Fix: raise the limit\n3. Redeploy",
        "Option A - Fix: raise the limit. Option B - stream the rows.",
        "The fix is to raise the limit. Want me to apply it?",
        "Fixed the footer typo by editing the locale file.",
        "Fixed the footer typo:\nexport.ts has the new spelling.",
        "Fixed width columns overflow with long names.",
        "Added logging around the query.",
        "Steps to reproduce: open the page. Set the range to a year.",
    ],
)
def test_a_symptom_a_plan_or_a_corrected_claim_is_no_fix(rest):
    item = evidence_of(match(f"{PROBLEM}. {rest}"))
    assert not item.is_fix
    assert item.quote.startswith(PROBLEM)


def test_a_todo_is_no_fix():
    assert not evidence_of(match(f"{PROBLEM}. Fix: raise statement_timeout.", kind="todo")).is_fix


def test_a_session_that_shares_no_word_with_its_match_is_not_quoted():
    assert subject_of(relation(match(), text="Done, I saved a note.")).quote == ""


def test_a_transcripts_routine_fixes_are_not_the_fix():
    text = transcript(PROBLEM, "Fixed the lint warnings by running the formatter.", "commit it")
    item = evidence_of(match(text, kind="session_summary"))
    assert (item.quote, item.is_fix) == (PROBLEM, False)


@pytest.mark.parametrize(("reply", "stands"), [("thanks", True), ("that didn't work", False)])
def test_a_correction_counts_however_short(reply, stands):
    text = transcript(PROBLEM, FIX, reply)
    item = evidence_of(match(text, kind="session_summary"))
    assert item.is_fix == stands


@pytest.mark.parametrize(
    ("between", "is_fix"), [("[assistant] Still reading.", True), ("[user] Now the logo.", False)]
)
@pytest.mark.parametrize("about", [PROBLEM, "invoice"])
def test_the_whole_reply_to_a_report_may_hold_its_fix(about, between, is_fix):
    work = "[assistant] I will read the query. It joins four tables. One has no index. I will measure it."
    text = f"[user] {PROBLEM}\n{work}\n{between}\n[assistant] Fixed by streaming the rows."
    assert evidence_of(match(text, kind="session_summary", about=about)).is_fix == is_fix


@pytest.mark.parametrize("filler", [100, 1_000])
@pytest.mark.parametrize(
    ("ending", "stands"), [("All is well.", True), ("That didn't help after all.", False)]
)
def test_a_correction_counts_where_its_message_is_cut_off(filler, ending, stands):
    turns = [Message("user", PROBLEM), Message("agent", f"{FIX} {'Then I read on. ' * filler}{ending}")]
    text, _ = shorten(turns, list)
    assert evidence_of(match(text, kind="session_summary")).is_fix == stands


def test_markdown_is_left_behind():
    text = "# Notes\n1. Invoice [export](https://example.com) **times out** under load\n```py\nf(load)\n```"
    assert evidence_of(match(text)).quote.endswith(PROBLEM)


@pytest.mark.parametrize(
    "fix",
    [
        "Fixed by replacing `<br>` with `<div>`.",
        "Fixed by replacing <br> with <div> in the export.",
        "Fixed by quoting {{image_tag}} in the chart.",
        "Fixed by removing the second h1. ",
        "Fixed by passing `**kwargs**2` and `a &amp; b`.",
    ],
)
def test_code_in_a_quote_stays_as_written(fix):
    assert evidence_of(match(f"{PROBLEM}. {fix}")).quote.endswith(fix.strip())


def test_a_russian_session_is_quoted_although_the_memory_inflects_its_words():
    text = "Миграция базы падает с ошибкой блокировки таблицы."
    found = match("Миграции базу падают: ошибка, блокировка таблиц.", about="Миграции базу блокировка таблиц")
    assert subject_of(relation(found, text=text)).quote == text


def test_a_long_sentence_is_cut_around_its_fix():
    item = evidence_of(match(f"{PROBLEM} {'on the big tenant ' * 15}and was fixed by streaming the rows."))
    assert item.quote.startswith("…")
    assert item.quote.endswith("fixed by streaming the rows.")


def test_text_without_spaces_is_quoted_by_the_sentence():
    problem = "データベース接続がタイムアウトする。"
    text = f"今日は画面の配色を変更して確認しました。{problem}明日は休み。"
    assert problem in evidence_of(match(text, about=problem)).quote


def test_removing_markdown_uncovers_no_secret():
    found = match(f"{PROBLEM} with [password](https://example.com)=hunter2")
    item = evidence_of(found)
    assert item.quote == f"{PROBLEM} with password=[redacted]"
    assert item.content_hash == text_hash(found.memory.content)


def test_the_subject_is_what_bears_on_the_matches():
    text = f"Renamed the settings page and its route. {PROBLEM}. Updated the changelog."
    assert subject_of(relation(match(), text=text)).quote == f"{PROBLEM}."


@given(
    st.lists(st.text() | st.sampled_from(["Fix:", "\n", "```", "<p>", "&#0;", "[user] ", FIX])).map("".join)
)
def test_any_text_gives_a_bounded_line(text):
    quote = evidence_of(match(text)).quote
    assert len(quote) <= MAX_QUOTE_CHARS
    assert not {"\n", "\x00"} & set(quote)


@pytest.mark.parametrize("unit", ["a", "<p>", "*a ", "[", "{{a", "fixed ", "Fix: use it. ", "going ", "語"])
def test_the_longest_memory_is_read(unit):
    assert len(evidence_of(match("x " + unit * (100_000 // len(unit)))).quote) in range(
        1, MAX_QUOTE_CHARS + 1
    )


def test_a_fix_of_something_else_is_not_taken_for_one_word_in_common():
    def is_fix(claim):
        text = sentences(f"[user] The export queue stalls on large invoices.\n[assistant] {claim}")
        return bool(find_fix(text, terms("export queue stalls invoices")))

    assert not is_fix("Resolved two conflicts: kept our version of export.py.")
    assert is_fix("Resolved the hang: the export queue now has a second worker.")
