"""Two group jobs on the same two cores. Run through speed.py."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import speed_inputs
from common import in_own_process, show, timed
from speed_group import fit_and_score


def sharing(bench):
    """Each job starts with nothing cached, and takes both cores for its own."""
    study = speed_inputs.simulated_cohort(bench.inputs, 40, 116, 200)
    bench.command(study, "--no-reports")

    def command(out):
        return timed("bids-hopf", study, out, "group", "--covariates", "age")[0]

    def python(out):
        return in_own_process(fit_and_score, out)[0]

    def slowest(job, count):
        outputs = [bench.scratch / f"{job.__name__}-{n}-of-{count}" for n in range(count)]
        for out in outputs:
            shutil.copytree(bench.scratch / "out", out)
        with ThreadPoolExecutor(count) as pool:
            return max(pool.map(job, outputs))

    rows, every_core = {}, os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(every_core)[:2])
    for label, job in (("Command", command), ("Python: `fit` and `score`", python)):
        alone, shared = slowest(job, 1), slowest(job, 2)
        rows[label] = {"Alone": alone, "Slower of two": shared, "Two / alone": shared / alone}
    os.sched_setaffinity(0, every_core)
    show("Seconds of the normative group level on 40 scans of 116 regions", rows)
