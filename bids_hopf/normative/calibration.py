"""Deviations into scores, by comparison with controls who were held out.

The headline score is the log of a mixture of likelihood ratios, each for one kind of change
against no change. The weights and shift sizes below are fixed; a study's labels never enter.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.normative.deviations import Deviations
from bids_hopf.normative.norm import normal_deviate
from bids_hopf.statistics.means import mean_of_known, row_means

_FEATURE_WEIGHTS = np.array([0.85, 0.12, 0.03])
# Real controls have heavier tails than a normal: Student's degrees of freedom, per feature.
_FEATURE_TAILS = np.array([1e4, 10, 10])
# Kind of change: its prior weight, the shift expected of it in SDs, and its tails.
_CHANGES = {
    "whole brain": (0.15, 2.5, 1e4),
    "a given connectivity": (0.45, 2.5, 1e4),
    "networks": (0.2, 4.0, 16),
    "focal": (0.12, 4.0, 1e4),
    "diffuse": (0.03, 4.0, 6),
    "reconstruction": (0.05, 4.0, 6),
}
_FROM_THE_GRAPH = ("a given connectivity", "reconstruction")
_LENGTH_DEPENDENT = (*_FROM_THE_GRAPH, "diffuse")
_LENGTH_TOLERANCE = 0.1  # in log time
_POOLED_SCALE_WEIGHT = 40  # in participants
_EITHER_SIGN = ("whole brain", "a given connectivity", "networks")
_SCALED_ON_CONTROLS = ("networks", "focal", "diffuse", "reconstruction")


@dataclass(frozen=True)
class Calibration:
    """Summaries of the held-out controls, and their scores as a sorted list without names."""

    moments: dict[str, Array]  # count, sum and sum of squares
    score_scaling: dict[str, Array]
    reference: Array

    @classmethod
    def fit(
        cls,
        held_out: Deviations,
        published: Array,
        scales: dict[str, Mask],
        first: Mask,
        owner: Array,
    ) -> tuple["Calibration", dict[str, Array]]:
        """Also gives the controls' own columns, each scaled without that participant.

        ``first`` marks one session per participant, and ``owner`` numbers the participants in
        the order of those sessions.
        """
        evidence = _evidence(held_out)
        own = {name: _moments(evidence[name][first], name) for name in _SCALED_ON_CONTROLS}
        moments = {name: each.sum(axis=1, keepdims=True) for name, each in own.items()}
        others = {name: moments[name] - each[:, owner] for name, each in own.items()}
        raw = _raw_scores(held_out, published, scales, others)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            scaling = {
                name: np.array([np.nanmean(values[first]), np.nanstd(values[first], ddof=1)])
                for name, values in raw.items()
            }
        reference = _scaled(raw, scaling, held_out)["score"][first]
        calibration = cls(moments, scaling, np.sort(reference))
        return calibration, calibration._columns(raw, held_out, published, reference[owner])

    def columns(
        self, found: Deviations, published: Array, scales: dict[str, Mask]
    ) -> dict[str, Array]:
        return self._columns(_raw_scores(found, published, scales, self.moments), found, published)

    def _columns(
        self, raw: dict[str, Array], found: Deviations, published: Array, own: Array | None = None
    ) -> dict[str, Array]:
        scores = _scaled(raw, self.score_scaling, found)
        score, total = scores.pop("score"), self.reference.size
        as_high = total - np.searchsorted(self.reference, score)
        if own is not None:  # a control is not compared with themselves
            as_high, total = as_high - (own >= score), total - 1
        unknown = score * 0
        return {
            "score": score,
            "p_value": (as_high + 1) / (total + 1) + unknown,
            "centile": 100 * (total - as_high + 0.5) / (total + 1) + unknown,
            "reconstruction_error": published,
            "reconstruction_z": scores.pop("reconstruction_z"),
            "baseline_z": _mean_square(found["regions"]),
            **scores,
        }


def _scaled(
    raw: dict[str, Array], scaling: dict[str, Array], found: Deviations
) -> dict[str, Array]:
    """In SDs of the controls. A run of unusual length loses the terms that length would fake."""
    scores = {name: (values - scaling[name][0]) / scaling[name][1] for name, values in raw.items()}
    trust = np.clip(1 - found["length gap"] / _LENGTH_TOLERANCE, 0, 1)
    fallback = scores.pop("any length")
    for name in ("score", "score_no_graph"):
        scores[name] = trust * scores[name] + (1 - trust) * fallback
    return scores


def _mean_square(z: Array) -> Array:
    return row_means(z.reshape(len(z), -1) ** 2)


def _evidence(found: Deviations) -> dict[str, Array]:
    """Each kind of change as ``(sessions, places, features)``."""
    networks = found["networks"]
    by_feature = mean_of_known(found["regions"] ** 2, np.ones((1, found["regions"].shape[1])))
    return {
        "whole brain": found["scales"][:, :1],
        "a given connectivity": found["a given connectivity"][:, None, None],
        "networks": networks if networks.shape[1] > 1 else networks * np.nan,
        "focal": found["focal"][:, None],
        "diffuse": np.cbrt(by_feature),
        "reconstruction": found["reconstruction"][:, None, None],
    }


def _moments(values: Array, name: str) -> Array:
    """``(3, sessions, places, features)``. Signed evidence is scaled around zero."""
    known = np.isfinite(values)
    squares = np.nan_to_num(values**2)
    pooled = squares.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    own = len(values) / (len(values) + _POOLED_SCALE_WEIGHT)
    squares = known * (own * squares + (1 - own) * pooled)
    return np.array([known, np.nan_to_num(values) * (name not in _EITHER_SIGN), squares])


def _standardised(values: Array, moments: Array) -> Array:
    """Few controls give an uncertain spread, and Student's tails allow for that."""
    count, total, squares = moments
    count = np.where(count > 2, count, np.nan)
    variance = (squares - total**2 / count) / (count - 1)
    spread = np.sqrt(np.where(variance > 1e-12, variance, np.nan) * (1 + 1 / count))
    return normal_deviate((values - total / count) / spread, count - 1)


