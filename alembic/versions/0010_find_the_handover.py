"""Let a run find the one job that holds the handover, without reading every job."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.execute("CREATE INDEX rumen_jobs_handover ON rumen_jobs (started_at) WHERE handover IS NOT NULL")
