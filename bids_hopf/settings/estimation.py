"""What is estimated from each run."""

from dataclasses import dataclass

from bids_hopf.errors import InputError
from bids_hopf.settings.options import BAND, UNLIMITED, Checked, option


@dataclass(frozen=True)
class Estimation(Checked):
    """Connectivity and dynamics (participant level)"""

    lower_bpf: float = option(
        0.01, "Lower edge in Hz for PLV and correlations; 0 is open.", (0, 10)
    )
    upper_bpf: float = option(0.1, "Upper edge in Hz for PLV and correlations; 0 is open.", (0, 10))
    input_band: tuple[float, float] | None = option(
        None,
        "The band in Hz that filtered input still holds; 0 is open, and 0 0 is unfiltered. "
        "Default: from the sidecar, else the spectrum.",
        (0, UNLIMITED),
        **BAND,
    )
    hopf_estimator: str = option(
        "spectral", "ukf can find a > 0, and needs unfiltered input.", choices=("spectral", "ukf")
    )
    hopf_band: tuple[float, float] | None = option(
        None, "Frequencies to fit, in Hz. Default: 0.01 0.25, mice 0.01 0.3.", (0.001, 1), **BAND
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        bands = {
            "--lower-bpf and --upper-bpf": (self.lower_bpf, self.upper_bpf),
            "--input-band": self.input_band,
            "--hopf-band": self.hopf_band,
        }
        for name, band in bands.items():
            if band and band[1] and band[0] >= band[1]:
                raise InputError(f"{name}: the lower edge must be under the upper one, in Hz.")
