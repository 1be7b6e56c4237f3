"""Keep of a stored failure only what was seen: the calls that came next, and the steps before its retry."""

from alembic import op

revision = "0008"
down_revision = "0007"

# An early release may have stored the credential that followed a refused login. So after such an error
# only steps of plain words are kept, and no other call.
HISTORIES = r"""
UPDATE rumen_insights SET snag_history = jsonb_set(snag_history, '{hits}', (
    SELECT jsonb_agg(jsonb_set(hit, '{failure}', (
        old - '{attempts,turns,next_calls,in_vain,routine,clear,edited,exact,place}'::text[]
    ) || jsonb_strip_nulls(jsonb_build_object(
        'kind', CASE old ->> 'kind'
            WHEN 'guess' THEN 'output' WHEN 'unnamed' THEN 'unsure' ELSE old ->> 'kind' END,
        'error', coalesce(old ->> 'error', ''),
        'narrow', old -> 'exact',
        'position', old -> 'place',
        'steps', ran.steps,
        'following', later.calls,
        'ending', CASE
            WHEN ran.steps IS NOT NULL THEN 'remedy'
            WHEN old -> 'edited' = 'true' THEN 'edited'
            WHEN old ->> 'ending' = 'remedy' THEN 'unknown'
            ELSE old ->> 'ending' END
    ))) ORDER BY number)
    FROM jsonb_array_elements(snag_history -> 'hits') WITH ORDINALITY AS hits (hit, number),
    LATERAL (SELECT hit -> 'failure' AS old) AS failure,
    LATERAL (SELECT coalesce(old ->> 'error', '') ~* (
        '\m40[137]\M|auth|forbidden|credential|passw|log.?in|sign.?in|access|token|secret|\mkey\M'
        || '|zugriff|anmeld|accès|acceso|autentica|senha|contraseña|доступ|парол|认证|認証|密码|인증'
    ) AS refused) AS login,
    LATERAL (
        SELECT jsonb_agg(attempt -> 'command' ORDER BY place) AS steps
        FROM jsonb_array_elements(old -> 'attempts') WITH ORDINALITY AS attempts (attempt, place)
        WHERE old #>> '{attempts,-1,how}' = 'ran' AND old -> 'edited' IS DISTINCT FROM 'true'
            AND (NOT refused OR replace(attempt ->> 'command', '[redacted]', '') ~ '^([a-z]+ *){1,3}$')
    ) AS ran,
    LATERAL (
        SELECT jsonb_agg(jsonb_build_object('outcome', part[1], 'text', part[2]) ORDER BY place) AS calls
        FROM jsonb_array_elements_text(old -> 'turns') WITH ORDINALITY AS turns (turn, place),
            regexp_match(turn, '^(passed|failed|edit): (.*)') AS part
        WHERE part IS NOT NULL AND NOT refused AND place > (
            SELECT min(place) FROM jsonb_array_elements_text(old -> 'turns') WITH ORDINALITY
                AS turns (turn, place) WHERE starts_with(turn, 'error: '))
    ) AS later
))
WHERE jsonb_array_length(snag_history -> 'hits') > 0
"""

# A remedy is now always a step. The next run works each snag out again from its history.
REMEDIES = """
UPDATE rumen_insights SET snag = snag || '{"remedy": null, "ending": "various"}'
WHERE snag #>> '{remedy,how}' = 'changed'
"""


def upgrade() -> None:
    op.execute(HISTORIES)
    op.execute(REMEDIES)
