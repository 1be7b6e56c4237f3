"""Every setting, declared once. Flags beat variables, which beat the dotenv file."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
)

from rumen.errors import UsageError
from rumen.folders import cache_folder
from rumen.model.rules import LearnerName
from rumen.variables import GENERAL_DATABASE_NAMES, Variables, parse_aliases, parse_list, parse_names

MAX_BATCH_SIZE = 1_000
_DAY_MS = 86_400_000
_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}

# Names other than RUMEN_<FIELD>, in the order in which they count. Most are the TypeScript Rumen's.
OTHER_NAMES = {
    "database_url": GENERAL_DATABASE_NAMES,
    "max_sessions": ("RUMEN_MAX_SESSIONS_PER_RUN", "MAX_SESSIONS_PER_RUN"),
    "anthropic_api_key": ("ANTHROPIC_API_KEY",),
    "anthropic_base_url": ("ANTHROPIC_BASE_URL",),
    "openai_api_key": ("OPENAI_API_KEY",),
    "openai_base_url": ("OPENAI_BASE_URL",),
}


def parse_duration(text: str) -> timedelta | None:
    """Read `72h`, `30d` and the like. `all` gives None."""
    text = text.strip().lower()
    if text == "all":
        return None
    found = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?) ?([smhdw])", text)
    seconds = float(found[1]) * _UNITS[found[2]] if found else 0
    if not 0 < seconds <= 36_500 * _UNITS["d"]:
        raise ValueError("expected a duration such as 90m, 72h, 30d or 2w (100 years at most), or all")
    return timedelta(seconds=seconds)


def _from_text(parse: Callable[[str], object]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


Names = Annotated[tuple[str, ...], _from_text(parse_names)]
Milliseconds = Annotated[int, Field(gt=0, le=7 * _DAY_MS)]
Count = Annotated[int, Field(ge=0)]


def spellings(field: str) -> tuple[str, ...]:
    return (f"RUMEN_{field.upper()}", *OTHER_NAMES.get(field, ()))


class Settings(BaseModel):
    """Rumen's settings. Arguments beat `RUMEN_*` variables, which beat `env_file`."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    env_file: Path | None = None
    database_url: SecretStr | None = None

    lookback: str = "72h"
    min_similarity: Annotated[float, Field(ge=0, le=1)] = 0.7
    schedule: str = "0 3 * * *"
    timezone: str | None = None

    max_sessions: Annotated[int, Field(gt=0)] | None = None
    batch_size: Annotated[int, Field(gt=0, le=MAX_BATCH_SIZE)] = 100
    tick_budget_ms: Milliseconds = 3_600_000
    lease_seconds: Annotated[float, Field(ge=1, le=86_400)] = 120
    db_connect_timeout_ms: Milliseconds = 15_000
    db_query_timeout_ms: Milliseconds = 30_000
    retention_days: Annotated[int, Field(ge=0, le=36_500)] = 30

    scorer: Literal["auto", "store", "rumen"] = "auto"
    embeddings: Literal["none", "stored", "openai"] = "none"
    embedding_model: str = "text-embedding-3-large"
    index_limit: Annotated[int, Field(gt=0, le=100_000_000)] = 250_000
    same_project_days: Annotated[float, Field(ge=0, le=36_500)] = 0

    sources: Annotated[tuple[str, ...], _from_text(parse_list)] = ()
    public_exports: Annotated[tuple[str, ...], _from_text(parse_list)] = ()
    astramem_key: SecretStr | None = None
    exclude_projects: Names = ()
    isolate_projects: Names = ()
    project_aliases: Annotated[dict[str, str], _from_text(parse_aliases)] = Field(default_factory=dict)
    exclude_types: Names = ()
    healthcheck_url: SecretStr | None = None
    webhook_url: SecretStr | None = None

    learn: Literal["off", LearnerName] = "off"
    learn_model: str | None = None
    learn_timeout_ms: Milliseconds = 600_000
    llm: Literal["off", "claude", "codex", "gemini", "opencode", "anthropic", "openai"] = "off"
    synth_model: str | None = None
    llm_timeout_ms: Milliseconds = 300_000
    max_llm_calls_soft: Count = 100
    max_llm_calls_hard: Count = 500
    max_llm_tokens_per_day: Count = 500_000
    anthropic_api_key: SecretStr | None = None
    anthropic_base_url: str | None = None
    openai_api_key: SecretStr | None = None
    openai_base_url: str | None = None

    cache: Literal["on", "off"] = "on"
    pg_bin: Path | None = None

    def __init__(self, **values: Any) -> None:
        variables = Variables(str(values.get("env_file") or ""))
        found = {name: value for name in Settings.model_fields if (value := variables.get(*spellings(name)))}
        try:
            super().__init__(**found | values)
        except ValidationError as error:
            first = error.errors()[0]
            name, reason = str(first["loc"][0]), first["msg"].removeprefix("Value error, ")
            raise UsageError(
                f"The setting {name} is wrong: {reason}.", f"Correct its flag or RUMEN_{name.upper()}."
            ) from None

    @field_validator("lookback")
    @classmethod
    def _duration(cls, value: str) -> str:
        parse_duration(value)
        return value

    @field_validator("schedule")
    @classmethod
    def _crontab(cls, value: str) -> str:
        try:
            next(CronSim(value, datetime.now(UTC)))
        except (CronSimError, StopIteration) as error:
            raise ValueError(f"expected crontab syntax such as '0 3 * * *' ({error or 'never'})") from None
        return value

    @field_validator("timezone")
    @classmethod
    def _zone(cls, value: str | None) -> str | None:
        try:
            return value and ZoneInfo(value).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError("expected a zone name such as Europe/Berlin or UTC") from None

    @field_validator("healthcheck_url", "webhook_url")
    @classmethod
    def _web_address(cls, value: SecretStr | None) -> SecretStr | None:
        if value and not re.match(r"https?://[^\s/]", value.get_secret_value()):
            raise ValueError("expected an http:// or https:// address")
        return value

    def cache_folder(self) -> Path | None:
        """This database's folder in the cache, which may not exist yet. None if the cache is off."""
        url = self.database_url and self.database_url.get_secret_value()
        return Path(cache_folder(url or None)) if self.cache == "on" else None

    def overruled_database(self) -> tuple[str, str] | None:
        """A general variable, perhaps an application's, that beat the settings file, and the file's URL."""
        names, variables = spellings("database_url"), Variables(str(self.env_file or ""))
        environment = variables.shell
        winner = next((name for name in names if name in environment), None)
        if winner not in OTHER_NAMES["database_url"] or environment[winner] != self.database():
            return None
        in_file = next(filter(None, map(variables.file.get, names)), None)
        return (winner, in_file) if in_file else None

    def database(self) -> str:
        """The database URL. Its absence is an error, so that a lost environment cannot look healthy."""
        if self.database_url is None:
            raise UsageError(
                "No database is set.",
                "Start with `rumen setup`, or use --local or --demo. For a database of your own, "
                "set RUMEN_DATABASE_URL, DATABASE_URL or SUPABASE_DB_URL, or pass --env-file.",
            )
        return self.database_url.get_secret_value()
