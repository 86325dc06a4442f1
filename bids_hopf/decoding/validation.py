"""Cross-validation by participant: each is predicted once, by a model that never saw them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from bids_hopf.basics.arrays import Array
from bids_hopf.decoding.baseline import Linear, balancing_weights, fit_linear
from bids_hopf.decoding.decoder import Decoder, answers
from bids_hopf.decoding.graphs import Graphs
from bids_hopf.decoding.training import train_decoder
from bids_hopf.errors import InputError
from bids_hopf.settings import Decoding
from bids_hopf.statistics.folds import deal, deal_by_value, is_continuous

# With fewer, a fold's training set has no inner folds to tune on, and r means little.
_FEWEST_FOR_CONTINUOUS = 6


@dataclass(frozen=True)
class Cases:
    """One entry per window."""

    target: Array  # classes as integers from 0, or a continuous target as floats
    participant: Array
    site: Array
    confounds: Array | None = None  # (windows, columns)


@dataclass(frozen=True)
class HeldOut:
    fold: Array
    # (windows, outputs) of "decoder", "network", "baseline" and perhaps "confounds"
    outputs: dict[str, Array]
    saliency: Array  # (folds, regions)
    pooling: Array  # (regions,)


def folds_of(cases: Cases, n_folds: int, seed: int) -> Array:
    """Each window's fold. Stratified by a continuous target, or by class and then site."""
    if is_continuous(cases.target):
        fold = deal_by_value(cases.participant, cases.target, n_folds, seed)
        varies = all(np.unique(cases.target[fold != one]).size > 1 for one in np.unique(fold))
        if len(set(cases.participant)) < _FEWEST_FOR_CONTINUOUS or not varies:
            raise InputError(
                f"A continuous target needs at least {_FEWEST_FOR_CONTINUOUS} participants, "
                "several of them with different values. Add participants."
            )
        return fold
    strata = [f"{label} {site}" for label, site in zip(cases.target, cases.site, strict=True)]
    fold = deal(cases.participant, strata, n_folds, seed)
    for number in np.unique(fold):
        if np.unique(cases.target[fold != number]).size <= cases.target.max():
            raise InputError(
                "Every class needs at least two participants, so that one can be held out. "
                "Add participants, or leave the rare class out with --classes."
            )
    return fold


def fit_decoder(
    graphs: Graphs, cases: Cases, rows: Array, settings: Decoding, device: torch.device, seed: int
) -> tuple[Decoder, Linear]:
    """A decoder trained on ``rows``, and the linear baseline that guided it."""
    linear = fit_linear(graphs.flat(rows), cases.target[rows], cases.participant[rows], seed)
    return train_decoder(graphs, rows, cases.target, linear, settings, device, seed), linear


def cross_validate(
    graphs: Graphs,
    cases: Cases,
    settings: Decoding,
    device: torch.device,
    seed: int,
    advance: Callable[[int], None] = lambda _: None,
) -> HeldOut:
    """``advance`` is called after each fold."""
    target, fold = cases.target, folds_of(cases, settings.folds, seed)
    direction = answers(target)
    weight = np.ones(len(target)) if is_continuous(target) else balancing_weights(target)[target]
    outputs: dict[str, Array] = {}
    saliency, pooling = [], []
    for number in np.unique(fold):
        train, test = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
        model, linear = fit_decoder(graphs, cases, train, settings, device, seed)
        predicted = model.predict(graphs, test)
        found = {
            "decoder": predicted.whole,
            "network": predicted.network,
            "baseline": linear.predict(graphs.flat(test)),
        }
        if cases.confounds is not None:
            known = cases.confounds[train]
            alone = fit_linear([known], target[train], cases.participant[train], seed)
            found["confounds"] = alone.predict([cases.confounds[test]])
        for name, values in found.items():
            outputs.setdefault(name, np.empty(direction.shape))[test] = values
        shares = model.contributions(graphs, test, direction)
        saliency.append(np.average(shares, axis=0, weights=weight[test]))
        pooling.append(predicted.pooling)
        advance(1)
    return HeldOut(
        fold=fold,
        outputs=outputs,
        saliency=np.array(saliency),
        pooling=np.concatenate(pooling).mean(axis=0),
    )
