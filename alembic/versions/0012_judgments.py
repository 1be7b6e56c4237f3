"""Keep what the optional model said of each pair of texts."""

from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.execute("ALTER TABLE rumen_jobs ADD COLUMN judgments jsonb")
