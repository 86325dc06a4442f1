"""Regional Hopf dynamics, normative deviation scores and graph decoding of fMRI."""

from importlib import import_module

__version__ = "0.2.0"

# Loaded on first use, so that the command starts quickly and workers never import torch.
_HOMES = {
    "fit_hopf": "dynamics.fit",
    "fit_network": "dynamics.network.fit",
    "simulate": "dynamics.simulator",
    "phase_locking": "connectivity.phase",
    "fit_mvar": "connectivity.mvar",
    "Regions": "basics.regions",
    "Scan": "normative.scans",
    "NormativeModel": "normative.model",
}
__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
