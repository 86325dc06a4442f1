"""Motion, slice timing and confounds, against answers that are known or computed another way."""

import heads
import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bids_hopf.errors import RunExcluded
from bids_hopf.preprocessing.confounds import compcor
from bids_hopf.preprocessing.motion import (
    estimate_motion,
    mean_image,
    parameters_of,
    realigned,
    unsteady_frames,
)
from bids_hopf.preprocessing.resampling import corrected_frames, stays_in_view
from bids_hopf.preprocessing.scan import Scan
from bids_hopf.preprocessing.slice_timing import at_one_time

SEEDS = st.integers(0, 2**32 - 1)


def moved_head(affine):
    return heads.head(lambda p: nib.affines.apply_affine(np.linalg.inv(affine), p) / heads.SHRUNK)


@given(SEEDS, st.tuples(*[st.integers(2, 7)] * 3))
def test_the_spline_is_scipys(seed, shape):
    rng = np.random.default_rng(seed)
    frame = rng.standard_normal(shape).astype(np.float32)
    voxels = rng.random((3, 50)) * (np.array(shape)[:, None] - 1)
    expected = ndimage.map_coordinates(frame, voxels, mode="mirror")
    np.testing.assert_allclose(realigned(frame, voxels), expected, atol=1e-4)


def test_planted_motion_is_recovered_and_removed(tmp_path):
    rng = np.random.default_rng(0)
    planted = np.array([heads.rigid(*rng.uniform(-3, 3, (2, 3))) for _ in range(32)])
    values = np.stack([moved_head(affine) for affine in planted], axis=-1)
    values = values * rng.uniform(0.95, 1.05, 32) + rng.normal(0, 8, values.shape)
    scan = Scan([heads.write_raw(tmp_path, values.astype(np.float32))])
    motion = estimate_motion(scan, n_dummy=0)

    errors = np.linalg.inv(planted) @ motion.affines
    errors = errors @ np.linalg.inv(errors[0])
    assert errors[:, :3, 3].std(axis=0).max() < 0.05
    assert Rotation.from_matrix(errors[:, :3, :3]).as_rotvec(degrees=True).std(axis=0).max() < 0.05
    assert not motion.lost.any()
    assert np.nanmean(motion.change_after) < np.nanmean(motion.change_before) / 2
    mask = (mean_image(scan, motion).values > 500) & stays_in_view(scan.grid, motion)
    corrected = np.array(list(corrected_frames(scan, motion, None, mask)))
    assert np.corrcoef(corrected).min() > 0.9 > np.corrcoef(values[mask].T).min()


def test_the_parameters_follow_the_head_in_mm_and_radians(tmp_path):
    values = heads.still_run(heads.head())
    values[..., 10] = moved_head(heads.rigid(shift_mm=(2, 0, -1)))
    values[..., 20] = moved_head(heads.rigid(turn_deg=(0, 0, 2)))
    scan = Scan([heads.write_raw(tmp_path, values)])
    motion = estimate_motion(scan)
    parameters = parameters_of(motion.affines, mean_image(scan, motion))
    np.testing.assert_allclose(parameters[10, :3], [2, 0, -1], atol=0.05)
    np.testing.assert_allclose(parameters[20, 3:], np.radians([0, 0, 2]), atol=1e-3)


def test_unsteady_blank_repeated_and_ruined_frames_are_marked(tmp_path):
    values = heads.still_run(heads.head(), n_frames=40)
    values[..., :2] *= np.array([1.2, 1.05], np.float32)
    values[..., 10], values[..., 15], values[..., 21] = 0, np.nan, values[..., 20]
    values[..., 25] = values[:, ::-1, ::-1, 25]
    values[:, :, 17, 30] *= 0.8
    motion = estimate_motion(Scan([heads.write_raw(tmp_path, values)]))
    assert np.flatnonzero(~motion.steady).tolist() == [0, 1]
    assert np.flatnonzero(motion.lost).tolist() == [10, 15, 21, 25]
    assert motion.disturbed[30]
    assert np.abs(motion.affines[26:] - np.eye(4)).max() < 0.1


