"""What the normative analysis records for its report and methods text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bids_hopf.store.summaries.stored import Stored
from bids_hopf.store.summaries.tests import TestsSummary


@dataclass(frozen=True)
class Trial(Stored):
    """Two arms and two sessions, spelled as in ``scores.tsv``."""

    CAPITALISED = False

    active: str
    comparator: str
    pre: str
    post: str


@dataclass(frozen=True)
class ModelSummary(Stored):
    controls: int
    smallest_p_value: float
    relations: list[str]
    relation_weights: list[list[float]]  # by layer, then by relation
    parameters: list[int]  # of each network: any encoder, then the autoencoder
    pretraining_r2: list[float]  # per region, and per scan
    history: Mapping[str, list[float]]  # loss per epoch, by stage
    settings: Mapping[str, Any]  # by option, as the model was trained
    sites: int
    terms: Mapping[str, str] = field(default_factory=dict)  # of the score, and their families
    folds: int | None = None  # if it was calibrated here
    set_aside: list[str] = field(default_factory=list)  # controls too far from the others
    noisy: list[str] = field(default_factory=list)  # regions whose fit is noise in most controls
    control_scores: list[float] = field(default_factory=list)  # that set the centiles, rising


@dataclass(frozen=True)
class NormativeSummary(Stored):
    trial: Trial | None
    trained: bool
    covariates: list[str]
    baseline: list[bool]  # per session: whether it is the one compared across people
    permutations: int
    tests: TestsSummary | None = None
    model: ModelSummary | None = None
    in_sample: bool = False  # whether a saved model was trained on some of these people
    seen_in_training: list[str] = field(default_factory=list)  # who they are
