"""The coupled model."""

from dataclasses import dataclass
from pathlib import Path

from bids_hopf.errors import InputError
from bids_hopf.settings.options import Checked, option

DISTANCE = "distance"
PARTICIPANT = "{participant_id}"


def portable_connectome(given: str | Path) -> str:
    """With an absolute path, for a worker may run in another folder."""
    return DISTANCE if given == DISTANCE else str(Path(given).expanduser().absolute())


@dataclass(frozen=True)
class Network(Checked):
    """Coupled model (participant level)"""

    connectome: str | None = option(
        None,
        f"Also fit the coupled model. A square table, FILE.mat[:VARIABLE], or {DISTANCE}. In the "
        f"path, {PARTICIPANT} stands for sub-LABEL.",
        metavar="FILE",
    )
    network_model: str = option(
        "coupling", "effective also fits each directed weight.", choices=("coupling", "effective")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.connectome is not None:
            object.__setattr__(self, "connectome", portable_connectome(self.connectome))
        elif self.network_model != Network.network_model:
            raise InputError(
                f"--network-model {self.network_model} needs --connectome: a file, or {DISTANCE}."
            )
