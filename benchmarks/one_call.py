"""Prints the seconds of a call on arrays: one_call.py NAME FRAMES REGIONS REPEATS

It uses only the public interface, so another release's Python can run it too.
"""

import sys
import time
import warnings

import numpy as np

import bids_hopf

TR_S, CENSORED = 2.0, 0.03


def network(series, tr_s, kept):
    places = np.arange(series.shape[1])
    connectome = np.exp(-np.abs(places[:, None] - places))
    return bids_hopf.fit_network(series, tr_s, connectome, kept)


def lasso_path(series, _, kept):
    from plain_nilearn import mvar

    return mvar(series / series.std(axis=0), kept)


CALLS = {
    "spectral": bids_hopf.fit_hopf,
    "ukf": lambda *arguments: bids_hopf.fit_hopf(*arguments, estimator="ukf"),
    "phase_locking": bids_hopf.phase_locking,
    "fit_mvar": bids_hopf.fit_mvar,
    "fit_network": network,
    "lasso_path": lasso_path,
}


def seconds(call, series, rng):
    kept = rng.random(len(series)) > CENSORED  # its own gaps, so that no call reuses a basis
    start = time.perf_counter()
    call(series, TR_S, kept)
    return time.perf_counter() - start


def main(name, frames, regions, repeats):
    rng = np.random.default_rng(0)
    a = rng.uniform(-0.5, -0.1, regions)
    series = bids_hopf.simulate(a, 0.04, frames, TR_S, noise_sd=0.3, seed=0)
    warnings.simplefilter("ignore")
    seconds(CALLS[name], series[:100, :8], rng)  # loads the kernels
    print(min(seconds(CALLS[name], series, rng) for _ in range(repeats)))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
