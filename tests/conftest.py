"""Every test that needs a database gets a clone of a template, on one throwaway Postgres."""

import gc
import itertools
import os
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings as hypothesis_settings

from rumen.embedded.server import programs, temporary_cluster
from rumen.ledger.migrations import migrate
from rumen.postgres import Server
from rumen.settings import OTHER_NAMES, Settings
from tests.support.database import LAYERS, Database

gc.set_threshold(100_000)  # as in the `rumen` command. By default, collecting takes a tenth of the time
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    """No test may reach the developer's own database, keys or settings."""
    existing = os.environ.get("RUMEN_PG_BIN")
    bin_folder = programs(Path(existing) if existing else None)
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("RUMEN_", "PG")) or any(name in names for names in OTHER_NAMES.values()):
                patch.delenv(name)
        for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
            patch.delenv(name, raising=False)
        patch.setenv("RUMEN_PG_BIN", str(bin_folder))
        patch.setenv("HOME", str(home))
        patch.setenv("XDG_CONFIG_HOME", str(home / "config"))
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        yield


@pytest.fixture(scope="session")
def cluster(own_environment):
    with temporary_cluster({"fsync": "off", "full_page_writes": "off"}) as server:
        yield server


@pytest.fixture(scope="session")
def clone(cluster):
    templates, numbers = set(), itertools.count()

    def create(name, template="template1"):
        with psycopg.connect(cluster.url(), autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        return Database(cluster, name)

    def clone(store, migrated):
        template = f"template_{store}_{migrated}".lower()
        if template not in templates:
            database = create(template)
            for layer in LAYERS[store]:
                database.load(layer)
            database.close()
            if migrated:
                migrate(Server.of(Settings(database_url=database.url)))
            templates.add(template)
        return create(f"test_{next(numbers)}", template)

    return clone


@pytest.fixture
def make_db(cluster, clone):
    """`make_db("018")`: a store of that generation, or "contract" or "empty". Migrated by default."""
    made = []

    def make(store="036", migrated=True):
        made.append(clone(store, migrated))
        return made[-1]

    yield make
    with psycopg.connect(cluster.url(), autocommit=True) as admin:
        for database in made:
            database.close()
            admin.execute(f"DROP DATABASE {database.name} WITH (FORCE)")


@pytest.fixture
def db(make_db):
    """Today's Mnestra, migrated and empty."""
    return make_db()
