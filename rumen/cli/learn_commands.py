"""`rumen digest`, `rumen rules propose` and `rumen learn`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from rumen.atomic import replacing
from rumen.cli.invocation import AllProjects, Invocation, Project, invocation
from rumen.cli.output import progress_bar
from rumen.errors import UsageError
from rumen.instruction_files import AGENTS
from rumen.ledger.places import lasting_repositories
from rumen.llm.agents import installed
from rumen.llm.asking import Answer, Model, Usage
from rumen.llm.replies import MAX_ANSWER_BYTES
from rumen.model.matches import MIN_SIGHTINGS
from rumen.model.rules import LearnerName
from rumen.present.cards import one_line, short_id
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN
from rumen.privacy.scrub import plain
from rumen.rules.digest import Digest
from rumen.rules.learning import Material, Proposals, offers_of, scope_to_learn
from rumen.rules.offers import SHAPE, offers_in
from rumen.settings import Settings
from rumen.sources.opening import open_library
from rumen.text.phrases import count

WHAT_A_DIGEST_HOLDS = (
    "what you typed, failed calls, usual commands and paths, your rules and your instruction files. "
    "Secrets are removed by pattern, and some get through: `rumen digest` shows all of it."
)

MaxChars = Annotated[int, typer.Option(min=2_000, max=10_000_000, help="The digest's size budget.")]
DigestFile = Annotated[Path | None, typer.Option("--output", "-o", help="Write the digest to this file.")]


def digest(
    context: typer.Context,
    project: Project = None,
    all_projects: AllProjects = False,
    max_chars: MaxChars = 120_000,
    output: DigestFile = None,
    prompt: Annotated[bool, typer.Option("--prompt", help="Put the instructions for a model first.")] = False,
    page: Annotated[
        int | None, typer.Option(min=1, help="Only this page of the instructions and the digest.")
    ] = None,
) -> None:
    this = invocation(context)
    material = material_of(this, project, all_projects)
    with this.ledger() as ledger:
        made = material.digest(ledger, max_chars)
    text = made.page(page) if page else made.prompt if prompt else made.text
    if output:
        _write(output, text)
    if output or this.out.as_json:
        said = f"Wrote {output}: {count(len(made.items), 'item')}, and {made.left_out:,} left out."
        this.out.result([said], text=text, items=made.items, left_out=made.left_out)
    else:
        sys.stdout.buffer.write(text.encode(errors="replace"))


def propose(context: typer.Context, project: Project = None, all_projects: AllProjects = False) -> None:
    """Check a model's rules, given as JSON on stdin, and keep those that the digest bears out."""
    this = invocation(context)
    if sys.stdin.isatty():
        raise UsageError("The rules come on standard input.", f"Pipe in {SHAPE}.")
    try:
        offers = offers_of(sys.stdin.buffer.read(MAX_ANSWER_BYTES + 1).decode())
    except UnicodeDecodeError as error:
        raise UsageError(
            f"The answer is not UTF-8 at byte {error.start:,}, or is longer than 1 MiB.", "Save it as UTF-8."
        ) from None
    material = material_of(this, project, all_projects)
    with this.ledger() as ledger:
        proposals = material.propose(ledger, offers)
    this.out.result(proposal_lines(proposals, this.program), **vars(proposals))


