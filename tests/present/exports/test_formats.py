"""Each format against its tool's rules, restated here."""

import hashlib
import json
import re
from uuid import UUID

import pytest
import yaml

from rumen.present.exports.export import FORMATS, export
from rumen.present.exports.siblings import grounds, retrieval_result, title
from rumen.privacy.own_text import strip_own_text
from rumen.sources.siblings.astramem import parse
from rumen.sources.siblings.memcommit import memory_id
from tests.present.exports.rows import HOSTILE, INSIGHTS, LIVE, QUESTIONS, evidence, insight, snag
from tests.sources.samples import memcommit_id


def exported(name, path):
    export(name, path, INSIGHTS, QUESTIONS)
    return path.read_text()


def test_atoms_carry_their_provenance_and_sources(tmp_path):
    atoms = [json.loads(line) for line in exported("astramem", tmp_path / "a.jsonl").splitlines()]
    assert atoms == json.loads(exported("astramem", tmp_path / "a.json"))
    assert atoms == json.loads(exported("astramem", tmp_path / "a.json"))  # it knows its own array again
    for atom, row in zip(atoms, LIVE, strict=True):
        assert (parse(atom).id, atom["schema"], atom["valid_to"]) == (row.id, "astramem/atom@2", None)
        assert atom["derived_from"] == list(map(str, row.source_memory_ids))
        assert atom["content_hash"] == hashlib.sha256(atom["text"].encode()).hexdigest()
        assert atom["provenance"]["tool"] == "rumen"
        assert row.evidence[0].quote in atom["evidence"]
    assert strip_own_text(atoms[0]["evidence"]).strip() == ""


def test_a_retrieval_result_uses_the_oldest_types_and_its_signals_add_up():
    found = [evidence(1, "A fix."), evidence(2, "Talk.", source_type="session_summary", signals={})]
    result = retrieval_result("pool", found)
    assert (result["schema"], result["query"]) == ("astramem-retrieval-result@1", {"text": "pool"})
    assert [hit["type"] for hit in result["hits"]] == ["lesson", "note"]
    for hit in result["hits"]:
        assert hit.keys() == {"id", "type", "text", "score", "explanation"}
        total = sum(signal["final"] for signal in hit["explanation"]["signals"].values())
        assert hit["score"] == hit["explanation"]["final"] == pytest.approx(total)


def test_cards_meet_the_validators_rules(tmp_path):
    export("aicx", tmp_path, INSIGHTS, QUESTIONS)
    cards = list(tmp_path.rglob("*.md"))
    assert len(cards) == 3
    for card in cards:
        data, sidecar = card.read_bytes(), json.loads(card.with_suffix(".meta.json").read_text())
        text = data.decode()
        header = re.match(r"---\n(.*?)\n---\n", text, re.DOTALL)[1]
        assert "schema: card.v2" in header.split("\n")
        assert not re.search(r"\$\{|\{\{", header)
        assert yaml.safe_load(header)["project"] == sidecar["project"]
        assert sidecar["content_sha256"] == hashlib.sha256(data).hexdigest()
        assert text.count("[signals]") == text.count("[/signals]") == len(sidecar["signals"]) == 1
        assert ("[signals]\nOutcome:\n" in text, sidecar["signals"][0]["kind"]) == (True, "outcome")
        assert re.findall(r"^\[\d\d:\d\d:\d\d\] (\w+):", text, re.MULTILINE) == ["assistant"] * 3
        honesty = [sidecar[name] for name in ("claim_scope", "freshness_contract", "verification_state")]
        assert honesty == ["session_close", "historical", "not_verified_by_aicx"]
        assert (sidecar["schema_version"], sidecar["date"]) == (2, "2026-03-04")
        assert sidecar["source"]["path"].strip()
        name = f"2026_0304_rumen_{sidecar['session_id']}_001.md"
        assert card == tmp_path / "store" / sidecar["project"] / "2026_0304" / "reports" / "rumen" / name


def test_memcommit_ids_match_a_known_one():
    memory = {"kind": "knowledge", "key": "a/b", "body": {"text": "é"}, "source": "rumen", "scope": "shared"}
    assert memory_id(memory | {"derived_from": [], "importance": 0.5}) == "m:487a7fddc3472af4"


