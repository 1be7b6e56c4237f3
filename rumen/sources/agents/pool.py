"""Reading many transcripts on all cores."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, suppress
from typing import TypeVar

BYTES_A_PROCESS = 12_000_000  # with less to read, starting one costs more than it saves
_MAX_PROCESSES = 8
_JOBS_A_BATCH = 4
_BATCHES_AHEAD = 3  # for each process, so that none waits while this one reads
_SAFE_PATH = "PYTHONSAFEPATH"  # or a new process would import from the present folder, which may be anyone's
_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def map_on_all_cores(
    work: Callable[[_Job], _Result], jobs: Sequence[_Job], size: int
) -> Iterator[tuple[int, _Result]]:
    """Yield each job's number and result, in any order. `size` is that of all jobs, in bytes.

    A fork is unsafe beside threads, and a spawned process imports its parent's script again. So other
    processes help only a program that has set the start method `spawn`, as the command does.
    """
    count = min(cores(), _MAX_PROCESSES, len(jobs), 1 + size // BYTES_A_PROCESS)
    if count < 2 or multiprocessing.get_start_method(allow_none=True) != "spawn":
        yield from enumerate(map(work, jobs))
        return
    from concurrent.futures import ProcessPoolExecutor  # slow to import, and most runs need none

    batches = {start: jobs[start : start + _JOBS_A_BATCH] for start in range(0, len(jobs), _JOBS_A_BATCH)}
    # Where the system has no semaphores or a process is killed, this one does what is left.
    with suppress(OSError, NotImplementedError, BrokenExecutor), ExitStack() as stack:
        if not os.environ.get(_SAFE_PATH):
            os.environ[_SAFE_PATH] = "1"
            stack.callback(os.environ.pop, _SAFE_PATH, None)
        pool = ProcessPoolExecutor(count - 1, initializer=_prepare_process)
        stack.callback(pool.shutdown, cancel_futures=True)
        waiting = deque(batches)
        running: dict[Future[list[_Result]], int] = {}
        while waiting or running:
            while waiting and len(running) < _BATCHES_AHEAD * (count - 1):
                start = waiting.popleft()
                running[pool.submit(_each, work, batches[start])] = start
            done = wait(running, timeout=0 if waiting else None, return_when=FIRST_COMPLETED).done
            results = {running.pop(future): future.result() for future in done}
            if waiting and not done:  # this process reads too
                start = waiting.popleft()
                results[start] = _each(work, batches[start])
            for start, batch_results in results.items():
                del batches[start]
                yield from enumerate(batch_results, start)
    for start, batch in batches.items():
        yield from enumerate(map(work, batch), start)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _each(work: Callable[[_Job], _Result], batch: Sequence[_Job]) -> list[_Result]:
    return list(map(work, batch))


def _prepare_process() -> None:
    gc.set_threshold(500_000)  # as the command does
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the run, which ends its processes itself
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A run that is killed cannot shut its pool down."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
