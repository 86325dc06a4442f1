"""Confounds under fMRIPrep's names and in its units."""

from dataclasses import dataclass

import numpy as np

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.preprocessing.motion import Motion
from bids_hopf.settings.limits import HUMAN
from bids_hopf.signal import breathing
from bids_hopf.signal.confounds import GLOBAL, MOTION, cosines, expansions

_COMPONENTS = 10
_MOST_VALUES = 10_000_000  # of one tissue; a long run keeps fewer voxels for its components
_MOST_VOXELS = 10_000
_DVARS_LEVEL = 1000  # the median brightness that DVARS is scaled to
_SD_PER_IQR = 1 / 1.349
_OUTLIER_FD_MM, _OUTLIER_STD_DVARS = 0.5, 1.5  # fMRIPrep's


@dataclass(frozen=True)
class Confounds:
    columns: dict[str, Array]
    components: dict[str, dict[str, object]]  # each aCompCor column's entry in the sidecar


class Tissue:
    """Collects the mean of some voxels, and the series of an even sample of them."""

    def __init__(self, members: Mask, n_frames: int) -> None:
        self._all = np.flatnonzero(members)
        most = min(_MOST_VOXELS, _MOST_VALUES // n_frames)
        self._some = self._all[:: 1 + self._all.size // most]
        self.mean = np.full(n_frames, np.nan)
        self.series = np.empty((n_frames, self._some.size), np.float32)

    def add(self, number: int, values: Array) -> None:
        if self._all.size:
            self.mean[number] = values[self._all].mean(dtype=float)
            self.series[number] = values[self._some]


def confounds_of(
    parameters: Array, motion: Motion, tr_s: float, *, brain: Tissue, white: Tissue, fluid: Tissue
) -> Confounds:
    """A tissue that is out of view gets no columns."""
    n_frames, n_dummy = len(parameters), int(np.sum(~motion.steady))
    tissues = {GLOBAL: brain, "csf": fluid, "white_matter": white}
    means = {name: one.mean for name, one in tissues.items() if one.series.size}
    columns = expansions(means | dict(zip(MOTION, parameters.T, strict=True)))
    for name in columns:
        if "derivative" in name:
            columns[name][0] = np.nan
    steps = breathing.steps_mm(parameters, HUMAN.head_radius_mm)
    columns["framewise_displacement"] = fd_mm = breathing.framewise_displacement(steps)
    columns["dvars"], columns["std_dvars"] = _dvars(brain.series, motion.sound)

    drifts = {
        name: np.pad(values, (n_dummy, 0))
        for name, values in cosines(n_frames - n_dummy, tr_s).items()
    }
    described: dict[str, dict[str, object]] = {}
    for prefix, mask, series in (
        ("c", "CSF", fluid.series),
        ("w", "WM", white.series),
        ("a", "combined", np.hstack([fluid.series, white.series])),
    ):
        components, shares = compcor(series, list(drifts.values()), motion.steady & ~motion.lost)
        for number, share in enumerate(shares):
            name = f"{prefix}_comp_cor_{number:02d}"
            columns[name] = components[:, number]
            described[name] = {
                "Method": "aCompCor",
                "Mask": mask,
                "Retained": True,
                "VarianceExplained": round(share, 6),
                "CumulativeVarianceExplained": round(shares[: number + 1].sum(), 6),
            }
    columns |= drifts | _marks("non_steady_state_outlier", ~motion.steady)
    moving = (fd_mm > _OUTLIER_FD_MM) | (columns["std_dvars"] > _OUTLIER_STD_DVARS)
    columns |= _marks("motion_outlier", moving)
    return Confounds(columns=columns, components=described)


def _marks(name: str, marked: Mask) -> dict[str, Array]:
    frames = np.arange(marked.size)
    return {f"{name}{n:02d}": (frames == one).astype(int) for n, one in enumerate(frames[marked])}


def compcor(series: Array, drifts: list[Array], kept: Mask) -> tuple[Array, Array]:
    """The leading components of standardised voxels, and their shares of the variance.

    The mean and ``drifts`` are removed first. The components are 0 in frames that are not kept.
    """
    basis = np.linalg.qr(np.column_stack([np.ones(kept.size), *drifts])[kept])[0]
    values = series[kept][:, np.ptp(series[kept], axis=0) > 0].astype(float)
    if not values.size:
        return np.zeros((kept.size, 0)), np.zeros(0)
    values -= basis @ (basis.T @ values)
    values /= np.linalg.norm(values, axis=0)
    if len(values) <= values.shape[1]:
        variances, vectors = np.linalg.eigh(values @ values.T)
    else:
        variances, loadings = np.linalg.eigh(values.T @ values)
        vectors = values @ loadings
    count = min(_COMPONENTS, values.shape[1], len(values) - basis.shape[1])
    leading = vectors[:, ::-1][:, :count]
    largest = leading[np.abs(leading).argmax(axis=0), np.arange(count)]
    components = np.zeros((kept.size, count))
    components[kept] = leading * np.sign(largest) / np.linalg.norm(leading, axis=0)
    return components, variances[::-1][:count] / variances.sum()


def _dvars(series: Array, sound: Mask) -> tuple[Array, Array]:
    """The RMS change from the frame before, and the same over what a still head would give."""
    series = series * (_DVARS_LEVEL / np.median(series[sound]))
    dvars = np.concatenate([[np.nan], np.sqrt(np.mean(np.diff(series, axis=0) ** 2, axis=1))])
    centred = series[sound] - series[sound].mean(axis=0)
    power = np.maximum(np.sum(centred**2, axis=0), np.finfo("f4").tiny)
    lag_1 = np.sum(centred[1:] * centred[:-1], axis=0) / power
    sd = _SD_PER_IQR * np.subtract(*np.quantile(centred, (0.75, 0.25), axis=0))
    expected = np.mean(sd * np.sqrt(2 * (1 - lag_1)))
    return dvars, dvars / (expected or np.nan)
