"""Every setting, once. The parser, the sidecars and the methods text are built from these.

A field ``fd_thresh`` is the option ``--fd-thresh``. None means "decided by the input".
"""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from bids_hopf.errors import InputError

MAX_REGIONS = 2_000
MAX_FRAMES = 20_000
MAX_VOXELS = 64_000_000
MAX_TABLE_BYTES = 256 * 2**20
TR_RANGE_S = (0.05, 10.0)
DEFAULT_PERMUTATIONS, DEFAULT_RETRAININGS = 10_000, 99


@dataclass(frozen=True)
class Species:
    fd_thresh_mm: float
    hopf_band_hz: tuple[float, float]
    distance_scale_mm: float


HUMAN = Species(0.5, (0.01, 0.25), 40.0)
SPECIES = {"human": HUMAN, "mouse": Species(0.05, (0.01, 0.3), 3.0)}


def option(
    default: Any, text: str, within: tuple[float, float] | None = None, **parser: Any
) -> Any:
    """A field with its help text, its allowed range and its argparse keywords."""
    return field(default=default, metadata={"help": text, "within": within, "parser": parser})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


_MANY: dict[str, Any] = {"nargs": "+", "action": "extend"}
_BAND: dict[str, Any] = {"nargs": 2, "metavar": ("LOW", "HIGH")}
_ANY = float("inf")


@dataclass(frozen=True)
class Checked:
    """Refuses values outside a field's range or choices, from Python as from the command line."""

    def __post_init__(self) -> None:
        for item in fields(self):
            value, within = getattr(self, item.name), item.metadata["within"]
            choices = item.metadata["parser"].get("choices")
            values = value if isinstance(value, tuple | list) else [value]
            if value is None:
                continue
            if choices and value not in choices:
                raise InputError(f"{flag(item.name)} must be one of {', '.join(choices)}.")
            if within and not all(within[0] <= number <= within[1] for number in values):
                top = f" and at most {within[1]:g}" if within[1] < _ANY else ""
                raise InputError(f"{flag(item.name)} must be at least {within[0]:g}{top}.")


@dataclass(frozen=True)
class Selection(Checked):
    """Which scans"""

    participant_label: tuple[str, ...] = option((), "Participants, with or without sub-.", **_MANY)
    session_label: tuple[str, ...] = option((), "Sessions, with or without ses-.", **_MANY)
    task_id: tuple[str, ...] = option((), "Tasks.", **_MANY)
    bids_filter_file: Path | None = option(
        None, 'JSON of entities to match, as in fMRIPrep: {"bold": {"run": [1, 2]}}.'
    )


@dataclass(frozen=True)
class Inputs(Checked):
    """Input and atlas"""

    atlas: str | None = option(
        None,
        "An atlas name, or a label image or dlabel with its .tsv beside it; for time series, the "
        ".tsv alone. Default: Schaefer200TianS1, or DSURQE for mice.",
        metavar="NAME_OR_PATH",
    )
    atlas_dir: Path | None = option(
        None, "Where named atlases are kept. Default: $BIDS_HOPF_ATLAS_DIR, else the user's cache."
    )
    raw_dataset: Path | None = option(
        None, "Source of participants, sessions, events and TRs. Default: the one around INPUT."
    )
    species: str | None = option(
        None, "Sets motion, band and distance defaults. Default: from the input.", choices=SPECIES
    )
    input_type: str = option(
        "auto",
        "aligned means plain BIDS files that you declare preprocessed and in the atlas's space.",
        choices=("auto", "fmriprep", "rabies", "timeseries", "aligned"),
    )
    file_format: str = option(
        "auto",
        "Which fMRIPrep series to read; auto prefers NIfTI.",
        choices=("auto", "nifti", "cifti"),
    )


@dataclass(frozen=True)
class Extraction(Checked):
    """Denoising and censoring (participant level)"""

    nuisance_regressors: str | None = option(
        None,
        "Default: acompcor for fMRIPrep, motion_tissue for RABIES, none for clean input.",
        choices=("acompcor", "acompcor_gsr", "24P", "27P", "36P", "motion_tissue", "none"),
    )
    fd_thresh: float | None = option(
        None,
        "Censor frames that move more mm than this; 0 is off. Default: 0.5, mice 0.05.",
        (0, _ANY),
    )
    dummy_scans: int | None = option(
        None, "Frames to censor at the start. Default: auto, those that fMRIPrep marked.", (0, _ANY)
    )
    min_time: float = option(120.0, "Exclude a run with fewer seconds kept.", (0, _ANY))
    min_coverage: float = option(0.5, "A region with less of its volume covered is n/a.", (0, 1))
    min_region_voxels: int | None = option(
        None, "A region with fewer voxels is n/a. Default: 44 for DSURQE, else 1.", (1, _ANY)
    )
    tr: float | None = option(
        None, "Repetition time in seconds, in place of the files'.", TR_RANGE_S
    )
    voxel_draws: int = option(
        0, "Extra series from random thirds of each region, to augment decoding.", (0, 100)
    )


