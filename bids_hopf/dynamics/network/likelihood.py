"""The multivariate Whittle likelihood of a network, and its exact gradient.

Region ``j`` is seen as ``gain[j] * Re z[j]`` plus white noise. A bin whose observed cross-spectrum
is ``O`` and whose expected one is ``S`` costs ``count / 2 * (log det S + trace(S^-1 O))``.
A bin's sum over lags is a function of the matrix ``A``, so one eigendecomposition serves all bins.

That cost rises only as the logarithm of power that is expected and absent. On real scans it would
buy a little shape with a nearly undamped mode, and a correlation of 0.9 between all regions. So
each region's total power is also held to the observed one, which a true model meets anyway.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.dynamics.network.cross_spectrum import Bin
from bids_hopf.dynamics.network.system import System

_FORGOTTEN = 25.0  # lags at which the slowest mode has decayed by this many e-folds are left out
_SAME_RATE = 1e-7  # 1/s; between closer modes, a difference quotient is taken as the derivative


@dataclass(frozen=True)
class Observations:
    bins: Sequence[Bin]
    tr_s: float
    seen: Mask  # the other regions take part in the network unobserved

    @cached_property
    def counts(self) -> Array:
        return np.array([bin.count for bin in self.bins])

    @cached_property
    def power(self) -> Array:
        """Each seen region's sum of squares over the whole band."""
        return self.counts @ [np.sum(np.abs(bin.coefficients) ** 2, axis=1) for bin in self.bins]

    @property
    def white_power(self) -> float:
        """What white noise of variance 1 would add to it."""
        return float(self.counts @ [bin.white_power for bin in self.bins])

    @property
    def power_weight(self) -> float:
        """The precision of that sum's logarithm, were half of its terms independent."""
        return float(self.counts.sum()) / 4


@dataclass(frozen=True)
class Gradient:
    a: Array
    angular: Array
    weights: Array
    log_gain: Array
    shared_input: float
    noise: float


