"""Whether a set of regions is over-represented among the most deviant."""

import numpy as np
from scipy.stats import hypergeom

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.statistics.effects import Result, permutation_p
from bids_hopf.statistics.means import mean_of_known

TOP_SIZES = (10, 15, 20, 30)


def excess(values: Array, in_group: Array) -> Array:
    """Per region, the group's mean minus the rest's, for each row of 0/1 memberships."""
    return mean_of_known(values, in_group) - mean_of_known(values, 1 - in_group)


def enrichment(
    deviation: Array, in_group: Mask, members: Mask, permutations: int, seed: int
) -> dict[int, Result]:
    """For each size of top list, the fold enrichment of ``members`` and two p-values.

    ``deviation`` is ``(participants, regions)``. The hypergeometric test treats regions as
    independent, which they are not; ``p_value`` permutes people instead.
    """
    ranked = np.isfinite(excess(deviation, 1.0 * in_group))
    deviation, members = deviation[:, ranked], members[ranked]
    if members.all() or not members.any():
        return {}
    labels = np.tile(1.0 * in_group, (permutations + 1, 1))
    labels[1:] = np.random.default_rng(seed).permuted(labels[1:], axis=1)
    hits = members[np.argsort(-excess(deviation, labels), axis=1)[:, : max(TOP_SIZES)]].cumsum(
        axis=1
    )
    return {
        size: {
            "effect_size": hits[0, size - 1] / size / members.mean(),
            "p_value": permutation_p(hits[1:, size - 1], hits[0, size - 1]),
            "p_hypergeometric": hypergeom.sf(
                hits[0, size - 1] - 1, members.size, members.sum(), size
            ),
            "n_a": in_group.sum(),
            "n_b": (~in_group).sum(),
        }
        for size in TOP_SIZES
        if size < members.size
    }
