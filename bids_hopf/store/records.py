"""One run's results in the output: their names, and the record that vouches for them.

The record is written last. Files that it does not list are never read.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bids_hopf.basics import names
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import exclusive, plain, read_json, write_json
from bids_hopf.basics.regions import FEATURES
from bids_hopf.basics.tables import read_matrix, read_table, write_matrix
from bids_hopf.errors import InputError
from bids_hopf.measures import hopf
from bids_hopf.measures.measure import Estimates, Estimator, Measure
from bids_hopf.measures.registry import MEASURES
from bids_hopf.store.layout import sidecar_of, write_described
from bids_hopf.store.ownership import FORMAT_VERSION, check_format

_ENDINGS = {
    "series": "stat-mean_timeseries.tsv",
    "coverage": "stat-coverage_bold.tsv",
    "design": "design.tsv",
    "draws": "draws.npy",
    "preview": "qc.npz",
    "params": hopf.TABLE,
    **{name: measure.file for name, measure in MEASURES.items()},
}
_OURS = ("atlas", "stat", "model")
QUALITY = (
    *("tr", "n_frames", "n_censored", "kept_time", "mean_fd", "max_fd"),
    *("degrees_of_freedom", "n_regions", "mean_coverage"),
)


@dataclass
class Record:
    root: Path
    entities: names.Entities
    atlas: str
    status: str = "failed"
    reason: str | None = "Processing did not finish. Run the participant level again."
    source: str | None = None
    inputs: dict[str, str] = field(default_factory=dict)  # BIDS URI -> digest
    steps: dict[str, dict[str, Any]] = field(default_factory=dict)  # fingerprint and file sizes
    method: dict[str, Any] = field(default_factory=dict)  # what pooled runs must share
    quality: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.entities = names.without(self.entities, *_OURS)

    @property
    def participant_id(self) -> str:
        return f"sub-{self.entities['sub']}"

    @property
    def session_id(self) -> str | None:
        return f"ses-{self.entities['ses']}" if "ses" in self.entities else None

    @property
    def name(self) -> str:
        """The acquisition, whatever space or format it was read in."""
        entities = names.without(self.entities, *names.REPRESENTATION, "seg")
        return names.stem(
            names.without(entities, "desc") if entities.get("desc") == "preproc" else entities
        )

    @property
    def path(self) -> Path:
        return (
            names.func_folder(self.root, self.entities) / f"{self.name}_atlas-{self.atlas}_qc.json"
        )

    def file(self, kind: str) -> Path:
        """``kind`` is a measure's name, or one of the other keys of ``_ENDINGS``."""
        return self._file_ending(_ENDINGS[kind])

    def _file_ending(self, ending: str) -> Path:
        return self.path.with_name(f"{names.stem(self.entities)}_atlas-{self.atlas}_{ending}")

    def has(self, kind: str) -> bool:
        return any(self.file(kind).name in step["files"] for step in self.steps.values())

    def finish(self, step: str, fingerprint: str | None, files: Iterable[Path]) -> None:
        sizes = {path.name: path.stat().st_size for path in files}
        self.steps[step] = {"fingerprint": fingerprint, "files": sizes}

    def is_done(self, step: str, fingerprint: str | None) -> bool:
        done = self.steps.get(step)
        return (
            done is not None
            and done["fingerprint"] == fingerprint
            and all(
                (path := self.path.with_name(name)).is_file() and path.stat().st_size == size
                for name, size in done["files"].items()
            )
        )

    def discard(self, steps: Sequence[str]) -> None:
        """Remove the files of these steps, after saying that the run is unfinished."""
        self.status, self.reason = Record.status, Record.reason
        for step in steps:
            if step in self.steps:
                self.steps[step]["fingerprint"] = None
        self.save()
        for step in steps:
            for name in self.steps.pop(step, {"files": ()})["files"]:
                self.path.with_name(Path(name).name).unlink(missing_ok=True)

    def save(self) -> None:
        stored = {key: value for key, value in vars(self).items() if key != "root"}
        stored["steps"] = dict(sorted(self.steps.items()))
        stored["method"] = dict(sorted(self.method.items()))
        write_json(self.path, {"FormatVersion": FORMAT_VERSION, **stored})

    @classmethod
    def load(cls, root: Path, path: Path) -> "Record":
        stored = read_json(path)
        check_format(stored, path)
        return cls(root, **{key: value for key, value in stored.items() if key != "FormatVersion"})

    def write_estimates(
        self,
        estimator: Estimator,
        estimates: Estimates,
        regions: Sequence[str],
        provenance: Mapping[str, Any],
    ) -> list[Path]:
        """Each table and matrix, with its sidecar."""
        about = {**estimates.about, **provenance}
        files = []
        for ending, columns in estimates.tables.items():
            table = {"name": regions, **columns}
            files += write_described(self._file_ending(ending), table, about, estimator.glossary)
        for name, matrix in estimates.matrices.items():
            files += self.write_square(MEASURES[name], matrix, regions, about)
        return files

    def write_square(
        self, measure: Measure, matrix: Array, regions: Sequence[str], about: Mapping[str, Any]
    ) -> list[Path]:
        path = write_matrix(self.file(measure.name), matrix, regions, square=True)
        described = {"Description": measure.meaning, "Node": {"Description": "The row's region."}}
        if measure.unit:
            described["Units"] = measure.unit
        return [path, write_json(sidecar_of(path), {**described, **about})]

    def values(self, measure: Measure) -> Array:
        """``(regions,)``, ``(regions, regions)`` or ``()``, by the measure's axis."""
        path = self.file(measure.name)
        if measure.axis == "region":
            return read_table(path).numbers(measure.key)
        if measure.axis == "global":
            return np.array(read_json(sidecar_of(path)).get(measure.key), dtype=float)
        return self.read(measure.name)

    def read(self, kind: str) -> Array:
        """A series, design or matrix, as numbers."""
        try:
            return read_matrix(self.file(kind), square=kind in MEASURES)
        except ValueError as error:
            raise InputError(
                f"{self.file(kind)} is damaged ({error}). Run the participant level again."
            ) from None

    def parameters(self) -> Array:
        """``(regions, 3)``: a, frequency, chi2."""
        table = read_table(self.file("params"))
        return np.column_stack([table.numbers(name) for name in FEATURES])

    def quality_row(self) -> dict[str, Any]:
        keys = {
            "participant_id": self.participant_id,
            "session_id": self.session_id,
            "run": self.name,
        }
        state = {"atlas": self.atlas, "status": self.status, "reason": self.reason}
        return plain(
            keys | state | {key: self.quality.get(key) for key in QUALITY} | {"source": self.source}
        )


