"""The folders that ship with Rumen, in a wheel or in a checkout."""

from pathlib import Path
from typing import Literal


def bundled(name: Literal["sql", "alembic", "deploy/claude-code/plugin"]) -> Path:
    package = Path(__file__).resolve().parent
    shipped = package / f"_{Path(name).name}"
    return shipped if shipped.is_dir() else package.parent / name
