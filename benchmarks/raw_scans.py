"""The two real raw runs that come with rapidtide, and ways to alter them with a known answer."""

import gzip
import io
import json
import zipfile
from dataclasses import dataclass, replace

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage
from scipy.spatial.transform import Rotation


@dataclass(frozen=True)
class RawRun:
    values: np.ndarray
    affine: np.ndarray
    sidecar: dict

    def write(self, root, label):
        stem = root / f"sub-{label}" / "func" / f"sub-{label}_task-rest_bold"
        stem.parent.mkdir(parents=True)
        image = nib.Nifti1Image(np.rint(self.values).astype(np.int16), self.affine)
        image.header.set_zooms((*image.header.get_zooms()[:3], self.sidecar["RepetitionTime"]))
        image.to_filename(f"{stem}.nii.gz")
        stem.with_suffix(".json").write_text(json.dumps(self.sidecar))

    def points(self):
        return apply_affine(self.affine, np.moveaxis(np.indices(self.values.shape[:3]), 0, -1))

    def centre(self):
        return apply_affine(self.affine, ndimage.center_of_mass(self.values[..., 0]))

    def sampled(self, sources):
        """``sources`` gives, frame by frame, the points whose values the voxels are to show."""
        frames = []
        for frame, points in zip(np.moveaxis(self.values, 3, 0), sources, strict=False):
            voxels = np.moveaxis(apply_affine(np.linalg.inv(self.affine), points), -1, 0)
            frames.append(ndimage.map_coordinates(frame, voxels, "f4", 1, "grid-constant"))
        return replace(self, values=np.stack(frames, axis=-1))

    def first(self, n_frames):
        return replace(self, values=self.values[..., :n_frames])

    def untimed(self):
        return replace(self, sidecar={"RepetitionTime": self.sidecar["RepetitionTime"]})


def real_runs(wheel):
    """Both runs, and MCFLIRT's motion of the second: translations, then rotations."""
    with zipfile.ZipFile(wheel) as archive:
        paths = {name.rpartition("/")[2]: name for name in archive.namelist()}
        images = [
            nib.Nifti1Image.from_bytes(gzip.decompress(archive.read(paths[f"sub-{name}.nii.gz"])))
            for name in ("RAPIDTIDETEST", "HAPPYTEST")
        ]
        times_s = json.loads(archive.read(paths["sub-HAPPYTEST.json"]))["SliceTiming"]
        mcflirt = np.loadtxt(io.BytesIO(archive.read(paths["sub-HAPPYTEST_mcf.par"])))
    sidecars = [{"RepetitionTime": 1.5}, {"RepetitionTime": 1.16, "SliceTiming": times_s}]
    # The second has no orientation of its own, so its left and right are nibabel's guess.
    runs = [
        RawRun(np.asarray(image.dataobj), image.affine, sidecar)
        for image, sidecar in zip(images, sidecars, strict=True)
    ]
    return runs, np.roll(mcflirt, 3, axis=1)


def rigid(shift_mm, turn_deg, centre):
    turn = Rotation.from_euler("xyz", turn_deg, degrees=True).as_matrix()
    return nib.affines.from_matvec(turn, centre - turn @ centre + shift_mm)


def moving(run, rng):
    """Each frame moved by up to 3 mm and 3 degrees about each axis. Also gives the affines."""
    draws = rng.uniform(-3, 3, (run.values.shape[3], 2, 3))
    affines, points = np.array([rigid(*draw, run.centre()) for draw in draws]), run.points()
    return run.sampled(apply_affine(np.linalg.inv(one), points) for one in affines), affines


def turned_in_header(run):
    return replace(run, affine=rigid([30, -30, 26], [-20, 10, 10], run.centre()) @ run.affine)


def turned_in_view(run):
    """The head nods by 25 degrees, in a field of view that is tall enough to keep it."""
    margin = int(25 / np.linalg.norm(run.affine[:3, 2]))
    values = np.pad(run.values, ((0, 0), (0, 0), (margin, margin), (0, 0)))
    affine = run.affine @ nib.affines.from_matvec(np.eye(3), [0, 0, -margin])
    tall = replace(run, values=values, affine=affine)
    points = apply_affine(rigid([0, 0, 0], [25, 0, 0], run.centre()), tall.points())
    return tall.sampled([points] * values.shape[3]).untimed()


def in_another_order(run):
    """Stored with its slices first, and its left and right exchanged."""
    order = np.array([[1, -1], [2, 1], [0, 1]])
    affine = run.affine @ nib.orientations.inv_ornt_aff(order, run.values.shape[:3])
    values = nib.orientations.apply_orientation(run.values, order)
    return RawRun(values, affine, run.sidecar | {"SliceEncodingDirection": "i"})


def with_signal_on_the_left(run):
    """Also gives the signal, a slow wave of 3%."""
    wave = np.sin(np.arange(run.values.shape[3]) / 2)
    left = run.points()[..., :1] < run.centre()[0] - 10
    return replace(run, values=run.values * (1 + 0.03 * left * wave.astype("f4"))), wave


def without_the_lowest(run, share):
    cut = int(share * run.values.shape[2])
    affine = run.affine @ nib.affines.from_matvec(np.eye(3), [0, 0, cut])
    return replace(run, values=run.values[:, :, cut:], affine=affine).untimed()


def upside_down(run):
    return replace(run, affine=rigid([0, 0, 0], [0, 180, 0], run.centre()) @ run.affine)


def phantom(run, rng):
    """An even body with the size and shape of a brain."""
    inside = np.linalg.norm((run.points() - run.centre()) / [66, 85, 55], axis=-1) < 1
    return replace(run, values=5000 * inside[..., None] + rng.rayleigh(50, run.values.shape))


def noise(run, rng):
    return replace(run, values=rng.normal(1000, 100, run.values.shape))
