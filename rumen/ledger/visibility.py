"""The one door between the ledger and its readers: the privacy settings hold here at once.

A run takes an excluded project out of the rows. Until then, a row that holds any of it is hidden whole.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import text

from rumen.ledger.database import Ledger
from rumen.ledger.places import KnownPlaces, read_places
from rumen.projects import ProjectRules
from rumen.settings import Settings

# Each distinct project, folder and type that rows hold, with those rows.
_CONTENTS = text("""
WITH held AS (
    SELECT id, projects, coalesce(evidence, '[]') || jsonb_build_array(subject)
           || coalesce(jsonb_path_query_array(snag_history, '$.hits[*].session'), '[]') AS items
    FROM rumen_insights
    UNION ALL
    SELECT id, projects, coalesce(evidence, '[]') || jsonb_build_array(subject) FROM rumen_questions
)
SELECT project, coalesce(folder, '') AS folder, source_type, array_agg(DISTINCT id) AS ids
FROM held, LATERAL (
    SELECT item ->> 'project', item ->> 'folder', item ->> 'source_type' FROM jsonb_array_elements(items) item
    UNION ALL
    SELECT unnest(projects), NULL, NULL
) part (project, folder, source_type)
GROUP BY 1, 2, 3
""")


class Content(NamedTuple):
    project: str | None
    folder: str
    source_type: str | None
    ids: list[UUID]  # of the insights and questions that hold it


def contents(ledger: Ledger) -> list[Content]:
    return [Content(*row) for row in ledger.whole().rows(_CONTENTS)]


class _RulesByKnownNames(ProjectRules):
    """They also match a project by what the last run knew it as."""

    known = KnownPlaces()

    def admits(self, project: str | None, source_type: str | None = None, folder: str = "") -> bool:
        return super().admits(project, source_type, folder) and not self._goes_by(self.excluded, project)

    def is_isolated(self, project: str | None, folder: str = "") -> bool:
        return super().is_isolated(project, folder) or self._goes_by(self.isolated, project)

    def _goes_by(self, names: Iterable[str], project: str | None) -> bool:
        return project is not None and any(self.known.covers(name, project) for name in names)


def for_readers(ledger: Ledger, settings: Settings, *, check_names: bool = False) -> Ledger:
    """The ledger without what the settings hide. `check_names` refuses a name that is nearly right."""
    if not (settings.exclude_projects or settings.isolate_projects or settings.exclude_types):
        return ledger
    rules, held = _RulesByKnownNames.of(settings), contents(ledger)
    rules.known = read_places(ledger)
    if check_names:
        rules.refuse_near_misses({(part.project, part.folder) for part in held}, rules.known.has_name)
    return ledger.hiding(_hidden_rows(held, rules), rules)


def _hidden_rows(held: Iterable[Content], rules: ProjectRules) -> set[UUID]:
    excluded: set[UUID] = set()
    isolated: set[UUID] = set()
    projects: dict[UUID, set[str | None]] = defaultdict(set)
    for project, folder, source_type, ids in held:
        if not rules.admits(project, source_type, folder):
            excluded.update(ids)
        if rules.is_isolated(project, folder):
            isolated.update(ids)
        if project:
            for id_ in ids:
                projects[id_].add(rules.name(project))
    return excluded | {id_ for id_ in isolated if len(projects[id_]) > 1}
