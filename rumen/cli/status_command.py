"""`rumen status`: one screen about this repository."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import typer
from rich.console import Console
from rich.text import Text

from rumen.checkouts import checkout_of
from rumen.cli.invocation import AllProjects, Project, invocation
from rumen.ledger import stored_jobs
from rumen.ledger.stored_rules import list_rules
from rumen.model.rules import Rule
from rumen.present.cards import CardLine, figures, one_line, project_name, short_id
from rumen.present.run_warnings import run_warnings
from rumen.present.terminal import labelled
from rumen.privacy.own_text import BRIEF_CLOSE, BRIEF_OPEN
from rumen.rules.figures import is_worth_enforcing, needs_attention
from rumen.rules.lines import names_a_home_folder
from rumen.rules.scope import scope_of, unplaced_rules
from rumen.text.phrases import count, span
from rumen.wiring import hook_tally as tally
from rumen.wiring.hook_notices import failed_runs
from rumen.wiring.setup import installed_agents, is_wired, last_heard

_MAX_RULES, _RULE_CHARS = 6, 66
_ENOUGH_UNREAD = 10  # sessions, from which another call to a model is worth advising


@dataclass(frozen=True)
class AgentStatus:
    name: str
    title: str
    wired: bool  # by `rumen setup`
    last_heard: datetime | None


@dataclass(frozen=True)
class Status:
    project: str | None  # None for all of them
    is_unknown: bool  # the folder is in a repository of which Rumen has read no session
    agents: list[AgentStatus]
    last_run_at: datetime | None
    warnings: list[str]
    in_force: list[Rule]  # those that need attention first
    proposals: int
    proposals_elsewhere: int
    given: dict[str, int]  # by the hook, on this machine
    unplaced: dict[str, int]  # accepted rules that reach no checkout, by their project

    @property
    def accepted(self) -> int:
        return sum(rule.accepted for rule in self.in_force)

    @property
    def back(self) -> int:
        return sum(map(needs_attention, self.in_force))


def status(context: typer.Context, project: Project = None, all_projects: AllProjects = False) -> None:
    this = invocation(context)
    with this.ledger() as ledger:
        settings = this.settings()
        scope = scope_of(ledger, settings, project=project, all_projects=all_projects)
        is_unknown = not (scope.project or all_projects) and checkout_of(str(Path.cwd())).from_git
        stored = list_rules(ledger, states=["proposed", "accepted", "own"])
        last, warnings = stored_jobs.last_job(ledger, ours=True), run_warnings(ledger, settings)
        unplaced = {} if project else unplaced_rules(ledger, settings, Path.cwd())
    names = scope.names if scope.project or is_unknown else None
    here = [rule for rule in stored if names is None or rule.everywhere or set(names) & set(rule.projects)]
    in_force = [rule for rule in here if rule.accepted or (rule.state == "own" and needs_attention(rule))]
    proposals = sum(rule.state == "proposed" for rule in here)
    cache = str(this.ledger_settings().cache_folder() or "off")
    if failed := failed_runs():
        warnings.append(f"{count(failed, 'background run')} failed in a row.")
    found = Status(
        scope.project,
        is_unknown,
        [AgentStatus(one.NAME, one.TITLE, is_wired(one), last_heard(one)) for one in installed_agents()],
        last.started_at if last else None,
        warnings,
        sorted(in_force, key=lambda rule: not needs_attention(rule)),
        proposals,
        sum(rule.state == "proposed" for rule in stored) - proposals,
        {what: tally.total(cache, names, what) for what in (tally.STARTS, tally.ANSWERS, tally.STOPS)},
        unplaced,
    )
    if this.out.as_json:
        this.out.result([], **_view(found), next_step=_next_step(found, this.program))
    else:
        page = labelled(_lines(found, this.program), "bold")
        Console().print(Text(BRIEF_OPEN, "bold"), Text(), page, Text(), Text(BRIEF_CLOSE, "dim"), sep="\n")


def _view(found: Status) -> dict[str, object]:
    return {
        **{
            name: getattr(found, name)
            for name in ("project", "agents", "last_run_at", "warnings", "unplaced")
        },
        "rules": found.accepted,
        "rules_not_working": found.back,
        "proposals": found.proposals,
        "proposals_elsewhere": found.proposals_elsewhere,
        "starts_with_rules": found.given[tally.STARTS],
        "failures_answered": found.given[tally.ANSWERS],
        "stops": found.given[tally.STOPS],
    }


def _lines(found: Status, program: str) -> Iterator[CardLine]:
    everywhere = "Rumen has read no session of this repository." if found.is_unknown else "All projects"
    yield CardLine("Project", project_name(found.project) if found.project else everywhere)
    yield CardLine("Agents", "\n".join(map(_agent, found.agents)) or "None was found on this machine.")
    if found.last_run_at:
        yield CardLine("Last run", _ago(found.last_run_at))
    yield from (CardLine("Warning", one_line(warning), key=True) for warning in found.warnings)
    for name, number in sorted(found.unplaced.items()):
        move = f"`{program} rules move {shlex.quote(name)}`"
        whose = f"Which repository is {one_line(name)}? Run {one_line(move)} in it."
        yield CardLine(
            "Question", f"{whose} Until then, no agent gets its {count(number, 'rule')}.", key=True
        )
    for rule in found.in_force:
        if rule.accepted and names_a_home_folder(rule.line):
            edit = f"`{program} rules edit {short_id(rule.id)}`"
            yield CardLine("Warning", f"No agent gets a rule that names a home folder: {edit}", key=True)
    elsewhere = f", and {found.proposals_elsewhere} in other projects" if found.proposals_elsewhere else ""
    yield CardLine("Waiting", count(found.proposals, "proposed rule") + elsewhere)
    yield CardLine("Hook", _given(found.given))
    yield CardLine(
        "Rules", f"{found.accepted} accepted" + (f", {found.back} not working" if found.back else "")
    )
    for rule in found.in_force[:_MAX_RULES]:
        counts = f"{'Not working: ' if needs_attention(rule) else ''}{figures(rule)}"
        yield CardLine(short_id(rule.id), one_line(rule.line, _RULE_CHARS), key=needs_attention(rule))
        yield CardLine("", "", aside=counts)
    if more := found.in_force[_MAX_RULES:]:
        yield CardLine("", f"{len(more)} more: `{program} brief --full`")
    yield CardLine("Next", _next_step(found, program), key=True)


def _agent(agent: AgentStatus) -> str:
    if agent.last_heard:  # also through the plugin
        return f"{agent.title} last ran the hook {_ago(agent.last_heard)}."
    return f"{agent.title} is {'wired, and has not run the hook yet' if agent.wired else 'not wired'}."


def _given(given: dict[str, int]) -> str:
    said = (
        given[tally.STARTS] and f"gave your rules at {count(given[tally.STARTS], 'start')}",
        given[tally.ANSWERS] and f"answered {count(given[tally.ANSWERS], 'failure')}",
        given[tally.STOPS] and f"stopped an agent {count(given[tally.STOPS], 'time')}",
    )
    return f"It {', '.join(part for part in said if part) or 'has given nothing yet'}."


def _ago(time: datetime) -> str:
    return f"{span(max(datetime.now(UTC) - time, timedelta(minutes=1)))} ago"


def _next_step(found: Status, program: str) -> str:
    unread = max((rule.effect.sessions_unread for rule in found.in_force if rule.effect), default=0)
    is_unwired = found.agents and not any(agent.wired or agent.last_heard for agent in found.agents)
    broken = next((short_id(rule.id) for rule in found.in_force if is_worth_enforcing(rule)), None)
    steps = (
        (not found.last_run_at, "run --once", "reads your sessions"),
        (found.warnings, "doctor", "looks into the warning"),
        (found.proposals, "review", "goes through the proposals"),
        (is_unwired, "setup", "wires your agents, so that they get your rules"),
        (found.is_unknown, "run --once", "reads this repository's sessions, once it has some"),
        (broken, f"rules accept {broken} --enforce", "stops an agent before it breaks that rule"),
        (found.back, "learn", "has a model reword what is not working"),
        (not found.accepted, "learn", "has your agent word rules from your sessions"),
        (unread >= _ENOUGH_UNREAD, "learn", f"has a model read {count(unread, 'unread session')}"),
        (True, "brief", "shows what else Rumen has found"),
    )
    _, command, purpose = next(step for step in steps if step[0])
    scope = " --all-projects" if command == "learn" and not found.project else ""
    return f"`{program} {command}{scope}` {purpose}."
