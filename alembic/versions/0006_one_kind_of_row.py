"""Bring what earlier releases stored into the one shape that a run reads."""

from alembic import op

revision = "0006"
down_revision = "0005"

# The first release recorded no session's end. It had read all that was there when its job began.
SESSION_ENDS = """
UPDATE rumen_jobs SET sessions = (
    SELECT jsonb_object_agg(key, jsonb_build_object('end', started_at) || value) FROM jsonb_each(sessions))
WHERE status = 'done' AND jsonb_path_exists(sessions, '$.* ? (!exists (@.end))')
"""

# The first release knows only `state`, and may have been at work since `verdict` was added.
VERDICTS = """
UPDATE rumen_insights
SET verdict = CASE WHEN state <> 'retracted' THEN nullif(state, 'open') ELSE 'dismissed' END
WHERE CASE WHEN state <> 'retracted' THEN verdict IS DISTINCT FROM nullif(state, 'open')
           ELSE dismissed_at IS NOT NULL END
"""

FORGOTTEN = """
ALTER TABLE rumen_questions ADD forgotten_at timestamptz;
UPDATE rumen_questions SET forgotten_at = now(), trace = trace - 'forgotten'
WHERE trace ->> 'forgotten' = 'true'
"""

# A list of watched sources becomes their hashes by id.
LOST_SOURCES = """
UPDATE {table} SET trace = (trace - 'watched') || jsonb_build_object('lost', (
    SELECT coalesce(jsonb_object_agg(source ->> 'id', source -> 'text_hash'), '{{}}')
    FROM jsonb_array_elements(trace -> 'watched') source))
WHERE trace -> 'watched' IS NOT NULL
"""

# An insight that was retracted with no trace waits for its session, and keeps the memories of its dismissal.
UNTRACED = """
UPDATE rumen_insights SET trace = jsonb_build_object(
    'sessions', jsonb_build_array(session_id), 'lost', jsonb_build_object(session_id, NULL))
WHERE state = 'retracted' AND trace IS NULL AND signatures = '{}' AND session_id IS NOT NULL;

UPDATE rumen_insights SET trace = jsonb_build_object('cited', dismissed_memory_ids) || coalesce(trace, '{}')
WHERE state = 'retracted' AND dismissed_memory_ids <> '{}'
"""

# Projects were once named after their folders. The newest report says what each such name has become.
RENAMES = """
DO $$
DECLARE
    old_name text;
    new_name text;
    was text;
    becomes text;
BEGIN
    FOR old_name, new_name IN
        SELECT key, value ->> 0 FROM jsonb_each((
            SELECT report -> 'former_names' FROM rumen_jobs WHERE report -> 'former_names' IS NOT NULL
            ORDER BY started_at DESC NULLS LAST LIMIT 1))
        WHERE jsonb_array_length(value) = 1
    LOOP
        -- Inside a JSON string the quotation marks would be escaped, so this matches no quoted text.
        was := '"project": ' || to_jsonb(old_name)::text;
        becomes := '"project": ' || to_jsonb(new_name)::text;
        UPDATE rumen_insights SET
            projects = ARRAY(SELECT name FROM unnest(array_replace(projects, old_name, new_name))
                             WITH ORDINALITY AS names (name, place) GROUP BY name ORDER BY min(place)),
            subject = replace(subject::text, was, becomes)::jsonb,
            evidence = replace(evidence::text, was, becomes)::jsonb,
            snag_history = replace(snag_history::text, was, becomes)::jsonb
        WHERE old_name = ANY (projects) AND kind IS NOT NULL;
        UPDATE rumen_insights SET trace = jsonb_insert(
            trace, '{homes,0}', to_jsonb(left(encode(sha256(convert_to(new_name, 'UTF8')), 'hex'), 12)))
        WHERE trace -> 'homes' @> to_jsonb(left(encode(sha256(convert_to(old_name, 'UTF8')), 'hex'), 12));
        UPDATE rumen_questions SET
            projects = ARRAY(SELECT name FROM unnest(array_replace(projects, old_name, new_name))
                             WITH ORDINALITY AS names (name, place) GROUP BY name ORDER BY min(place)),
            subject = replace(subject::text, was, becomes)::jsonb,
            evidence = replace(evidence::text, was, becomes)::jsonb
        WHERE old_name = ANY (projects);
        UPDATE rumen_questions SET rule = jsonb_set(rule, '{projects}', (
            SELECT jsonb_agg(DISTINCT CASE WHEN name = old_name THEN new_name ELSE name END)
            FROM jsonb_array_elements_text(rule -> 'projects') name))
        WHERE rule -> 'projects' @> to_jsonb(old_name);
    END LOOP;
END
$$;

UPDATE rumen_jobs SET report = report - 'former_names'
WHERE report -> 'former_names' IS NOT NULL
"""


def upgrade() -> None:
    lost = [LOST_SOURCES.format(table=table) for table in ("rumen_insights", "rumen_questions")]
    for script in (SESSION_ENDS, VERDICTS, FORGOTTEN, *lost, UNTRACED, RENAMES):
        op.execute(script)
