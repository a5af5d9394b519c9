"""The whole latent regression fit, beside one iteration of `mirt::mixedmirt`."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import sgputils
from benchmarks.timing import rscript, seconds
from sgputils.latent.true_sgp import TrueSgp

STUDENTS = 66_000
# Set-up takes far longer than an iteration, so an iteration is the difference between two runs.
_MIXEDMIRT = """
suppressMessages(library(mirt)); path <- commandArgs(TRUE)[1]; extra <- 6
data <- data.table::fread(file.path(path, "responses.csv"), data.table = FALSE)
items <- read.csv(file.path(path, "items.csv"))
y <- data[items$item]; x <- data[setdiff(names(data), c("ID", items$item))]
x <- as.data.frame(scale(x, scale = FALSE))
q <- sapply(unique(items$dimension), function(d) as.numeric(items$dimension == d))
colnames(q) <- paste0("F", 1:4); model <- mirt.model(q, COV = 1 - diag(4))
run <- function(burnin) sum(system.time(suppressWarnings(mixedmirt(
  y, x, model, lr.fixed = reformulate(names(x)), SE = FALSE, verbose = FALSE,
  itemtype = ifelse(sapply(y, max) > 1, "gpcm", "2PL"), draws = 1,
  technical = list(RANDSTART = 1, BURNIN = burnin, SEMCYCLES = 3, NCYCLES = 1))))[1:2])
short <- run(2); long <- run(2 + extra); cat((long - short) / extra)
"""


@cache
def mixedmirt_iteration() -> float:
    """Seconds for one iteration at the paper's size."""
    cohort = sgputils.synthetic_cohort(6, STUDENTS)
    with TemporaryDirectory() as folder:
        cohort.responses.to_csv(Path(folder, "responses.csv"), index=False)
        cohort.items.to_csv(Path(folder, "items.csv"), index=False)
        return float(rscript(_MIXEDMIRT, folder).split()[-1])


def run() -> list[dict]:
    cohort = sgputils.synthetic_cohort(6, STUDENTS)
    arguments = cohort.responses, cohort.items, cohort.formula
    population = sgputils.fit(*arguments).model.population
    theta = np.resize(cohort.theta, (1_000_000, 4))
    fit, peer = seconds(lambda: sgputils.fit(*arguments)), mixedmirt_iteration()
    rows = [("Latent fit with standard errors", fit, "one mixedmirt iteration", peer, 5)]
    for priors in ([1], [0, 1, 2]):
        ours = seconds(lambda priors=priors: TrueSgp(population, 3, priors)(theta))
        rows.append((f"A million true SGPs, {len(priors)} prior(s)", ours, "our fit", fit, 1))
    return [
        {"case": c, "ours": o, "peer": p, "peer_seconds": s, "ratio": s / o, "target": t}
        for c, o, p, s, t in rows
    ]
