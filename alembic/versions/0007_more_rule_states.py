"""Let a rule give way to a rewording, and let Rumen watch a line that the user wrote."""

from alembic import op

revision = "0007"
down_revision = "0006"

STATES = """
ALTER TABLE rumen_questions DROP CONSTRAINT rumen_questions_rule,
    ADD CONSTRAINT rumen_questions_rule CHECK (rule IS NULL OR (
        kind = 'make_rule' AND rule ->> 'state' IN ('proposed', 'accepted', 'rejected', 'replaced', 'own')))
"""


def upgrade() -> None:
    op.execute(STATES)
