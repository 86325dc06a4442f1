"""Array type names. Series are ``(frames, regions)``; in a frame mask, True means kept."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]
