"""Array type names. Series are ``(frames, regions)``; in a frame mask, True means kept."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Mask = Any  # NDArray[np.bool_]; NumPy types its reductions as scalar-or-array
