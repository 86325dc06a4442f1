"""The first step: censor, parcellate, denoise, and write the region series."""

from functools import partial
from pathlib import Path

import numpy as np

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.dynamics.fit import require_unfiltered
from bids_hopf.errors import InputError, RunExcluded, some
from bids_hopf.inputs.discovery import open_run
from bids_hopf.inputs.run import Recording, Run
from bids_hopf.processing.censoring import (
    motion_quality,
    require_freedom,
    require_time,
    still_frames,
    time_quality,
)
from bids_hopf.processing.job import Job
from bids_hopf.processing.series_files import write_series
from bids_hopf.processing.voxels import Parcellated, labels_for, parcellate
from bids_hopf.signal import confounds
from bids_hopf.signal.bad_frames import screen
from bids_hopf.signal.filter_search import resolve_band
from bids_hopf.signal.regression import prepare, regress, removed_space
from bids_hopf.store.entries import Method, Quality
from bids_hopf.store.ownership import NAME
from bids_hopf.store.records import Record


def check(run: Run, job: Job) -> None:
    """All that can be found wrong without reading an image's values."""
    recording = open_run(run, job.extraction, job.atlas)
    _regressor_names(run, recording, job)
    if recording.series is None:
        labels_for(run, job)
    elif job.estimation.hopf_estimator == "ukf":
        series = np.full((recording.stored.size, recording.series.shape[1]), np.nan)
        series[recording.stored] = recording.series
        stated, tr_s = job.estimation.input_band or recording.input_band, recording.tr_s
        require_unfiltered(
            resolve_band(prepare(series, tr_s), tr_s, stated, job.filters), tr_s, run.path
        )


def extract(run: Run, job: Job, record: Record) -> list[Path]:
    """Fill in the record's quality and method, and return the files written."""
    settings, quality = job.extraction, record.quality
    recording = open_run(run, settings, job.atlas)
    regressors = _regressor_names(run, recording, job)
    kept = still_frames(recording, settings)
    quality.update(time_quality(kept, recording.tr_s))
    quality.update(motion_quality(recording, settings))
    require_time(quality, settings.min_time, len(regressors))  # before an image is read in vain

    found = _region_means(run, recording, job, kept, regressors)
    views = np.full((len(found.views), kept.size, found.views.shape[2]), np.nan)
    views[:, recording.stored] = found.views
    design_for = partial(_design, run, recording, regressors, found.tissues)
    screening = screen(views[0], recording.tr_s, kept, lambda frames: _matrix(design_for(frames)))
    kept = screening.kept
    views[:, :, screening.spiky] = np.nan
    quality.update(time_quality(kept, recording.tr_s))
    quality.update(Quality(n_blank=screening.n_blank, n_spikes=screening.n_spikes))
    require_time(quality, settings.min_time, len(regressors))

    design = design_for(kept)
    removed = removed_space(kept, _matrix(design))
    quality["degrees_of_freedom"] = removed.shape[0] - removed.shape[1]
    require_freedom(quality["degrees_of_freedom"])
    views = np.array([regress(view, kept, removed) for view in views])
    quality["n_regions"] = int(np.isfinite(views[0, kept]).all(axis=0).sum())
    if found.coverage is not None and found.eligible.any():
        quality["mean_coverage"] = round(float(found.coverage[found.eligible].mean()), 4)
    _require_regions(quality["n_regions"], int(found.eligible.sum()))
    record.method = _method(recording, job, from_image=found.coverage is not None)
    return write_series(record, job, recording, found, views, design)


def _region_means(
    run: Run, recording: Recording, job: Job, kept: Mask, regressors: list[str]
) -> Parcellated:
    if recording.series is not None:
        every_region = np.ones(len(job.atlas.regions), dtype=bool)
        return Parcellated(views=recording.series[None], eligible=every_region)
    masks = {name: path for name, path in recording.tissue_masks.items() if name in regressors}
    return parcellate(run, job, kept[recording.stored], masks)


def _require_regions(n_usable: int, n_eligible: int) -> None:
    if n_usable < max(n_eligible / 2, 2):
        raise RunExcluded(
            f"Only {n_usable} of {n_eligible} regions of sufficient size have enough coverage and "
            "a varying signal."
        )


def _method(recording: Recording, job: Job, from_image: bool) -> Method:
    settings = job.extraction
    strategy = settings.nuisance_regressors or recording.default_strategy
    steps = [recording.earlier_denoising, None if strategy == "none" else strategy]
    return {
        "atlas_release": job.atlas.release,
        "species": job.species,
        "denoising": " + ".join(filter(None, steps)) or "none",
        "fd_thresh": settings.fd_thresh if recording.fd_mm is not None else None,
        "motion_filter": recording.motion_filter,
        "head_radius": settings.head_radius,
        "min_coverage": settings.min_coverage if from_image else None,
        **({"preprocessing": NAME} if recording.from_raw else {}),
    }


def _matrix(design: dict[str, Array]) -> Array | None:
    return np.column_stack(list(design.values())) if design else None


def _regressor_names(run: Run, recording: Recording, job: Job) -> list[str]:
    strategy = job.extraction.nuisance_regressors or recording.default_strategy
    available = [*recording.confounds, *confounds.expanded(tuple(recording.tissue_masks))]
    source = run.companions.get("confounds", run.path)
    if strategy != "none" and not recording.confounds:
        raise InputError(f"{run.path} comes without confounds. Give --nuisance-regressors none.")
    return confounds.regressor_names(strategy, available, recording.components, source)


def _design(
    run: Run, recording: Recording, regressors: list[str], tissues: dict[str, Array], kept: Mask
) -> dict[str, Array]:
    """The regressors, NaN in censored frames."""
    # Bridged from kept frames, so that a derivative never sees a censored value.
    frames = np.arange(kept.size)
    bridged = {name: np.interp(frames, frames[kept], v[kept]) for name, v in tissues.items()}
    columns = recording.confounds | confounds.expansions(bridged)
    design = recording.already_removed | {name: columns[name] for name in regressors}
    if gaps := [name for name, values in design.items() if np.isnan(values[kept]).any()]:
        raise InputError(
            f"{run.companions.get('confounds', run.path)} has n/a in kept frames of {some(gaps)}. "
            "Preprocess the run again, or choose another --nuisance-regressors."
        )
    return {name: np.where(kept, values, np.nan) for name, values in design.items()}
