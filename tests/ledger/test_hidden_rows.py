"""No reader gets around the predicate that leaves out what a privacy setting hides."""

import re

from rumen.ledger.database import Ledger
from tests.support.cases import IMAGE, LEFT_OPEN, POOL, furnish

READERS = (
    *("brief", "insights list", "insights stats", "questions list", "jobs list", "jobs show", "doctor"),
    *("rules list --all-projects", "digest --all-projects", "related QueuePool", "refresh"),
)


def test_each_query_of_each_reader_has_the_predicate_for_each_table_that_it_reads(db, tmp_path, monkeypatch):
    furnish(db)
    for case, project in ((POOL, "client"), (IMAGE, "blog")):
        db.memory(case.memory)
        db.session(case.session + LEFT_OPEN, project)
    db.run()
    queries, without_hidden = [], Ledger.without_hidden

    def note(ledger, statement):
        statement = without_hidden(ledger, statement)
        if ledger.hidden:
            queries.append(str(statement.compile(dialect=ledger._engine.dialect)))
        return statement

    monkeypatch.setattr(Ledger, "without_hidden", note)
    shown = next(str(row["id"]) for row in db.insights() if "blog" in row["projects"])
    commands = [reader.split() for reader in READERS]
    commands += [["insights", verb, shown] for verb in ("show", "useful", "forget")]
    commands.append(["export", "--format", "jsonl", "--output", tmp_path / "export.jsonl"])
    for command in commands:
        result = db.cli(*command, env={"RUMEN_EXCLUDE_PROJECTS": "client"})
        assert result.code == 0, (command, result.err)
        assert "client" not in result.out or command == ["doctor"], command

    tables = [sorted(re.findall(r"\b(rumen_(?:insights|questions))\b(?!\.)", query)) for query in queries]
    assert tables == [sorted(re.findall(r"(\w+)\.id != ALL", query)) for query in queries]
    assert {"rumen_insights", "rumen_questions"} == {table for some in tables for table in some}
