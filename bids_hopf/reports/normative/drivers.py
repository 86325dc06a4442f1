"""What each term of the score sees, in words."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Driver:
    label: str  # for a table
    finding: str  # completes "The largest part of the score comes from"


_DRIVERS = {
    "diffuse": Driver(
        "Dynamics, widespread", "small changes in damping and rhythm, spread over many regions"
    ),
    "whole brain": Driver("Damping, whole brain", "a shift in the damping of the whole brain"),
    "networks": Driver("Damping of a network", "a shift in the damping of one network"),
    "focal": Driver("Damping, a few regions", "unusual damping in a few regions"),
    "focal autocorrelation": Driver(
        "Smoothness, a few regions",
        "a few regions whose signal is unusually smooth or rough from frame to frame",
    ),
    "pattern": Driver(
        "Connectivity, overall", "an overall pattern of connections that is unlike the controls'"
    ),
    "homotopic": Driver(
        "Left-right connections",
        "weak connections between matching regions of the left and right hemispheres",
    ),
    "profiles": Driver(
        "Connectivity, a few regions", "a few regions that are connected unlike the controls'"
    ),
    "network edges": Driver(
        "Connectivity of networks", "unusually strong or weak connections in or between networks"
    ),
    "edges": Driver("Single connections", "a few connections that are unusually strong or weak"),
    "hidden edges": Driver(
        "Connectivity, by the autoencoder",
        "connections that the autoencoder could not predict from the rest of the scan",
    ),
}


def driver_of(term: object) -> Driver | None:
    """None for a session without a score, and for results of releases that named no term."""
    if not isinstance(term, str):
        return None
    return _DRIVERS.get(term) or Driver(
        term.capitalize(),
        f"the term \N{LEFT DOUBLE QUOTATION MARK}{term}\N{RIGHT DOUBLE QUOTATION MARK}",
    )
