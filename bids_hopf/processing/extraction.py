"""The first step: censor, parcellate, denoise, and write the region series."""

import io
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.basics.files import write_bytes, write_json
from bids_hopf.basics.tables import write_matrix
from bids_hopf.dynamics.fit import require_unfiltered
from bids_hopf.errors import InputError, RunExcluded, some
from bids_hopf.inputs.discovery import open_run
from bids_hopf.inputs.run import Recording, Run
from bids_hopf.processing.job import Job
from bids_hopf.processing.voxels import Parcellated, labels_for, parcellate
from bids_hopf.signal import confounds
from bids_hopf.signal.bad_frames import screen
from bids_hopf.signal.filter_search import resolve_band
from bids_hopf.signal.passband import PassBand
from bids_hopf.signal.regression import MIN_DEGREES_OF_FREEDOM, prepare, regress, removed_space
from bids_hopf.store.layout import sidecar_of, write_described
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
    recording, settings = open_run(run, job.extraction, job.atlas), job.extraction
    regressors = _regressor_names(run, recording, job)
    kept = _censor(recording, job, record.quality)
    _require_time(record.quality, settings.min_time, len(regressors))
    if recording.series is None:
        masks = {name: path for name, path in recording.tissue_masks.items() if name in regressors}
        found = parcellate(run, job, kept[recording.stored], masks)
    else:
        found = Parcellated(recording.series[None], np.ones(len(job.atlas.regions), dtype=bool))

    views = np.full((len(found.views), kept.size, found.views.shape[2]), np.nan)
    views[:, recording.stored] = found.views

    def confounds_for(kept: Mask) -> Array | None:
        design = _design(run, recording, regressors, found.tissues, kept)
        return np.column_stack(list(design.values())) if design else None

    screening = screen(views[0], recording.tr_s, kept, confounds_for)
    kept, views[:, :, screening.spiky] = screening.kept, np.nan
    record.quality |= _time(kept, recording.tr_s)
    record.quality |= {"n_blank": screening.n_blank, "n_spikes": screening.n_spikes}
    _require_time(record.quality, settings.min_time, len(regressors))
    design = _design(run, recording, regressors, found.tissues, kept)
    removed = removed_space(kept, confounds_for(kept))
    record.quality["degrees_of_freedom"] = removed.shape[0] - removed.shape[1]
    _require_freedom(record.quality["degrees_of_freedom"])
    views = np.array([regress(view, kept, removed) for view in views])
    usable = np.isfinite(views[0, kept.argmax()])
    record.quality["n_regions"] = int(usable.sum())
    if found.coverage is not None and found.eligible.any():
        record.quality["mean_coverage"] = round(float(found.coverage[found.eligible].mean()), 4)
    if usable.sum() < max(found.eligible.sum() / 2, 2):
        raise RunExcluded(
            f"Only {usable.sum()} of {found.eligible.sum()} regions of sufficient size have "
            "enough coverage and a varying signal."
        )
    strategy = settings.nuisance_regressors or recording.default_strategy
    steps = [recording.earlier_denoising, None if strategy == "none" else strategy]
    record.method = {
        "atlas_release": job.atlas.release,
        "species": job.species,
        "denoising": " + ".join(filter(None, steps)) or "none",
        "fd_thresh": settings.fd_thresh if recording.fd_mm is not None else None,
        "motion_filter": recording.motion_filter,
        "head_radius": settings.head_radius,
        "min_coverage": settings.min_coverage if found.coverage is not None else None,
    }
    return _write(record, job, recording, found, views, design)


def _regressor_names(run: Run, recording: Recording, job: Job) -> list[str]:
    strategy = job.extraction.nuisance_regressors or recording.default_strategy
    available = [*recording.confounds, *confounds.expanded(tuple(recording.tissue_masks))]
    source = run.companions.get("confounds", run.path)
    if strategy != "none" and not recording.confounds:
        raise InputError(f"{run.path} comes without confounds. Give --nuisance-regressors none.")
    return confounds.regressor_names(strategy, available, recording.components, source)


