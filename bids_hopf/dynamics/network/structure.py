"""The connectome as the model takes it: no self-connections, and a mean row sum of 1."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bids_hopf.basics.arrays import Array
from bids_hopf.errors import InputError, some

# Time grows with the cube of the regions. This admits 1,000 parcels and a subcortex.
MAX_NETWORK_REGIONS = 1_100


def require_network_size(n_regions: int) -> None:
    if n_regions > MAX_NETWORK_REGIONS:
        raise InputError(
            f"The coupled model takes at most {MAX_NETWORK_REGIONS} regions, not {n_regions}. Use "
            "a coarser atlas."
        )


def scaled_connectome(
    weights: ArrayLike, names: Sequence[str] = (), what: object = "The connectome"
) -> Array:
    """Check square ``weights``. If one triangle is all 0 or NaN, it mirrors the other."""
    matrix = np.array(weights, dtype=float)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{what} must be a square matrix, but its shape is {matrix.shape}.")
    require_network_size(len(matrix))
    np.fill_diagonal(matrix, 0)
    for triangle in (np.triu(matrix), np.tril(matrix)):
        if not np.nan_to_num(matrix - triangle).any():
            matrix = triangle + triangle.T
            break
    labels = names or range(1, len(matrix) + 1)
    for wrong, kind in ((~np.isfinite(matrix), "missing"), (matrix < 0, "negative")):
        if wrong.any():
            pairs = [f"{labels[row]} and {labels[column]}" for row, column in np.argwhere(wrong)]
            raise InputError(
                f"{what} has {kind} weights, between {some(pairs, 3)}. Give structural weights, "
                "with 0 where there is no connection."
            )
    if not matrix.any():
        raise InputError(f"{what} has no connection between regions. Check how it was made.")
    return matrix / matrix.sum(axis=1).mean()


def distance_connectome(coordinates_mm: Array, length_mm: float) -> Array:
    """``exp(-distance / length_mm)``, scaled. A region without coordinates has no connections."""
    distance_mm = np.linalg.norm(coordinates_mm[:, None] - coordinates_mm, axis=2)
    closeness = np.nan_to_num(np.exp(-distance_mm / length_mm))
    return scaled_connectome(closeness, what="The connectome from the atlas's coordinates")
