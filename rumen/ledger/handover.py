"""What a run leaves for the next one. One job at a time holds it, in the column `handover`."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter

from rumen.ledger.database import Ledger
from rumen.ledger.scrubbing import ScrubMark
from rumen.ledger.stored_jobs import read_single, write_single
from rumen.ledger.tables import jobs


@dataclass(frozen=True)
class Handover:
    processed_until: datetime | None = None  # every session that ended before this has had its turn
    scrubbed: ScrubMark | None = None
    # A hash of all that snags, rules and loose ends were worked out from. None if that work was not finished.
    inputs: str | None = None
    window_start: datetime | None = None  # of the run that did that work. None: all time


_HANDOVER = TypeAdapter(Handover)


def read_handover(ledger: Ledger) -> Handover:
    return _HANDOVER.validate_python(read_single(ledger, jobs.c.handover))


def write_handover(ledger: Ledger, handover: Handover) -> None:
    write_single(ledger, jobs.c.handover, _HANDOVER.dump_python(handover, mode="json"))
