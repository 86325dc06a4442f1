"""The methods text of the coupled model."""

from collections.abc import Iterator, Mapping
from typing import Any

_CONNECTOMES = {
    "distance": "weights that fall exponentially with distance",
    "individual": "each participant's own connectome",
}


def describe_network(method: Mapping[str, Any]) -> Iterator[str]:
    if "network_model" not in method:
        return
    connectome = _CONNECTOMES.get(method["connectome"], "one connectome for all participants")
    yield (
        f"The oscillators were also coupled diffusively by {connectome}, scaled to a mean row sum "
        "of 1. The linearised network, with an input common to all regions, was fitted to each "
        "run's cross-spectrum by a penalised Whittle likelihood, for the global coupling and each "
        "region's bifurcation parameter and frequency."
    )
    if method["network_model"] == "effective":
        yield "Each directed weight was fitted too, with a log-normal prior around the connectome."
