"""What the hook tells the user at a session's start: trouble once, and waiting proposals daily."""

import os
import time

from rumen.database_choice import local_is_chosen
from rumen.folders import data_home
from rumen.wiring.hook_markers import TOLD, touch
from rumen.wiring.hook_tally import append, tally_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rumen.wiring.table_reader import Here, HookSettings, Table

TIMES = 2  # from which something keeps happening
_DAY_SECONDS = 86_400


def most_urgent_notice(settings: "HookSettings", place: "tuple[Table, Here] | None") -> str:
    """`place` is None where there is no table, which failing runs may explain."""
    is_plain = settings.url or (local_is_chosen() and not settings.variables.database())
    program = "rumen" if is_plain else "rumen --local"
    if (notice := _failing_runs_notice(program)) or not place:
        return notice
    return _returning_rules_notice(*place, program) or _proposals_notice(*place, program)


def note_background_run(*, failed: bool) -> None:
    """A run may fail before it knows its database, so the count is the machine's."""
    if failed:
        append(_failed_runs_file())
    else:
        for path in filter(os.path.exists, (_failed_runs_file(), f"{_failed_runs_file()}.told")):
            os.unlink(path)


def failed_runs() -> int:
    """How many background runs have failed in a row."""
    return os.path.getsize(_failed_runs_file()) if os.path.exists(_failed_runs_file()) else 0


def _failing_runs_notice(program: str) -> str:
    if (times := failed_runs()) < TIMES or append(f"{_failed_runs_file()}.told") != 1:
        return ""
    return (
        f"Rumen's last {times} background runs failed, so it reads no new sessions. See `{program} doctor`."
    )


def _returning_rules_notice(table: "Table", here: "Here", program: str) -> str:
    markers = [marker for project, marker in table.about.get("back", ()) if project in (None, here.project)]
    paths = (os.path.join(tally_folder(table.folder), f"told-{marker}") for marker in markers)
    new = sum(not os.path.exists(path) and append(path) == 1 for path in paths)
    if not new:
        return ""
    rules = "a rule of yours should prevent" if new == 1 else f"{new} rules of yours should prevent"
    return f"Rumen: what {rules} keeps coming back. See `{program} status`."


def _proposals_notice(table: "Table", here: "Here", program: str) -> str:
    if not (number := table.proposals(here)):
        return ""
    marker = os.path.join(table.folder, TOLD, "proposals")
    was_told_today = os.path.exists(marker) and time.time() - os.path.getmtime(marker) < _DAY_SECONDS
    if was_told_today or not touch(marker):
        return ""
    rules = "1 rule" if number == 1 else f"{number} rules"
    return f"Rumen proposes {rules} for this project. See `{program} review`."


def _failed_runs_file() -> str:
    return os.path.join(data_home(), "tally", "failed-runs")
