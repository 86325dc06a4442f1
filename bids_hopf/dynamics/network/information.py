"""Fisher's information about a network, which gives the fit its steps and its intervals.

The signals' cross-spectrum is the sum of two sides, from z at ``+f`` and at ``-f``. A change ``dA``
moves a side ``S`` by ``H dA S`` plus its conjugate transpose, where ``H`` is the system's transfer
function; we take ``S`` as its mean over a bin, and each mode's ``H`` as its mean weighted by that
mode's power. So each regional parameter moves the spectrum by ``u v^H + v u^H``, and all pairs of
regions follow from a few matrix products.
"""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from bids_hopf.basics.arrays import Array
from bids_hopf.dynamics.network.likelihood import Likelihood
from bids_hopf.dynamics.network.system import laplacian

_SINGLE = np.complex64  # twice as fast, and far finer than the approximation above
# How much a, the angular frequency and the log gain (rows) bring of the three kinds of `u v^H`:
# the side at +f, the side at -f, and a region's scale.
_MIXTURES = np.array([[1, 1, 0], [1j, -1j, 0], [0, 0, 1]])
_KINDS = range(3)
_N_GLOBAL = 3


def information(likelihood: Likelihood, pattern: Array) -> Array:
    """About every a, angular frequency and log gain, and then G, the shared input and the noise.

    G is the factor of ``pattern`` in the weights. The result is ``(3 regions + 3,) * 2``.
    """
    bins = [replace(b, lag_weights=b.one_sided_weights) for b in likelihood.observations.bins]
    likelihood = replace(likelihood, observations=replace(likelihood.observations, bins=bins))
    own = np.eye(len(pattern), dtype=_SINGLE)[likelihood.observations.seen]
    by_coupling = -laplacian(pattern).astype(_SINGLE)
    shared_right = likelihood.left.conj() @ likelihood.system.modes.shared_covariance.T
    sums = _Sums(*own.shape)
    for bin, response, slope, signal, shared in zip(
        bins,
        *likelihood.responses,
        likelihood.signal_spectra(),
        likelihood.signal_spectra(shared_right),
        strict=True,
    ):
        transfers, sides = _sides(likelihood, response, slope)
        half = sum(h @ by_coupling @ s.conj().T for h, s in zip(transfers, sides, strict=True))
        changes = [half + np.conj(half).T, shared, bin.white_power * np.eye(len(own))]
        sums.add(
            bin.count,
            precision=likelihood.precision(bin, signal)[0].astype(_SINGLE),
            u=np.array([*transfers, own]),
            v=np.array([*sides, signal.astype(_SINGLE) @ own]),
            changes=np.array(changes, dtype=_SINGLE),
        )
    slopes = sums.power_slopes() / likelihood.power[:, None]
    return sums.whittle() + likelihood.observations.power_weight * slopes.T @ slopes


class _Sums:
    """Over the bins, of ``count / 2 * trace(P dS P dS')`` for the precision ``P``."""

    def __init__(self, n_seen: int, size: int) -> None:
        self.direct = np.zeros((len(_KINDS), len(_KINDS), size, size), dtype=_SINGLE)
        self.crossed = np.zeros_like(self.direct)
        self.mixed = np.zeros((len(_KINDS), size, _N_GLOBAL), dtype=complex)
        self.among_global = np.zeros((_N_GLOBAL, _N_GLOBAL))
        self.regional_power = np.zeros((len(_KINDS), n_seen, size), dtype=complex)
        self.global_power = np.zeros((n_seen, _N_GLOBAL))

    def add(self, count: float, precision: Array, u: Array, v: Array, changes: Array) -> None:
        """``u`` and ``v`` are ``(kinds, seen, regions)``; ``changes`` has each global's ``dS``."""
        pu, pv = precision @ u, precision @ v
        uh, vh = u.conj().transpose(0, 2, 1), v.conj().transpose(0, 2, 1)
        vpu = vh[:, None] @ pu
        for p, q in combinations_with_replacement(_KINDS, 2):
            self.direct[p, q] += count * vpu[p, q] * vpu[q, p].T
            self.crossed[p, q] += count * (vh[p] @ pv[q]) * (uh[p] @ pu[q]).conj()
        relative = precision @ changes
        self.among_global += count / 2 * np.einsum("gjk,hkj->gh", relative, relative).real
        for number, change in enumerate(changes):
            self.mixed[..., number] += count * np.sum(pv.conj() * (change @ pu), axis=1)
        self.regional_power += 2 * count * u * v.conj()
        self.global_power += count * np.einsum("gjj->jg", changes).real

    def whittle(self) -> Array:
        direct, crossed = self.direct.copy(), self.crossed.copy()
        for p, q in combinations_with_replacement(_KINDS, 2):
            direct[q, p], crossed[q, p] = self.direct[p, q].T, self.crossed[p, q].conj().T
        regional = sum(
            np.einsum("ap,bq,pqjk->ajbk", _MIXTURES, second, terms, optimize=True).real
            for second, terms in ((_MIXTURES, direct), (_MIXTURES.conj(), crossed))
        )
        mixed = np.tensordot(_MIXTURES, self.mixed, 1).real.reshape(-1, _N_GLOBAL)
        return np.block(
            [[np.reshape(regional, (len(mixed), -1)), mixed], [mixed.T, self.among_global]]
        )

    def power_slopes(self) -> Array:
        """``(seen, parameters)``: the derivatives of each region's total power."""
        return np.hstack([*np.tensordot(_MIXTURES, self.regional_power, 1).real, self.global_power])


def _sides(
    likelihood: Likelihood, response: Array, slope: Array
) -> tuple[list[Array], list[Array]]:
    """``H`` and ``S`` of both sides of a bin, each ``(seen, regions)`` and times the gains."""
    system = likelihood.system
    left, inverse = likelihood.left.astype(_SINGLE), system.modes.inverse.astype(_SINGLE)
    back = system.modes.vectors.conj().T.astype(_SINGLE)
    damping = -system.modes.rates.real
    transfers, sides = [], []
    for sign in (1, -1):
        summed = response[0] + sign * 1j * response[1]
        # A mode's power is ``summed.real / damping``. This is exact for a mode alone, even if its
        # peak is narrower than the bin.
        by_mode = ((slope[0] + sign * 1j * slope[1]) / summed.real + 1 / damping) / 2
        transfer = left * by_mode.astype(_SINGLE) @ inverse
        power = np.add.outer(summed, summed.conj()) / 2 * system.mode_covariance
        side = left @ power.astype(_SINGLE) @ back
        transfers.append(transfer if sign > 0 else transfer.conj())
        sides.append(side if sign > 0 else side.conj())
    return transfers, sides