def _raw_scores(
    found: Deviations, published: Array, scales: dict[str, Mask], moments: dict[str, Array]
) -> dict[str, Array]:
    ratios = {}
    for name, z in _evidence(found).items():
        weight, shift, tails = _CHANGES[name]
        z = _standardised(z, moments[name]) if name in moments else z
        z = normal_deviate(z, np.minimum(tails, _FEATURE_TAILS[: z.shape[2]]))
        pull = np.logaddexp(shift * np.nan_to_num(z), -shift * np.nan_to_num(z)) - np.log(2)
        pull = pull if name in _EITHER_SIGN else shift * z
        share = weight / z.shape[1] * (_FEATURE_WEIGHTS if z.shape[2] > 1 else 1)
        terms = np.where(np.isfinite(z), pull - shift**2 / 2 + np.log(share), -np.inf)
        ratios[name] = logsumexp(terms, axis=(1, 2))

    def mixture(without: tuple[str, ...] = ()) -> Array:
        ratio = logsumexp(
            [values for name, values in ratios.items() if name not in without], axis=0
        )
        # Compressed to grow like a z-score, so that no one person dominates a group's mean.
        return np.arcsinh(ratio / 8 + 0.25) + 0 * _mean_square(found["regions"])

    scores = {
        "score": mixture(),
        "any length": mixture(_LENGTH_DEPENDENT),
        "reconstruction_z": published,
        "score_no_graph": mixture(_FROM_THE_GRAPH),
    }
    # Within a scale: the shift of its mean, and the scatter of its regions, in equal parts.
    scatter = mean_of_known(found["regions"] ** 2, 1.0 * np.array(list(scales.values())))
    sizes = np.sqrt(mean_of_known((found["scales"] ** 2 + scatter).mT, _FEATURE_WEIGHTS))
    return scores | {f"score_{name}": size for name, size in zip(scales, sizes.T, strict=True)}
