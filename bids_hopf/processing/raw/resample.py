"""The third step: the corrected series and its confounds, in one pass."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
from isal import igzip

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import replacing, write_json
from bids_hopf.basics.tables import write_table
from bids_hopf.inputs.acquisition import Acquisition
from bids_hopf.inputs.confounds_table import LOST_COLUMN
from bids_hopf.inputs.run import FROM_RAW
from bids_hopf.preprocessing.confounds import Tissue, confounds_of
from bids_hopf.preprocessing.geometry import Volume
from bids_hopf.preprocessing.motion import parameters_of
from bids_hopf.preprocessing.resampling import corrected_frames
from bids_hopf.processing.raw.realign import stored_motion, stored_reference
from bids_hopf.processing.raw.steps import Request
from bids_hopf.signal.images import read_volume
from bids_hopf.store.columns import describe
from bids_hopf.store.columns.runs import CONFOUND_COLUMNS
from bids_hopf.store.layout import sidecar_of
from bids_hopf.store.preprocessed import Preprocessed

# 16 bits reach this many times the reference's brightest voxel, in steps far below the noise.
_HEADROOM = 2
_INT16 = np.iinfo(np.int16)


def run(request: Request, acquisition: Acquisition, record: Preprocessed) -> list[Path]:
    scan, timing = acquisition.scan, acquisition.slice_timing
    motion, reference = stored_motion(record), stored_reference(record)
    masks = {kind: read_volume(record.file(kind))[0] > 0 for kind in ("mask", "white", "fluid")}
    brain, white, fluid = (Tissue(mask[masks["mask"]], scan.n_frames) for mask in masks.values())

    def collected() -> Iterator[Array]:
        for number, values in enumerate(corrected_frames(scan, motion, timing, masks["mask"])):
            for tissue in (brain, white, fluid):
                tissue.add(number, values)
            yield values

    bold, table = record.file("bold"), record.file("confounds")
    header = _header(reference, masks["mask"], scan.n_frames, acquisition.tr_s)
    _write_frames(bold, header, masks["mask"], collected())
    parameters = parameters_of(motion.affines, reference)
    found = confounds_of(
        parameters, motion, acquisition.tr_s, brain=brain, white=white, fluid=fluid
    )
    columns = found.columns | {LOST_COLUMN: motion.lost.astype(int)}
    sources = {"Sources": list(record.inputs)}
    about = {
        "Description": "Realigned in the scan's own space, and 0 outside the brain.",
        "TaskName": request.run.metadata().get("TaskName", record.entities.get("task", "unknown")),
        "RepetitionTime": acquisition.tr_s,
        "SkullStripped": True,
        "SliceTimingCorrected": timing is not None,
        "StartTime": acquisition.start_time_s,
    }
    described = describe([name for name in columns if name in CONFOUND_COLUMNS], CONFOUND_COLUMNS)
    record.options["slice_timing"] = timing is not None
    return [
        bold,
        write_json(sidecar_of(bold), about | FROM_RAW | sources),
        write_table(table, columns),
        write_json(sidecar_of(table), described | found.components),
    ]


def _header(reference: Volume, mask: Array, n_frames: int, tr_s: float) -> nib.Nifti1Header:
    header = nib.Nifti1Image(np.zeros(mask.shape, np.int16), reference.affine).header
    header.set_data_shape((*mask.shape, n_frames))
    header.set_zooms((*reference.zooms_mm, tr_s))
    header.set_xyzt_units("mm", "sec")
    header.set_slope_inter(_HEADROOM * reference.values[mask].max() / _INT16.max, 0)
    return header


def _write_frames(
    path: Path, header: nib.Nifti1Header, mask: Array, frames: Iterable[Array]
) -> None:
    """A long run does not fit in memory, and nibabel writes only whole images."""
    volume, (slope, _) = np.zeros(mask.shape, np.int16, order="F"), header.get_slope_inter()
    with (
        replacing(path) as partial,
        partial.open("wb") as file,
        igzip.IGzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as stream,
    ):
        header.write_to(stream)
        for values in frames:
            volume[mask] = np.clip(np.rint(values / slope), _INT16.min, _INT16.max)
            stream.write(volume.tobytes(order="F"))
