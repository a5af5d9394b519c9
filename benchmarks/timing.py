"""Shared by the benchmarks: one thread for everything, stopwatches, and a way to call R."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "SGPUTILS_WORKERS"), "1"
)
# A child's peak memory starts at its parent's, so commands start from this small process.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Row(NamedTuple):
    """A timing beside a peer's. The target is the least ratio of theirs to ours."""

    case: str
    ours: float
    peer: str
    theirs: float
    target: float

    def __str__(self) -> str:
        case, ours, peer, theirs, target = self
        return f"| {case} | {ours:.3g} | {peer} | {theirs:.3g} | {theirs / ours:.3g} | {target:g} |"


class Cost(NamedTuple):
    """What a command took. Memory is the peak of its largest process."""

    processor: float
    clock: float
    gigabytes: float


def heading(*columns: str) -> str:
    """The top of a Markdown table."""
    return f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|"


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least processor time over a few runs on one thread."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    return min(times)


def command(*arguments: object, threads: Mapping[str, str] = ONE_THREAD) -> Cost:
    """Run `sgputils` as a user would."""
    line = [Path(sys.executable).with_name("sgputils"), *map(str, arguments)]
    unset = {*ONE_THREAD, "PYTHONDONTWRITEBYTECODE"}
    others = {name: value for name, value in os.environ.items() if name not in unset}
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, *line],
        env=others | dict(threads),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    processor, kilobytes = map(float, done.stdout.split()[-2:])
    return Cost(processor, time.perf_counter() - start, kilobytes / 1e6)


def rscript(code: str, *arguments: object) -> str:
    """Run R code on one thread and return what it prints. `Rscript` must be on the PATH."""
    if not (program := shutil.which("Rscript")):
        sys.exit("Rscript is not on the PATH. docs/performance.md says how to install the peers.")
    line = [program, "-e", code, *map(str, arguments)]
    environment = os.environ | ONE_THREAD
    return subprocess.run(
        line, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout
