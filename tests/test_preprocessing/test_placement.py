"""A head lands where it belongs in the template, and anything else is turned away."""

import heads
import numpy as np
import pytest
from nibabel.affines import apply_affine

from bids_hopf.errors import RunExcluded
from bids_hopf.preprocessing.geometry import Volume
from bids_hopf.preprocessing.placement import place
from bids_hopf.preprocessing.template import load_template

POINTS = heads.grid_points()


def placed(values, affine=heads.AFFINE):
    return place(Volume(heads.still_run(values, n_frames=1)[..., 0], affine))


def mean_error_mm(placement, truth):
    found = placement.warp.to_template(placement.corrected.points()).T.reshape(truth.shape)
    return np.linalg.norm(found - truth, axis=-1)[placement.mask].mean()


def test_the_template_is_nilearns():
    from nilearn.datasets import load_mni152_brain_mask

    theirs, ours = load_mni152_brain_mask(2), load_template().brain
    np.testing.assert_allclose(ours.affine, theirs.affine)
    assert np.mean((ours.values > 0.5) != theirs.get_fdata()) < 0.003


def test_a_turned_and_deformed_child_under_a_surface_coil_is_registered():
    def in_template(points):
        bent = points + 3.5 * np.sin(points[..., [1, 2, 0]] / 22)
        return apply_affine(heads.rigid((4, -3, 5), (22, -8, 10)), bent) / 0.8

    gain = 0.4 + (np.linalg.norm(POINTS, axis=-1) / 70) ** 2
    moved = heads.rigid(shift_mm=(50, -30, 20)) @ heads.AFFINE
    placement = placed(heads.head(in_template) * gain, moved)
    assert placement.check.problem() is None
    assert mean_error_mm(placement, in_template(POINTS)) < 2
    assert placement.check.brain_volume_ml == pytest.approx(1883 * 0.8**3, rel=0.07)
    points = placement.corrected.points()[:, placement.mask.ravel()]
    there_and_back = placement.warp.to_scan(placement.warp.to_template(points))
    assert np.abs(there_and_back - points).max() < 0.2


def test_a_slab_with_a_lesion_is_registered_though_empty_slices_pad_it():
    lesion = np.linalg.norm(POINTS - [40, 0, 25], axis=-1) < 24
    slab = heads.still_run(heads.head() * ~lesion, n_frames=1)[..., 0] * (POINTS[..., 2] > -5)
    placement = place(Volume(slab, heads.AFFINE))
    assert placement.check.problem() is None
    assert mean_error_mm(placement, POINTS / heads.SHRUNK) < 2


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        (heads.rigid(turn_deg=(0, 0, 180)), "back to front"),
        (heads.rigid(turn_deg=(90, 0, 0)), "on its side"),
        (np.diag([0.65, 0.65, 0.65, 1]), "a child's has 650"),
    ],
)
def test_a_wrong_header_is_noticed(header, reason):
    assert reason in placed(heads.head(), header @ heads.AFFINE).check.problem()


def test_a_phantom_in_the_very_shape_of_a_brain_is_no_brain():
    check = placed(1000.0 * (heads.head() > 500)).check
    assert check.mask_dice > 0.95 and "inside of the image" in check.problem()


@pytest.mark.parametrize("mean", [0, 1000])
def test_noise_holds_no_head(mean):
    noise = np.random.default_rng(0).normal(mean, 10, heads.SHAPE)
    with pytest.raises(RunExcluded, match="no head stands out"):
        place(Volume(noise, heads.AFFINE))
