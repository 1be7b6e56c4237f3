import pytest

import rumen
from rumen.errors import UsageError
from rumen.projects import ProjectRules
from rumen.settings import Settings


def test_the_python_api_is_four_names():
    assert {name for name in rumen.__all__ if getattr(rumen, name)} == {
        *("Settings", "run_once", "RunReport", "RumenError", "__version__")
    }


def test_arguments_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    file = tmp_path / "rumen.env"
    file.write_bytes(
        b"\xef\xbb\xbfRUMEN_LOOKBACK=1d\r\nRUMEN_BATCH_SIZE=1\r\nRUMEN_DATABASE_URL=file\r\nRUMEN_INDEX_LIMIT=1"
    )
    monkeypatch.setenv("RUMEN_BATCH_SIZE", "2")
    monkeypatch.setenv("RUMEN_INDEX_LIMIT", "2")
    monkeypatch.setenv("SUPABASE_DB_URL", "variable")
    settings = Settings(env_file=file, index_limit=3)
    assert (settings.lookback, settings.batch_size, settings.index_limit) == ("1d", 2, 3)
    assert settings.database() == "variable"


def test_the_databases_three_names_count_in_order(monkeypatch):
    for name in ("SUPABASE_DB_URL", "DATABASE_URL", "RUMEN_DATABASE_URL"):
        monkeypatch.setenv(name, f"{name}:secret")
        assert Settings().database() == f"{name}:secret"
    assert "secret" not in repr(Settings())


def test_the_file_in_the_config_folder_is_read_as_it_is(tmp_path, monkeypatch):
    (tmp_path / "rumen").mkdir()
    (tmp_path / "rumen/rumen.env").write_text("DATABASE_URL=postgres://u:${HOME}@h/d")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert Settings().database() == "postgres://u:${HOME}@h/d"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LOOKBACK", "soon"),
        ("LOOKBACK", "0h"),
        ("MIN_SIMILARITY", "70"),
        ("MIN_SIMILARITY", "nan"),
        ("SCHEDULE", "61 3 * * *"),
        ("TIMEZONE", "Mars/Olympus"),
        ("BATCH_SIZE", "1001"),
        ("PROJECT_ALIASES", "shop"),
        ("WEBHOOK_URL", "hooks.example/secret"),
        ("LLM", "gpt"),
    ],
)
def test_a_wrong_value_is_refused_by_name(monkeypatch, name, value):
    monkeypatch.setenv(f"RUMEN_{name}", value)
    with pytest.raises(UsageError, match=f"RUMEN_{name}") as caught:
        Settings()
    assert "secret" not in str(caught.value)


def test_aliases_follow_a_chain_and_refuse_a_loop():
    assert ProjectRules.of(Settings(project_aliases="a=b, b=c")).name("a") == "c"
    with pytest.raises(UsageError, match="back to"):
        ProjectRules({"a": "b", "b": "a"})
