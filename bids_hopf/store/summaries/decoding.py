"""What the decoding analysis records for its report and methods text."""

from dataclasses import dataclass, field

from bids_hopf.store.summaries.stored import Stored


@dataclass(frozen=True)
class Histogram(Stored):
    CAPITALISED = False

    counts: list[int]
    edges: list[float]
    observed: float | None = None


@dataclass(frozen=True)
class DecoderSummary(Stored):
    decoder: str
    recipe: str


@dataclass(frozen=True)
class DecodingSummary(Stored):
    trained: bool
    target: str
    classes: list[str]  # none for a continuous target
    timed: bool  # a graph per event, and not per run
    model: DecoderSummary
    null: Histogram | None  # of the tested score under permuted targets
    covariates: list[str] = field(default_factory=list)
    draws: int = 0  # of voxels, per training graph
    stretched_intervals: bool = False  # for cross-validation; releases up to 0.1.1 did not
    measures: list[str] = field(default_factory=list)
    folds: int | None = None  # if it was trained here
    regions: int | None = None  # that the decoder uses
