"""An orthonormal basis of what censoring and regression leave of a run, narrow in frequency."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg

from bids_hopf.basics.arrays import Array, Mask

# The basis costs the cube of its length, so longer runs are cut into segments.
_SEGMENT_FRAMES = 800
_LEAST_SHARE = 1e-12  # a regressor with less of its energy in a stretch is absent from it


@dataclass(frozen=True)
class Segment:
    """The basis vectors of one stretch of a run.

    Taking the regressors out of a vector spreads a faint trace of it over the whole run, and
    following that would cost the square of the run's length. So a vector is exact over its own
    stretch and the two beside it. Where the run is longer, a second piece stands in for the rest:
    it has the rest's exact sums of products, and the spectrum that the trace has nearby.
    """

    rows: slice  # of the kept frames
    times: Array  # of those rows, in frames from the start of the pieces
    vectors: Array  # (rows, vectors), before the regressors are taken out
    loadings: Array  # (regressors, vectors)
    regressors: Array  # (pieces, regressors, frames)

    def pieces(self, chosen: slice = slice(None)) -> Array:
        """``(pieces, vectors, frames)``. A vector's spectrum is the sum of its pieces' spectra."""
        pieces = -self.loadings[:, chosen].T @ self.regressors
        pieces[0][:, self.times] += self.vectors[:, chosen].T
        return pieces

    def coefficients(self, residuals: Array) -> Array:
        """``(vectors, regions)`` of ``(kept frames, regions)`` that are free of the regressors."""
        return self.vectors.T @ residuals[self.rows]


def narrow_segments(
    kept: Mask, removed: Array, decades: float = 2.0, taper: float = 0.0
) -> Iterator[Segment]:
    """The arguments are those of `bids_hopf.signal.spectrum.measure_spectrum`."""
    frames = np.flatnonzero(kept)
    stretches = _stretches(frames)
    # Regressors span the whole run, so a segment's basis cannot avoid them from the start.
    avoided = removed.tobytes() if len(stretches) == 1 else None
    for rows, near in stretches:
        own, times = frames[rows] - frames[rows.start], frames - frames[near.start]
        vectors = _narrow_vectors(tuple(own.tolist()), avoided, decades)
        if taper:
            vectors = vectors * _fade(own, taper)[:, None]
        nearby = removed[near].T
        is_whole = nearby.shape[1] == frames.size
        regressors = np.zeros((1 if is_whole else 2, len(nearby), times[near][-1] + 1))
        regressors[..., times[near]] = nearby if is_whole else (nearby, _stand_in(nearby))
        yield Segment(
            rows=rows,
            times=times[rows],
            vectors=vectors,
            loadings=removed[rows].T @ vectors,
            regressors=regressors,
        )


def longest(kept: Mask) -> tuple[int, int]:
    """The most frames that a segment spans, and that its pieces do."""
    frames = np.flatnonzero(kept)
    spans = [[np.ptp(frames[rows]) + 1 for rows in pair] for pair in _stretches(frames)]
    own, with_neighbours = np.max(spans, axis=0).tolist()
    return own, with_neighbours


def _stretches(frames: Array) -> list[tuple[slice, slice]]:
    """Positions in ``frames`` of stretches of equal duration, alone and with their neighbours."""
    span = np.ptp(frames)
    number = (frames - frames[0]) * math.ceil(span / _SEGMENT_FRAMES) // (span + 1)
    cuts = np.flatnonzero(np.diff(number)) + 1
    edges = [0, 0, *cuts, frames.size, frames.size]
    return [
        (slice(start, stop), slice(before, after))
        for before, start, stop, after in sliding_window_view(edges, 4)
    ]


def _stand_in(nearby: Array) -> Array:
    """Mixtures of this part of orthonormal rows, with the sums of products of their other part."""
    shares, directions = np.linalg.eigh(nearby @ nearby.T)
    shares = shares.clip(_LEAST_SHARE, 1)
    return directions * np.sqrt((1 - shares) / shares) @ (directions.T @ nearby)


@lru_cache(maxsize=4)  # uncensored runs of one length, and a long run's segments, share them
def _narrow_vectors(frames: tuple[int, ...], removed: bytes | None, decades: float) -> Array:
    """Eigenvectors of a process whose spectrum falls exponentially: they sort by frequency."""
    decay = decades * np.log(10) / np.pi
    lag = np.arange(frames[-1] + 1)
    autocovariance = (1 - (-1.0) ** lag * 10.0**-decades) / (decay**2 + lag**2)
    covariance = linalg.toeplitz(autocovariance).take(frames, axis=0).take(frames, axis=1)
    if removed is None:
        return np.linalg.eigh(covariance)[1]
    columns = np.frombuffer(removed).reshape(len(frames), -1)
    # Outside the columns it is the same matrix, and along them -1, so that they sort first.
    covariance -= columns @ (columns.T @ covariance)
    covariance -= (covariance @ columns + columns) @ columns.T
    return np.linalg.eigh(covariance)[1][:, columns.shape[1] :]


def _fade(frames: Array, share: float) -> Array:
    """A Tukey window, of mean square 1."""
    position = (frames + 0.5) / (frames[-1] + 1)
    from_end = np.minimum(position, 1 - position)
    window = np.sin(np.pi / 2 * np.minimum(from_end / share, 1)) ** 2
    return window / np.sqrt(np.mean(window**2))
