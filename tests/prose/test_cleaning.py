"""Words, lines and chatter, on any input."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rumen
from rumen.prose.vocabulary import Vocabulary
from rumen.text.turns import split_lines
from rumen.text.words import split_words
from tests.prose.cases import NOTES, Store, memory, transcript

PIECES = [
    "[user] ",
    "[assistant] ",
    "\n",
    " ",
    "--",
    ".",
    "_",
    "'",
    "(",
    "let me ",
    "fooBar",
    "接続",
    "ß",
    "\0",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=40).map("".join)
STORE = Store({**NOTES, "talk": transcript(NOTES["bom"])})


def terms(word):
    vocabulary = Vocabulary()

    def of(written):
        at = vocabulary[written]
        return set(vocabulary.terms[vocabulary.term_bounds[at] : vocabulary.term_bounds[at + 1]])

    return of(word), of


def test_an_identifier_counts_whole_and_in_parts():
    whole, of = terms("retryCount")
    assert whole == of("retry_count")
    assert of("retries") | of("counted") < whole


def test_a_function_word_counts_only_as_a_call():
    call, of = terms("on(")
    assert call
    assert not of("on")


def test_flags_and_dotted_names_stay_whole():
    assert split_words("Pass --no-verify to os.path.join.") == ["Pass", "--no-verify", "to", "os.path.join"]


def test_the_hooks_headers_are_not_content():
    text = "[CHECKPOINT pre_compact at=noon]\nSession with 41 messages.\n\n[user] one\ntwo"
    assert split_lines(text) == (["[user] one", "two"], True)


def test_a_kept_line_keeps_the_speaker_of_its_dropped_message():
    text = f"[assistant] Okay, let me check.\n{NOTES['bom']}"
    assert STORE.query(text).passage == f"[assistant] {NOTES['bom']}"


@settings(max_examples=150)
@given(TEXTS)
def test_any_text_is_read_and_scored(text):
    passage = STORE.scorer.analyze(text).passage
    assert all(line.split("] ")[-1] in text for line in passage.split("\n"))
    assert all(0 <= each.similarity <= 1 for each in STORE.scored(text) + STORE.scored(text, typed=True))


@settings(max_examples=50)
@given(st.lists(TEXTS, max_size=4), TEXTS)
def test_any_texts_can_be_indexed(texts, asked):
    store = Store({str(at): text for at, text in enumerate(texts)})
    assert len(store.scorer.rankings(store.query(asked))[0]) == len(texts)
    assert len(store.scored(asked)) == len(texts)


@settings(max_examples=100)
@given(TEXTS, st.integers(1, 50))
def test_the_terms_grow_no_faster_than_the_text(text, times):
    vocabulary = Vocabulary()
    numbers = [vocabulary[word] for word in split_words(f"{text} " * times)]
    once = len(split_words(f"{text} "))
    assert len(numbers) == once * times
    assert len(vocabulary.terms) <= 40 * len(text)  # one character can normalise to eighteen


@pytest.mark.parametrize(
    "unit", ["a", "a.", "aB", "a_", "-", "[user] ", "[user] fooBar\n", "接", "\n", "[CHECKPOINT "]
)
def test_a_huge_repetitive_text_takes_bounded_work(unit):
    reading = STORE.scorer.analyze(unit * (100_000 // len(unit)))
    assert len(reading.profile.terms) <= 80


@settings(max_examples=40)
@given(TEXTS)
def test_reading_other_texts_changes_no_score(other):
    asked = f"{NOTES['redis']} unheardOfWord"
    STORE.scored(other)
    expected = [each.similarity for each in Store({**NOTES, "talk": transcript(NOTES["bom"])}).scored(asked)]
    assert [each.similarity for each in STORE.scored(asked)] == expected


def test_texts_outside_the_index_meet_on_words_that_it_lacks():
    text = "The zorblax frobnicator quuxes every wibble"
    (found,) = STORE.scorer.score(STORE.query(text), [memory(f"{text} twice")])
    assert found.similarity > 0.9


def test_no_pattern_repeats_a_group_possessively():
    """Early Python 3.11, as in Debian 12, matches those wrongly. An atomic group does the same job."""
    sources = list(Path(rumen.__file__).parent.rglob("*.py"))
    assert sources
    assert [path.name for path in sources if re.search(r"(?<!\\)\)[*+?}]\+", path.read_text())] == []
