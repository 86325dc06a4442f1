"""Accuracy of held-out predictions, its interval, and permutations that respect the design."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import rankdata

from bids_hopf.basics.arrays import Array

_BOOTSTRAPS = 1000


def balanced_accuracy(labels: Array, predicted: Array) -> Array:
    """Mean recall over the classes present. ``labels`` may have leading axes."""
    recalls = []
    for label in np.unique(labels):
        members = labels == label
        count = members.sum(axis=-1)
        recalls.append(
            (members & (predicted == label)).sum(axis=-1) / np.where(count, count, np.nan)
        )
    return np.nanmean(recalls, axis=0)


def auc(positive: Array, score: Array) -> float:
    n_positive, n_negative = positive.sum(), (~positive).sum()
    if not n_positive or not n_negative:
        return np.nan
    return float((rankdata(score)[positive].mean() - (n_positive + 1) / 2) / n_negative)


def mean_auc(labels: Array, probability: Array) -> float:
    """Each class against the rest, averaged."""
    return float(np.mean([auc(labels == k, probability[:, k]) for k in np.unique(labels)]))


def participant_interval(
    statistic: Callable[[Array], float], participants: Array, seed: int
) -> Array:
    """95% bootstrap interval of a statistic of rows, resampling whole participants."""
    rows = [np.flatnonzero(participants == name) for name in np.unique(participants)]
    draws = np.random.default_rng(seed).integers(len(rows), size=(_BOOTSTRAPS, len(rows)))
    values = np.array([statistic(np.concatenate([rows[i] for i in draw])) for draw in draws])
    return np.nanquantile(values, (0.025, 0.975)) if np.isfinite(values).any() else values[:2]


def permuted_labels(
    labels: Array, participants: Array, nested: Sequence[Array], sites: Array, count: int, seed: int
) -> Array:
    """``(count, rows)`` of relabellings that the design makes equally likely under the null.

    A participant with one label swaps it with others like them at their site. One with several
    has them shuffled among their own units: the first of ``nested`` (sessions, then runs) within
    which labels are constant, or else single rows.
    """
    unit, block = np.empty(len(labels), dtype=object), np.empty(len(labels), dtype=object)
    for name in np.unique(participants):
        rows = np.flatnonzero(participants == name)
        for level, names in enumerate((participants, *nested, np.arange(len(labels)))):
            if len(set(zip(names[rows], labels[rows], strict=True))) == len(set(names[rows])):
                unit[rows] = [f"{name}|{one}" for one in names[rows]]
                block[rows] = f"participant {name}" if level else f"site {sites[rows[0]]}"
                break
    _, first, owner = np.unique(unit, return_index=True, return_inverse=True)
    rng, shuffled = np.random.default_rng(seed), np.tile(labels[first].astype(np.int16), (count, 1))
    for name in np.unique(block):
        members = block[first] == name
        shuffled[:, members] = rng.permuted(shuffled[:, members], axis=1)
    return shuffled[:, owner]


def widened_for_cross_validation(null: Array) -> Array:
    """A null of fixed predictions, with the variance that retraining would give.

    Each pair of participants enters a cross-validated score twice, once with either as the test
    case. For a learner that treats them symmetrically, that doubles the variance.
    """
    return null.mean() + np.sqrt(2) * (null - null.mean())