@dataclass(frozen=True)
class Estimation(Checked):
    """Connectivity and dynamics (participant level)"""

    lower_bpf: float = option(
        0.01, "Lower edge in Hz for PLV and correlations; 0 is open.", (0, 10)
    )
    upper_bpf: float = option(0.1, "Upper edge in Hz for PLV and correlations; 0 is open.", (0, 10))
    input_band: tuple[float, float] | None = option(
        None,
        "The band in Hz that filtered input still holds; 0 is open, and 0 0 is unfiltered. "
        "Default: from the sidecar, else the spectrum.",
        (0, _ANY),
        **_BAND,
    )
    hopf_estimator: str = option(
        "spectral", "ukf can find a > 0, and needs unfiltered input.", choices=("spectral", "ukf")
    )
    hopf_band: tuple[float, float] | None = option(
        None, "Frequencies to fit, in Hz. Default: 0.01 0.25, mice 0.01 0.3.", (0.001, 1), **_BAND
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        bands = {
            "--lower-bpf and --upper-bpf": (self.lower_bpf, self.upper_bpf),
            "--input-band": self.input_band,
            "--hopf-band": self.hopf_band,
        }
        for name, band in bands.items():
            if band and band[1] and band[0] >= band[1]:
                raise InputError(f"{name}: the lower edge must be under the upper one, in Hz.")


@dataclass(frozen=True)
class Group(Checked):
    """Group level"""

    analysis: str = option("normative", "Score or classify.", choices=("normative", "decode"))
    analysis_name: str | None = option(None, "Folder under group/. Default: the analysis.")
    participants_file: Path | None = option(None, "Default: INPUT's, or the raw dataset's.")
    covariates: tuple[str, ...] = option(
        (), "Columns of the participants or sessions table, or mean_fd and kept_time.", **_MANY
    )
    site_column: str | None = option(None, "The column that names each scanner or site.")
    no_motion_covariate: bool = option(False, "Do not adjust for measured motion.")
    model: Path | None = option(None, "Apply this saved model instead of training.")
    device: str = option("auto", "Where networks run.", choices=("auto", "cpu", "cuda"))
    permutations: int | None = option(
        None, "Per test. Default: 10000, or 99 with --retrain-permutations.", (0, 10**6)
    )


@dataclass(frozen=True)
class Normative(Checked):
    """Normative analysis"""

    group_column: str = option("group", "The column that says who is a control.")
    control_label: str = option("control", "Everyone else is scored and never trained on.")
    associate: tuple[str, ...] = option((), "Clinical scales to relate to the scores.", **_MANY)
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
    """Hopf-GAE (the defaults are the published ones)"""

    latent_size: int = option(6, "Width of the bottleneck.", (1, 64))
    edge_weight: float = option(0.5, "Weight of the edge loss.", (0, _ANY))
    edge_decoder: str = option(
        "latent", "decoupled is the published ablation.", choices=("latent", "decoupled")
    )
    training_epochs: int = option(200, "Epochs on the controls.", (1, _ANY))
    pretraining_epochs: int = option(100, "Epochs on simulated scans.", (1, _ANY))
    pretraining_graphs: int = option(200, "Simulated scans to pre-train on.", (10, 10_000))


@dataclass(frozen=True)
class Decoding(Checked):
    """Decoding"""

    target: str | None = option(
        None, "A column of the events files, or of the participants, sessions or scans table."
    )
    classes: tuple[str, ...] = option(
        (), "Values of the target to tell apart. Default: all.", **_MANY
    )
    window: tuple[float, float] | None = option(
        None,
        "Seconds from each onset. Default: from the onset, for twice the event's duration.",
        nargs=2,
        metavar=("START", "LENGTH"),
    )
    decoder: str = option("gat", "The network.", choices=("gat", "braingnn"))
    recipe: str = option("default", "How it is trained.", choices=("default", "published"))
    folds: int = option(5, "Cross-validation folds, by participant.", (2, 100))
    decoder_epochs: int | None = option(None, "Default: the recipe's.", (1, _ANY))
    retrain_permutations: bool = option(False, "Retrain for every permutation: exact, and slow.")


@dataclass(frozen=True)
class Execution(Checked):
    """Resources and reports"""

    nprocs: int | None = option(None, "CPUs to use in all. Default: the job's share.", (1, _ANY))
    omp_nthreads: int | None = option(
        None, "Threads per process. Default: 1, or all CPUs at group level.", (1, _ANY)
    )
    mem_mb: int | None = option(None, "Memory to plan for. Default: the job's share.", (1, _ANY))
    work_dir: Path | None = option(None, "For caches and scratch files. Default: a temporary one.")
    use_plugin: Path | None = option(None, "A Nipype plugin file (YAML), as in fMRIPrep.")
    random_seed: int = option(0, "Seed of everything random.", (0, 2**31))
    dry_run: bool = option(False, "Show what would be processed and what is missing.")
    no_reports: bool = option(False, "Skip the HTML reports.")
    reports_only: bool = option(False, "Only rebuild the reports from results in OUTPUT.")


@dataclass(frozen=True)
class Call:
    """One call of the app."""

    input_dir: Path
    output_dir: Path
    selection: Selection = Selection()
    inputs: Inputs = Inputs()
    extraction: Extraction = Extraction()
    estimation: Estimation = Estimation()
    group: Group = Group()
    normative: Normative = Normative()
    autoencoder: Autoencoder = Autoencoder()
    decoding: Decoding = Decoding()
    execution: Execution = Execution()