def read_records(output_dir: Path, participants: Sequence[str] = ()) -> list[Record]:
    folders = [output_dir / f"sub-{names.bare(label, 'sub')}" for label in participants]
    return [
        Record.load(output_dir, path)
        for folder in sorted(set(folders) or output_dir.glob("sub-*/"))
        for pattern in ("func/sub-*_qc.json", "ses-*/func/sub-*_qc.json")
        for path in sorted(folder.glob(pattern))
    ]


def update_quality_table(
    output_dir: Path, records: Sequence[Record], replace: bool = False
) -> None:
    """Update these runs' rows in ``group/qc.tsv``, without opening anyone else's files."""
    path = output_dir / "group" / "qc.tsv"
    fresh = [record.quality_row() for record in records]
    with exclusive(output_dir, "quality", path.parent):
        rows = []
        if path.exists() and not replace:
            table = read_table(path)
            cells = [table.text(name) for name in fresh[0]]
            rows = [dict(zip(fresh[0], row, strict=True)) for row in zip(*cells, strict=True)]
        latest = {(row["run"], row["atlas"]): row for row in (*rows, *fresh)}
        columns = {name: [latest[key][name] for key in sorted(latest)] for name in fresh[0]}
        write_described(path, columns, {"Description": "One row per run found."})
