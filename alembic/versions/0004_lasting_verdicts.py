"""Let a verdict outlast a retraction, and a session have judged insights beside its open one."""

from alembic import op

revision = "0004"
down_revision = "0003"

LASTING = """
ALTER TABLE rumen_insights
    ADD verdict text CONSTRAINT rumen_insights_verdict CHECK (verdict IN ('useful', 'dismissed')),
    ADD forgotten_at timestamptz,
    ADD trace jsonb;
ALTER TABLE rumen_questions ADD trace jsonb;

UPDATE rumen_insights SET verdict = CASE WHEN state = 'useful' THEN 'useful' ELSE 'dismissed' END
WHERE state IN ('useful', 'dismissed') OR dismissed_at IS NOT NULL;

DROP INDEX rumen_insights_one_a_session;
CREATE UNIQUE INDEX rumen_insights_one_open_a_session ON rumen_insights (session_id)
    WHERE kind = 'prior_art' AND state = 'open';
CREATE INDEX rumen_insights_session ON rumen_insights (session_id)
"""


def upgrade() -> None:
    op.execute(LASTING)
