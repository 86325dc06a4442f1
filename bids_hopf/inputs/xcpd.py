"""What XCP-D's region series leave to the files beside them: the filter, frames and regressors."""

from pathlib import Path
from typing import Any

import numpy as np

from bids_hopf.basics import names
from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.basics.tables import read_table
from bids_hopf.inputs.fmriprep import FD_COLUMN, read_confounds
from bids_hopf.inputs.run import Run, acquired_frames, check_rows

RATE = "TR"  # its SamplingFrequency, in place of a number


def wrote(run: Run, metadata: dict[str, Any]) -> bool:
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


def frames(run: Run, n_rows: int, metadata: dict[str, Any], filtered: bool) -> dict[str, Any]:
    """Fields of a `Recording`. Outliers are deleted in ``linc`` mode, and else interpolated."""
    outliers, counted = np.zeros(n_rows, dtype=bool), run.path
    if path := run.companions.get("outliers"):
        outliers = read_table(path, (FD_COLUMN,)).numbers("denoising", FD_COLUMN) != 0
        counted = path
        if n_rows != outliers.size:
            check_rows(path, int(np.sum(~outliers)), run.path, n_rows)
    stored = np.ones(n_rows, dtype=bool) if n_rows == outliers.size else ~outliers
    dummy = _dummy_scans(run, metadata, outliers.size)

    def padded(values: Array, value: float) -> Array:
        return np.pad(values, (dummy or 0, 0), constant_values=value)

    about: dict[str, Any] = {"stored": padded(stored, False), "censored": padded(outliers, False)}
    if motion := run.companions.get("motion"):
        fd_mm = read_table(motion, (FD_COLUMN,)).numbers(f"{FD_COLUMN}_filtered", FD_COLUMN)
        check_rows(motion, fd_mm.size, counted, outliers.size)
        about["fd_mm"] = padded(fd_mm, np.nan)
    # It filters the regressors too, but saves them unfiltered: they would refill the stop band.
    if not filtered and (design := run.companions.get("xcpd_design")):
        removed = _regressors(design, counted, ~outliers)
        about["already_removed"] = {name: padded(v, np.nan) for name, v in removed.items()}
    return about | ({"start_time_s": None} if dummy is None else {})


def _dummy_scans(run: Run, metadata: dict[str, Any], n_left: int) -> int | None:
    """Its tables start after them, and it does not record how many there were."""
    if isinstance(stated := metadata.get("DummyScans"), int):
        return stated
    acquired = acquired_frames(run)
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
