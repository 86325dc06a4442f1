"""An orthonormal basis of what censoring and regression leave of a run, narrow in frequency."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import linalg

from bids_hopf.basics.arrays import Array, Mask

# The basis costs the cube of its length, so longer runs are cut into segments.
_SEGMENT_FRAMES = 800


@dataclass(frozen=True)
class Segment:
    """Its part of the basis is ``vectors`` in its ``rows``, less ``removed @ loadings`` in all."""

    rows: slice  # of the kept frames
    vectors: Array  # (rows, vectors)
    loadings: Array  # (regressors, vectors)


def narrow_segments(
    kept: Mask, removed: Array, decades: float = 2.0, taper: float = 0.0
) -> Iterator[Segment]:
    """The arguments are those of `bids_hopf.signal.spectrum.measure_spectrum`."""
    frames = np.flatnonzero(kept)
    stretches = stretches_of(frames)
    # Regressors span the whole run, so a segment's basis cannot avoid them from the start.
    avoided = removed.tobytes() if len(stretches) == 1 else None
    for rows in stretches:
        own = frames[rows] - frames[rows.start]
        vectors = _narrow_vectors(tuple(own.tolist()), avoided, decades)
        if taper:
            vectors = vectors * _fade(own, taper)[:, None]
        yield Segment(rows=rows, vectors=vectors, loadings=removed[rows].T @ vectors)


def stretches_of(frames: Array) -> list[slice]:
    """Positions in ``frames``, for stretches of equal duration."""
    span = np.ptp(frames)
    number = (frames - frames[0]) * math.ceil(span / _SEGMENT_FRAMES) // (span + 1)
    _, starts, sizes = np.unique(number, return_index=True, return_counts=True)
    return list(map(slice, starts, starts + sizes))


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
