"""Cross-validation by participant: each is predicted once, by a model that never saw them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from bids_hopf.basics.arrays import Array
from bids_hopf.decoding.baseline import Linear, balancing_weights, fit_linear
from bids_hopf.decoding.classifier import Classifier, linear_features
from bids_hopf.decoding.graphs import Graphs
from bids_hopf.decoding.training import train_classifier
from bids_hopf.errors import InputError
from bids_hopf.settings import Decoding
from bids_hopf.statistics.folds import deal


@dataclass(frozen=True)
class Cases:
    """One entry per window."""

    label: Array  # 0, 1, ...
    participant: Array
    site: Array
    confounds: Array | None = None  # (windows, columns)


@dataclass(frozen=True)
class HeldOut:
    fold: Array
    logits: dict[str, Array]  # "decoder", "network", "baseline" and perhaps "confounds"
    saliency: Array  # (folds, regions)
    pooling: Array  # (regions,)


def folds_of(cases: Cases, n_folds: int, seed: int) -> Array:
    """Stratified by class, and within that by site."""
    strata = [f"{label} {site}" for label, site in zip(cases.label, cases.site, strict=True)]
    fold = deal(cases.participant, strata, n_folds, seed)
    for number in np.unique(fold):
        if np.unique(cases.label[fold != number]).size <= cases.label.max():
            raise InputError(
                "Every class needs at least two participants, so that one can be held out. "
                "Add participants, or leave the rare class out with --classes."
            )
    return fold


def fit_decoder(
    graphs: Graphs, cases: Cases, rows: Array, settings: Decoding, device: torch.device, seed: int
) -> tuple[Classifier, Linear]:
    linear = fit_linear(
        linear_features(graphs, rows), cases.label[rows], cases.participant[rows], seed
    )
    return train_classifier(graphs, rows, cases.label, linear, settings, device, seed), linear


def cross_validate(
    graphs: Graphs,
    cases: Cases,
    settings: Decoding,
    device: torch.device,
    seed: int,
    advance: Callable[[int], None] = lambda _: None,
) -> HeldOut:
    fold, balance = folds_of(cases, settings.folds, seed), balancing_weights(cases.label)
    logits: dict[str, Array] = {}
    saliency, pooling = [], []
    for number in np.unique(fold):
        train, test = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
        model, linear = fit_decoder(graphs, cases, train, settings, device, seed)
        predicted = model.predict(graphs, test)
        found = {"decoder": predicted["logits"], "network": predicted["network"]}
        found["baseline"] = linear.logits(linear_features(graphs, test))
        if cases.confounds is not None:
            known = cases.label[train], cases.participant[train]
            found["confounds"] = fit_linear([cases.confounds[train]], *known, seed).logits(
                [cases.confounds[test]]
            )
        for name, values in found.items():
            logits.setdefault(name, np.empty((len(graphs), len(balance))))[test] = values
        shares = model.contributions(graphs, test, cases.label)
        saliency.append(np.average(shares, axis=0, weights=balance[cases.label[test]]))
        pooling.append(predicted["pooling"])
        advance(1)
    return HeldOut(fold, logits, np.array(saliency), np.concatenate(pooling).mean(axis=0))
