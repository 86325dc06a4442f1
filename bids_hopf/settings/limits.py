"""Size limits, and the defaults that depend on the species."""

from dataclasses import dataclass

MAX_REGIONS = 2_000
MAX_FRAMES = 20_000
MAX_VOXELS = 64_000_000
MAX_TABLE_BYTES = 256 * 2**20
TR_RANGE_S = (0.05, 10.0)
DEFAULT_PERMUTATIONS, DEFAULT_RETRAININGS = 10_000, 99


@dataclass(frozen=True)
class Species:
    fd_thresh_mm: float
    hopf_band_hz: tuple[float, float]
    distance_scale_mm: float


HUMAN = Species(0.5, (0.01, 0.25), 40.0)
SPECIES = {"human": HUMAN, "mouse": Species(0.05, (0.01, 0.3), 3.0)}