@dataclass(frozen=True)
class Likelihood:
    """``gain`` has a value for each region that is seen. ``noise`` is a variance."""

    observations: Observations
    system: System
    gain: Array
    noise: float

    @cached_property
    def left(self) -> Array:
        """``(seen, modes)``"""
        return self.gain[:, None] * self.system.modes.vectors[self.observations.seen]

    @cached_property
    def right(self) -> Array:
        """``(seen, modes)``. The signals covary as ``Re(left e^(rates t) right')``."""
        return self.left.conj() @ self.system.mode_covariance.T

    @cached_property
    def responses(self) -> tuple[Array, Array]:
        """Each mode's decay summed with each bin's lag weights, and the derivative by its rate.

        Both are ``(bins, 2, modes)``: for the weights' real part, and for their imaginary part.
        """
        rates, tr_s = self.system.modes.rates, self.observations.tr_s
        weights = np.array([bin.lag_weights for bin in self.observations.bins])
        n_lags = int(min(weights.shape[1], 2 + _FORGOTTEN / (-rates.real.max() * tr_s)))
        parts = np.stack([weights.real, weights.imag], axis=1)[..., :n_lags]
        decays = np.ascontiguousarray(np.vander(np.exp(rates * tr_s), n_lags, increasing=True).T)
        lags_s = np.arange(n_lags) * tr_s
        both = _real_times(np.array([parts, parts * lags_s]).reshape(-1, n_lags), decays)
        sums, slopes = both.reshape(2, len(weights), 2, rates.size)
        return sums, slopes

    @cached_property
    def power(self) -> Array:
        """The expectation of `Observations.power`."""
        response = self.observations.counts @ self.responses[0][:, 0]
        signal = 2 * ((self.left * self.right) @ response).real
        return signal + self.observations.white_power * self.noise

    def signal_spectra(self, right: Array | None = None) -> Iterator[Array]:
        """Each bin's expected cross-spectrum without the noise; with ``right``, one part of it."""
        conjugate = (self.right if right is None else right).conj().view(float).T
        for response in self.responses[0]:
            even, odd = (self.left * response[:, None]).view(float) @ conjugate
            spectrum = np.empty(even.shape, dtype=complex)
            spectrum.real, spectrum.imag = even + even.T, odd - odd.T
            yield spectrum

    def precision(self, bin: Bin, signal: Array) -> tuple[Array, float]:
        """The inverse of a bin's expected cross-spectrum, and the logarithm of its determinant."""
        expected = signal.copy(order="F")
        _diagonal(expected)[:] += bin.white_power * self.noise
        factor, failed = lapack.zpotrf(expected, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("A cross-spectrum is not positive definite.")
        log_determinant = 2 * float(np.log(factor.diagonal().real).sum())
        lower = lapack.zpotri(factor, lower=True, overwrite_c=True)[0]
        inverse = lower + lower.conj().T
        _diagonal(inverse)[:] /= 2
        return inverse, log_determinant

    def whittle_cost(self) -> float:
        """Minus the log likelihood, up to a constant. For frames that were not fitted."""
        cost = 0.0
        for bin, signal in zip(self.observations.bins, self.signal_spectra(), strict=True):
            precision, log_determinant = self.precision(bin, signal)
            cost += _bin_cost(bin, precision @ bin.coefficients, log_determinant)
        return cost

    def cost_and_gradient(self) -> tuple[float, Gradient]:
        """`whittle_cost`, plus that of the regions' total power.

        The gradient is found backwards: ``by_x`` is the cost's derivative by ``x``.
        """
        excess = np.log(self.power / self.observations.power)
        cost = self.observations.power_weight * float(excess @ excess) / 2
        by_power = self.observations.power_weight * excess / self.power
        by_noise = 0.0
        by_right, by_left = np.zeros_like(self.left), np.zeros_like(self.left)
        by_rate = np.zeros_like(self.left)
        for bin, signal, response, slope in zip(
            self.observations.bins, self.signal_spectra(), *self.responses, strict=True
        ):
            precision, log_determinant = self.precision(bin, signal)
            whitened = precision @ bin.coefficients
            cost += _bin_cost(bin, whitened, log_determinant)
            error = bin.count * (precision - whitened @ whitened.conj().T)
            _diagonal(error)[:] += 2 * bin.count * by_power
            by_noise += bin.white_power / 2 * error.trace().real
            for part, error_part in enumerate((error.real.copy(), error.imag.copy())):
                pulled = _real_times(error_part.T, self.left)
                by_rate += pulled * slope[part]
                by_right += pulled * response[part]
                by_left += _real_times(error_part, self.right) * response[part]

        # The derivative of a matrix function is a difference quotient between each pair of modes.
        gaps = self.system.modes.rates - self.system.modes.rates[:, None]
        by_modes = np.divide(
            self.right.T @ by_right - by_left.T @ self.left,
            gaps,
            out=self.right.T @ by_rate,
            where=np.abs(gaps) > _SAME_RATE,
        )
        by_covariance = self.left.conj().T @ by_right
        by_matrix = self._by_matrix(by_modes, by_covariance)
        by_a = by_matrix.diagonal().real
        return cost, Gradient(
            a=by_a,
            angular=-by_matrix.diagonal().imag,
            weights=by_matrix.real - by_a[:, None],
            log_gain=np.sum(by_left * self.left + by_right * self.right, axis=1).real,
            shared_input=np.sum(by_covariance.T * self.system.modes.shared_covariance).real,
            noise=by_noise,
        )

    def _by_matrix(self, by_modes: Array, by_covariance: Array) -> Array:
        """Add what acts through the stationary covariance, and return to the regions' basis."""
        modes = self.system.modes
        adjoint = by_covariance / modes.pair_decay.T
        total = by_modes + self.system.mode_covariance @ (adjoint + adjoint.conj().T)
        return (modes.vectors @ total @ modes.inverse).T


def _bin_cost(bin: Bin, whitened: Array, log_determinant: float) -> float:
    return bin.count / 2 * (log_determinant + float(np.vdot(bin.coefficients, whitened).real))


def _diagonal(matrix: Array) -> Array:
    """A view that can be written to. Indexing would cost a tenth of a small fit."""
    return np.einsum("jj->j", matrix)


def _real_times(real: Array, complex_: Array) -> Array:
    """A matrix product at half the cost of making both factors complex."""
    return (real @ complex_.view(float)).view(complex)
