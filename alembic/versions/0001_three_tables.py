"""Create the three tables, or adopt the TypeScript Rumen's in either of their shapes.

Every column of the TypeScript Rumen stays, and each new one is nullable or has a default, so its
INSERTs and TermDeck's queries go on working.
"""

from alembic import op

revision = "0001"
down_revision = None

SHARED_SHAPE = """
CREATE TABLE IF NOT EXISTS rumen_jobs (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    triggered_by text NOT NULL CHECK (triggered_by IN ('schedule', 'session_end', 'manual')),
    status text NOT NULL CHECK (status IN ('pending', 'running', 'done', 'failed')),
    sessions_processed int NOT NULL DEFAULT 0,
    insights_generated int NOT NULL DEFAULT 0,
    questions_generated int NOT NULL DEFAULT 0,
    started_at timestamptz NOT NULL,
    completed_at timestamptz
);
-- The TypeScript Rumen's earlier shape lacks these three.
ALTER TABLE rumen_jobs
    ADD IF NOT EXISTS error_message text,
    ADD IF NOT EXISTS source_session_ids uuid[] NOT NULL DEFAULT '{}',
    ALTER started_at SET DEFAULT now();

CREATE TABLE IF NOT EXISTS rumen_insights (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    job_id uuid NOT NULL REFERENCES rumen_jobs ON DELETE CASCADE,
    source_memory_ids uuid[] NOT NULL DEFAULT '{}',
    projects text[] NOT NULL DEFAULT '{}',
    insight_text text NOT NULL,
    confidence numeric(4, 3) NOT NULL DEFAULT 0 CHECK (confidence BETWEEN 0 AND 1),
    acted_upon boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE IF NOT EXISTS rumen_questions (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    job_id uuid NOT NULL REFERENCES rumen_jobs ON DELETE CASCADE,
    session_id uuid,
    question text NOT NULL,
    context text,
    asked_at timestamptz,
    answered_at timestamptz,
    answer text,
    created_at timestamptz NOT NULL DEFAULT now()
)
"""

ADDITIONS = """
ALTER TABLE rumen_jobs
    ADD run_id uuid,
    ADD version text,
    ADD lease_expires_at timestamptz,
    ADD sessions jsonb,
    ADD report jsonb,
    ADD llm_tokens bigint NOT NULL DEFAULT 0,
    ADD delivery text CONSTRAINT rumen_jobs_delivery CHECK (delivery IN ('pending', 'sent'));

ALTER TABLE rumen_insights
    ADD kind text CONSTRAINT rumen_insights_kind CHECK (kind IN ('prior_art', 'recurring')),
    ADD state text NOT NULL DEFAULT 'open'
        CONSTRAINT rumen_insights_state CHECK (state IN ('open', 'useful', 'dismissed', 'retracted')),
    ADD fingerprint text CONSTRAINT rumen_insights_fingerprint UNIQUE,
    ADD session_id uuid,
    ADD subject jsonb,
    ADD evidence jsonb,
    ADD similarity numeric,
    ADD backfilled boolean NOT NULL DEFAULT false,
    ADD dismissed_at timestamptz,
    ADD dismissed_memory_ids uuid[] NOT NULL DEFAULT '{}',
    ADD dismiss_reason text,
    ADD updated_at timestamptz,
    -- Prior art rests on a session and one to five memories. A recurring problem rests on three
    -- sightings; a dismissed one is kept with fewer, so that it can be recognised.
    ADD CONSTRAINT rumen_insights_rest_on_evidence CHECK (CASE
        WHEN kind IS NULL OR state = 'retracted' THEN true
        WHEN jsonb_typeof(evidence) IS DISTINCT FROM 'array' THEN false
        WHEN cardinality(source_memory_ids) NOT BETWEEN 1 AND 5 THEN false
        WHEN kind = 'prior_art' THEN session_id IS NOT NULL AND jsonb_array_length(evidence) >= 1
        ELSE jsonb_array_length(evidence) >= CASE WHEN state = 'dismissed' THEN 1 ELSE 3 END
    END);

ALTER TABLE rumen_questions
    ADD kind text CONSTRAINT rumen_questions_kind
        CHECK (kind IN ('apply_fix', 'superseded', 'left_open', 'make_rule')),
    ADD state text NOT NULL DEFAULT 'open'
        CONSTRAINT rumen_questions_state CHECK (state IN ('open', 'answered', 'dismissed', 'retracted')),
    ADD fingerprint text CONSTRAINT rumen_questions_fingerprint UNIQUE,
    ADD insight_id uuid REFERENCES rumen_insights ON DELETE SET NULL,
    ADD source_memory_ids uuid[] NOT NULL DEFAULT '{}',
    ADD projects text[] NOT NULL DEFAULT '{}',
    ADD subject jsonb,
    ADD evidence jsonb,
    -- An open question rests on memories, or on the session that left a problem open.
    ADD CONSTRAINT rumen_questions_rest_on_evidence CHECK (CASE
        WHEN kind IS NULL OR state <> 'open' THEN true
        WHEN kind = 'left_open' THEN session_id IS NOT NULL AND subject IS NOT NULL
        WHEN jsonb_typeof(evidence) IS DISTINCT FROM 'array' THEN false
        ELSE jsonb_array_length(evidence) >= 1
    END)
"""

INDEXES = """
CREATE INDEX IF NOT EXISTS idx_rumen_jobs_status ON rumen_jobs (status);
CREATE INDEX IF NOT EXISTS idx_rumen_jobs_source_session_ids ON rumen_jobs USING gin (source_session_ids);
CREATE INDEX IF NOT EXISTS idx_rumen_insights_job_id ON rumen_insights (job_id);
CREATE INDEX IF NOT EXISTS idx_rumen_questions_job_id ON rumen_questions (job_id);
CREATE INDEX rumen_jobs_newest ON rumen_jobs (started_at DESC NULLS LAST);
CREATE INDEX rumen_jobs_run ON rumen_jobs (run_id);
CREATE INDEX rumen_jobs_undelivered ON rumen_jobs (started_at) WHERE delivery = 'pending';
CREATE UNIQUE INDEX rumen_insights_one_a_session ON rumen_insights (session_id) WHERE kind = 'prior_art';
CREATE INDEX rumen_questions_insight ON rumen_questions (insight_id)
"""

# Supabase publishes the schema `public` through its REST API, and grants new tables to its web roles.
PROTECTION = """
DO $$
DECLARE
    ledger regclass;
    who text;
BEGIN
    FOREACH ledger IN ARRAY
        '{rumen_jobs, rumen_insights, rumen_questions, rumen_alembic_version}'::regclass[]
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM PUBLIC', ledger);
        FOR who IN SELECT rolname FROM pg_roles WHERE rolname IN ('anon', 'authenticated') LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %I', ledger, who);
        END LOOP;
        -- Any other role that was granted the table keeps seeing it once row security is on.
        SELECT string_agg(DISTINCT quote_ident(r.rolname), ', ') INTO who
        FROM pg_class c, aclexplode(c.relacl) grants JOIN pg_roles r ON r.oid = grants.grantee
        WHERE c.oid = ledger AND NOT c.relrowsecurity AND r.oid <> c.relowner AND NOT r.rolbypassrls;
        IF who IS NOT NULL THEN
            EXECUTE format('CREATE POLICY rumen_earlier_grants ON %s TO %s USING (true)', ledger, who);
        END IF;
        EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', ledger);
    END LOOP;
END
$$
"""


def upgrade() -> None:
    for script in (SHARED_SHAPE, ADDITIONS, INDEXES, PROTECTION):
        op.execute(script)
