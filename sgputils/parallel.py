"""Independent tasks, such as cohorts and replications, run through joblib."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from importlib.util import find_spec
from typing import TypeVar

from threadpoolctl import threadpool_limits

from sgputils.errors import InputError, whole_number

WORKERS_VARIABLE = "SGPUTILS_WORKERS"
SCHEDULER_VARIABLE = "SGPUTILS_SCHEDULER"

Task = TypeVar("Task")
Result = TypeVar("Result")


def each(
    function: Callable[[Task], Result], tasks: Iterable[Task], workers: int | None = None
) -> Iterator[Result]:
    """Yield `function(task)` for each task, in order.

    Tasks run on threads: as many as `workers`, else as `SGPUTILS_WORKERS`, else one for each
    core. If `SGPUTILS_SCHEDULER` holds the address of a Dask scheduler, they run there.

    >>> list(each(abs, [-1, -2], workers=2))
    [1, 2]
    """
    address = os.environ.get(SCHEDULER_VARIABLE)
    asked = os.environ.get(WORKERS_VARIABLE) if workers is None and not address else workers
    workers = -1 if asked is None else whole_number(asked, "workers", 1)
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        if workers == 1:
            yield from map(function, tasks)
            return
        from joblib import Parallel, delayed, parallel_config  # slow to import

        if address:
            if not find_spec("distributed"):
                raise InputError("a scheduler needs Dask: install sgputils with its `dask` extra.")
            from distributed import Client

            stack.enter_context(Client(address))
            stack.enter_context(parallel_config(backend="dask"))
        parallel = Parallel(n_jobs=workers, prefer="threads", return_as="generator")
        yield from parallel(delayed(function)(task) for task in tasks)
