"""In-memory cohorts. They need only NumPy and the package's numerical core."""

from dataclasses import replace

import numpy as np

from bids_hopf import NormativeModel, Regions, Scan
from bids_hopf.decoding.graphs import Graphs, Window
from bids_hopf.decoding.saved import Training
from bids_hopf.decoding.validation import Cases
from bids_hopf.settings import Autoencoder

TINY = Autoencoder(training_epochs=4, pretraining_epochs=2, pretraining_graphs=10)
TINY_PUBLISHED = replace(TINY, recipe="published")
TRAINING = Training(
    target="side",
    classes=("left", "right"),
    timed=True,
    window_s=(0.0, 40.0),
    regions=np.ones(20, dtype=bool),
    measures=(),
    method={"denoising": "none"},
    trs_s=(1.0,),
    marks=(),
)


def regions_of(size, networks=4):
    places = np.random.default_rng(0).uniform(-60, 60, (size, 3))
    return Regions(
        [f"r{i}" for i in range(size)], [f"n{i * networks // size}" for i in range(size)], places
    )


def scans_of(count, size=24, seed=0, shift=0.0, name="c", **about):
    """Random features. ``shift`` is added to log damping, and each of ``about`` is a list."""
    rng, scans = np.random.default_rng(seed), []
    shift = np.broadcast_to(shift, (count, size))
    for i in range(count):
        damping = 0.3 * np.exp(
            0.2 * rng.standard_normal(size) + 0.1 * rng.standard_normal() + shift[i]
        )
        features = np.column_stack(
            [-damping, rng.uniform(0.03, 0.07, size), rng.gamma(20, 0.05, size)]
        )
        locking = rng.random((size, size))
        links = rng.standard_normal((size, size)) * (rng.random((size, size)) < 0.05)
        own = {key: values[i] for key, values in about.items()}
        scans.append(
            Scan.from_estimates(features, (locking + locking.T) / 2, links, f"{name}{i}", **own)
        )
    return scans


def fitted(controls, size=24, device="cpu", settings=TINY, **keywords):
    return NormativeModel(regions_of(size), settings, device=device, **keywords).fit(controls)


def windows_of(people=12, classes=2, effect=1.0, draws=0, size=20, seed=0):
    """Strong individual signatures. Class k makes regions 2k and 2k + 1 respond."""
    rng, parts, labels = np.random.default_rng(seed), [], []
    times, onsets = np.arange(240.0), np.arange(0, 240, 40)
    for _ in range(people):
        signature = rng.standard_normal((3, size))
        for label in range(classes):
            series = (
                rng.standard_normal((240, size)) + 0.7 * rng.standard_normal((240, 3)) @ signature
            )
            series[times % 40 < 20, 2 * label : 2 * label + 2] += effect
            views = series + 0.3 * rng.standard_normal((1 + draws, 240, size))
            parts.append(
                Graphs.of_run(
                    views, [Window.of_event(times, times >= 0, o, 20, None) for o in onsets]
                )
            )
            labels += [label] * len(onsets)
    person = np.repeat([f"p{i}" for i in range(people)], classes * len(onsets))
    return Graphs.join(parts), Cases(np.array(labels), person, np.full(len(labels), ""))
