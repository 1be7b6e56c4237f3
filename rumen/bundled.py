"""The `sql/` and `alembic/` folders, in a wheel or in a checkout."""

from pathlib import Path
from typing import Literal


def bundled(name: Literal["sql", "alembic"]) -> Path:
    package = Path(__file__).resolve().parent
    shipped = package / f"_{name}"
    return shipped if shipped.is_dir() else package.parent / name
