"""A raw run's frames, in RAS order and with its echoes combined, and the checks of its header."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from nibabel import orientations

from bids_hopf.basics.arrays import Array
from bids_hopf.errors import InputError
from bids_hopf.preprocessing.geometry import Volume
from bids_hopf.settings.limits import MAX_RAW_VOXELS
from bids_hopf.signal.images import open_image, stream_frames

# The longest side of a field of view that holds a child's or an adult's head.
_VIEW_RANGE_MM = (120.0, 600.0)
_MAX_VOXEL_MM = 10.0
_MIN_SLAB_MM = 30.0
_ECHO_FRAMES, _ECHO_WEIGHT_FWHM_MM = 20, 8.0


@dataclass(frozen=True)
class Scan:
    """``paths`` has one image per echo. ``echo_times_s`` is needed only for several."""

    paths: Sequence[Path]
    echo_times_s: Sequence[float] = ()

    @cached_property
    def n_frames(self) -> int:
        return int(open_image(self.paths[0]).shape[3])

    @cached_property
    def order(self) -> Array:
        """For each stored axis, the RAS axis that it runs along, and 1 or -1 for its direction."""
        return orientations.io_orientation(open_image(self.paths[0]).affine).astype(int)

    @cached_property
    def grid(self) -> Volume:
        """Empty, in the order of `frames`."""
        image = open_image(self.paths[0])
        stored = np.zeros(image.shape[:3], np.float32)
        affine = image.affine @ orientations.inv_ornt_aff(self.order, stored.shape)
        return Volume(orientations.apply_orientation(stored, self.order), affine)

    def frames(self) -> Iterator[Array]:
        """With 0 for what is not finite."""
        if len(self.paths) == 1:
            return self._frames_of(self.paths[0])
        echoes = zip(*map(self._frames_of, self.paths), strict=True)
        return (np.sum(self._echo_weights * frames, axis=0) for frames in echoes)

    def _frames_of(self, path: Path) -> Iterator[Array]:
        proxy = open_image(path).dataobj
        for flat in stream_frames(path):
            stored = flat.reshape(proxy.shape[:3], order="F")
            frame = np.array(orientations.apply_orientation(stored, self.order), "f4", order="C")
            frame *= proxy.slope
            frame += proxy.inter
            frame[~np.isfinite(frame)] = 0
            yield frame

    @cached_property
    def _echo_weights(self) -> Array:
        """An echo's sensitivity to BOLD is its time multiplied by its signal.

        The weights are smooth, so that they do not depend on where the head is in a frame.
        """
        weights = []
        for path, time_s in zip(self.paths, self.echo_times_s, strict=True):
            mean = np.mean(list(islice(self._frames_of(path), _ECHO_FRAMES)), axis=0)
            smooth = self.grid.holding(np.abs(mean)).smoothed(_ECHO_WEIGHT_FWHM_MM)
            weights.append(time_s * smooth.values)
        total = np.sum(weights, axis=0)
        return np.asarray(weights / np.where(total > 0, total, 1), np.float32)

    def check(self) -> None:
        """Raise `InputError` for a header by which the scan cannot be placed in a human head."""
        first = open_image(self.paths[0])
        for path in self.paths:
            image = open_image(path)
            if image.get_data_dtype().kind not in "iuf":
                raise InputError(f"{path} is not a magnitude image. Give its part-mag image.")
            if np.prod(image.shape[:3]) > MAX_RAW_VOXELS:
                raise InputError(
                    f"{path} has shape {image.shape}, over the limit of {MAX_RAW_VOXELS:,} voxels "
                    "for a raw frame. Preprocess it with fMRIPrep."
                )
            _require_orientation(path)
            _require_human_view(path)
            if image.shape != first.shape or not np.allclose(image.affine, first.affine, atol=0.01):
                raise InputError(
                    f"{path} and {self.paths[0]} are echoes of one run, but differ in size or "
                    "position. Convert the run again."
                )


def _require_orientation(path: Path) -> None:
    header = open_image(path).header
    remedy = "so left and right are unknown. Convert it again from DICOM, with dcm2niix for one."
    stated = [affine for affine, code in (header.get_sform(True), header.get_qform(True)) if code]
    if not stated:
        raise InputError(f"{path} has no orientation (its qform and sform codes are 0), {remedy}")
    if not np.isfinite(stated[0]).all() or np.linalg.matrix_rank(stated[0][:3, :3]) < 3:
        raise InputError(f"The orientation in the header of {path} is not valid, {remedy}")
    if len({np.linalg.det(affine) > 0 for affine in stated}) > 1:
        raise InputError(f"The qform and sform of {path} are mirror images, {remedy}")


def _require_human_view(path: Path) -> None:
    image = open_image(path)
    zooms_mm = np.linalg.norm(image.affine[:3, :3], axis=0)
    view_mm = zooms_mm * image.shape[:3]
    size = " x ".join(f"{side:.3g}" for side in view_mm)
    if not _VIEW_RANGE_MM[0] <= view_mm.max() <= _VIEW_RANGE_MM[1]:
        raise InputError(
            f"{path} spans {size} mm, which is not the size of an adult's or a child's head. "
            "Correct its voxel size if that is wrong. Preprocess mice with `rabies preprocess`, "
            "and give its output as INPUT. For preprocessed scans, give --input-type aligned."
        )
    if zooms_mm.max() > _MAX_VOXEL_MM or view_mm.min() < _MIN_SLAB_MM:
        raise InputError(
            f"{path} spans {size} mm in voxels of up to {zooms_mm.max():.3g} mm. Registration "
            f"needs {_MIN_SLAB_MM:g} mm each way, in voxels of at most {_MAX_VOXEL_MM:g} mm. Leave "
            "this run out, or preprocess it with fMRIPrep and a T1w."
        )
