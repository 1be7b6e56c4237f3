"""The commands of `rumen rules` that keep rules: a backup and its import, and a move to their repository."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from rumen.atomic import replacing
from rumen.cli.check_commands import obstacles_to_enforcing
from rumen.cli.invocation import invocation
from rumen.errors import UsageError
from rumen.ledger import stored_rules
from rumen.ledger.places import admitted_repositories
from rumen.present import check_words
from rumen.present.cards import short_id
from rumen.privacy.scrub import plain
from rumen.projects import ProjectRules
from rumen.rules.backup import MAX_BYTES, backup_of, read_backup
from rumen.rules.restoring import restore
from rumen.rules.scope import adopt_checkout, scope_of
from rumen.text.phrases import count


def export(
    context: typer.Context,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write it to this file.")] = None,
) -> None:
    """Print every decision on a rule, as a backup or for another machine."""
    this = invocation(context)
    with this.ledger() as ledger:
        known = admitted_repositories(ledger, ProjectRules.of(this.settings()))
        backup, left_out = backup_of(shown := stored_rules.list_rules(ledger), known)
        accepted = sum(rule.accepted for rule in stored_rules.every_rule(ledger))
    if hidden := accepted - sum(rule.accepted for rule in shown):
        print(f"Left out {count(hidden, 'accepted rule')} that a privacy setting hides.", file=sys.stderr)
    for rule in left_out:
        mend = f"{this.program} rules edit {short_id(rule.id)}"
        print(f"Rule {short_id(rule.id)} is left out, until `{mend}` gives it a valid line.", file=sys.stderr)
    text = json.dumps(backup.model_dump(mode="json"), indent=2)  # in ASCII, which any shell's `>` keeps whole
    if not output:
        print(text)
        this.out.sent = True
        return
    path = output.expanduser().resolve()
    if path.exists() and not path.is_file():
        raise UsageError(f"{output} is not a regular file.", "Check --output.")
    try:
        with replacing(path) as draft:
            draft.write_bytes(f"{text}\n".encode())
    except OSError as error:
        raise UsageError(f"Cannot write {output}: {error.strerror}.", "Check --output.") from None
    said = f"Wrote {count(len(backup.rules), 'decision')} to {output}."
    this.out.result([said], exported=len(backup.rules), output=str(output))


def import_(
    context: typer.Context, file: Annotated[Path, typer.Argument(help="An export, or - for stdin.")]
) -> None:
    """Take over the decisions of an export. A later decision here stands."""
    this = invocation(context)
    try:
        if str(file) == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with file.expanduser().open("rb") as stream:
                data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.", "Check the path.") from None
    with this.ledger(judging=True) as ledger:
        done = restore(ledger, read_backup(data, str(file), ledger.now()))
    lines = [
        f"Imported {count(len(done.imported), 'decision')}. {done.unchanged} were here, or decided later."
    ]
    if done.hidden:
        lines.append(f"Left out {done.hidden} of excluded projects.")
    for rule in done.imported:
        place = "every project" if rule.everywhere else ", ".join(rule.projects) or "no known project"
        lines.append(f"  {short_id(rule.id)}  {rule.state} for {place}: {rule.line}".removesuffix(": "))
        if rule.enforced and rule.check:
            lines.append(f"    Enforced: {check_words.when(rule.check)}")
    if any(rule.enforced for rule in done.imported):
        lines += obstacles_to_enforcing(this)
    this.out.result(lines, imported=done.imported, unchanged=done.unchanged)


def move(
    context: typer.Context,
    project: Annotated[str, typer.Argument(metavar="PROJECT", help="Whose rules they are now.")],
) -> None:
    """Give a project's rules to this repository, where Rumen could not tell that it is the same."""
    this = invocation(context)
    with this.ledger(judging=True) as ledger:
        old = scope_of(ledger, this.settings(), project=project)
        here, new = adopt_checkout(ledger, this.settings(), Path.cwd())
        if not here:
            raise UsageError("This folder is in no repository.", "Run this in the one that gets the rules.")
        moved = stored_rules.move_rules(ledger, dict.fromkeys(old.names, (here,)), new)
    said = f"{here} now has {count(len(moved), 'rule')} of {old.project}."
    this.out.result([plain(said)], rules=moved)


def delete(_words: Annotated[list[str] | None, typer.Argument(metavar="ID")] = None) -> None:
    raise UsageError(
        "A rule is not deleted, or it would be proposed again.",
        "`rumen rules reject ID` takes it from every agent.",
    )
