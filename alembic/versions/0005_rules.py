"""Keep a rule as data on its question, and remember which folder is which project."""

from alembic import op

revision = "0005"
down_revision = "0004"

COLUMNS = """
ALTER TABLE rumen_questions
    ADD rule jsonb CONSTRAINT rumen_questions_rule CHECK (
        rule IS NULL OR (kind = 'make_rule' AND rule ->> 'state' IN ('proposed', 'accepted', 'rejected'))),
    -- No job finds a rule that the user adds.
    ALTER job_id DROP NOT NULL;

ALTER TABLE rumen_jobs ADD places jsonb;
CREATE INDEX rumen_jobs_places ON rumen_jobs (started_at) WHERE places IS NOT NULL
"""

# What counted as a yes and as a no when these answers were given.
YES = r"'^\W*(y|yes|yeah|yep|ok|okay|sure|done|added|accept(ed)?|agreed|do it|add it|please do)\M'"
NO = r"'^\W*(n|no|nope|nah|never|not|don.?t|do not)\M'"

# A snag's line stood between its question's outer quotes. Dismissing the snag took its rule away.
FROM_SNAGS = f"""
WITH offers AS (
    SELECT q.id, q.answer, i.signatures, i.snag, i.dismissed_at,
           coalesce(substring(q.question FROM '“(.*)”'), '') AS line,
           CASE WHEN i.snag #>> '{{remedy,portable}}' = 'false' THEN i.snag #> '{{remedy,projects}}'
                WHEN cardinality(i.projects) > 0 THEN to_jsonb(i.projects)
                ELSE to_jsonb(q.projects) END AS projects
    FROM rumen_questions q JOIN rumen_insights i ON i.id = q.insight_id
    WHERE q.kind = 'make_rule' AND i.signatures <> '{{}}'
)
UPDATE rumen_questions q SET
    rule = jsonb_strip_nulls(jsonb_build_object(
        'line', line, 'kind', 'snag', 'author', 'rumen', 'projects', offers.projects, 'keys', signatures,
        'sessions', snag -> 'sessions_hit', 'last_seen', snag -> 'last_hit',
        'decided_at', CASE WHEN q.answer ~* {YES} OR q.answer ~* {NO} THEN answered_at END,
        'state', CASE WHEN q.answer ~* {NO} OR (q.answer ~* {YES} AND dismissed_at IS NOT NULL)
                           THEN 'rejected'
                      WHEN q.answer ~* {YES} AND line <> '' THEN 'accepted'
                      ELSE 'proposed' END)),
    -- Any other answer decided nothing.
    state = CASE WHEN q.state = 'answered' AND q.answer !~* {YES} AND q.answer !~* {NO}
                 THEN CASE WHEN line = '' THEN 'retracted' ELSE 'open' END ELSE q.state END
FROM offers WHERE offers.id = q.id
"""

# A yes to a problem from prose made its newest fix a rule. That rule now gets a row of its own.
FROM_PROSE = f"""
INSERT INTO rumen_questions (job_id, kind, state, question, answer, asked_at, answered_at, evidence,
                             projects, rule)
SELECT q.job_id, 'make_rule', 'answered', 'Rumen asks: make this a rule: “' || line || '”?', 'yes',
       q.asked_at, q.answered_at, '[]', i.projects, jsonb_build_object(
           'line', line, 'kind', 'snag', 'author', 'user', 'state', 'accepted', 'projects', i.projects,
           'decided_at', q.answered_at)
FROM rumen_questions q JOIN rumen_insights i ON i.id = q.insight_id,
LATERAL (
    SELECT translate(regexp_replace(item ->> 'quote', '\\s+', ' ', 'g'), '“”', '""') AS fix
    FROM jsonb_array_elements(q.evidence) item WHERE item ->> 'is_fix' = 'true'
    ORDER BY item ->> 'date' DESC LIMIT 1
) newest,
LATERAL (
    SELECT 'A problem that keeps coming back was fixed this way: '
           || CASE WHEN fix LIKE '%``%' THEN '``` ' || fix || ' ```'
                   WHEN fix LIKE '%`%' THEN '`` ' || fix || ' ``' ELSE '`' || fix || '`' END AS line
) worded
WHERE q.kind = 'make_rule' AND q.answer ~* {YES} AND i.signatures = '{{}}' AND i.state IN ('open', 'useful')
"""


def upgrade() -> None:
    for script in (COLUMNS, FROM_SNAGS, FROM_PROSE):
        op.execute(script)
