"""The only tables that the ledger knows. Their constraints and indexes are in the migrations."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Integer,
    MetaData,
    Numeric,
    Table,
    Text,
    Uuid,
    func,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

REVISION = "0012"  # the newest migration, known here so that a run need not import Alembic
VERSION_TABLE = "rumen_alembic_version"

metadata = MetaData()
_Time = DateTime(timezone=True)
_Json = JSONB(none_as_null=True)

jobs = Table(
    "rumen_jobs",
    metadata,
    Column("id", Uuid, primary_key=True),
    Column("triggered_by", Text),
    Column("status", Text),
    Column("sessions_processed", Integer),
    Column("insights_generated", Integer),
    Column("questions_generated", Integer),
    Column("error_message", Text),
    Column("source_session_ids", ARRAY(Uuid)),
    Column("started_at", _Time),
    Column("completed_at", _Time),
    Column("run_id", Uuid),
    Column("version", Text),  # NULL on the TypeScript Rumen's jobs
    Column("lease_expires_at", _Time),
    Column("sessions", _Json),  # by session id: its text's hash, its end and its outcome
    Column("report", _Json),
    Column("llm_tokens", BigInteger),
    Column("delivery", Text),  # whether the webhook got what this job found
    Column("places", _Json),  # the known repositories. One job at a time holds it
    Column("handover", _Json),  # what the last run left for the next. One job at a time holds it
    Column("learning", _Json),  # by a hash of the project: why its call to learn failed, or ""
    Column("judgments", _Json),  # by a hash of a session and a memory: what the optional model said. No text
)

insights = Table(
    "rumen_insights",
    metadata,
    Column("id", Uuid, primary_key=True),
    Column("job_id", Uuid),
    Column("source_memory_ids", ARRAY(Uuid)),
    Column("projects", ARRAY(Text)),
    Column("insight_text", Text),
    Column("confidence", Numeric(asdecimal=False)),
    Column("acted_upon", Boolean),
    Column("created_at", _Time),
    Column("kind", Text),
    Column("state", Text),
    Column("fingerprint", Text),
    Column("session_id", Uuid),
    Column("subject", _Json),
    Column("evidence", _Json),
    Column("similarity", Numeric(asdecimal=False)),  # the score, which `confidence` loses on dismissal
    Column("backfilled", Boolean),  # `acted_upon` was set by a backfill, not by the user
    Column("dismissed_at", _Time),
    Column("dismissed_memory_ids", ARRAY(Uuid)),  # outlasts the evidence, so a dismissal does too
    Column("dismiss_reason", Text),
    Column("updated_at", _Time),
    Column("summary", Text),  # the optional model's sentence
    Column("snag", _Json),  # set on a recurring insight that rests on failed commands
    Column("snag_history", _Json),  # every session that hit it, which outlasts their transcripts
    Column("signatures", ARRAY(Text)),  # hashes of its error lines, so a verdict outlasts their text
    Column("verdict", Text),  # what the user said, which `state` hides while the row is retracted
    Column("forgotten_at", _Time),  # the user erased it, so it never comes back
    Column("trace", _Json),  # ids and hashes by which it is recognised and brought back. No text
)

questions = Table(
    "rumen_questions",
    metadata,
    Column("id", Uuid, primary_key=True),
    Column("job_id", Uuid),
    Column("session_id", Uuid),
    Column("question", Text),
    Column("context", Text),
    Column("asked_at", _Time),
    Column("answered_at", _Time),
    Column("answer", Text),
    Column("created_at", _Time),
    Column("kind", Text),
    Column("state", Text),
    Column("fingerprint", Text),
    Column("insight_id", Uuid),
    Column("source_memory_ids", ARRAY(Uuid)),
    Column("projects", ARRAY(Text)),
    Column("subject", _Json),
    Column("evidence", _Json),
    Column("trace", _Json),
    Column("forgotten_at", _Time),
    Column("rule", _Json),  # set where the question is a rule: its line, state and scope
)

# These rest on failed commands. Every run works them out afresh, so their quotes need no check.
FROM_FAILURES = func.cardinality(insights.c.signatures) > 0
LESSON = "lesson"  # how the fingerprint starts of an insight that only shows a proposed rule to TermDeck
IS_LESSON = func.starts_with(func.coalesce(insights.c.fingerprint, ""), LESSON, type_=Boolean)
IS_RULE = questions.c.rule.is_not(None)
