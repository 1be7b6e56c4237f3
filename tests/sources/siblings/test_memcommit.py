import pytest

from tests.sources.samples import Log, ago
from tests.sources.stores import opened, sessions, texts


@pytest.fixture(params=["log.jsonl", "log.sqlite"])
def write(request, tmp_path):
    return lambda log, folder="a": f"memcommit:{log.write(tmp_path / folder / request.param)}"


def test_the_log_is_replayed(write):
    log = Log()
    log.apply("move", log.note("a", "Moved.", ago(9)), tier="long")
    log.apply("restore", log.apply("stale", log.note("b", "Restored\u2028again.", ago(8))))
    log.apply("move", log.apply("stale", log.note("c", "Stale.", ago(7))), tier="long")
    log.apply("retract", log.note("d", "Retracted.", ago(6)))
    log.apply("move", log.note("e", "Archived.", ago(5)), tier="archive")
    log.note("f", "Restricted.", ago(4), scope="coder")
    log.put("receipt", "g", {"text": "Bookkeeping."}, ago(3))
    log.put("finding", "h", {"db": {"password": "hunter2"}, "text": "Custom."}, ago(2))
    assert texts(write(log)) == (["Custom.\npassword: hunter2", "Restored\u2028again.", "Moved."], [])


def test_compaction_changes_no_id(write):
    log = Log()
    log.apply("retract", log.note("a", "Purged.", ago(9)))
    log.note("b", "Kept.", ago(8))
    log.trace("run", ago(7), ("user", "Hello."))
    with opened(write(log)) as store:
        before = [(m.id, m.session_key, m.created_at) for m in store.memories(10)]
    del log.records[:2]
    with opened(write(log, "compacted")) as store:
        assert [(m.id, m.session_key, m.created_at) for m in store.memories(10)] == before
    assert len(before) == 2


def test_a_trace_is_its_summary_or_else_its_steps(write):
    log = Log()
    trace = log.trace("one", ago(9), ("user", "Deploy it."))
    log.put("error", "e", {"trace": trace["id"], "error": "the disk is full again"}, ago(8), tier="archive")
    log.put("thought", "t", {"trace": trace["id"], "text": "Hmm."}, ago(8))
    summarised = log.trace("two", ago(5), ("user", "Long talk."))
    log.put("summary", "s", {"trace": summarised["id"], "task": "session", "content": "In short."}, ago(4))
    log.put("summary", "m", {"merged": 2, "content": "Of many runs."}, ago(3))
    log.trace("three", ago(2), ("user", "Restricted."), scope="coder/notes")
    spec = write(log)
    first, second = sessions(spec)
    assert first.text.split("\n")[2:] == ["[user] Deploy it.", "[tool] the disk is full again"]
    assert (first.ref.start, first.ref.end, second.text) == (ago(9), ago(8), "In short.")
    with opened(spec) as store:
        assert [(m.source_type, m.session_key) for m in store.memories(10)] == [
            ("consolidation_summary", None),
            ("session_summary", second.ref.key),
            ("session_summary", first.ref.key),
        ]


def test_equal_traces_in_two_logs_are_two_sessions(write):
    keys = set()
    for days in (1, 2):
        log = Log()
        log.trace("run-1", ago(days), ("user", "Hello."))
        keys.add(sessions(write(log, str(days)))[0].ref.key)
    assert len(keys) == 2


def test_a_revised_decision_is_a_replacement(write):
    log = Log()
    old = log.put("decision", "api", {"text": "Use REST."}, ago(9))
    log.put("decision", "api", {"text": "Use gRPC."}, ago(5))
    log.apply("stale", old)
    with opened(write(log)) as store:
        assert [(p.old.content, p.new.content) for p in store.replacements()] == [("Use REST.", "Use gRPC.")]


def test_a_wrong_id_is_reported(write):
    log = Log()
    log.note("a", "Original.", ago(1))["body"]["text"] = "Edited."
    found, (problem,) = texts(write(log))
    assert found == ["Edited."]
    assert "lsn 1: the id does not match" in problem


def test_the_default_summary_leaves_the_messages_standing(write):
    log = Log()
    trace = log.trace("run", ago(9), ("user", "The pool times out."), ("assistant", "Fixed it by closing."))
    with opened(write(log)) as store:
        before = list(store.memories(10))
    for record in log.records[1:]:
        log.apply("move", record["memory"], tier="archive")
    outline = {"trace": trace["id"], "task": "session", "status": "ok", "tools": [], "steps": {"message": 2}}
    log.put("summary", "run", outline | {"results": ["Deployed."], "errors": []}, ago(1))
    with opened(write(log, "compacted")) as store:
        assert [(m.id, m.content) for m in store.memories(10)] == [(m.id, m.content) for m in before]
    del log.records[1:-1]
    assert texts(write(log, "purged")) == (["Deployed."], [])


def test_a_conversation_opens_with_its_first_message_and_a_crash_is_its_failure(write):
    log = Log()
    trace = log.trace("run", ago(9), ("user", "Import the orders."), inputs={"user": "alice"})
    end = {"trace": trace["id"], "status": "error", "error": "KeyError('the column sku is missing')"}
    log.put("trace_end", "end", end, ago(8))
    assert sessions(write(log))[0].text.split("\n")[2:] == [
        "[user] Import the orders.",
        "[tool] KeyError: the column sku is missing",
    ]


def test_a_title_counts_only_if_it_is_not_the_start_of_the_text(write):
    log, text = Log(), "# " + "The pool times out. " * 8
    log.put("knowledge", "a", {"title": text[2:101].rstrip() + "…", "text": text}, ago(1))
    log.put("knowledge", "b", {"title": "Pool timeout", "text": "Close it."}, ago(2))
    assert texts(write(log)) == ([text, "Pool timeout\nClose it."], [])


def test_an_update_does_not_keep_the_old_first_line_as_its_title(write):
    log, old, new = Log(), "Staging is on the old server.", "Staging has moved to the new server."
    first = log.put("knowledge", "staging", {"title": old, "text": old}, ago(2))
    log.put("knowledge", "staging", {"title": old, "text": new}, ago(1))
    log.apply("stale", first)
    assert texts(write(log))[0] == [new]


def test_a_crash_that_repeats_is_a_snag_even_under_a_written_summary(db, tmp_path):
    log = Log()
    for days in (3, 2, 1):
        trace = {"trace": log.trace(f"run {days}", ago(days), ("user", f"Import batch {days}."))["id"]}
        crash = {"error": "ConnectionRefusedError('the warehouse is down')", "tool": "search"}
        log.put("error" if days == 3 else "trace_end", "end", trace | crash, ago(days))
    log.put("summary", "run 1", trace | {"content": "The import did not finish."}, ago(1))
    db.run(sources=[f"memcommit:{log.write(tmp_path / 'log.jsonl')}"], lookback="all")
    (snag,) = db.insights("recurring")
    assert "ConnectionRefusedError: the warehouse is down" in snag["insight_text"]
