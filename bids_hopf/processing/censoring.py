"""Which frames a run keeps before its values are looked at, and whether enough are left."""

import numpy as np

from bids_hopf.basics.arrays import Mask
from bids_hopf.errors import RunExcluded
from bids_hopf.inputs.run import Recording
from bids_hopf.settings import Extraction
from bids_hopf.signal import confounds
from bids_hopf.signal.regression import MIN_DEGREES_OF_FREEDOM
from bids_hopf.store.entries import Quality

_MEAN_AND_TREND = 2  # regressors that every run has


def still_frames(recording: Recording, settings: Extraction) -> Mask:
    """The frames that are present, and are neither dummy nor moving."""
    present = recording.stored.copy()
    if recording.series is not None:
        # One gap in a few regions costs those regions; a gap in most costs the frame.
        known = np.isfinite(recording.series)
        present[recording.stored] = known.sum(axis=1) > known.any(axis=0).sum() / 2
    if recording.censored is not None:
        present &= ~recording.censored
    n_dummy = _n_dummy(recording, settings)
    return confounds.kept_frames(present, n_dummy, recording.fd_mm, settings.fd_thresh or 0)


def _n_dummy(recording: Recording, settings: Extraction) -> int:
    return recording.n_dummy if settings.dummy_scans is None else settings.dummy_scans


def motion_quality(recording: Recording, settings: Extraction) -> Quality:
    n_dummy = _n_dummy(recording, settings)
    quality = Quality(mean_fd=recording.mean_fd_mm, max_fd=None, n_dummy=n_dummy)
    if recording.fd_mm is not None:
        fd_mm = recording.fd_mm[n_dummy:]
        fd_mm = fd_mm[np.isfinite(fd_mm)]
        if fd_mm.size:
            quality["mean_fd"] = round(float(fd_mm.mean()), 6)
            quality["max_fd"] = round(float(fd_mm.max()), 6)
    return quality


def time_quality(kept: Mask, tr_s: float) -> Quality:
    return Quality(
        tr=tr_s,
        n_frames=kept.size,
        n_censored=int(np.sum(~kept)),
        kept_time=round(float(kept.sum() * tr_s), 4),
        paired_time=confounds.paired_time_s(kept, tr_s),
    )


def require_time(quality: Quality, min_time_s: float, n_regressors: int) -> None:
    if quality["kept_time"] < min_time_s:
        n_bad = quality.get("n_blank", 0) + quality.get("n_spikes", 0)
        cause = f", {n_bad} of them as blank, repeated or spiked" if n_bad else ""
        raise RunExcluded(
            f"Only {quality['kept_time']:g} s kept, with {quality['n_censored']} of "
            f"{quality['n_frames']} frames censored{cause}; --min-time is {min_time_s:g} s."
        )
    if (n_kept := quality["n_frames"] - quality["n_censored"]) < MIN_DEGREES_OF_FREEDOM:
        require_freedom(max(n_kept - n_regressors - _MEAN_AND_TREND, 0))


def require_freedom(degrees: int) -> None:
    if degrees < MIN_DEGREES_OF_FREEDOM:
        raise RunExcluded(
            f"Only {degrees} degrees of freedom are left after censoring and regression; "
            f"{MIN_DEGREES_OF_FREEDOM} are needed."
        )
