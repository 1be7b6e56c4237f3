"""The docs name everything that there is, and their SQL works."""

import re
from pathlib import Path

import pytest

from rumen.ledger.tables import metadata
from rumen.run.report import RunReport
from rumen.settings import OTHER_NAMES, Settings
from tests.support.cases import furnish, plant
from tests.support.commands import commands

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def _page(*names):
    return "\n".join((ROOT / "docs" / f"{name}.md").read_text() for name in names)


def test_every_command_and_flag_is_documented():
    text = _page("commands")
    wanted = [f"rumen {name}" for name in commands()]
    wanted += [
        flag for one in commands().values() for param in one.params for flag in param.opts if "--" in flag
    ]
    assert [words for words in wanted if words not in text] == []


def test_every_setting_report_key_and_added_column_is_documented(make_db):
    text = _page("settings")
    names = {
        field: (f"RUMEN_{field.upper()}", *OTHER_NAMES.get(field, ())) for field in Settings.model_fields
    }
    assert [
        field for field, spellings in names.items() if not any(f"`{name}`" in text for name in spellings)
    ] == []
    assert [key for key in RunReport().as_dict() if f"`{key}`" not in _page("commands")] == []

    old = make_db("empty", migrated=False)
    old.load("rumen-ts")
    for name, table in metadata.tables.items():
        added = set(table.c.keys()) - {column.name for column in old.execute(f"TABLE {name}").description}
        assert [column for column in added if f"`{column}`" not in _page("mnestra")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).is_file(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", (page.parent / target).read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_way_back_and_the_uninstall_work(db):
    scripts = re.findall(r"^```sql\n(D.*?)```", _page("mnestra"), re.DOTALL | re.MULTILINE)
    way_back, uninstall = scripts
    theirs = db.insert("rumen_jobs", triggered_by="schedule", status="done")
    plant(furnish(db))
    db.run()

    db.execute(way_back)
    assert ([job["id"] for job in db.jobs()], db.insights()) == ([theirs], [])

    db.execute(uninstall)
    assert db.value("SELECT count(*) FROM pg_class WHERE relname LIKE '%rumen%'") == 0
    assert db.cli("migrate").code == 0


def test_the_files_that_the_docs_name_exist():
    text = "\n".join(page.read_text() for page in PAGES)
    names = set(re.findall(r"`((?:\w+/)+\w+\.py|test_\w+\.py)`", text))
    assert names
    assert [
        name for name in names if not any((ROOT / top / name).exists() for top in ("", "rumen", "tests"))
    ] == []
