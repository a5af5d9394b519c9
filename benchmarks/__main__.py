"""Run the benchmarks, or those named, and print their rows for `docs/performance.md`."""

import importlib
import sys

NAMES = ("latent", "observed", "classrooms", "copula", "book", "scaling")

print("| Case | Ours, s | Peer | Peer, s | Ratio | Target |\n|---|--:|---|--:|--:|--:|")
for name in sys.argv[1:] or NAMES:
    for row in importlib.import_module(f"benchmarks.{name}").run():
        line = "| {case} | {ours:.3g} | {peer} | {peer_seconds:.3g} | {ratio:.3g} | {target} |"
        print(line.format(**row), flush=True)
