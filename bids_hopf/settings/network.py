"""The coupled model."""

from dataclasses import dataclass

from bids_hopf.settings.options import Checked, option


@dataclass(frozen=True)
class Network(Checked):
    """Coupled model (participant level)"""

    connectome: str | None = option(
        None, "Also fit the coupled model: a square table, or distance.", metavar="FILE"
    )
    network_model: str = option(
        "coupling", "effective also fits each directed weight.", choices=("coupling", "effective")
    )
