"""The normative analysis and its autoencoder."""

from dataclasses import dataclass
from pathlib import Path

from bids_hopf.settings.options import MANY, UNLIMITED, Checked, option


@dataclass(frozen=True)
class Normative(Checked):
    """Normative analysis"""

    group_column: str = option("group", "The column that says who is a control.")
    control_label: str = option("control", "Everyone else is scored and never trained on.")
    associate: tuple[str, ...] = option((), "Clinical scales to relate to the scores.", **MANY)
    arm_column: str | None = option(None, "The column of treatment arms.")
    active_label: str | None = option(None, "The treated arm.")
    comparator_label: str | None = option(None, "The arm to compare with, if there are over two.")
    contrast_sessions: tuple[str, str] | None = option(
        None, "The sessions before and after treatment.", nargs=2, metavar=("PRE", "POST")
    )
    circuit: Path | None = option(
        None, "Region names, one per line. Default: a depression circuit."
    )
    recalibrate: bool = option(False, "With --model: adapt it to this study's controls and sites.")
    robustness_seeds: int = option(0, "Retrain with this many more seeds, and compare.", (0, 100))


@dataclass(frozen=True)
class Autoencoder(Checked):
    """Hopf-GAE"""

    latent_size: int = option(6, "Width of the bottleneck.", (1, 64))
    edge_weight: float = option(0.5, "Weight of the edge loss.", (0, UNLIMITED))
    edge_decoder: str = option(
        "latent",
        "decoupled is the published recipe's ablation, and implies that recipe.",
        choices=("latent", "decoupled"),
    )
    training_epochs: int | None = option(
        None, "Epochs on the controls. Default: 80 steps' worth; published 200.", (1, UNLIMITED)
    )
    pretraining_epochs: int = option(
        100, "Published recipe: epochs on simulated scans.", (1, UNLIMITED)
    )
    pretraining_graphs: int = option(
        200, "Published recipe: simulated scans to pre-train on.", (10, 10_000)
    )
    recipe: str = option(
        "default", "How the autoencoder, or a decoder, is built.", choices=("default", "published")
    )
    no_autoencoder: bool = option(False, "Score by the norms alone, without loading torch.")

    @property
    def published(self) -> bool:
        return self.recipe == "published" or self.edge_decoder == "decoupled"
