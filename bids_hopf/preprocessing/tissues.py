"""The white matter and fluid whose signals are nuisance, brought from the template to a scan."""

import numpy as np

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.preprocessing.geometry import Volume
from bids_hopf.preprocessing.template import load_template

# Grey matter must stay out, and a registration may err by a few mm.
_SLACK_MM = 3.0
_PURE_WHITE, _PURE_FLUID = 0.95, 0.6
_FEWEST_VOXELS = 20  # for five components; large voxels are seldom pure


def nuisance_masks(brain: Volume, landed: Array) -> tuple[Volume, Volume]:
    """White matter and ventricles. ``landed`` is where each voxel lies in the template."""
    inside = brain.values.ravel()
    blur_mm = float(np.hypot(brain.zooms_mm.max(), _SLACK_MM))
    grey, white, ventricles, _ = inside * load_template().shares(landed, blur_mm).T
    return (
        brain.holding(_purest(white, _PURE_WHITE)),
        brain.holding(_purest(ventricles - grey, _PURE_FLUID)),
    )


def _purest(purity: Array, enough: float) -> Mask:
    lowest_of_the_best = np.sort(purity)[-_FEWEST_VOXELS]
    return (purity >= min(enough, lowest_of_the_best)) & (purity > 0)
