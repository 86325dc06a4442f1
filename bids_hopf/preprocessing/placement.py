"""A reference image to the template, from its bias field to the check of the result."""

from dataclasses import dataclass, replace

import numpy as np

from bids_hopf.basics.arrays import Mask
from bids_hopf.errors import RunExcluded
from bids_hopf.preprocessing.brain import acquired_part, bias_field, brain_mask, head_mask
from bids_hopf.preprocessing.check import Check, check_affine, mask_dice
from bids_hopf.preprocessing.geometry import Volume, depth_mm
from bids_hopf.preprocessing.itk import on_one_thread
from bids_hopf.preprocessing.pose import find_poses
from bids_hopf.preprocessing.registration import Warp, fit_affine, fit_warp

_WORKING_VOXEL_MM = 3.0
# The bias field and the mask are found in turn. A field fitted to the scalp or to the brain's
# blurred edge would brighten them into the mask, so each round leaves out a rim this deep.
_RIMS_MM = (18.0, 7.0)
_SMALLEST_HEAD_ML = 30.0
_LEAST_BACKGROUND = 0.05  # of the field of view


@dataclass(frozen=True, kw_only=True)
class Placement:
    corrected: Volume  # the reference without its bias field
    mask: Mask  # of the brain, on the same grid
    warp: Warp
    check: Check


@on_one_thread()
def place(reference: Volume) -> Placement:
    """Raises `RunExcluded` if the image holds nothing to register."""
    acquired = acquired_part(reference)
    working = acquired.regridded(_WORKING_VOXEL_MM)
    mask = head_mask(working)
    for rim_mm in _RIMS_MM:
        inside = _require_head(depth_mm(mask, working.zooms_mm) > rim_mm, working)
        bias = bias_field(working, inside)
        even = _unbiased(working, bias)
        mask = _require_head(brain_mask(even, inside), working)
    brain = even.holding(even.values * mask / np.median(even.values[mask]))

    poses = find_poses(brain)
    warp = fit_affine(brain, poses.upright.to_template)
    check = check_affine(brain, poses, warp)
    if not check.problem_before_warp():  # a warp would only hide it in the report
        warp = fit_warp(brain, warp, reference.zooms_mm.mean())
        check = replace(check, mask_dice=mask_dice(brain, warp))
    points = reference.points()
    on_grid = acquired.sees(points) & (working.holding(mask).at(points, "nearest") > 0.5)
    return Placement(
        corrected=_unbiased(reference, bias),
        mask=on_grid.reshape(reference.values.shape),
        warp=warp,
        check=check,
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
