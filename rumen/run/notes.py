"""Why a run did what it did, in plain words."""

from datetime import datetime

from rumen.model import MAX_TEXT_CHARS
from rumen.present.rewording import rewording_note
from rumen.run.report import RunReport
from rumen.settings import Settings
from rumen.sources.library import Library
from rumen.sources.mnestra.store import UNINDEXED_SEARCH_SECONDS, Mnestra
from rumen.text.phrases import count
from rumen.wording import day


def notes(report: RunReport, settings: Settings, library: Library) -> list[str]:
    said = []
    skipped, outcomes = report.skipped, report.outcomes
    if report.caught_up and report.window_start:
        said.append(
            f"Catching up: the window reaches back to {day(report.window_start)}, "
            "because no run has finished its work since then (30 days at most)."
        )
    if not report.sessions_in_window:
        said.append(_no_sessions(report.window_start, library))
    elif skipped["marked"] and not outcomes and not skipped["done"]:
        said.append(
            f"The TypeScript Rumen has already marked {count(skipped['marked'], 'session')} as processed. "
            "Try `rumen run --once --redo --dry-run` to see what this one finds in them."
        )
    elif skipped["done"] and not outcomes and not report.sessions_remaining:
        said.append(f"Nothing new: {count(skipped['done'], 'session')} in the window had been done already.")
    if outcomes["no_match"] and not outcomes["insight"]:
        said += _silences(report, settings)
    if report.sessions_remaining:
        said.append(f"Left for the next run: {count(report.sessions_remaining, 'session')}.")
    if skipped["held"]:
        said.append(
            f"Another worker holds {count(skipped['held'], 'session')}, until it finishes or its lease ends."
        )
    if skipped["parked"]:
        said.append(
            f"Parked after three failures: {count(skipped['parked'], 'session')}. `--redo` tries again."
        )
    if cut := report.sessions_cut:
        said.append(f"Only the first {MAX_TEXT_CHARS:,} characters were read of {count(cut, 'session')}.")
    if report.search.get("search_budget_spent"):
        said.append(
            f"The store's search has no index and used up its {UNINDEXED_SEARCH_SECONDS:g} seconds. "
            "Rumen's own index did the rest."
        )
    if report.search.get("index_capped"):
        said.append(f"Only the newest {settings.index_limit:,} memories were indexed (RUMEN_INDEX_LIMIT).")
    if note := rewording_note(report.llm):
        said.append(note)
    return said


def _silences(report: RunReport, settings: Settings) -> list[str]:
    """One line for each cause of a session's having no insight."""
    causes = {
        "nothing_older": "The history is too young to cite: nothing was stored before {}.",
        "waiting": "All that was stored before {} is within RUMEN_SAME_PROJECT_DAYS.",
        "no_problem": "No problem was stated in {}, so there was nothing to recognise.",
        "continued": "Going on with earlier work is no prior art, and that is all that matched {}.",
        "not_close": f"No earlier memory reached the similarity of {settings.min_similarity:g} for {{}}.",
    }
    silent = report.search.get("silent")
    counts = silent if isinstance(silent, dict) else {}
    return [line.format(count(counts[cause], "session")) for cause, line in causes.items() if cause in counts]


def _no_sessions(since: datetime | None, library: Library) -> str:
    mnestra = library.searchable if isinstance(library.searchable, Mnestra) else None
    activity = mnestra.activity(since) if mnestra and since else None
    if (activity and activity.sessions) or any(store.list_sessions(since) for store in library.stores):
        return "Every session in the window is private, or in a project of RUMEN_EXCLUDE_PROJECTS."
    if since is None:
        return "The store holds no sessions."
    said = f"No session was stored since {day(since)}."
    if activity and (saved := activity.memories):
        said += f" Yet {count(saved, 'memory', 'memories')} came in."
        said += " Check that Mnestra's session-end hook still runs."
    return said