def _censor(recording: Recording, job: Job, quality: dict[str, Any]) -> Mask:
    """The kept frames. Fills in the run's motion and time."""
    settings, present = job.extraction, recording.stored.copy()
    if recording.series is not None:
        # One gap in a few regions costs those regions; a gap in most costs the frame.
        known = np.isfinite(recording.series)
        present[recording.stored] = 2 * known.sum(axis=1) > known.any(axis=0).sum()
    if recording.censored is not None:
        present &= ~recording.censored
    n_dummy = recording.n_dummy if settings.dummy_scans is None else settings.dummy_scans
    kept = confounds.kept_frames(present, n_dummy, recording.fd_mm, settings.fd_thresh or 0)
    fd_mm = np.empty(0) if recording.fd_mm is None else recording.fd_mm[n_dummy:]
    fd_mm = fd_mm[np.isfinite(fd_mm)]
    quality |= _time(kept, recording.tr_s) | {
        "mean_fd": round(float(fd_mm.mean()), 6) if fd_mm.size else recording.mean_fd_mm,
        "max_fd": round(float(fd_mm.max()), 6) if fd_mm.size else None,
    }
    return kept


def _time(kept: Mask, tr_s: float) -> dict[str, Any]:
    return {
        "tr": tr_s,
        "n_frames": kept.size,
        "n_censored": int(np.sum(~kept)),
        "kept_time": round(float(kept.sum() * tr_s), 4),
        "paired_time": confounds.paired_time_s(kept, tr_s),
    }


def _require_time(quality: dict[str, Any], min_time_s: float, n_regressors: int) -> None:
    if quality["kept_time"] < min_time_s:
        n_bad = quality.get("n_blank", 0) + quality.get("n_spikes", 0)
        cause = f", {n_bad} of them as blank, repeated or spiked" if n_bad else ""
        raise RunExcluded(
            f"Only {quality['kept_time']:g} s kept, with {quality['n_censored']} of "
            f"{quality['n_frames']} frames censored{cause}; --min-time is {min_time_s:g} s."
        )
    if (n_kept := quality["n_frames"] - quality["n_censored"]) < MIN_DEGREES_OF_FREEDOM:
        _require_freedom(max(n_kept - n_regressors - 2, 0))


def _require_freedom(degrees: int) -> None:
    if degrees < MIN_DEGREES_OF_FREEDOM:
        raise RunExcluded(
            f"Only {degrees} degrees of freedom are left after censoring and regression; "
            f"{MIN_DEGREES_OF_FREEDOM} are needed."
        )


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


def _write(
    record: Record,
    job: Job,
    recording: Recording,
    found: Parcellated,
    views: Array,
    design: dict[str, Array],
) -> list[Path]:
    region_names, sources = job.atlas.regions.names, {"Sources": list(record.inputs)}
    about = {
        "Description": "Denoised mean of each region, a column each. Censored frames are n/a.",
        "Units": "arbitrary",
        "RepetitionTime": recording.tr_s,
        "StartTime": recording.start_time_s,
        "MeanFramewiseDisplacement": record.quality["mean_fd"],
        "Denoising": record.method["denoising"],
        "SoftwareFilters": _filters(recording),
        "Settings": asdict(job.extraction),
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
    if preview := found.preview | ({} if recording.fd_mm is None else {"fd": recording.fd_mm}):
        np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, **preview)
        files.append(write_bytes(record.file("preview"), buffer.getvalue()))
    return files


def _filters(recording: Recording) -> dict[str, Any] | str:
    """The input's stated filter, in XCP-D's words."""
    band = recording.input_band
    if not isinstance(band, PassBand | tuple):
        return "n/a"
    values = (band.low_hz, band.high_hz, band.order) if isinstance(band, PassBand) else band
    keys = ("High-pass cutoff (Hz)", "Low-pass cutoff (Hz)", "Filter order")
    return {"Bandpass filter": dict(zip(keys, values, strict=False))}
