"""Denoising strategies, as lists of fMRIPrep's column names, and frame censoring."""

from collections.abc import Mapping

import numpy as np

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.errors import InputError, some

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
TISSUES = ("white_matter", "csf")
GLOBAL = "global_signal"
_EXPANSIONS = ("", "_derivative1", "_power2", "_derivative1_power2")
_COMPONENTS_PER_TISSUE = 5  # as in XCP-D's strategy of the same name
_COSINE_PERIOD_S = 128  # fMRIPrep's cut-off


def expanded(names: tuple[str, ...], terms: int = len(_EXPANSIONS)) -> tuple[str, ...]:
    """Each name and its first expansions: with ``terms=2``, itself and its derivative."""
    return tuple(name + ending for name in names for ending in _EXPANSIONS[:terms])


STRATEGIES = {
    "none": (),
    "motion_tissue": (*MOTION, *TISSUES),
    "24P": expanded(MOTION),
    "27P": (*expanded(MOTION), *TISSUES, GLOBAL),
    "36P": expanded((*MOTION, *TISSUES, GLOBAL)),
    "acompcor": expanded(MOTION, terms=2),
    "acompcor_gsr": (*expanded(MOTION, terms=2), GLOBAL),
}


def regressor_names(
    strategy: str, available: list[str], components: Mapping[str, list[str]], source: object
) -> list[str]:
    """The strategy's columns. ``components`` lists each mask's aCompCor columns, largest first."""
    if strategy == "none":
        return []
    names = list(STRATEGIES[strategy])
    for mask in ("WM", "CSF") if strategy.startswith("acompcor") else ():
        found = components.get(mask, [])
        if len(found) < _COMPONENTS_PER_TISSUE:
            raise InputError(
                f"{source} has {len(found)} aCompCor components of {mask}, and {strategy} needs "
                f"{_COMPONENTS_PER_TISSUE}. Choose another --nuisance-regressors, such as 27P, or "
                "rerun fMRIPrep with --return-all-components."
            )
        names += found[:_COMPONENTS_PER_TISSUE]
    if lacking := [name for name in names if name not in available]:
        raise InputError(
            f"{source} lacks {some(lacking)}, which {strategy} needs. "
            "Choose another --nuisance-regressors, or preprocess the run again."
        )
    return names + [name for name in available if name.startswith("cosine")]


def expansions(signals: Mapping[str, Array]) -> dict[str, Array]:
    """Each signal with its derivative and the squares of both, named as fMRIPrep does."""
    columns: dict[str, Array] = {}
    for name, values in signals.items():
        change = np.diff(values, prepend=values[0])
        terms = (values, change, values**2, change**2)
        columns |= dict(zip(expanded((name,)), terms, strict=True))
    return columns


def cosines(n_frames: int, tr_s: float) -> dict[str, Array]:
    """The discrete cosine high-pass basis, at fMRIPrep's cut-off."""
    phase = np.pi * (np.arange(n_frames) + 0.5) / n_frames
    orders = range(1, int(2 * n_frames * tr_s / _COSINE_PERIOD_S))
    return {f"cosine{order - 1:02d}": np.cos(order * phase) for order in orders}


def kept_frames(present: Mask, n_dummy: int, fd_mm: Array | None, fd_thresh_mm: float) -> Mask:
    kept = present & (np.arange(present.size) >= n_dummy)
    if fd_mm is not None and fd_thresh_mm > 0:
        # The first frame has no displacement. A later one without it cannot be called still.
        kept &= (fd_mm <= fd_thresh_mm) | (np.isnan(fd_mm) & (np.arange(present.size) == 0))
    return kept


def paired_time_s(kept: Mask, tr_s: float) -> float:
    """Time in pairs of consecutive kept frames. Scattered censoring costs more than its count."""
    return float(np.sum(kept[1:] & kept[:-1]) * tr_s)
