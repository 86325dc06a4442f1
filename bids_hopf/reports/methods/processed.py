"""What a run's record and files say was done to it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bids_hopf.atlases.atlas import Atlas
from bids_hopf.basics.files import read_own_json
from bids_hopf.signal.confounds import STRATEGIES
from bids_hopf.signal.passband import PassBand
from bids_hopf.store.entries import Method
from bids_hopf.store.layout import sidecar_of
from bids_hopf.store.ownership import REDO
from bids_hopf.store.records import Record


@dataclass(frozen=True)
class Processed:
    record: Record
    atlas: Atlas

    @property
    def method(self) -> Method:
        return self.record.method

    @property
    def version(self) -> str:
        """Only records of release 0.1 do not state it."""
        return str(self.record.options.get("version", "0.1"))

    @property
    def from_image(self) -> bool:
        return self.method["min_coverage"] is not None

    @property
    def input_type(self) -> str:
        """Records of release 0.1 do not state it, but the name of their source shows it."""
        if stated := self.record.options.get("input_type"):
            return str(stated)
        source = self.record.source or ""
        if not self.from_image:
            return "timeseries"
        if "_datasink/" in source:
            return "rabies"
        return "fmriprep" if "_desc-preproc_" in source or "_den-" in source else "aligned"

    @property
    def strategy(self) -> str | None:
        """That of our own regression. Region series can only name the one that they came with."""
        name = self.method["denoising"]
        return name if self.from_image and name in STRATEGIES else None

    @cached_property
    def settings(self) -> Mapping[str, Any]:
        """Of the extraction, by option."""
        return dict(self._sidecar("series")["Settings"])

    @cached_property
    def regressors(self) -> list[str]:
        """The columns of its design, whether we or an earlier tool removed them."""
        if not self.record.has("design"):
            return []
        with self.record.file("design").open(encoding="utf-8") as design:
            return design.readline().rstrip("\n").split("\t")

    @cached_property
    def input_filter(self) -> PassBand | None:
        """As the fit allowed for it, whether it was stated or found."""
        stored = self._sidecar("params")["InputBand"]
        return stored and PassBand.from_json(stored)

    def _sidecar(self, kind: str) -> dict[str, Any]:
        return read_own_json(sidecar_of(self.record.file(kind)), REDO)
