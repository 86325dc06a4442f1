"""Raw scans for tests, made from nilearn's template without our own simulator."""

import json
from functools import cache

import nibabel as nib
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation
from studies import func

SHAPE, VOXEL_MM = (38, 44, 34), 5.0
AFFINE = nib.affines.from_matvec(VOXEL_MM * np.eye(3), [-92.5, -122.5, -72.5])
SHRUNK = 0.92  # the head, against the template


@cache
def _template():
    from nilearn import datasets

    brain, grey, white = (
        load(1).get_fdata(dtype="f4")[::2, ::2, ::2]
        for load in (
            datasets.load_mni152_template,
            datasets.load_mni152_gm_template,
            datasets.load_mni152_wm_template,
        )
    )
    values = ndimage.gaussian_filter((brain > 0.2) * (1.25 - 0.25 * grey - 0.5 * white), 0.9)
    return 1000 * values, datasets.load_mni152_template(1).affine @ np.diag([2, 2, 2, 1])


def grid_points():
    return nib.affines.apply_affine(AFFINE, np.moveaxis(np.indices(SHAPE), 0, -1))


def sample(values, affine, points, order=1):
    voxels = np.moveaxis(nib.affines.apply_affine(np.linalg.inv(affine), points), -1, 0)
    return ndimage.map_coordinates(values, voxels, order=order)


def head(in_template=lambda points: points / SHRUNK):
    return sample(*_template(), in_template(grid_points()))


def rigid(shift_mm=(0, 0, 0), turn_deg=(0, 0, 0)):
    turn = Rotation.from_euler("xyz", turn_deg, degrees=True).as_matrix()
    return nib.affines.from_matvec(turn, shift_mm)


def still_run(volume, n_frames=36, seed=0):
    noise = np.random.default_rng(seed).normal(0, 8, (*volume.shape, n_frames))
    return np.abs(volume[..., None] + noise).astype(np.float32)


def write_raw(root, values, name="sub-01_task-rest", affine=AFFINE, **sidecar):
    path = func(root, name) / f"{name}_bold.nii"
    image = values if isinstance(values, nib.Nifti1Image) else nib.Nifti1Image(values, affine)
    image.to_filename(path)
    path.with_suffix(".json").write_text(json.dumps({"RepetitionTime": 2.0, **sidecar}))
    return path
