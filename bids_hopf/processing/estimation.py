"""The later steps. They start from the written series, so that a resumed run equals a fresh one."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bids_hopf.basics.files import read_json
from bids_hopf.inputs.timeseries import stated_band
from bids_hopf.measures.measure import CleanRun, Context, Estimator
from bids_hopf.signal.passband import resolve_band
from bids_hopf.signal.regression import prepare
from bids_hopf.store.layout import sidecar_of
from bids_hopf.store.records import Record


@dataclass
class StoredRun:
    record: Record
    context: Context

    @cached_property
    def clean(self) -> CleanRun:
        record = self.record
        series, tr_s = record.read("series"), float(record.quality["tr"])
        design = record.read("design") if record.has("design") else None
        stated = stated_band(read_json(sidecar_of(record.file("series"))))
        data = prepare(series, tr_s, confounds=design)
        band = resolve_band(data, tr_s, self.context.estimation.input_band or stated)
        return CleanRun(series, tr_s, design, band)

    def estimate(self, estimator: Estimator) -> list[Path]:
        """Returns the files written."""
        record = self.record
        estimates = estimator.estimate(self.clean, self.context)
        record.method |= estimates.method
        series = record.file("series").relative_to(record.root)
        sources = {"Sources": [f"bids::{series.as_posix()}"]}
        return record.write_estimates(estimator, estimates, self.context.regions.names, sources)
