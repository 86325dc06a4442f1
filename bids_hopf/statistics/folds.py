"""Cross-validation folds that keep each participant whole."""

from collections.abc import Iterable

import numpy as np

from bids_hopf.basics.arrays import Array


def deal(participants: Array, strata: Iterable[object], n_folds: int, seed: int) -> Array:
    """Each row's fold. Participants are shuffled within their stratum, then dealt in turn."""
    seen: dict[str, set[str]] = {}
    for participant, stratum in zip(participants, strata, strict=True):
        seen.setdefault(participant, set()).add(str(stratum))
    names = sorted(seen)
    shuffled = [names[i] for i in np.random.default_rng(seed).permutation(len(names))]
    ordered = sorted(shuffled, key=lambda name: sorted(seen[name]))
    fold = {name: position % n_folds for position, name in enumerate(ordered)}
    return np.array([fold[name] for name in participants])


def deal_by_value(participants: Array, values: Array, n_folds: int, seed: int) -> Array:
    """As `deal`, with participants of like mean ``values`` going to different folds."""
    _, owner = np.unique(participants, return_inverse=True)
    means = np.bincount(owner, values) / np.bincount(owner)
    rng = np.random.default_rng(seed)
    ordered = np.lexsort((rng.random(len(means)), means))
    fold = np.empty(len(means), dtype=int)
    for start in range(0, len(means), n_folds):
        alike = ordered[start : start + n_folds]
        fold[alike] = rng.permutation(len(alike))
    return fold[owner]


def is_continuous(target: Array) -> bool:
    """Classes are integers from 0, and a continuous target is floats."""
    return target.dtype.kind == "f"
