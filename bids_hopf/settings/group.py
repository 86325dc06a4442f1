"""What every group analysis shares."""

from dataclasses import dataclass
from pathlib import Path

from bids_hopf.errors import InputError
from bids_hopf.settings.limits import DEFAULT_PERMUTATIONS
from bids_hopf.settings.options import MANY, Checked, option

_OFF = "none"


@dataclass(frozen=True)
class Group(Checked):
    """Group level"""

    analysis: str = option(
        "normative", "Score, compare or predict.", choices=("normative", "compare", "decode")
    )
    analysis_name: str | None = option(None, "Folder under group/. Default: the analysis.")
    participants_file: Path | None = option(None, "Default: INPUT's, or the raw dataset's.")
    where: tuple[str, ...] = option(
        (),
        "Keep only these scans. COL is a column of any table, or session or task. Repeat a "
        "column to allow several values.",
        metavar="COL=VALUE",
        **MANY,
    )
    covariates: tuple[str, ...] = option(
        (),
        "Columns of any table, or mean_fd and kept_time; or none. Default: for norms, age and sex "
        "if everyone has them.",
        **MANY,
    )
    site_column: str | None = option(
        None, "The column that names each scanner or site, or none. Default: site, if there is one."
    )
    no_motion_covariate: bool = option(False, "Do not adjust for head motion.")
    model: Path | None = option(None, "Apply this saved model instead of training.")
    device: str = option("auto", "Where networks run.", choices=("auto", "cpu", "cuda"))
    permutations: int | None = option(
        None, "Per test. Default: 10000, or 99 with --retrain-permutations.", (0, 10**6)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.covariates) > 1 and not self.named_covariates:
            raise InputError("--covariates takes either columns or none.")

    @property
    def named_covariates(self) -> tuple[str, ...]:
        return () if _OFF in map(str.lower, self.covariates) else self.covariates

    @property
    def named_site_column(self) -> str | None:
        return None if str(self.site_column).lower() == _OFF else self.site_column

    @property
    def n_permutations(self) -> int:
        return DEFAULT_PERMUTATIONS if self.permutations is None else self.permutations
