"""A measure, the estimator that makes it, and what the estimator is given and gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.regions import Regions
from bids_hopf.settings import Estimation, Network
from bids_hopf.signal.passband import PassBand
from bids_hopf.signal.regression import Prepared


def unchanged(values: Array) -> Array:
    return values


@dataclass(frozen=True)
class Measure:
    """One quantity of a run.

    Attributes
    ----------
    name
        As ``--measure`` and the group level's tables spell it.
    axis
        ``region``: a column of the table ``file``. ``edge``: the square matrix ``file``, in which
        a row is a target. ``global``: an entry in the sidecar of ``file``.
    file
        The end of its file's name.
    label, meaning, unit
        For figures, and for sidecars and reports.
    stored_as
        Its column or sidecar entry, if that is not ``name``.
    transform
        To the scale on which it is averaged and tested, where its spread is about even.
    directed
        For edges: whether the two directions differ.
    joint
        Whether a value is conditional on all other regions, and so moves when some are missing.
    normed
        Whether the normative analysis gives each region a z-score of it.
    output
        The field of the Nipype ``outputnode`` that holds its file.
    """

    name: str
    axis: Literal["region", "edge", "global"]
    file: str
    label: str
    meaning: str
    unit: str | None = None
    stored_as: str | None = None
    transform: Callable[[Array], Array] = unchanged
    directed: bool = False
    joint: bool = False
    normed: bool = False
    output: str | None = None

    @property
    def key(self) -> str:
        return self.stored_as or self.name

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label


@dataclass(frozen=True)
class Context:
    """All that an estimator may depend on, besides the series."""

    regions: Regions
    species: str
    participant_id: str
    estimation: Estimation
    network: Network = field(default_factory=Network)


@dataclass(frozen=True)
class CleanRun:
    series: Array  # (frames, regions), NaN in censored frames and missing regions
    tr_s: float
    confounds: Array | None  # (frames, regressors) that were removed
    input_band: PassBand | None  # the filter that the input had been through
    data: Prepared  # of the series and confounds, so that estimators can share its spectrum


@dataclass(frozen=True)
class Estimates:
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # columns, by file
    matrices: Mapping[str, Array] = field(default_factory=dict)  # by measure
    about: Mapping[str, Any] = field(default_factory=dict)  # for every sidecar
    method: Mapping[str, Any] = field(default_factory=dict)  # what pooled runs must share


@dataclass(frozen=True)
class Estimator:
    """One step of a run's processing.

    Attributes
    ----------
    estimate
        May raise `RunExcluded`.
    depends_on
        The settings whose change redoes the step. Raises `InputError` for one that cannot work.
    wanted
        Whether the step is run at all.
    other_columns
        The meaning and unit of the columns that it writes beside its measures.
    """

    name: str
    measures: tuple[Measure, ...]
    estimate: Callable[[CleanRun, Context], Estimates]
    depends_on: Callable[[Context], object] = lambda _: None
    wanted: Callable[[Context], bool] = lambda _: True
    other_columns: Mapping[str, tuple[str, str | None]] = field(default_factory=dict)

    @property
    def glossary(self) -> dict[str, tuple[str, str | None]]:
        own = {measure.key: (measure.meaning, measure.unit) for measure in self.measures}
        return {**self.other_columns, **own}
