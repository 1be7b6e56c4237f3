"""Where a privacy setting may hide less than the user thinks."""

from collections.abc import Iterator
from difflib import get_close_matches

from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.text.phrases import count


def blind_spots(settings: Settings, library: Library, *, likely_typos_only: bool) -> Iterator[str]:
    """A name that matches nothing may be a typo, or a project that has no session yet."""
    named = {
        "RUMEN_EXCLUDE_PROJECTS": settings.exclude_projects,
        "RUMEN_ISOLATE_PROJECTS": settings.isolate_projects,
        "RUMEN_PROJECT_ALIASES": () if likely_typos_only else tuple(settings.project_aliases),
    }
    for setting, names in named.items():
        for name in library.unmatched(names) if names else ():
            spellings = {project.lower(): project for project in library.projects()}
            near = get_close_matches(name.lower(), spellings, n=1, cutoff=0.75)
            if near or not likely_typos_only:
                guess = "".join(f" Did you mean {spellings[one]}?" for one in near)
                yield f"{setting} names {name}, which matches no row.{guess}"
    if (settings.exclude_projects or settings.isolate_projects) and (homeless := library.without_a_folder()):
        yield f"No project's setting can hide {count(homeless, 'transcript')} whose folder is not recorded."
