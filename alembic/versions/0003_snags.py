"""Make room for snags: recurring insights that rest on failed commands."""

from alembic import op

revision = "0003"
down_revision = "0002"

SNAGS = """
ALTER TABLE rumen_insights
    ADD snag jsonb,
    ADD snag_history jsonb,
    ADD signatures text[] NOT NULL DEFAULT '{}'
"""


def upgrade() -> None:
    op.execute(SNAGS)
