"""One check's result, and collecting them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from rumen.errors import RumenError
from rumen.privacy.scrub import scrub

Level = Literal["ok", "warn", "fail"]


@dataclass(frozen=True)
class Check:
    name: str
    level: Level
    detail: str

    def as_dict(self) -> dict[str, object]:
        return {"name": self.name, "pass": self.level != "fail", "level": self.level, "detail": self.detail}


class Checks:
    def __init__(self) -> None:
        self.all: list[Check] = []
        self.exit_code = 0

    def add(self, name: str, fine: str, warning: str | None = None) -> None:
        self.all.append(Check(name, "warn" if warning else "ok", scrub(warning or fine)))

    @contextmanager
    def trying(self, name: str) -> Iterator[None]:
        """An error inside becomes a failed check of that name, and the rest of the block is skipped."""
        try:
            yield
        except RumenError as error:
            self.all.append(Check(name, "fail", scrub(str(error))))
            self.exit_code = max(self.exit_code, error.exit_code)
