"""Run the benchmarks, or those named, and print the tables of `docs/performance.md`."""

import importlib
import os
import sys

from benchmarks import scaling
from benchmarks.timing import ONE_THREAD, heading

BESIDE_PEERS = ("latent", "book", "observed", "classrooms", "copula")

os.environ.update(ONE_THREAD)
names = sys.argv[1:] or [*BESIDE_PEERS, "scaling"]
if peers := [name for name in names if name != "scaling"]:
    print(heading("Case", "Ours, s", "Peer", "Peer, s", "Ratio", "Target"))
for name in peers:
    for case, ours, peer, theirs, target in importlib.import_module(f"benchmarks.{name}").run():
        figures = f"{ours:.3g} | {peer} | {theirs:.3g} | {theirs / ours:.3g} | {target:g}"
        print(f"| {case} | {figures} |", flush=True)
if "scaling" in names:
    for line in scaling.run():
        print(line, flush=True)
