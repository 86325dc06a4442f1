"""The later steps. They start from the written series, so that a resumed run equals a fresh one."""

from dataclasses import dataclass
from functools import cached_property

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import read_json
from bids_hopf.inputs.timeseries import stated_band
from bids_hopf.measures.measure import CleanRun, Estimator
from bids_hopf.processing.job import Job
from bids_hopf.signal.filter_search import resolve_band
from bids_hopf.signal.passband import InputBand
from bids_hopf.signal.regression import Prepared, prepare
from bids_hopf.store.layout import sidecar_of
from bids_hopf.store.records import Record


@dataclass
class StoredRun:
    record: Record
    job: Job
    may_be_filtered: bool = True

    @property
    def tr_s(self) -> float:
        return float(self.record.quality["tr"])

    @property
    def stated_band(self) -> InputBand:
        """By the user, else by the input's sidecar."""
        in_sidecar = stated_band(read_json(sidecar_of(self.record.file("series"))))
        if in_sidecar == "auto" and not self.may_be_filtered:
            in_sidecar = None
        return self.job.estimation.input_band or in_sidecar

    @cached_property
    def series(self) -> Array:
        return self.record.read("series")

    @cached_property
    def confounds(self) -> Array | None:
        return self.record.read("design") if self.record.has("design") else None

    @cached_property
    def data(self) -> Prepared:
        return prepare(self.series, self.tr_s, confounds=self.confounds)

    @cached_property
    def clean(self) -> CleanRun:
        band = resolve_band(self.data, self.tr_s, self.stated_band, self.job.filters)
        return CleanRun(
            series=self.series,
            tr_s=self.tr_s,
            confounds=self.confounds,
            input_band=band,
            data=self.data,
        )

    def estimate(self, estimator: Estimator, key: str) -> None:
        """Write an estimator's results, and enter them in the record under ``key``."""
        record = self.record
        context = self.job.context(record.participant_id)
        estimates = estimator.estimate(self.clean, context)
        series = record.file("series").relative_to(record.root)
        sources = {"Sources": [f"bids::{series.as_posix()}"]}
        files = record.write_estimates(estimator, estimates, context.regions.names, sources)
        record.finish(estimator.name, key, files, estimates.method)
