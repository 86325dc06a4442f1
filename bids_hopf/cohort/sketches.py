"""A small sample of a run's series, by which its data are known under any name and in any units."""

from itertools import islice

import numpy as np

from bids_hopf.basics.arrays import Array, rows_with_data
from bids_hopf.basics.tables import MISSING
from bids_hopf.errors import InputError
from bids_hopf.store.records import Record

# Saved models hold hashes of sketches, so none of these may change.
_FRAMES, _REGIONS = 32, 32
_STRIDE = 3  # neighbouring frames say much the same
_FEWEST_FRAMES = 8
_CLIP = 3.0  # in median absolute deviations, so that censoring a spike changes little
SIZE = _FRAMES * _REGIONS


def sketch_of(record: Record) -> Array:
    """A unit vector of length `SIZE`. Two of the same data have a product near 1.

    Only the start of the file is read, so thousands of runs take seconds.
    """
    sample = _sample(record)
    kept = rows_with_data(sample)
    sketch = np.zeros((_FRAMES, _REGIONS), dtype=np.float32)
    if kept.any():
        centred = sample - np.median(sample[kept], axis=0)
        spread = np.median(np.abs(centred[kept]), axis=0)
        scaled = centred / np.where(spread > 0, spread, np.nan)
        sketch[: len(sample), : sample.shape[1]] = np.nan_to_num(scaled).clip(-_CLIP, _CLIP)
    return sketch.ravel() / (np.linalg.norm(sketch) or 1)


def _sample(record: Record) -> Array:
    """Evenly spaced frames and regions of the first stretch that is not nearly all censored."""
    path, sample = record.file("series"), np.empty((0, 1))
    try:
        with path.open(encoding="utf-8") as lines:
            n_regions = next(lines, "").count("\t") + 1
            columns = np.linspace(0, n_regions - 1, min(n_regions, _REGIONS)).astype(int).tolist()
            while rows := list(islice(lines, _FRAMES * _STRIDE))[::_STRIDE]:
                numbers = [row.replace(MISSING, "nan") for row in rows]
                sample = np.loadtxt(numbers, usecols=columns, ndmin=2)
                if rows_with_data(sample).sum() >= _FEWEST_FRAMES:
                    break
    except ValueError:
        raise InputError(f"{path} is damaged. Run the participant level again.") from None
    return sample
