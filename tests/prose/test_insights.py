import subprocess
import sys
from dataclasses import replace

import pytest

from rumen.model.keys import text_hash
from rumen.prose import insights, questions
from rumen.prose.insights import merge_sightings, prior_art, recurring, restate, same_problem
from rumen.prose.quotes import evidence_of
from tests.prose.values import FIX, PROBLEM, match, relation, sightings


def seen(*texts):
    return [evidence_of(match(text, f"p{n}", days=100 - n)) for n, text in enumerate(texts)]


def test_no_match_is_no_insight():
    assert prior_art(relation()) is None


def test_prior_art_says_what_where_and_when():
    found = relation(match())
    insight = prior_art(found)
    for part in ("in shop on 2026-06-30", "in billing on 2026-05-31", PROBLEM, f"this fix: “{FIX}”"):
        assert part in insight.text
    assert insight.key == "prior_art:" + text_hash(found.session.ref.key)


def test_the_fix_of_any_cited_memory_is_quoted():
    matches = match(PROBLEM, similarity=0.95), match(similarity=0.7)
    insight = prior_art(relation(*matches))
    assert FIX in insight.text
    assert insight.score == 0.95
    assert [item.memory_id for item in insight.evidence] == [each.memory.id for each in matches]


@pytest.mark.parametrize("summary", [None, "Long. " * 26])
def test_both_sides_are_in_the_text_however_long_they_are(summary):
    now, then = (f"{side} {PROBLEM} {'on a big tenant ' * 12}." for side in ("Today", "Once"))
    earlier = replace(match(then, "p" * 40), summary=summary)
    text = prior_art(relation(earlier, text=now, project="q" * 40)).text
    assert len(text) <= 400
    assert [
        part for part in ("“Today Invoice", "“Once Invoice", "No fix was recognised") if part not in text
    ] == []


@pytest.mark.parametrize("project", [None, "global"])
def test_an_unknown_project_goes_unnamed(project):
    text = prior_art(relation(match(project=project), project=project)).text
    assert "your session on 2026-06-30" in text
    assert "a note on 2026-05-31" in text


def test_texts_are_bounded_and_scrub_project_names():
    long = f"{PROBLEM} {'very ' * 80}and was fixed by streaming."
    matches = tuple(match(long, f"{n}\x1b[2J<private>x</private>" + "p" * 500, days=n) for n in range(5))
    found = relation(
        *matches, text=f"{PROBLEM} {'so ' * 90}. Unresolved.", project="q" * 500, sightings=matches
    )
    for each in (prior_art(found), recurring(found), *questions.questions_for(found)):
        assert len(each.text) <= 400
        assert "fixed by streaming" in each.text
        assert "\x1b" not in each.text
        assert "private" not in each.text


def test_a_withdrawn_subject_leaves_no_words():
    insight = prior_art(relation(match()))
    assert restate("prior_art", insight.subject, insight.evidence) == insight.text
    assert "under load" not in restate("prior_art", replace(insight.subject, quote=""), insight.evidence)


def test_recurring_gives_the_timeline_and_the_fix_or_its_absence():
    unfixed = recurring(relation(sightings=sightings()[::-1]))
    assert "3 times in a, b and c, on 2026-06-27, 2026-06-28 and 2026-06-29. No fix was recog" in unfixed.text
    fixed = recurring(relation(sightings=(*sightings(), match())))
    assert f"The fix recorded in billing on 2026-05-31: “{FIX}”" in fixed.text
    assert fixed.evidence[0].is_fix


@pytest.mark.parametrize(
    ("group", "recurs"),
    [
        (sightings(projects="aaa"), False),
        (sightings(projects=("a", "global", None)), False),
        (sightings(projects="aaa", days=(22, 5, 1)), True),
        (tuple(replace(each, occasion="one") for each in sightings()), False),
        (sightings(kind="fact"), True),
        (sightings("The request timeout is 30 seconds and errors are logged.", "fact"), False),
        (sightings("Always retry uploads that fail.", "preference"), False),
        (sightings("Add support for dark mode"), False),
    ],
)
def test_only_a_problem_that_spans_projects_or_weeks_recurs(group, recurs):
    assert bool(recurring(relation(sightings=group))) == recurs


def test_merging_is_stable_and_keeps_the_first_the_fix_and_the_newest():
    history = seen(PROBLEM, PROBLEM, FIX, *[PROBLEM] * 40)
    merged = merge_sightings(history[:3], history[::-1])
    assert list(merged) == [history[0], history[2], *history[2 - insights.MAX_SIGHTINGS :]]
    assert merge_sightings(merged, history) == merged
    assert "at least 20 times" in restate("recurring", None, merged)


def test_an_occasion_that_gains_a_fix_is_updated_in_place():
    known = seen(PROBLEM, PROBLEM, PROBLEM)
    fix = replace(evidence_of(match(days=1)), occasion=known[2].occasion)
    assert merge_sightings(known, [fix]) == (*known[:2], fix)


def test_sightings_continue_an_insight_but_a_chain_does_not():
    a, b, c, d, e = seen(
        PROBLEM, "Export is slow", "Slow report query", "Report query crashes", "Chart crashes"
    )
    assert same_problem([a, b, c], [b, c, d])
    assert not same_problem([a, b, c, d], [c, d, e])
    assert not same_problem([a, b, c], [c, d, e])
    assert same_problem(seen(*[PROBLEM] * 3), seen(*[PROBLEM] * 3))


def test_importing_loads_no_heavy_module():
    code = "import sys, rumen.prose.questions, rumen.run.judging; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "scipy", "anthropic", "openai"} & set(loaded.split())
