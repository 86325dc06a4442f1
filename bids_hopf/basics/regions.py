"""The regions of an atlas, and the sets of them that get a score."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.errors import InputError, some
from bids_hopf.settings.limits import MAX_REGIONS

FEATURES = ("a", "frequency", "chi2")  # of each region's dynamics
ONE_NETWORK = "All"
WHOLE_BRAIN = "whole_brain"
MAIN_SCALES = (WHOLE_BRAIN, "circuit", "limbic", "subcortical")
_CIRCUIT = re.compile(
    r"^[a-z]?(AMY|HIP|NAc|THA)\b|(?i:amygdala|(?<!para)hippocamp|accumbens|(?<!hypo)thalamus)"
    r"|Default_PFC|Cont_PFCl|SalVentAttn_Med|Default_Temp|Limbic_OFC|Limbic_TempPole"
)
_SUBCORTICAL = re.compile("subcort|striatum|pallidum|thalamus", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Regions:
    """Names, and optionally a network and a centroid in mm for each."""

    names: Sequence[str]
    networks: Sequence[str] = ()
    coordinates_mm: Array | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(self.names))
        object.__setattr__(self, "networks", tuple(self.networks) or (ONE_NETWORK,) * len(self))
        if not 2 <= len(self) <= MAX_REGIONS:
            raise InputError(f"An atlas needs 2 to {MAX_REGIONS} regions, not {len(self)}.")
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise InputError(f"Region names repeat: {some(repeated)}. Make each one unique.")
        located = self.coordinates_mm is None or np.shape(self.coordinates_mm) == (len(self), 3)
        if len(self.networks) != len(self) or not located:
            raise InputError("Give one network, and one x, y, z, per region.")

    def __len__(self) -> int:
        return len(self.names)

    @property
    def network_names(self) -> list[str]:
        return list(dict.fromkeys(self.networks))

    @property
    def membership(self) -> Mask:
        """``(regions, networks)``"""
        return np.array(self.networks)[:, None] == np.array(self.network_names)

    def scales(self, circuit: Sequence[str] | None = None) -> dict[str, Mask]:
        """The main scales that have regions in this atlas, and each network."""
        if unknown := set(circuit or ()) - set(self.names):
            raise InputError(f"The circuit names regions that the atlas lacks: {some(unknown)}.")
        members = {
            WHOLE_BRAIN: [True] * len(self),
            "circuit": [n in circuit if circuit else bool(_CIRCUIT.search(n)) for n in self.names],
            "limbic": ["limbic" in network.lower() for network in self.networks],
            "subcortical": [bool(_SUBCORTICAL.search(network)) for network in self.networks],
        }
        if len(self.network_names) > 1:
            members = dict(zip(self.network_names, self.membership.T, strict=True)) | members
        order = [*MAIN_SCALES, *self.network_names]
        return {name: np.array(members[name]) for name in order if any(members.get(name, ()))}

    def to_json(self) -> dict[str, Any]:
        return {"names": self.names, "networks": self.networks, "coordinates": self.coordinates_mm}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Regions":
        coordinates = stored["coordinates"] and np.array(stored["coordinates"], dtype=float)
        return cls(stored["names"], stored["networks"], coordinates)
