"""Turn the map from places to projects into repositories, each of which keeps its name from now on.

Where several repositories bore a name, it is kept with no place, so that nobody gets its rules unasked.
"""

from alembic import op

revision = "0011"
down_revision = "0010"

REPOSITORIES = """
WITH place AS (
    SELECT id, key AS place, value AS project, key ~ '^(remote|name):' AS is_mark
    FROM rumen_jobs, jsonb_each_text(places -> 'projects')
), repository AS (
    SELECT id, project,
           jsonb_object_agg(place, project) FILTER (WHERE NOT is_mark AND strpos(place, '/') > 0) AS folders,
           jsonb_agg(place) FILTER (WHERE place ~ '^remote:') AS remotes,
           count(*) FILTER (WHERE place ~ '^remote:' AND split_part(place, '/', 2) = lower(project)) > 1
           OR EXISTS (SELECT FROM place other WHERE other.id = place.id AND strpos(other.project, '/') > 0
                      AND regexp_replace(other.project, '.*/', '') = place.project) AS is_contested
    FROM place GROUP BY id, project
), listed AS (
    SELECT id, jsonb_agg(jsonb_build_object('name', project, 'project', project) || CASE
        WHEN is_contested THEN jsonb_build_object()
        WHEN folders IS NULL AND remotes IS NULL
            THEN jsonb_build_object('marks', jsonb_build_array(concat('name', chr(58), lower(project))))
        ELSE jsonb_strip_nulls(jsonb_build_object('marks', remotes, 'folders', folders))
    END ORDER BY project) AS repositories
    FROM repository GROUP BY id
)
UPDATE rumen_jobs SET places = (places - 'projects') || jsonb_build_object('repositories', repositories)
FROM listed WHERE rumen_jobs.id = listed.id
"""


def upgrade() -> None:
    op.execute(REPOSITORIES)
