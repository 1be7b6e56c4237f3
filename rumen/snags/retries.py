"""Whether the very command that failed passed later, and which steps were run in between."""

from collections.abc import Collection, Iterator, Sequence

from rumen.model.sessions import Action
from rumen.model.snags import Ending
from rumen.snags.shell import Step, steps_of

_CALLS_TO_RETRY = 15


def how_it_ended(
    actions: Sequence[Action], place: int, failed_places: Collection[int], repeats: Collection[int]
) -> tuple[Ending, tuple[str, ...]]:
    """For the failure at `place` among a transcript's actions. It came again at the places in `repeats`."""
    failed = actions[place]
    folders, work = _folders(failed), _work(failed)
    steps: dict[str, None] = {}
    edited, calls_left = False, _CALLS_TO_RETRY
    for at in range(place + 1, len(actions)):
        action = actions[at]
        edited |= action.kind == "edit" and not action.failed
        if not is_a_next_call(action, failed):
            continue
        if at in repeats or not calls_left:
            break
        calls_left -= 1
        edited |= action.kind == "command" and any(step.edits for step in steps_of(action.text))
        if action.failed or at in failed_places:
            continue
        its_folders, its_work = _folders(action), _work(action)
        if action.kind == "command":
            its_steps = [line for line in work_of(action.text) if line not in work]
            if its_folders and its_folders != folders:  # a step that ran elsewhere keeps its `cd`
                its_steps = [" && ".join([*its_folders, *its_steps])] if its_steps else []
            steps |= dict.fromkeys(its_steps)
        is_there = its_folders == folders and (folders or action.folder == failed.folder)
        if is_there and (its_work[-len(work) :], action.switches) == (work, failed.switches):
            return ("edited", ()) if edited else ("remedy" if steps else "retried", tuple(steps))
    return "unknown", ()


def is_a_next_call(action: Action, failed: Action) -> bool:
    """A command of the same agent, or its call of the tool that failed. It has an outcome."""
    if action.still_running:
        return False
    is_same_tool = action.kind == "tool" and action.text.partition(" ")[0] == failed.text.partition(" ")[0]
    return action.agent == failed.agent and (action.kind == "command" or is_same_tool)


def work_of(command: str) -> list[str]:
    """The parts of a command line that do something, without the filters on their output."""
    return list(_pipelines(steps_of(command)))


def _work(action: Action) -> list[str]:
    return (work_of(action.text) if action.kind == "command" else None) or [action.text]


def _folders(action: Action) -> list[str]:
    steps = steps_of(action.text) if action.kind == "command" else ()
    return [" ".join(step.words) for step in steps if step.program == "cd"]


def _pipelines(steps: Sequence[Step]) -> Iterator[str]:
    pipeline: list[Step] = []
    for step in steps:
        pipeline.append(step)
        if step.operator == "|":
            continue
        while pipeline and pipeline[-1].is_read_only and pipeline[-1].program not in ("export", "unset"):
            pipeline.pop()
        if pipeline:
            target = f" > {pipeline[-1].target}" if pipeline[-1].target else ""
            yield " | ".join(" ".join(part.words) for part in pipeline) + target
        pipeline = []