def test_a_run_of_blank_frames_is_excluded(tmp_path):
    with pytest.raises(RunExcluded, match="Only 0 of 36 frames"):
        estimate_motion(Scan([heads.write_raw(tmp_path, np.zeros((*heads.SHAPE, 36), "f4"))]))


@given(SEEDS, st.integers(0, 8))
def test_only_leading_bright_frames_are_unsteady(seed, count):
    levels = 1000 + np.random.default_rng(seed).standard_normal(60)
    levels[:count] += 30 * np.arange(count, 0, -1)
    levels[20] += 100
    assert unsteady_frames(levels) == count


@given(SEEDS, st.floats(0.01, 0.4))
def test_slices_are_moved_to_one_time(seed, cycles_per_frame):
    shifts, frames = np.random.default_rng(seed).uniform(-0.5, 0.5, 6), np.arange(40)[:, None]
    acquired = np.sin(2 * np.pi * cycles_per_frame * (frames - shifts))
    corrected = np.array(list(at_one_time(((row, shifts) for row in acquired), np.ones(40, bool))))
    expected = np.sin(2 * np.pi * cycles_per_frame * frames) + np.zeros(6)
    np.testing.assert_allclose(corrected[8:-8], expected[8:-8], atol=0.03)


@given(SEEDS, st.lists(st.booleans(), min_size=1, max_size=30))
def test_a_bad_frame_stays_as_it_is_and_changes_no_other(seed, sound):
    rng, sound = np.random.default_rng(seed), np.array(sound)
    values, shifts = rng.standard_normal((sound.size, 3)), rng.uniform(-0.5, 0.5, 3)
    spoiled = np.where(sound[:, None], values, 1e6)
    clean, dirty = (
        np.array(list(at_one_time(((row, shifts) for row in one), sound)))
        for one in (values, spoiled)
    )
    np.testing.assert_array_equal(clean[sound], dirty[sound])
    np.testing.assert_allclose(clean[~sound], values[~sound], atol=1e-5)


@given(SEEDS, st.sampled_from([6, 80]))
def test_compcor_is_the_svd_of_filtered_and_standardised_voxels(seed, n_voxels):
    rng, kept, drift = np.random.default_rng(seed), np.arange(40) >= 3, np.linspace(0, 1, 40)
    series = rng.standard_normal((40, n_voxels)) * rng.uniform(1, 9, n_voxels) + 9 * drift[:, None]
    components, shares = compcor(series, [drift], kept)
    design = np.column_stack([np.ones(40), drift])[kept]
    clean = series[kept] - design @ np.linalg.lstsq(design, series[kept])[0]
    left, singular, _ = np.linalg.svd(clean / clean.std(axis=0), full_matrices=False)
    np.testing.assert_allclose(np.abs(components[kept, :5].T @ left[:, :5]), np.eye(5), atol=1e-6)
    np.testing.assert_allclose(shares[:5], singular[:5] ** 2 / np.sum(singular**2))
    assert not components[~kept].any()


def test_echoes_are_weighted_by_their_time_and_signal(tmp_path):
    times_s = np.array([0.014, 0.03, 0.046])
    signals = 1000 * np.exp(-times_s / 0.04)
    paths = [
        heads.write_raw(tmp_path, np.full((6, 6, 6, 3), signal, "f4"), f"sub-01_echo-{number}")
        for number, signal in enumerate(signals)
    ]
    expected = np.average(signals, weights=times_s * signals)
    np.testing.assert_allclose(list(Scan(paths, times_s).frames()), expected, rtol=1e-5)


@pytest.mark.parametrize("order", [[[0, -1], [1, 1], [2, 1]], [[2, 1], [0, -1], [1, -1]]])
def test_any_axis_order_and_scaled_integers_give_the_same_frames(tmp_path, order):
    values = heads.still_run(heads.head(), n_frames=2)
    image = nib.Nifti1Image(values, heads.AFFINE).as_reoriented(np.array(order))
    image.set_data_dtype(np.int16)
    scan = Scan([heads.write_raw(tmp_path, image)])
    np.testing.assert_allclose(scan.grid.affine, heads.AFFINE)
    np.testing.assert_allclose(np.stack(list(scan.frames()), axis=-1), values, atol=0.05)
