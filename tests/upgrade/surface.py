"""What a program can rely on: exports, commands, flags, settings, JSON keys, exit codes and columns.

It describes whichever Rumen is importable, so it uses only what every release has.
"""

import dataclasses
import inspect
import json
import re
import typing

import typer

import rumen
from rumen.settings import OTHER_NAMES

try:
    from rumen.cli import app as command_line
except ImportError:  # 0.1.0
    from rumen.cli import main as command_line

COLUMNS = """
SELECT table_name || '.' || column_name || ' ' || udt_name AS fact
FROM information_schema.columns WHERE table_name LIKE 'rumen%' ORDER BY 1
"""
# The keys of these objects are data: ids, or the names of whatever was counted, weighed or timed.
_OPEN_ENDED = re.compile(r"\.(sessions|signals|outcomes|skipped|seconds|search|llm)$")
# Rumen's notes to itself, which no release's docs show.
_PRIVATE = re.compile(r"\.(report\.(settings|resume_from)|text_hash)\b")


def declared():
    """One line for each name that can be imported, typed or set."""
    facts = [f"export {name}" for name in rumen.__all__]
    parameters = inspect.signature(rumen.run_once).parameters.values()
    facts += [f"run_once {one.name} {one.kind.name}" for one in parameters]
    facts += [f"RunReport {one.name}" for one in dataclasses.fields(rumen.RunReport)]
    facts += [f"setting {name}" for name in rumen.Settings.model_fields]
    facts += [f"setting {name} as {other}" for name, others in OTHER_NAMES.items() for other in others]
    app = getattr(command_line, "app", None) or command_line.build_app()  # the first until 0.3.0
    return sorted([*facts, *_commands(typer.main.get_command(app), "rumen")])


def _commands(command, words):
    yield words
    for parameter in command.params:
        is_flag = parameter.param_type_name == "option"
        for name in (*parameter.opts, *parameter.secondary_opts) if is_flag else ["ARGUMENT"]:
            yield f"{words} {name}"
            yield from (f"{words} {name} {choice}" for choice in _choices(parameter))
    for name, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{words} {name}")


def _choices(parameter):
    kind = parameter.type_descriptor.annotation
    return typing.get_args(kind) if typing.get_origin(kind) is typing.Literal else ()


def reply(code, out):
    """A command's exit code, and the path of every public key in its JSON."""
    keys = set(_keys(json.loads(out), ""))
    return {"exit_code": code, "keys": sorted(key for key in keys if not _PRIVATE.search(key))}


def _keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")
    elif isinstance(value, dict) and not _OPEN_ENDED.search(path):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _keys(item, f"{path}.{key}")
