"""From the posterior's mode to its mean.

The mode is where all parameters together fit best. Each region has three of its own, which a weakly
damped region can bend further to its noise, so at the mode every region is too little damped, and G
too low. The error does not shrink with more regions, as G's interval does, and it grows as the band
narrows. To first order the mean lies at

    mode - covariance @ drift,    drift = the mean of the cost's gradient around the mode.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import ndtri

from bids_hopf.basics.arrays import Array
from bids_hopf.dynamics.network.curvature import Curvature
from bids_hopf.dynamics.network.descent import with_learned_spreads
from bids_hopf.dynamics.network.likelihood import Likelihood
from bids_hopf.dynamics.network.posterior import Candidate

_PROBE_SD = 0.01  # so short that the gradient's second difference is its second derivative
_Z_95 = ndtri(0.975)


@dataclass(frozen=True)
class Mean:
    """The posterior's mean, and the ends of the 95% interval of each of its ``values``."""

    at: Candidate
    low: Array
    high: Array


def step_to_mean(mode: Candidate) -> Array:
    """For a network with one G. It is a step of the point, and so ends at a stable network.

    A second step would help in simulations, but on real low-passed scans such steps run away.
    """
    curvature = Curvature(mode)
    step = -curvature.solve(mode.gradient + _drift(curvature) @ mode.jacobian)
    # The coordinates are logarithms, and what is known to first order must grow linearly.
    return np.sign(step) * np.log1p(np.abs(step))


def mean_after(mode: Candidate, step: Array) -> Mean:
    """Free weights keep their ratios to G times the connectome.

    Where regions are more damped, the same data put their ``a`` further apart. The drift grows with
    that variance, so the step may be too short by as much as the variance was too small, and each
    interval reaches that much further in the direction of the step.
    """
    point = mode.point.copy()
    point[mode.problem.layout.dense] += step
    curvature = Curvature(replace(mode, point=point))
    a_spread = with_learned_spreads(curvature).a_spread
    curvature = curvature.under(replace(mode.problem, a_spread=a_spread))
    values, margin = curvature.at.values, _Z_95 * np.sqrt(curvature.covariance.diagonal())
    shortfall = ((a_spread / mode.problem.a_spread) ** 2 - 1) * (values - mode.values)
    return Mean(
        at=curvature.at,
        low=values - margin + np.minimum(shortfall, 0),
        high=values + margin + np.maximum(shortfall, 0),
    )


def _drift(curvature: Curvature) -> Array:
    """By `Candidate.values`. The priors are Gaussian, so only the likelihood is skewed."""
    at, probes = curvature.at, _probes(curvature)
    # A network stays stable while no region's `a` rises by as much as one over its level.
    to_instability = 1 / np.abs(probes[:, at.problem.layout.a] * at.level).max()
    length = min(_PROBE_SD, to_instability / 2)
    sides = [
        at.misfit_gradient_at(at.values + sign * length * probe) - at.misfit_gradient
        for probe in probes
        for sign in (1, -1)
    ]
    drift = np.sum(sides, axis=0) / (2 * length**2)
    drift[at.problem.layout.noise] += _for_known_power(at.likelihood)
    return drift


def _probes(curvature: Curvature) -> Array:
    """Three directions whose outer products add up to the regional parameters' covariance.

    That is so but for products between regions, which have random signs and cancel in a sum.
    """
    layout = curvature.at.problem.layout
    signs = np.zeros((layout.regional.stop, 3))
    rng = np.random.default_rng(0)  # the same scan always gives the same estimates
    for probe, kind in enumerate((layout.a, layout.angular, layout.gain)):
        signs[kind, probe] = rng.choice((-1, 1), kind.stop - kind.start)
    probes = np.zeros((3, layout.n_dense))
    root = cholesky(curvature.precision[layout.regional, layout.regional])
    probes[:, layout.regional] = solve_triangular(root, signs).T
    return probes


def _for_known_power(likelihood: Likelihood) -> float:
    """The drift of the noise that makes the prior flat in each region's log power, not log gain.

    A gain is the less certain the more of the power is noise. Averaging over all regions' gains
    would therefore favour noise, whatever the data.
    """
    white = likelihood.observations.white_power
    return float(np.sum(white / (likelihood.power - white * likelihood.noise)))
