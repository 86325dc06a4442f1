"""Edge-wise tests of 200 people and 216 regions, against nilearn and bctpy.

python benchmarks/statistics_speed.py [PERMUTATIONS]

bctpy takes seconds for each permutation, so it is timed on a few and scaled.
"""

import contextlib
import io
import sys
import time

import numpy as np
from common import in_own_process, show

from bids_hopf.statistics.components import Edges
from bids_hopf.statistics.linear import Model
from bids_hopf.statistics.permutation import Resampling, network_test, permutation_test

PEOPLE, REGIONS, THRESHOLD = 200, 216, 3.1
SOURCE, TARGET = np.triu_indices(REGIONS, 1)


def study(covariates):
    rng = np.random.default_rng(0)
    nuisance = rng.standard_normal((PEOPLE, covariates))
    model = Model(1.0 * (np.arange(PEOPLE) < PEOPLE / 2), nuisance, np.zeros(PEOPLE))
    return rng.standard_normal((PEOPLE, SOURCE.size)), model


def seconds(function, *arguments, **keywords):
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        function(*arguments, **keywords)
    return time.perf_counter() - start


def our_components(permutations, covariates=0):
    edges = Edges(SOURCE, TARGET, THRESHOLD)
    return seconds(network_test, *study(int(covariates)), Resampling(int(permutations)), edges)


def their_components(permutations):
    from bct import nbs_bct

    matrices = np.zeros((REGIONS, REGIONS, PEOPLE))
    matrices[SOURCE, TARGET] = matrices[TARGET, SOURCE] = study(0)[0].T
    few, more = (seconds(nbs_bct, *np.split(matrices, 2, axis=2), THRESHOLD, k=k) for k in (1, 5))
    return few + (more - few) / 4 * (permutations - 1)


def main(permutations=1000):
    from nilearn.mass_univariate import permuted_ols

    times = {}
    for covariates in (0, 4):
        values, model = study(covariates)
        given = model.effect[:, None], values, model.nuisance if covariates else None
        theirs = (
            seconds(permuted_ols, *given, n_perm=permutations, n_jobs=jobs, verbose=0)
            for jobs in (1, -1)
        )
        ours = seconds(permutation_test, values, model, Resampling(permutations))
        times[f"Max-T, {covariates} covariates; nilearn"] = ours, min(theirs)
    times["Components; bctpy"] = our_components(permutations), their_components(permutations)
    rows = {
        name: {"Ours (s)": ours, "Theirs (s)": theirs, "Ratio": theirs / ours}
        for name, (ours, theirs) in times.items()
    }
    show(f"{permutations} permutations", rows)
    total, peak_mb = in_own_process(our_components, 10_000, 4)
    print(f"\n10,000 permutations, 4 covariates, both tests: {total:.0f} s, {peak_mb:.0f} MB")


if __name__ == "__main__":
    import statistics_speed  # by name, so that a new process can find its functions

    statistics_speed.main(*map(int, sys.argv[1:]))
