"""What XCP-D's region series leave to the files beside them: the filter, frames and regressors."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bids_hopf.basics import names
from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.basics.tables import read_table
from bids_hopf.inputs.confounds_table import FD_COLUMN, motion_parameters, read_confounds
from bids_hopf.inputs.run import Recording, Run, check_rows
from bids_hopf.inputs.timing import Metadata, acquired_frames, stated_dummy_scans
from bids_hopf.inputs.upstream import preprocessed_frames, start_after_fmriprep
from bids_hopf.signal.confounds import MOTION

RATE = "TR"  # its SamplingFrequency, in place of a number


def wrote(run: Run, metadata: Metadata) -> bool:
    return "outliers" in run.companions or metadata.get("SamplingFrequency") == RATE


def motion_files(root: Path, entities: names.Entities) -> dict[str, Path]:
    return {
        role: files[-1]
        for role in ("outliers", "motion")
        for desc in ({}, {"desc": "dcan"}, {"desc": "filtered"})
        if (files := names.inherited(root, entities | desc, role, (".tsv",)))
    }


def design_file(root: Path, entities: names.Entities) -> Path | None:
    files = names.inherited(root, entities | {"desc": "preproc"}, "design", (".tsv",))
    return files[-1] if files else None


def image_sidecars(table: Path, entities: names.Entities) -> list[Path]:
    """The denoised image's, with the TR and filter. Its name has a res or den; tables' do not."""
    wanted = (entities | {"desc": "denoised"}).items()
    return [
        path
        for path in sorted(table.parent.glob("sub-*_desc-denoised_bold.json"))
        if names.without(names.parse(path.name)[0], "res", "den").items() <= wanted
    ]


def on_time_axis(recording: Recording, run: Run, metadata: Metadata) -> Recording:
    """Outliers are deleted in ``linc`` mode, and else interpolated. Dummy scans are deleted."""
    n_rows = recording.stored.size
    outliers, counted = np.zeros(n_rows, dtype=bool), run.path
    if path := run.companions.get("outliers"):
        outliers = read_table(path, (FD_COLUMN,)).numbers("denoising", FD_COLUMN) != 0
        counted = path
        if n_rows != outliers.size:
            check_rows(path, int(np.sum(~outliers)), run.path, n_rows)
    stored = np.ones(n_rows, dtype=bool) if n_rows == outliers.size else ~outliers
    n_dummy = _dummy_scans(run, metadata, outliers.size)

    def padded(values: Array, value: float) -> Array:
        widths = [(n_dummy or 0, 0)] + [(0, 0)] * (values.ndim - 1)
        return np.pad(values, widths, constant_values=value)

    recording = replace(
        recording,
        stored=padded(stored, False),
        censored=padded(outliers, False),
        start_time_s=None if n_dummy is None else start_after_fmriprep(run, metadata),
    )
    if path := run.companions.get("motion"):
        table = read_table(path, (FD_COLUMN,))
        fd_mm = table.numbers(f"{FD_COLUMN}_filtered", FD_COLUMN)
        check_rows(path, fd_mm.size, counted, outliers.size)
        motion = motion_parameters({n: table.numbers(n) for n in MOTION if table.find(n)})
        motion = None if motion is None else padded(motion, np.nan)
        recording = replace(recording, fd_mm=padded(fd_mm, np.nan), motion=motion)
    # It filters the regressors too, but saves them unfiltered: they would refill the stop band.
    if recording.input_band == "auto" and (design := run.companions.get("xcpd_design")):
        columns = _regressors(design, counted, ~outliers)
        removed = {name: padded(values, np.nan) for name, values in columns.items()}
        recording = replace(recording, already_removed=removed)
    return recording


def _dummy_scans(run: Run, metadata: Metadata, n_left: int) -> int | None:
    """Its tables start after them, and it does not record how many there were."""
    if (stated := stated_dummy_scans(metadata)) is not None:
        return stated
    acquired = acquired_frames(run) or preprocessed_frames(run)
    return acquired - n_left if acquired and acquired >= n_left else None


def _regressors(design: Path, counted: Path, kept: Mask) -> dict[str, Array]:
    """A voxelwise regressor is a column of n/a, and one named ``signal__`` was not removed."""
    columns = read_confounds(design)
    check_rows(design, len(next(iter(columns.values()))), counted, kept.size)
    return {
        name: values
        for name, values in columns.items()
        if np.isfinite(values[kept]).all() and not name.startswith("signal__")
    }
