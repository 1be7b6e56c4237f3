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


@pytest.mark.parametrize(
    "value",
    [
        *("acme,globex", " acme , globex ,", '"acme,globex"', '"acme","globex"', "'acme', 'globex'"),
        *('["acme", "globex"]', "[acme, globex]", '("acme" "globex")', "“acme”, “globex”", "acme;globex"),
        *("acme\nglobex", "acme|globex", "acme，globex", "acme,globex # clients", "acme,globex\r"),
    ],
)
def test_a_list_of_names_is_read_however_it_is_spelt(monkeypatch, value):
    monkeypatch.setenv("RUMEN_EXCLUDE_PROJECTS", value)
    assert Settings().exclude_projects == ("acme", "globex")


@pytest.mark.parametrize("path", ["~/code/acme", "/srv/acme/", "acme/", "C:\\code\\acme", "./acme"])
def test_a_path_hides_its_last_folder(path):
    assert Settings(isolate_projects=path).isolate_projects == (path, "acme")


@pytest.mark.parametrize("value", ["acme*", "$CLIENTS", "acme,\\", "=acme"])
def test_a_name_that_could_match_nothing_is_refused(value):
    with pytest.raises(UsageError, match="RUMEN_EXCLUDE_PROJECTS"):
        Settings(exclude_projects=value)


MISSPELT = {
    "RUMEN_EXCLUDE_PROJECTS": [
        *("RUMEN_EXCLUDE_PROJECT", "RUMEN_EXCLUDED_PROJECTS", "RUMEN_EXLUDE_PROJECTS", "RUMEN_EXCLUDE"),
        *(
            "rumen_exclude_projects",
            "RUMEN-EXCLUDE-PROJECTS",
            "RUMAN_EXCLUDE_PROJECTS",
            "RUMEN_EXCLUDEPROJECTS",
        ),
        *(
            "RUMEN_PROJECTS_EXCLUDE",
            "RUMEN_IGNORE_PROJECTS",
            "RUMEN_PRIVATE_PROJECTS",
            "RUMEN__EXCLUDE_PROJECTS",
        ),
    ],
    "RUMEN_ISOLATE_PROJECTS": ["RUMEN_ISOLATED_PROJECTS", "RUMEN_ISOLATE"],
    "RUMEN_EXCLUDE_TYPES": ["RUMEN_EXCLUDE_TYPE", "RUMEN_EXCLUDE_SOURCE_TYPES"],
    "RUMEN_PROJECT_ALIASES": ["RUMEN_PROJECT_ALIAS", "RUMEN_ALIASES"],
    "RUMEN_ENV_FILE": ["RUMEN_ENVFILE"],
}


@pytest.mark.parametrize(("name", "meant"), [(name, meant) for meant in MISSPELT for name in MISSPELT[meant]])
def test_a_misspelt_privacy_setting_is_refused_with_its_right_name(tmp_path, monkeypatch, name, meant):
    (file := tmp_path / "env").write_text(f"A=1\n\n{name}=acme\n")
    with pytest.raises(UsageError, match=f"Line 3 .* Name it {meant}"):
        Settings(env_file=file)
    monkeypatch.setenv(name, "acme")
    with pytest.raises(UsageError, match=f"Name it {meant}"):
        Settings()


@pytest.mark.parametrize(
    "lines",
    [
        *('{}="acme","globex"', "{}: acme", "{} acme", '{}="acme', "set {}=acme", '$env:{} = "acme"'),
        *("- {}=acme", "Environment={}=acme", '"{}": "acme",', "A=1 {}=acme", "A=1{}=acme", "{}+=acme"),
        *('A="open\n{}="acme"', 'A="open\n{}=acme\nB=x"', "{}=globex,\n  acme", "{}=\n  - acme"),
        *("{0}=acme\n{0}=globex", "EXCLUDE_PROJECTS=acme", '"{}"=acme', "{}:=acme", "{}：acme"),
    ],
)
def test_a_privacy_line_that_cannot_be_read_is_refused_by_its_number(tmp_path, lines):
    (file := tmp_path / "env").write_text("# mine\n" + lines.format("RUMEN_EXCLUDE_PROJECTS"))
    with pytest.raises(UsageError, match=r"Line [23] of .*EXCLUDE_PROJECTS") as caught:
        Settings(env_file=file)
    assert "acme" not in str(caught.value).replace(str(file), "")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_a_file_in_another_encoding_is_refused(tmp_path, encoding):
    (file := tmp_path / "env").write_text("RUMEN_EXCLUDE_PROJECTS=" + "é" * (encoding == "cp1252"), encoding)
    with pytest.raises(UsageError, match="not UTF-8"):
        Settings(env_file=file)


def test_a_settings_file_that_is_a_dead_link_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "rumen").mkdir()
    (tmp_path / "rumen/rumen.env").symlink_to(tmp_path / "unmounted")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with pytest.raises(UsageError, match="Cannot read"):
        Settings()


def test_other_tools_lines_and_variables_are_harmless(tmp_path, monkeypatch, capfd):
    theirs = ["RUMEN_SERVICE_HOST", "RUMEN_GRAPH_INFERENCE", "EXCLUDE_PROJECTS", "RENOVATE_EXCLUDE_PROJECTS"]
    for name in theirs:
        monkeypatch.setenv(name, "x")
    (file := tmp_path / "env").write_text(
        "[section]\nother: yaml\nRUMEN_NEWER_SETTING=1\nSONAR_EXCLUDE_PROJECTS=x\n"
        "# RUMEN_EXCLUDE_PROJECT: old\n"
        "export RUMEN_EXCLUDE_PROJECTS = 'my app'  # not RUMEN_EXCLUDE_TYPES\nsource ./other\n"
        'export RUMEN_EXCLUDE_PROJECTS\nCOPY=${RUMEN_EXCLUDE_PROJECTS}\nPEM="a\nb"\nX="a","b"\n'
        "RUMEN_SOURCES=jsonl:~/rumen-excluded.jsonl,jsonl:rumen_aliases.jsonl"
    )
    assert Settings(env_file=file).exclude_projects == ("my app",)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("quote", "\"'")
def test_any_variable_may_be_quoted(tmp_path, monkeypatch, quote):
    (file := tmp_path / "env").write_text("RUMEN_LOOKBACK=9d")
    url = "https://example.invalid/a"
    urls = dict.fromkeys(("RUMEN_WEBHOOK_URL", "RUMEN_HEALTHCHECK_URL", "OPENAI_BASE_URL"), url)
    for name, value in (urls | {"RUMEN_ENV_FILE": file, "RUMEN_BATCH_SIZE": 7, "RUMEN_LLM": ""}).items():
        monkeypatch.setenv(name, f" {quote}{value}{quote}\n")
    settings = Settings()
    assert settings.webhook_url.get_secret_value() == settings.openai_base_url == url
    assert settings.healthcheck_url.get_secret_value() == url
    assert (settings.lookback, settings.batch_size, settings.llm) == ("9d", 7, "off")
