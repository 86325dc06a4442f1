"""The folder of one group analysis. Its ``summary.json`` lists our files and is finished last."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from bids_hopf.basics.files import exclusive, read_json, write_json
from bids_hopf.basics.tables import MISSING, as_written, column_key
from bids_hopf.errors import InputError
from bids_hopf.store.columns import Glossary
from bids_hopf.store.layout import SUMMARY, write_described
from bids_hopf.store.ownership import FORMAT_VERSION, check_format

_SUBFOLDERS = ("", "maps", "model", "figures")
_TEXT = (
    *("participant_id", "session_id", "group", "site", "arm", "name", "network", "contrast"),
    *("scale", "run", "true_class", "predicted_class", "baseline_class"),
)


@dataclass
class GroupResults:
    output_dir: Path
    name: str
    summary: dict[str, Any] = field(default_factory=dict)
    _written: list[Path] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.output_dir / "group" / self.name

    def check_free(self) -> None:
        if (
            not self.name.replace("-", "").replace("_", "").isalnum()
            or column_key(self.name) == "encoders"
        ):
            raise InputError(
                f"--analysis-name {self.name!r}: use letters, digits, - and _, and not `encoders`."
            )
        if any(self.folder.glob("[!.]*")) and not (self.folder / SUMMARY).exists():
            raise InputError(
                f"{self.folder} holds files that we did not write. Choose another --analysis-name."
            )

    def load(self) -> "GroupResults":
        path = self.folder / SUMMARY
        self.summary = read_json(path) if path.exists() else {}
        if not self.summary.get("Complete"):
            raise InputError(
                f"{self.folder} holds no finished analysis. Run the group level first."
            )
        check_format(self.summary, path)
        return self

    @contextmanager
    def writing(self, replace: bool) -> Iterator[None]:
        """With ``replace``, files that only an earlier analysis wrote here are removed."""
        path = self.folder / SUMMARY
        with exclusive(
            self.output_dir, f"group/{self.name}", *(self.folder / s for s in _SUBFOLDERS)
        ):
            earlier = read_json(path).get("Files", []) if path.exists() else []
            self._written = [] if replace else [self.folder / name for name in earlier]
            if replace:
                write_json(
                    path, {"FormatVersion": FORMAT_VERSION, "Complete": False, "Files": earlier}
                )
                (self.folder / "report.html").unlink(missing_ok=True)
            yield
            files = sorted({file.relative_to(self.folder).as_posix() for file in self._written})
            for stale in set(earlier) - set(files):
                if ".." not in stale and not Path(stale).is_absolute():
                    (self.folder / stale).unlink(missing_ok=True)
            self.summary |= {"FormatVersion": FORMAT_VERSION, "Complete": True, "Files": files}
            write_json(path, self.summary)

    def claim(self, name: str) -> Path:
        """The path of a file about to be written."""
        self._written.append(self.folder / name)
        return self._written[-1]

    def write_table(
        self, name: str, table: pd.DataFrame, about: Mapping[str, Any], own: Glossary | None = None
    ) -> None:
        columns = {str(column): table[column].tolist() for column in table}
        provenance = {
            "Sources": [f"bids::group/{self.name}/{SUMMARY}"],
            "Settings": self.summary["Settings"],
        }
        self._written += write_described(
            self.folder / f"{name}.tsv", columns, {**about, **provenance}, own
        )

    def has(self, name: str) -> bool:
        return f"{name}.tsv" in self.summary["Files"]

    def table(self, name: str) -> pd.DataFrame:
        path, as_text = self.folder / f"{name}.tsv", dict.fromkeys(_TEXT, str)
        table = pd.read_csv(
            path, sep="\t", dtype=as_text, na_values=[MISSING], keep_default_na=False
        )
        for column in set(_TEXT) & set(table):
            table[column] = table[column].map(
                {v: as_written(v) for v in table[column].dropna().unique()}
            )
        return table
