"""Ridge logistic regression, tuned on inner folds of the training participants."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from bids_hopf.basics.arrays import Array
from bids_hopf.statistics.folds import deal

_STRENGTHS = (0.1, 1.0, 10.0, 100.0)  # C, for features whose variances sum to 1
_SHARES_OF_SECOND_BLOCK = (0.0, 0.5, 0.9, 1.0)
_INNER_FOLDS = 4
_LARGE = 1000  # from this many cases on, one inner split is enough


@dataclass(frozen=True)
class Linear:
    mean: Array
    spread: Array
    weights: Array  # (classes, features), on standardised features, summing to 0 over classes
    intercept: Array

    def logits(self, blocks: Sequence[Array]) -> Array:
        return (np.hstack(blocks) - self.mean) / self.spread @ self.weights.T + self.intercept


def fit_linear(blocks: Sequence[Array], labels: Array, participants: Array, seed: int) -> Linear:
    """``blocks`` are one or two kinds of feature. Their balance is tuned along with the penalty."""
    blocks = [block.astype(float) for block in blocks if block.shape[1]]
    means = [block.mean(axis=0) for block in blocks]
    spreads = [np.where(np.ptp(block, axis=0) > 0, block.std(axis=0), 1) for block in blocks]
    scaled = [(b - m) / s / np.sqrt(m.size) for b, m, s in zip(blocks, means, spreads, strict=True)]
    # A ridge solution lies in the span of the cases, which is far smaller than that of the pairs.
    bases = [np.linalg.qr(block.T)[0] if block.shape[1] > len(block) else None for block in scaled]
    reduced = [b if basis is None else b @ basis for b, basis in zip(scaled, bases, strict=True)]

    def gains(share: float) -> Array:
        return np.sqrt([1 - share, share][: len(blocks)])

    def features(share: float) -> Array:
        return np.hstack([gain * block for gain, block in zip(gains(share), reduced, strict=True)])

    fold = deal(participants, labels, _INNER_FOLDS, seed)
    splits = [
        fold == k for k in np.unique(fold) if np.unique(labels[fold != k]).size > labels.max()
    ]
    splits = splits[:1] if len(labels) > _LARGE else splits
    grid = product(_SHARES_OF_SECOND_BLOCK if len(blocks) > 1 else (0.0,), _STRENGTHS)
    share, strength = (0.5 * (len(blocks) > 1), _STRENGTHS[2])
    if splits:
        share, strength = min(grid, key=lambda p: _inner_loss(features(p[0]), labels, p[1], splits))
    weights, intercept = _fit(features(share), labels, strength)
    parts = np.split(weights, [reduced[0].shape[1]], axis=1)
    full = [
        gain * (part if basis is None else part @ basis.T) / np.sqrt(mean.size)
        for gain, part, basis, mean in zip(gains(share), parts, bases, means, strict=False)
    ]
    return Linear(np.concatenate(means), np.concatenate(spreads), np.hstack(full), intercept)


def balancing_weights(labels: Array) -> Array:
    """Per class, so that each weighs the same."""
    counts = np.bincount(labels)
    return len(labels) / (len(counts) * counts)


def _fit(features: Array, labels: Array, strength: float) -> tuple[Array, Array]:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=strength, class_weight="balanced", max_iter=200)
        model.fit(features, labels)
    both = np.column_stack([model.coef_, model.intercept_])
    both = np.vstack([-both, both]) / 2 if len(both) == 1 else both - both.mean(axis=0)
    return both[:, :-1], both[:, -1]


def _inner_loss(features: Array, labels: Array, strength: float, splits: list[Array]) -> float:
    """Balanced Brier score: proper, and not ruled by one confidently wrong participant."""
    loss, balance = 0.0, balancing_weights(labels)
    for held in splits:
        weights, intercept = _fit(features[~held], labels[~held], strength)
        probability = softmax(features[held] @ weights.T + intercept, axis=1)
        errors = np.sum((probability - np.eye(len(balance))[labels[held]]) ** 2, axis=1)
        loss += errors @ balance[labels[held]]
    return loss
