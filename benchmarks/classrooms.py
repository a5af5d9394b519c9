"""The whole classroom study, 101 fits, against one fit of the same quantiles by R's quantreg."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import Row, rscript, seconds
from sgputils.api.classrooms import classroom_design
from sgputils.studies.classrooms.study import ClassroomStudy

ONE_FIT = """
suppressMessages({library(quantreg); library(splines)})
d <- read.table(commandArgs(TRUE)[1], col.names = c("x", "y"))
knots <- quantile(d$x, 1:4 / 5)
ends <- extendrange(d$x, f = 0.1)
time <- system.time(suppressWarnings(
  rq(y ~ bs(x, knots = knots, Boundary.knots = ends), (1:100 - 0.5) / 100, d, method = "fn")
))
cat(time[["user.self"]] + time[["sys.self"]])
"""


def run() -> list[Row]:
    study = ClassroomStudy([classroom_design()])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scores.txt")
        np.savetxt(path, np.transpose(study.cohorts[0].observe(study.stream("error"))), "%d")
        peer = float(rscript(ONE_FIT, path))
    ours = seconds(lambda: ClassroomStudy([classroom_design()]).run(100))
    return [Row("Classroom study, 101 fits", ours, 'one `rq(method = "fn")` fit', peer, 1)]
