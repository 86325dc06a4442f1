"""A reference image to the template, from its bias field to the check of the result."""

from dataclasses import dataclass

import numpy as np

from bids_hopf.basics.arrays import Mask
from bids_hopf.errors import RunExcluded
from bids_hopf.preprocessing.brain import bias_field, brain_mask, head_mask
from bids_hopf.preprocessing.check import Check, check_registration
from bids_hopf.preprocessing.geometry import Volume
from bids_hopf.preprocessing.pose import find_poses
from bids_hopf.preprocessing.registration import Warp, fit_affine, fit_warp

_WORKING_VOXEL_MM = 3.0
_SMALLEST_HEAD_ML = 50.0
_LEAST_BACKGROUND = 0.05  # of the field of view


@dataclass(frozen=True, kw_only=True)
class Placement:
    corrected: Volume  # the reference without its bias field
    mask: Mask  # of the brain, on the same grid
    warp: Warp
    check: Check


def place(reference: Volume) -> Placement:
    """Raises `RunExcluded` if the image holds nothing to register."""
    working = reference.regridded(_WORKING_VOXEL_MM)
    mask = _require_head(head_mask(working), working)
    # Twice: the first correction brings dark parts of the brain into the mask.
    for _ in range(2):
        bias = bias_field(working, mask)
        even = _unbiased(working, bias)
        mask = _require_head(brain_mask(even, mask), working)
    brain = even.holding(even.values * mask / np.median(even.values[mask]))

    poses = find_poses(brain)
    affine = fit_affine(brain, poses.upright.to_template)
    warp = fit_warp(brain, affine, reference.zooms_mm.mean())
    on_grid = working.holding(mask).at(reference.points(), "nearest") > 0.5
    return Placement(
        corrected=_unbiased(reference, bias),
        mask=on_grid.reshape(reference.values.shape),
        warp=warp,
        check=check_registration(brain, poses, warp),
    )


def _require_head(mask: Mask, grid: Volume) -> Mask:
    if mask.sum() * grid.voxel_ml < _SMALLEST_HEAD_ML or mask.mean() > 1 - _LEAST_BACKGROUND:
        raise RunExcluded(
            "The registration failed: no head stands out from the background of the mean image. "
            "Check that the file holds the scanner's own magnitude images."
        )
    return mask


def _unbiased(image: Volume, bias: Volume) -> Volume:
    return image.holding(image.values.ravel() / bias.at(image.points(), "nearest"))