def test_the_log_would_verify_and_obeys_its_own_schema(tmp_path):
    transactions = [json.loads(line) for line in exported("memcommit", tmp_path / "l.jsonl").split("\n")[:-1]]
    records = [record for transaction in transactions for record in transaction]
    assert [record["lsn"] for record in records] == list(range(1, len(records) + 1))
    assert [{record["txn"] for record in each} for each in transactions] == [{1}, {2}, {3}, {4}]
    schema, *memories = (record["memory"] for record in records)
    assert (schema["kind"], schema["key"], schema["source"]) == (
        "schema",
        schema["body"]["name"],
        "memcommit",
    )
    declared = {kind["name"]: kind for kind in schema["body"]["kinds"]}
    assert (
        declared["rumen_prior_art"]["requires"]
        == declared["rumen_recurring"]["requires"]
        == ["rumen_evidence"]
    )
    for record in records:
        assert (record["op"], record["agent"]) == ("put", record["memory"]["source"])
        assert record["memory"]["id"] == memcommit_id(record["memory"])
    kinds = {}
    for memory in memories:
        rules = declared[memory["kind"]]
        parents = {kinds[ref] for ref in memory["derived_from"] if ref.startswith("m:")}
        assert parents >= set(rules.get("requires", ()))
        assert memory["body"].keys() >= set(rules.get("body", {}).get("required", ()))
        assert memory["id"] not in kinds
        kinds[memory["id"]] = memory["kind"]
    notes = [memory for memory in memories if memory["kind"] == "knowledge"]
    assert [note["key"] for note in notes] == [f"rumen/{row.kind}/{row.id}" for row in LIVE]
    assert all(note["body"]["path"] == note["key"] for note in notes)


def test_json_lines_hold_every_field(tmp_path):
    rows = [json.loads(line) for line in exported("jsonl", tmp_path / "all.jsonl").splitlines()]
    assert [row["schema"] for row in rows] == ["rumen/insight@1"] * 6 + ["rumen/question@1"]
    assert [row["state"] for row in rows] == [row.state for row in (*INSIGHTS, *QUESTIONS)]
    assert rows[1]["evidence"][0]["quote"] == rows[-1]["context"] == HOSTILE
    assert rows[0]["evidence"][0]["signals"]["words"] == {"raw": 0.5, "weight": 2.0, "final": 0.6}
    assert (rows[0]["created_at"], rows[0]["answers"][0]["answer"]) == ("2026-03-04T09:15:00Z", "It did.")


def test_markdown_holds_everything_as_text(tmp_path):
    text = exported("markdown", tmp_path / "all.md")
    assert all(str(row.id) in text for row in (*INSIGHTS, *QUESTIONS))
    assert all(part in text for part in ("Unrelated.", "It did.", "The worker dies."))
    assert len(re.findall(r"^#", text, re.MULTILINE)) == 3 + 7
    assert not re.search(r"(?<!\\)(<img|\[a\])|^---", text, re.MULTILINE)
    assert "Close the session." not in strip_own_text(text)


@pytest.mark.parametrize("name", FORMATS)
def test_a_snag_goes_out_with_its_command_and_its_remedy_as_history(name, tmp_path):
    export(name, tmp_path / "out.jsonl", [snag(1)], [])
    text = "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert all(part in text for part in ("pytest: command not found", "pytest -q", "uv run pytest"))
    assert name == "jsonl" or "history, not advice" in text


def test_a_hostile_remedy_stays_text_and_rumens_own(tmp_path):
    row = snag(1, remedy=f"echo “a” {HOSTILE}")
    export("aicx", tmp_path, [row], [])
    (text,) = (card.read_text() for card in tmp_path.rglob("*.md"))
    assert text.count("[/signals]") == 1
    assert re.findall(r"^\[\d\d:\d\d:\d\d\] (\w+):", text, re.MULTILINE) == ["assistant"] * 5
    assert [strip_own_text(part).strip(" .") for part in (title(row), *grounds(row))] == [""] * 5


def test_a_notes_title_names_its_problem(tmp_path):
    export("memcommit", tmp_path / "l.jsonl", [LIVE[0], LIVE[2], snag(7)], [])
    notes = [json.loads(line)[-1]["memory"] for line in (tmp_path / "l.jsonl").read_text().splitlines()[1:]]
    assert [note["body"]["title"] for note in notes] == [
        "Rumen recalls: “The worker dies.”",
        "Rumen noticed: “It recurs.”",
        "Rumen noticed: “pytest: command not found”",
    ]


def test_a_dismissed_snag_holds_back_its_error_but_not_its_sessions_other_problems(tmp_path):
    dismissed = snag(1, state="dismissed")
    other = insight(2, "Close the session.", session_id=dismissed.evidence[0].memory_id)
    export(
        "astramem", tmp_path / "a.json", [dismissed, other, insight(3, "x", evidence=dismissed.evidence)], []
    )
    assert [UUID(atom["id"]) for atom in json.loads((tmp_path / "a.json").read_text())] == [other.id]
