"""Shared by the benchmarks: one thread for everything, a stopwatch, and a way to call R."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "SGPUTILS_WORKERS"), "1"
)


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least processor time, child processes included, over a few runs on one thread."""
    from threadpoolctl import threadpool_limits

    def clock() -> float:
        return time.process_time() + sum(os.times()[2:4])

    os.environ.update(ONE_THREAD)
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = clock()
            work()
            times.append(clock() - start)
    return min(times)


def rscript(code: str, *arguments: object) -> str:
    """Run R code on one thread and return what it prints. `Rscript` must be on the PATH."""
    if not (program := shutil.which("Rscript")):
        sys.exit("Rscript is not on the PATH. docs/performance.md says how to install the peers.")
    line = [program, "-e", code, *map(str, arguments)]
    environment = os.environ | ONE_THREAD
    return subprocess.run(
        line, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout
