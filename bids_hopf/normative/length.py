"""How the summaries of a connectome follow the length of the scan behind it."""

from dataclasses import dataclass, field

import numpy as np

from bids_hopf.basics.arrays import Array
from bids_hopf.errors import InputError
from bids_hopf.normative.findings import Arrays
from bids_hopf.statistics.means import row_means


@dataclass(frozen=True)
class LengthEffect:
    """A pattern departs from its template because people differ, and by sampling noise.

    More frames remove only the second. Their variances, as multiples of the template's, are
    ``personal`` and ``sampling / frames``, which gives the unlikeness to expect at any length.
    Every summary is taken to follow that curve, with a slope of its own.
    """

    personal: float = 1.0
    sampling: float = 1.0
    slopes: Arrays = field(default_factory=dict)  # (places,) for each summary that was measured

    @classmethod
    def measure(
        cls, whole: Arrays, frames: Array, halved: Arrays, half_frames: Array
    ) -> "LengthEffect":
        """From the same controls at full and half length, in independent frames."""
        curve = cls()
        long, short = np.nanmean(whole["pattern"]), np.nanmean(halved["pattern"])
        if long < short < 0:  # otherwise the controls share no pattern, and any curve is flat
            noise_long, noise_short = np.sinh([long, short]) ** -2
            sampling = (noise_short - noise_long) / np.mean(1 / half_frames - 1 / frames)
            personal = max(0, noise_long - sampling * np.mean(1 / frames))
            curve = cls(float(personal), float(sampling))
        change = curve.unlikeness(frames) - curve.unlikeness(half_frames)
        slopes = {
            name: np.nan_to_num(row_means((whole[name] - values).T / change))
            for name, values in halved.items()
        }
        return cls(curve.personal, curve.sampling, slopes)

    def unlikeness(self, frames: Array) -> Array:
        return np.asarray(-np.arcsinh((self.personal + self.sampling / frames) ** -0.5))

    def removed_from(self, summaries: Arrays, frames: Array) -> Arrays:
        if self.slopes and np.isnan(frames).any():
            raise InputError(
                "These norms allow for the length of the series behind each connectome, and some "
                "scans were built without them. Build every scan with Scan.from_series."
            )
        return summaries | {
            name: summaries[name] - np.outer(self.unlikeness(frames), slope)
            for name, slope in self.slopes.items()
        }
