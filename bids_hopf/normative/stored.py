"""The schema of a saved normative model.

The keys here are the format. A field may be renamed in the code without changing its key; a change
of keys or of their meaning needs a new format version and a step in `migration`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bids_hopf.basics.arrays import Mask
from bids_hopf.basics.model_files import load_model, save_model
from bids_hopf.basics.regions import Regions
from bids_hopf.errors import InputError
from bids_hopf.normative.adjustment import Adjustment
from bids_hopf.normative.calibration import Calibration
from bids_hopf.normative.dynamics import DynamicsNorms
from bids_hopf.normative.findings import Arrays
from bids_hopf.normative.layout import Layout
from bids_hopf.normative.migration import from_format_1
from bids_hopf.normative.norm import Norm
from bids_hopf.normative.norms import Norms, Templates
from bids_hopf.normative.rule import Rule, Term
from bids_hopf.normative.summaries import SummaryNorms
from bids_hopf.settings import Autoencoder
from bids_hopf.statistics.design import Design


@dataclass(frozen=True)
class Parts:
    layout: Layout
    settings: Autoencoder
    norms: Norms
    calibration: Calibration
    noisy: Mask
    weights: dict[str, Arrays]
    history: Arrays
    provenance: dict[str, Any]


class Schema:
    """How a value is written, and read back. This one keeps it as it is."""

    def write(self, value: Any) -> Any:
        return value

    def read(self, stored: Any) -> Any:
        return stored


class Object(Schema):
    """An instance of ``kind``, or None. Each keyword is a key, and a field of the same name."""

    def __init__(self, kind: type, **keys: Schema) -> None:
        self.kind, self.keys = kind, keys

    def write(self, value: Any) -> Any:
        if value is None:
            return None
        return {key: schema.write(getattr(value, key)) for key, schema in self.keys.items()}

    def read(self, stored: Any) -> Any:
        if stored is None:
            return None
        return self.kind(**{key: schema.read(stored[key]) for key, schema in self.keys.items()})


@dataclass(frozen=True)
class Named(Schema):
    """A dictionary of one kind of value."""

    each: Schema

    def write(self, value: Mapping[str, Any]) -> Any:
        return {name: self.each.write(item) for name, item in value.items()}

    def read(self, stored: Mapping[str, Any]) -> Any:
        return {name: self.each.read(item) for name, item in stored.items()}


@dataclass(frozen=True)
class Several(Schema):
    """A tuple of one kind of value, or None."""

    each: Schema

    def write(self, value: Any) -> Any:
        return None if value is None else [self.each.write(item) for item in value]

    def read(self, stored: Any) -> Any:
        return None if stored is None else tuple(self.each.read(item) for item in stored)


class StoredDesign(Schema):
    def write(self, value: Design) -> Any:
        return value.to_stored()

    def read(self, stored: Any) -> Design:
        return Design.from_stored(stored)


PLAIN = Schema()  # text, numbers, arrays, and dictionaries of them
VALUES = Several(PLAIN)
_NORM = Object(
    Norm,
    coefficients=PLAIN,
    uncertainty=PLAIN,
    pattern=PLAIN,
    variance=PLAIN,
    freedom=PLAIN,
    site_variance=PLAIN,
)
_TERM = Object(
    Term,
    name=PLAIN,
    family=PLAIN,
    shift=PLAIN,
    either_sign=PLAIN,
    scaled_on_controls=PLAIN,
    needs_usual_length=PLAIN,
    weight=PLAIN,
    feature_weights=VALUES,
    tails=VALUES,
)
_MODEL = Object(
    Parts,
    layout=Object(
        Layout,
        regions=Object(Regions, names=VALUES, networks=VALUES, coordinates_mm=PLAIN),
        scales=PLAIN,
        distance_scale_mm=PLAIN,
        homotopic=PLAIN,
        connectome=PLAIN,
        relations=VALUES,
        other_measures=VALUES,
    ),
    settings=Object(
        Autoencoder,
        recipe=PLAIN,
        no_autoencoder=PLAIN,
        latent_size=PLAIN,
        edge_weight=PLAIN,
        edge_decoder=PLAIN,
        training_epochs=PLAIN,
        pretraining_epochs=PLAIN,
        pretraining_graphs=PLAIN,
    ),
    norms=Object(
        Norms,
        templates=Object(
            Templates,
            adjustment=Object(
                Adjustment,
                design=StoredDesign(),
                typical_time_s=PLAIN,
                noise_share=PLAIN,
                run_time_range=PLAIN,
            ),
            dynamics=Object(
                DynamicsNorms,
                feature_scaling=PLAIN,
                locking_scaling=PLAIN,
                fits=Named(_NORM),
                precision=PLAIN,
            ),
            edges=_NORM,
        ),
        summaries=Object(SummaryNorms, fits=Named(_NORM), length_slopes=PLAIN),
    ),
    calibration=Object(
        Calibration,
        rule=Object(
            Rule,
            terms=Several(_TERM),
            columns=Named(VALUES),
            regional_weights=PLAIN,
            compression_scale=PLAIN,
            compression_offset=PLAIN,
        ),
        moments=PLAIN,
        score_scaling=PLAIN,
        reference=PLAIN,
    ),
    noisy=PLAIN,
    weights=PLAIN,
    history=PLAIN,
    provenance=PLAIN,
)


def write(folder: Path, parts: Parts) -> None:
    save_model(folder, "normative", _MODEL.write(parts))


def read(folder: Path) -> Parts:
    try:
        parts: Parts = _MODEL.read(load_model(folder, "normative", {1: from_format_1}))
    except (KeyError, TypeError) as error:
        raise InputError(
            f"The model in {folder} is incomplete ({error!r}). Copy it again, unedited."
        ) from None
    return parts
