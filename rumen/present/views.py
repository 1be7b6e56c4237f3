"""What JSON shows of each value. Other programs rely on these keys, whatever the values' own fields are."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from rumen.ledger.stored_rows import Row
from rumen.model.evidence import Evidence
from rumen.model.rules import Backtest, Rule
from rumen.model.snags import Snag
from rumen.present.items import Brief

View = dict[str, Any]


def as_json(value: object) -> Any:
    """Plain dicts, lists, strings and numbers."""
    return to_jsonable_python(_view(value))


def _view(value: object) -> object:
    match value:
        case Row():
            return _insight(value) if value.is_insight else _question(value)
        case Rule():
            return _rule(value)
        case Evidence():
            return _evidence(value)
        case Brief():
            return _view(_brief(value))
        case Mapping():
            return {key: _view(item) for key, item in value.items()}
        case list() | tuple():
            return [_view(item) for item in value]
    return value


def fields(value: object, *names: str) -> View:
    return {name: getattr(value, name) for name in names}


def _row(row: Row) -> View:
    subject = row.subject and fields(row.subject, "session_id", "quote", "project", "date", "source", "place")
    return {
        **fields(row, "id", "job_id", "kind", "created_at", "projects", "session_id", "source_memory_ids"),
        "state": row.shown_state,
        "subject": subject,
        "evidence": [_evidence(item) for item in row.evidence],
    }


def _insight(row: Row) -> View:
    return {
        **_row(row),
        "insight_text": row.text,
        **fields(row, "summary", "confidence", "similarity", "fingerprint", "updated_at"),
        **fields(row, "acted_upon", "verdict", "dismiss_reason", "forgotten_at"),
        "answers": [fields(one, "question_id", "question", "answer", "answered_at") for one in row.answers],
        "snag": row.snag and _snag(row.snag),
    }


def _question(row: Row) -> View:
    return {
        **_row(row),
        "question": row.text,
        **fields(row, "context", "insight_id", "asked_at", "answered_at", "answer"),
    }


def _evidence(item: Evidence) -> View:
    return {
        **fields(item, "memory_id", "quote", "project", "date", "source", "source_type", "place"),
        **fields(item, "content_hash", "occasion", "similarity", "signals", "shared_words"),
        **fields(item, "is_fix", "typed", "neighbour"),
        **fields(item, "command", "remedy", "turns", "file", "line", "resume"),
        **fields(item, "sessions_hit", "times_worked"),
    }


def _snag(snag: Snag) -> View:
    return {
        **fields(snag, "error", "command", "sessions_hit", "sessions", "last_hit", "came_next"),
        "remedy": snag.remedy and fields(snag.remedy, "command", "times"),
    }


def _rule(rule: Rule) -> View:
    counts = (
        "accepted_at",
        "hit_before",
        "sessions_before",
        "hit_since",
        "sessions_since",
        "sessions_unread",
        "failed_as_advised",
        "applied_since",
        "broken_since",
    )
    return {
        **fields(rule, "id", "line", "state", "accepted", "decided_at", "kind", "author"),
        **fields(rule, "projects", "everywhere", "sessions", "first_seen", "last_seen", "quiet"),
        **fields(rule, "cautions", "insight_id", "replaces", "file", "check", "enforced"),
        "backtest": rule.backtest and _backtest(rule.backtest),
        "evidence": [
            {
                "session_id": item.memory_id,
                **fields(item, "quote", "date", "project", "typed", "command", "remedy"),
            }
            for item in rule.evidence
        ],
        "effect": rule.effect and fields(rule.effect, *counts),
    }


def _backtest(backtest: Backtest) -> View:
    stops = [fields(stop, "session_id", "at", "borne_out") for stop in backtest.stops]
    return {**fields(backtest, "sessions", "recommended"), "stops": stops}


def _brief(brief: Brief) -> View:
    shown = [(item.insight.id, item) for item in brief.items if item.insight]
    return {
        **fields(brief, "generated_at", "project", "since", "last_run_at", "warnings", "flows", "elsewhere"),
        **fields(
            brief, "insights", "proposals", "questions", "rules_in_force", "rule_tokens", "working_rules"
        ),
        "more": brief.more("insight"),
        "more_proposals": brief.more("proposal"),
        "decided_rules": [item.rule for _, item in shown if item.rule and item.rule.state != "proposed"],
        "same_linter": {id_: item.same_linter for id_, item in shown if item.same_linter},
        "same_remedy": {id_: item.same_remedy for id_, item in shown if item.same_remedy},
    }
