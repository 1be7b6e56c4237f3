"""Give the optional model's sentence a column of its own, and fill it for the rows that have one."""

from alembic import op

revision = "0002"
down_revision = "0001"

# A model's text was an opener, its sentence, and a citation in words that no other text used.
SUMMARY = """
ALTER TABLE rumen_insights ADD summary text;

UPDATE rumen_insights
SET summary = (regexp_match(
    insight_text,
    '^Rumen (recalls|noticed): ([^“”]+) (Recorded|Seen (at least )?[0-9]+ times, once)'
    ' (in [^“”]+ )?on [0-9-]{10}: “[^“”]*”$'
))[2]
WHERE kind IS NOT NULL AND insight_text ~ ' (Recorded|times, once) '
"""


def upgrade() -> None:
    op.execute(SUMMARY)
