"""What every group analysis shares."""

from dataclasses import dataclass
from pathlib import Path

from bids_hopf.settings.options import MANY, Checked, option


@dataclass(frozen=True)
class Group(Checked):
    """Group level"""

    analysis: str = option("normative", "Score or classify.", choices=("normative", "decode"))
    analysis_name: str | None = option(None, "Folder under group/. Default: the analysis.")
    participants_file: Path | None = option(None, "Default: INPUT's, or the raw dataset's.")
    covariates: tuple[str, ...] = option(
        (), "Columns of the participants or sessions table, or mean_fd and kept_time.", **MANY
    )
    site_column: str | None = option(None, "The column that names each scanner or site.")
    no_motion_covariate: bool = option(False, "Do not adjust for measured motion.")
    model: Path | None = option(None, "Apply this saved model instead of training.")
    device: str = option("auto", "Where networks run.", choices=("auto", "cpu", "cuda"))
    permutations: int | None = option(
        None, "Per test. Default: 10000, or 99 with --retrain-permutations.", (0, 10**6)
    )
