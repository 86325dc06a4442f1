"""Writing a run's cleaned series, and what goes with them."""

import io
from dataclasses import asdict
from pathlib import Path

import numpy as np

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import write_bytes, write_json
from bids_hopf.basics.tables import write_matrix
from bids_hopf.inputs.run import FROM_RAW, Recording
from bids_hopf.processing.job import Job
from bids_hopf.processing.voxels import Parcellated
from bids_hopf.signal.passband import InputBand, PassBand
from bids_hopf.store.layout import sidecar_of, write_described
from bids_hopf.store.records import Record


def write_series(
    record: Record,
    job: Job,
    recording: Recording,
    found: Parcellated,
    views: Array,
    design: dict[str, Array],
) -> list[Path]:
    """``views`` is ``(1 + voxel draws, frames, regions)``. Returns the files written."""
    region_names, sources = job.atlas.regions.names, {"Sources": list(record.inputs)}
    about = {
        "Description": "Denoised mean of each region, a column each. Censored frames are n/a.",
        "Units": "arbitrary",
        "RepetitionTime": recording.tr_s,
        "StartTime": recording.start_time_s,
        "MeanFramewiseDisplacement": record.quality["mean_fd"],
        "Denoising": record.method["denoising"],
        "SoftwareFilters": _filters(recording.input_band),
        "Settings": asdict(job.extraction),
        **(FROM_RAW if recording.from_raw else {}),
    }
    series = write_matrix(record.file("series"), views[0], region_names)
    files = [series, write_json(sidecar_of(series), about | sources)]
    if design:
        path = write_matrix(
            record.file("design"), np.column_stack(list(design.values())), list(design)
        )
        description = "Regressors removed from the series, besides its mean and linear trend."
        files += [path, write_json(sidecar_of(path), {"Description": description} | sources)]
    if found.coverage is not None:
        columns = {"name": region_names, "coverage": found.coverage, "voxels": found.voxels}
        files += write_described(record.file("coverage"), columns, sources)
    if len(views) > 1:
        # A draw that found no valid voxel in a region stands in with the whole region.
        draws = np.where(np.isnan(views[1:]), views[0], views[1:]).astype(np.float32)
        np.save(buffer := io.BytesIO(), draws)
        files.append(write_bytes(record.file("draws"), buffer.getvalue()))
    preview = dict(found.preview)
    if recording.fd_mm is not None:
        preview["fd"] = recording.fd_mm
    if preview:
        np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, **preview)
        files.append(write_bytes(record.file("preview"), buffer.getvalue()))
    return files


def _filters(band: InputBand) -> dict[str, dict[str, float]] | str:
    """The input's stated filter, in XCP-D's words."""
    if isinstance(band, PassBand):
        edges, order = (band.low_hz, band.high_hz), {"Filter order": band.order}
    elif isinstance(band, tuple):
        edges, order = band, {}
    else:
        return "n/a"
    cutoffs = {"High-pass cutoff (Hz)": edges[0], "Low-pass cutoff (Hz)": edges[1]}
    return {"Bandpass filter": cutoffs | order}
