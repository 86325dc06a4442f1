"""Scores of held-out predictions, their intervals, and permutations that respect the design."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import stats

from bids_hopf.basics.arrays import Array
from bids_hopf.statistics.folds import is_continuous

_BOOTSTRAPS = 1000
# Each pair of participants enters a cross-validated score twice, once with either as the test
# case. For a learner that treats them alike, that doubles the variance of a score near chance.
_CROSS_VALIDATED_VARIANCE = 2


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


def correlation(values: Array, predicted: Array) -> Array:
    """Pearson's r along the last axis; 0 if either is constant."""
    x, y = (one - one.mean(axis=-1, keepdims=True) for one in (values, predicted))
    norms = np.linalg.norm(x, axis=-1) * np.linalg.norm(y, axis=-1)
    return np.sum(x * y, axis=-1) / np.where(norms > 0, norms, np.inf)


def decoding_score(target: Array, predicted: Array) -> Array:
    """What a decoder is tested by: r for a continuous target, else the balanced accuracy."""
    return (correlation if is_continuous(target) else balanced_accuracy)(target, predicted)


def auc(positive: Array, score: Array) -> float:
    n_positive, n_negative = positive.sum(), (~positive).sum()
    if not n_positive or not n_negative:
        return np.nan
    return float((stats.rankdata(score)[positive].mean() - (n_positive + 1) / 2) / n_negative)


def mean_auc(labels: Array, probability: Array) -> float:
    """Each class against the rest, averaged."""
    return float(np.mean([auc(labels == k, probability[:, k]) for k in np.unique(labels)]))


def participant_interval(
    statistic: Callable[[Array], float], participants: Array, seed: int, cross_validated: bool
) -> Array:
    """95% bootstrap interval of a statistic of rows, resampling whole participants.

    It is stretched as a t interval is for few participants, and with ``cross_validated`` for the
    variance that resampling fixed predictions cannot see.
    """
    rows = [np.flatnonzero(participants == name) for name in np.unique(participants)]
    count = len(rows)
    draws = np.random.default_rng(seed).integers(count, size=(_BOOTSTRAPS, count))
    values = np.array([statistic(np.concatenate([rows[i] for i in draw])) for draw in draws])
    if count < 2 or not np.isfinite(values).any():
        return np.full(2, np.nan)
    variance = count / (count - 1) * (_CROSS_VALIDATED_VARIANCE if cross_validated else 1)
    stretch = np.sqrt(variance) * stats.t.ppf(0.975, count - 1) / stats.norm.ppf(0.975)
    observed = statistic(np.arange(len(participants)))
    return observed + stretch * (np.nanquantile(values, (0.025, 0.975)) - observed)


def permuted_labels(
    labels: Array, participants: Array, nested: Sequence[Array], sites: Array, count: int, seed: int
) -> Array:
    """``(count, rows)`` of targets that the design makes equally likely under the null.

    A participant with one class swaps it with others like them at their site. One with several
    has them shuffled among their own units: the first of ``nested`` (sessions, then runs) within
    which they are constant, or else single rows. Of a continuous target, the participants' means
    are swapped in the first way, and what varies around them is shuffled in the second.
    """
    rng = np.random.default_rng(seed)
    if not is_continuous(labels):
        unit, block = _exchangeable(labels, participants, nested, sites)
        return _shuffled(labels.astype(np.int16), unit, block, count, rng)
    _, owner = np.unique(participants, return_inverse=True)
    means = (np.bincount(owner, labels) / np.bincount(owner))[owner]
    unit, _ = _exchangeable(labels, participants, nested, sites)
    between = _shuffled(means, participants, sites, count, rng)
    return between + _shuffled(labels - means, unit, participants, count, rng)


def _exchangeable(
    labels: Array, participants: Array, nested: Sequence[Array], sites: Array
) -> tuple[Array, Array]:
    """Each row's unit, which moves whole, and the block that it moves within."""
    unit, block = np.empty(len(labels), dtype=object), np.empty(len(labels), dtype=object)
    for name in np.unique(participants):
        rows = np.flatnonzero(participants == name)
        for level, names in enumerate((participants, *nested, np.arange(len(labels)))):
            if len(set(zip(names[rows], labels[rows], strict=True))) == len(set(names[rows])):
                unit[rows] = [f"{name}|{one}" for one in names[rows]]
                block[rows] = f"participant {name}" if level else f"site {sites[rows[0]]}"
                break
    return unit, block


def _shuffled(
    values: Array, unit: Array, block: Array, count: int, rng: np.random.Generator
) -> Array:
    _, first, owner = np.unique(unit, return_index=True, return_inverse=True)
    shuffled = np.tile(values[first], (count, 1))
    for name in np.unique(block):
        members = block[first] == name
        shuffled[:, members] = rng.permuted(shuffled[:, members], axis=1)
    return shuffled[:, owner]
