"""Every voxel moved to the middle of the frame's acquisition, by a windowed sinc over time.

This follows the realignment, so it never mixes tissue that a movement has exchanged. A voxel's
time is that of the slice which it was in during that frame.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.preprocessing.kernels import weighted_over_time

# Frames on each side. A shorter filter would damp the fast noise that the dynamics' fit reads.
_REACH = 8
_LAGS = np.arange(-_REACH, _REACH + 1)
_SHIFTS = np.linspace(-0.5, 0.5, 129)  # in frames


@dataclass(frozen=True)
class SliceTiming:
    axis: int  # of the frames
    times: Array  # of each slice along it, in frames

    @property
    def middle(self) -> float:
        return float(self.times.min() + self.times.max()) / 2

    def shifts(self, voxels: Array) -> Array:
        """How many frames later the middle is than each of these positions was acquired."""
        return self.middle - np.interp(voxels[self.axis], np.arange(self.times.size), self.times)


def at_one_time(frames: Iterable[tuple[Array, Array]], sound: Mask) -> Iterator[Array]:
    """Shift each frame's values by its `SliceTiming.shifts`, holding only a few in memory.

    A frame that is not ``sound`` stays as it is, and nothing is carried across it.
    """
    distances = _SHIFTS[:, None] - _LAGS
    filters = np.sinc(distances) * np.sinc(distances / (_REACH + 1))
    filters = (filters / filters.sum(axis=1, keepdims=True)).astype(np.float32)
    neighbours = _neighbours(sound) % _LAGS.size
    recent, waiting = np.empty((0, 0), np.float32), []
    for number, (values, shifts) in enumerate(frames):
        if number == 0:
            recent = np.zeros((_LAGS.size, values.size), np.float32)
        recent[number % _LAGS.size] = values
        waiting.append(np.rint((shifts - _SHIFTS[0]) * (_SHIFTS.size - 1)).astype(np.uint8))
        while len(waiting) > (_REACH if number < sound.size - 1 else 0):
            due = number + 1 - len(waiting)
            yield weighted_over_time(recent, neighbours[due], filters, waiting.pop(0))


def _neighbours(sound: Mask) -> Array:
    """``(frames, lags)``: the frame at each lag, mirrored at the ends of a sound stretch."""
    cuts = 1 + np.flatnonzero(~sound[1:] | ~sound[:-1])
    mirrored = [np.pad(part, _REACH, "reflect") for part in np.split(np.arange(sound.size), cuts)]
    windows = [np.lib.stride_tricks.sliding_window_view(part, _LAGS.size) for part in mirrored]
    return np.concatenate(windows)
