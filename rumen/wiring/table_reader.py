"""Finding and reading the table that the hook answers from. `table_writer.py` writes it."""

import _sqlite3 as sqlite3  # `sqlite3` would load `datetime`, and add a tenth to the time
import json
import os

from rumen.checkouts import checkout_of, folded, is_named, slashed
from rumen.database_choice import LOCAL, choose_database, local_exists
from rumen.folders import cache_folder
from rumen.identity import project_at
from rumen.variables import Variables, parse_aliases, parse_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rumen.rules.written_lines import WrittenFiles

HIDING = ("exclude_projects", "isolate_projects", "exclude_types")
FORMAT = 7  # a table of another format is made anew
SCHEMA = """
CREATE TABLE about (facts);  -- one JSON object
-- Accepted rules. `project` is NULL where one holds everywhere.
CREATE TABLE rules (id, project, line);
CREATE TABLE rule_keys (key, id);  -- the signatures of the failures that a rule answers
CREATE INDEX rules_by_key ON rule_keys (key);
CREATE TABLE enforced (id PRIMARY KEY, period, check_json);
CREATE TABLE written (id PRIMARY KEY, facts);  -- as `WrittenFiles.edit_of` takes them, in JSON
CREATE TABLE proposals (project);  -- a row for each one that waits
CREATE TABLE places (place PRIMARY KEY, project);  -- the index that `identity.project_at` reads
"""


class NoTableError(Exception):
    """Its message says why the hook has nothing to answer from."""


class HookSettings:
    """The few settings that the hook needs. `url` is None for the `--local` ledger."""

    def __init__(self, arguments: list[str]) -> None:
        self.variables = Variables(_option(arguments, "--env-file"))
        self.agent = _option(arguments, "--agent")
        self.cache_is_on = self.variables.get("RUMEN_CACHE") != "off"
        flag = LOCAL if "--local" in arguments else _option(arguments, "--database-url")
        self.database = choose_database(
            self.variables, flag, for_agents=True, has_local=local_exists(), is_rumens=_has_table
        )
        self.url = None if self.database == LOCAL else self.database

    def are_kept_by(self, made_with: "dict[str, Any]") -> bool:
        """Whether a table that was made with those settings hides all that these do."""
        for setting in HIDING:
            names = self.variables.get(f"RUMEN_{setting.upper()}")
            if names and not {*map(folded, parse_names(names))} <= {*map(folded, made_with[setting])}:
                return False
        aliases = parse_aliases(self.variables.get("RUMEN_PROJECT_ALIASES") or "")
        return aliases.items() <= dict(made_with["project_aliases"]).items()


def _has_table(url: str) -> bool:
    """The hook opens no connection, so it knows Rumen's database by the table that a run there left."""
    return os.path.exists(table_file(cache_folder(url)))


def _option(arguments: list[str], name: str) -> str:
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if argument.partition("=")[0] == name:
            return argument.partition("=")[2] or following
    return ""


def table_file(folder: str) -> str:
    return os.path.join(folder, "hook.sqlite")


class Here:
    """The folder that the agent works in."""

    __slots__ = ("excluded", "files", "folder", "isolated", "project", "root")

    def __init__(
        self, folder: str, root: str, project: str | None, *, excluded: bool, isolated: bool
    ) -> None:
        self.folder = folder
        self.files: WrittenFiles | None = None  # read only for a rule that was written
        self.root = root
        self.project = project
        self.excluded = excluded
        self.isolated = isolated


class EnforcedRule:
    __slots__ = ("check", "id", "line", "period")

    def __init__(self, id_: str, period: str, check_json: str, line: str) -> None:
        self.id = id_
        self.period = period  # another, whenever the rule is enforced anew or its check changes
        self.check = json.loads(check_json)
        self.line = line


class Table:
    def __init__(self, folder: str, *, any_format: bool = False) -> None:
        self.folder = folder
        path = table_file(folder)
        if not os.path.isfile(path):
            raise NoTableError("its table has not been made yet")
        try:
            self.database = sqlite3.connect(path)
            self.about = json.loads(self.database.execute("SELECT facts FROM about").fetchone()[0])
            if self.about["format"] != FORMAT and not any_format:
                raise NoTableError("its table was made by another version of Rumen")
        except (sqlite3.Error, ValueError, TypeError, KeyError):
            raise NoTableError("its table is damaged") from None

    def close(self) -> None:
        self.database.close()

    def locate(self, folder: str) -> Here:
        checkout = checkout_of(folder)
        project = project_at(slashed(folder), checkout, self._project_of)
        paths = {slashed(folder), checkout.root, checkout.remote}
        if os.path.isabs(folder):
            paths.add(os.path.realpath(folder))

        def is_among(names: list[str]) -> bool:
            return any(is_named(name, project, path) for name in names for path in paths)

        excluded, isolated = map(is_among, (self.about["excluded"], self.about["isolated"]))
        if isolated and not any(is_named(name, project) for name in self.about["isolated"]):
            project = None  # a clone inside the border has nothing in common with one outside it
        return Here(folder, checkout.root, project, excluded=excluded, isolated=isolated)

    def rules(self, here: Here) -> list[str]:
        query = "SELECT id, line FROM rules WHERE project IS NULL OR project = ? ORDER BY rowid"
        return list(dict.fromkeys(line for _, line in self._in_force(here, query)))

    def rules_for(self, key: str, here: Here) -> list[tuple[str, str]]:
        """The id and the line of each rule that the user accepted for this failure."""
        query = """SELECT id, line FROM rule_keys JOIN rules USING (id)
                   WHERE key = ? AND (project IS NULL OR project = ?) ORDER BY project IS NULL"""
        return self._in_force(here, query, key)

    def enforced(self, here: Here) -> list[EnforcedRule]:
        """Also those whose line the user has edited, which takes longer to find out."""
        query = """SELECT DISTINCT id, period, check_json, line FROM enforced JOIN rules USING (id)
                   WHERE project IS NULL OR project = ?"""
        return [EnforcedRule(*row) for row in self.database.execute(query, [here.project])]

    def proposals(self, here: Here) -> int:
        query = "SELECT count(*) FROM proposals WHERE project = ?"
        return int(self.database.execute(query, [here.project]).fetchone()[0])

    def _in_force(self, here: Here, query: str, *values: str) -> "list[Any]":
        """The query's rows, each of which begins with a rule's id, unless the user has edited its line."""
        rows = self.database.execute(query, [*values, here.project]).fetchall()
        return [row for row in rows if not self.is_edited(row[0], here)]

    def is_edited(self, rule_id: str, here: Here) -> bool:
        if not (row := self.database.execute("SELECT facts FROM written WHERE id = ?", [rule_id]).fetchone()):
            return False
        from rumen.rules.written_lines import WrittenFiles

        here.files = here.files or WrittenFiles(here.folder)
        return here.files.edit_of(*json.loads(row[0])) is not None

    def _project_of(self, place: str) -> str | None:
        row = self.database.execute("SELECT project FROM places WHERE place = ?", [place]).fetchone()
        return row[0] if row else None


def open_table(settings: HookSettings) -> Table:
    """That of the database in the settings, or else that of the `--local` ledger."""
    if not settings.cache_is_on:
        raise NoTableError("RUMEN_CACHE is off")
    folder = cache_folder(settings.url)
    table = Table(folder if os.path.exists(table_file(folder)) else cache_folder(None))
    if not settings.are_kept_by(table.about["settings"]):
        table.close()
        raise NoTableError("its table was made before a privacy setting changed")
    return table
