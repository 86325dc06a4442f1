"""Normative models of earlier formats, as the keys of the present one."""

from typing import Any

import numpy as np

# Format 1 kept its rule in the code. Per feature: a, frequency, chi2.
_FEATURE_WEIGHTS = (0.85, 0.12, 0.03)
_FEATURE_TAILS = (1e4, 10, 10)
# Each term's weight, its expected shift, and Student's degrees of freedom for its tails.
_TERMS = {
    "whole brain": (0.15, 2.5, 1e4),
    "a given connectivity": (0.45, 2.5, 1e4),
    "networks": (0.2, 4.0, 16),
    "focal": (0.12, 4.0, 1e4),
    "diffuse": (0.03, 4.0, 6),
    "reconstruction": (0.05, 4.0, 6),
}
_FAMILIES = {"a given connectivity": "connectivity", "reconstruction": "autoencoder"}


def from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    plan, norms, calibration = old["plan"], old["norms"], old["calibration"]
    fits, scaling = dict(norms["fits"]), dict(calibration["score_scaling"])
    reconstruction = fits.pop("reconstruction")
    scaling["score, any length"] = scaling["score_no_graph, any length"] = scaling.pop("any length")
    layout = plan | {
        "scales": old["scales"],
        "homotopic": np.empty((0, 2), dtype=int),
        "connectome": None,
        "other_measures": [],
    }
    # Its norms held the keys of both the adjustment and the dynamics.
    templates = {"adjustment": norms, "dynamics": norms | {"fits": fits}, "edges": None}
    rule = {
        "terms": [_term(name) for name in _TERMS],
        "columns": {"score": ["dynamics", *_FAMILIES.values()], "score_no_graph": ["dynamics"]},
        "regional_weights": dict(zip(("a", "frequency", "chi2"), _FEATURE_WEIGHTS, strict=True)),
        "compression_scale": 8.0,
        "compression_offset": 0.25,
    }
    return {
        "layout": layout,
        "settings": old["settings"] | {"recipe": "published", "no_autoencoder": False},
        "norms": {
            "templates": templates,
            "summaries": {"fits": {"reconstruction": reconstruction}, "length_slopes": {}},
        },
        "calibration": calibration | {"rule": rule, "score_scaling": scaling},
        "noisy": np.zeros(len(plan["regions"]["names"]), dtype=bool),
        "weights": {"encoder": old["encoder"], "autoencoder": old["autoencoder"]},
        "history": old["history"],
        "provenance": old["provenance"],
    }


def _term(name: str) -> dict[str, Any]:
    weight, shift, tails = _TERMS[name]
    by_feature = name not in _FAMILIES
    return {
        "name": name,
        "family": _FAMILIES.get(name, "dynamics"),
        "shift": shift,
        "either_sign": name in ("whole brain", "a given connectivity", "networks"),
        "scaled_on_controls": name in ("networks", "focal", "diffuse", "reconstruction"),
        "needs_usual_length": name in ("a given connectivity", "diffuse", "reconstruction"),
        "weight": weight,
        "feature_weights": _FEATURE_WEIGHTS if by_feature else None,
        "tails": [min(tails, limit) for limit in _FEATURE_TAILS] if by_feature else [tails],
    }
