"""Whether a registration can be trusted, from measures that need no truth.

A flexible warp can give any blob the template's outline, so the overlap alone proves little. The
other measures are taken before the warp.
"""

from dataclasses import dataclass

import numpy as np

from bids_hopf.preprocessing.geometry import Volume, depth_mm, moved
from bids_hopf.preprocessing.pose import Poses
from bids_hopf.preprocessing.registration import Warp, shading
from bids_hopf.preprocessing.template import load_template
from bids_hopf.settings.limits import (
    BRAIN_VOLUME_RANGE_ML,
    MIN_ANATOMY_CORRELATION,
    MIN_MASK_DICE,
    MIN_SHARE_IN_VIEW,
)

# One pose beats another if it leaves at most this share of the other's misfit.
CLEARLY_BETTER = 0.8
_INNER_MM = 7.0  # below the brain's surface, so that its outline does not count
_ANATOMY_RESOLUTION_MM = 6.0
_FEWEST_INNER_VOXELS = 1000
_REMEDY = "Look at its report, and preprocess it with fMRIPrep if the scan is sound."


@dataclass(frozen=True, kw_only=True)
class Check:
    """`bids_hopf.store.columns.runs` explains the first three."""

    mask_dice: float
    anatomy_correlation: float
    brain_volume_ml: float
    share_in_view: float
    misfit_ratio: float  # of the best upright pose, to that of the best pose against the header

    def problem(self) -> str | None:
        """Why the run must not be parcellated, if it must not."""
        if (problem := self.problem_before_warp()) or self.mask_dice >= MIN_MASK_DICE:
            return problem
        return (
            "The registration failed: the brain overlaps the template's with a Dice of "
            f"{self.mask_dice:.2f}, and {MIN_MASK_DICE:g} is needed. {_REMEDY}"
        )

    def problem_before_warp(self) -> str | None:
        smallest, largest = BRAIN_VOLUME_RANGE_ML
        if self.misfit_ratio > 1 / CLEARLY_BETTER:
            return (
                "The head fits the template best when it is turned against its header, as if "
                "upside down, back to front or on its side. With a wrong header, left and right "
                "are unknown. Convert the run again from DICOM."
            )
        if not smallest <= self.brain_volume_ml <= largest:
            return (
                f"The registration gives a brain of {self.brain_volume_ml:.0f} mL, and an adult's "
                f"or a child's has {smallest:.0f} to {largest:.0f}. Check the header's voxel size."
            )
        if self.share_in_view < MIN_SHARE_IN_VIEW:
            return (
                f"Only {self.share_in_view:.0%} of the brain is in the field of view, and "
                f"registration without a T1w needs {MIN_SHARE_IN_VIEW:.0%}. {_REMEDY}"
            )
        if not self.anatomy_correlation >= MIN_ANATOMY_CORRELATION:
            return (
                "The registration failed: the inside of the image correlates "
                f"{self.anatomy_correlation:.2f} with a brain's anatomy, and "
                f"{MIN_ANATOMY_CORRELATION:g} is needed. {_REMEDY}"
            )
        if self.misfit_ratio > CLEARLY_BETTER:
            return (
                "The registration failed: the image fits the template about as well when it is "
                f"turned over, so it may not be a brain. {_REMEDY}"
            )
        return None


def check_affine(brain: Volume, poses: Poses, affine: Warp) -> Check:
    """``brain`` is about 1 in the brain, and 0 outside."""
    template = load_template().brain
    whole = template.points()[:, template.values.ravel() > 0.5]
    return Check(
        mask_dice=mask_dice(brain, affine),
        anatomy_correlation=_anatomy_correlation(brain, affine),
        brain_volume_ml=float(whole.shape[1] * template.voxel_ml / np.linalg.det(affine.affine)),
        share_in_view=float(brain.sees(moved(np.linalg.inv(affine.affine), whole)).mean()),
        misfit_ratio=poses.upright.misfit / poses.turned.misfit,
    )


def mask_dice(brain: Volume, warp: Warp) -> float:
    """Within the field of view."""
    ours = brain.values.ravel() > 0
    theirs = load_template().brain.at(warp.to_template(brain.points())) > 0.5
    return float(2 * np.sum(ours & theirs) / (ours.sum() + theirs.sum()))


def _anatomy_correlation(brain: Volume, warp: Warp) -> float:
    """The multiple correlation with the template's tissues, so that any contrast will do."""
    template, landed = load_template(), warp.to_template(brain.points())
    own_depth_mm = depth_mm(brain.values > 0, brain.zooms_mm).ravel()
    inner = np.minimum(own_depth_mm, template.depth_mm.at(landed)) > _INNER_MM
    if inner.sum() < _FEWEST_INNER_VOXELS:
        return 0.0
    scan = brain.at_resolution(_ANATOMY_RESOLUTION_MM).values.ravel()
    # The tissues sum to 1, so the first says nothing new.
    tissues = template.shares(landed, _ANATOMY_RESOLUTION_MM).T[1:]
    flat = np.ones(inner.size)
    details = np.array([v - shading(brain, v, flat, inner) for v in (scan, *tissues)])[:, inner]
    details -= details.mean(axis=1, keepdims=True)
    explained = np.linalg.lstsq(details[1:].T, details[0])[0] @ details[1:]
    return float(explained.std() / details[0].std()) if details[0].any() else 0.0
