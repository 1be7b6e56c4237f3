import pytest

from rumen.prose.statements import statements


@pytest.mark.parametrize(
    ("sentence", "is_problem"),
    [
        ("The importer crashes on an empty sheet.", True),
        ("The root cause is a cursor that outlives its transaction.", True),
        ("The totals are wrong after a refund.", True),
        ("Der Import schlägt bei leeren Tabellen fehl.", True),
        ("All 40 tests pass with no errors.", False),
        ("The build succeeds with 0 errors (the 58 nullable warnings are pre-existing).", False),
        ("Only the usual deprecation warnings remain.", False),
        ("Lint is clean apart from an unused import warning.", False),
        ("Tests run: 40, Failures: 0, Errors: 0.", False),
        ("The untracked files aren't part of this change.", False),
        ("The pre-existing pull test fails without its URL.", True),
        ("The build passes, but the importer crashes after 3 warnings.", True),
        ("React warns about every key in the list.", True),
        ("Let me check the logs for errors.", False),
        ("Added error handling to the importer.", False),
        ("The helper lives in `errors.ts` beside the router.", False),
        ("The journal exists for crash recovery.", False),
    ],
)
def test_what_states_a_problem(sentence, is_problem):
    assert [one.text for one in statements(f"[assistant] {sentence}")] == [sentence] * is_problem


@pytest.mark.parametrize(("first", "second", "third"), [("-", "-", "-"), ("1.", "2.", "3.")])
def test_the_items_of_a_list_that_lost_its_line_breaks_stay_apart(first, second, third):
    message = f"[assistant] Found: {first} Names are tidy {second} The importer crashes {third} Docs are fine"
    assert [one.text for one in statements(message)] == ["The importer crashes"]