def learn(
    context: typer.Context,
    with_: Annotated[
        LearnerName | None, typer.Option("--with", help="Who reads the digest. Without it, you are asked.")
    ] = None,
    project: Project = None,
    all_projects: AllProjects = False,
    max_chars: MaxChars = 120_000,
    output: DigestFile = None,
) -> None:
    this = invocation(context)
    settings = this.settings()
    choice = with_ or settings.learn
    if choice == "off" and (this.out.as_json or not sys.stdin.isatty()):
        raise UsageError(
            "Learning sends your words to a model, and there is no terminal to ask at.",
            "Say who gets them: --with claude, codex, gemini, opencode or api.",
        )
    material = material_of(this, project, all_projects)
    if not material.is_enough:
        said = f"Nothing to learn yet: a rule needs {MIN_SIGHTINGS} sessions. Nothing was sent."
        this.out.result([said], **vars(Proposals()), spent=None)
        return

    def digest_for(reader: str) -> Digest:
        with this.ledger() as ledger:
            made = material.digest(ledger, max_chars, reader)
        if output:
            _write(output, made.text)
        return made

    if choice == "off":
        learner = Model.for_learning(_ask_whom(material, digest_for(""), settings), settings)
    else:
        learner = Model.for_learning(choice, settings)
        learner.check()
        print(plain(learner.who_pays), file=sys.stderr)
    made = digest_for(learner.choice)
    answer = _with_progress(learner, material, made)
    offers = offers_in(answer.json)
    with this.ledger() as ledger:
        proposals = material.propose(ledger, offers)
    spent = vars(answer.usage) | {"with": learner.choice}
    lines = [*proposal_lines(proposals, this.program), _spent(answer.usage, learner)]
    this.out.result(lines, **vars(proposals), spent=spent)


def material_of(this: Invocation, project: str | None, all_projects: bool) -> Material:
    with this.ledger() as ledger:
        scope = scope_to_learn(ledger, this.settings(), project, all_projects=all_projects)
        known = lasting_repositories(ledger)
    with progress_bar() as progress, open_library(this.source_settings(), progress, known=known) as library:
        return Material.of(library, scope)


def _write(file: Path, text: str) -> None:
    path = file.expanduser().resolve()
    if path.exists() and not path.is_file():
        raise UsageError(f"{file} is not a regular file.", "Check --output.")
    try:
        with replacing(path) as draft:
            draft.write_bytes(text.encode(errors="replace"))
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}.", "Check --output.") from None


def _what_goes(material: Material, made: Digest) -> str:
    projects = sorted({one_line(record.ref.project or "", 48) for record in material.records} - {""})
    where = ", ".join(projects) if 0 < len(projects) <= 5 else count(len(projects), "project")
    return f"{len(made.prompt):,} characters from {count(len(material.records), 'session')} in {where}"


def _ask_whom(material: Material, made: Digest, settings: Settings) -> str:
    if not (agents := installed()):
        raise UsageError(
            "None of Claude Code, Codex, Gemini CLI and OpenCode is on PATH.",
            "Install one, or use a provider or a local model: --with api.",
        )
    sends = f"This sends {_what_goes(material, made)} to a model, which cannot act on this machine:"
    print(plain(sends), WHAT_A_DIGEST_HOLDS, sep="\n", file=sys.stderr)
    for agent in agents:
        print(plain(Model.for_learning(agent, settings).who_pays), file=sys.stderr)
        print(f"Send it through {AGENTS[agent]}? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return agent
    print("Nothing was sent.", file=sys.stderr)
    raise typer.Exit


def _with_progress(learner: Model, material: Material, made: Digest) -> Answer:
    print(plain(f"{learner.name} is reading {_what_goes(material, made)}."), file=sys.stderr)
    with progress_bar() as progress:
        progress("Waiting for the answer, which may take a few minutes", 0, None)
        return learner.ask(made.prompt, "rules")


def _spent(usage: Usage, learner: Model) -> str:
    price = f", ${usage.dollars:.2f} at list prices" if usage.dollars else ""
    tokens = f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
    return f"{learner.name} took {usage.seconds:.0f} s, {tokens}{price}."


def proposal_lines(proposals: Proposals, program: str) -> Iterator[str]:
    if proposals.proposed or proposals.refused or proposals.counted:
        yield BRIEF_OPEN
        for rule in proposals.proposed:
            yield f"Proposed {short_id(rule.id)}, from {count(rule.sessions, 'session')}: {rule.line}"
        for report in proposals.counted:
            yield f"Counted for {short_id(report.id)}, in {count(report.sessions, 'session')}: {report.line}"
        for refusal in proposals.refused:
            yield f"Refused: {refusal.line}\n  {refusal.why}"
        yield BRIEF_CLOSE
    if proposals.proposed:
        yield f"No agent gets a rule until you accept it: `{program} review`."
    else:
        yield "No new rules were proposed."
