"""What the decoding analysis records for its report and methods text."""

from dataclasses import dataclass, field

from bids_hopf.store.summaries.stored import Stored


@dataclass(frozen=True)
class Histogram(Stored):
    CAPITALISED = False

    counts: list[int]
    edges: list[float]


@dataclass(frozen=True)
class DecoderSummary(Stored):
    decoder: str
    recipe: str


@dataclass(frozen=True)
class DecodingSummary(Stored):
    trained: bool
    target: str
    classes: list[str]
    timed: bool  # a graph per event, and not per run
    model: DecoderSummary
    null: Histogram | None  # of the tested score under permuted targets
    covariates: list[str] = field(default_factory=list)
    draws: int = 0  # of voxels, per training graph
