"""The heaviest chapters on one thread and the whole book on all cores, beside `mixedmirt`."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.latent import mixedmirt_iteration
from benchmarks.timing import Row, command


def _row(case: str, ours: float, gigabytes: float, iterations: int) -> Row:
    peer = f"{iterations} mixedmirt iterations", iterations * mixedmirt_iteration()
    return Row(f"{case} ({gigabytes:.1f} GB)", ours, *peer, 1)


def run() -> list[Row]:
    rows = []
    with TemporaryDirectory() as folder:
        out = "--out", Path(folder, "book")
        for name in ("accuracy", "teachers"):
            cost = command("book", "--chapter", name, *out)
            rows.append(_row(f"Chapter `{name}`, rendered", cost.processor, cost.gigabytes, 5))
        cost = command("book", *out, threads={})
    return [*rows, _row(f"Whole book on {os.cpu_count()} cores", cost.clock, cost.gigabytes, 20)]
