"""Move what a run leaves for the next one, and its calls to learn, out of the jobs' reports."""

from alembic import op

revision = "0009"
down_revision = "0008"

COLUMNS = "ALTER TABLE rumen_jobs ADD COLUMN handover jsonb, ADD COLUMN learning jsonb"
# Without the two hashes and the scrubbing's mark, the next run merely does that work again.
HANDOVER = """
UPDATE rumen_jobs SET handover = jsonb_build_object('processed_until', report -> 'resume_from')
WHERE id = (SELECT id FROM rumen_jobs WHERE status = 'done' AND report ->> 'resume_from' IS NOT NULL
            ORDER BY started_at DESC NULLS LAST LIMIT 1)
"""
LEARNING = """
UPDATE rumen_jobs SET learning = calls.failures, report = report - calls.keys
FROM (SELECT id, jsonb_object_agg(split_part(key, ':', 2), value) AS failures, array_agg(key) AS keys
      FROM rumen_jobs, jsonb_each(report) WHERE split_part(key, ':', 1) = 'learning' GROUP BY id) calls
WHERE rumen_jobs.id = calls.id
"""


def upgrade() -> None:
    for statement in (COLUMNS, HANDOVER, LEARNING):
        op.execute(statement)
