"""The heaviest chapters on one thread and the whole book on all cores, beside `mixedmirt`."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.latent import mixedmirt_iteration
from benchmarks.timing import ONE_THREAD, seconds


def _book(*arguments: str, environment: dict[str, str] | None = None) -> None:
    with TemporaryDirectory() as folder:
        line = [Path(sys.executable).with_name("sgputils"), "book", *arguments]
        subprocess.run(line, cwd=folder, env=environment, check=True, capture_output=True)


def run() -> list[dict]:
    rows = [
        (f"Chapter {name}, rendered", seconds(lambda n=name: _book("--chapter", n), 1), 5)
        for name in ("accuracy", "teachers")
    ]
    start = time.perf_counter()
    _book(environment={k: v for k, v in os.environ.items() if k not in ONE_THREAD})
    rows.append(
        (f"Whole book, wall clock on {os.cpu_count()} cores", time.perf_counter() - start, 20)
    )
    return [
        {
            "case": case,
            "ours": ours,
            "peer": f"{count} mixedmirt iterations",
            "peer_seconds": count * mixedmirt_iteration(),
            "ratio": count * mixedmirt_iteration() / ours,
            "target": 1,
        }
        for case, ours, count in rows
    ]
