"""What the participants, sessions, scans and events tables say about a run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_hopf.basics import names
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.tables import Table, column_key, parse_numbers, read_table, same_label
from bids_hopf.errors import InputError, some

_PARTICIPANT = ("participant_id", "participant", "subject_id", "subject", "sub")
_SESSION = ("session_id", "session", "ses")
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[\d.,]*\d\.?([eE][-+]?\d+)?")
_SEXES = {"f": "female", "m": "male"}
Row = dict[str, str | None]


def _rows(table: Table) -> list[Row]:
    header = [name for name in table.header if name]
    keys = [column_key(name) for name in header]
    if len(set(keys)) < len(keys):
        repeated = {name for name, key in zip(header, keys, strict=True) if keys.count(key) > 1}
        raise InputError(f"{table.path} repeats the column {some(repeated)}. Rename or remove one.")
    return [
        dict(zip(keys, cells, strict=True)) for cells in zip(*map(table.text, header), strict=True)
    ]


class Phenotypes:
    """``roots`` are the datasets to look in, in order of preference."""

    def __init__(self, roots: Sequence[Path], participants_file: Path | None) -> None:
        self.roots = list(roots)
        tables = (root / f"participants{e}" for root in roots for e in (".tsv", ".csv"))
        self.path = participants_file or next(
            (p for p in tables if p.is_symlink() or p.exists()), None
        )
        self._rows: dict[tuple[str, str | None], Row] = {}
        self._merged: dict[str, Row] = {}
        self._tables: dict[str, list[Row]] = {}
        self.listed: dict[str, str] = {}  # as spelled in the table, by key
        if self.path:
            self._add(read_table(self.path, _PARTICIPANT))

    def _add(self, table: Table) -> None:
        sessions = table.text(*_SESSION) if table.find(*_SESSION) else [None] * len(table.rows)
        for line, person, session, row in zip(
            table.lines, table.text(*_PARTICIPANT), sessions, _rows(table), strict=True
        ):
            if person is None:
                raise InputError(
                    f"{table.path}, line {line}: no participant_id. Fill it in, or delete the row."
                )
            key = self.key(person), session and names.bare(session, "ses").casefold()
            self.listed[key[0]] = person
            if self._rows.setdefault(key, row) != row:
                raise InputError(
                    f"{table.path}, line {line}: {person} is listed twice with different values. "
                    "Keep one row."
                )

    @staticmethod
    def key(participant: str) -> str:
        return names.bare(participant, "sub").casefold()

    def about(self, entities: names.Entities) -> Row:
        """The more specific table wins."""
        name = names.stem(entities)
        if name not in self._merged:
            person, session = entities["sub"].casefold(), entities.get("ses", "").casefold()
            own = self._rows.get((person, None), {}) | self._rows.get((person, session), {})
            # Columns such as BDI_ses-pre stand for BDI in that session.
            ending = f"_ses-{session}"
            own |= {k.removesuffix(ending): v for k, v in own.items() if k.endswith(ending)}
            for row in (*self._session_rows(entities), *self._scan_rows(entities)):
                own |= {k: v for k, v in row.items() if v is not None or k not in own}
            self._merged[name] = own
        return self._merged[name]

    def _applicable(self, entities: names.Entities, suffix: str) -> Path | None:
        found = (names.inherited(root, entities, suffix, (".csv", ".tsv")) for root in self.roots)
        return next((files[-1] for files in found if files), None)

    def _table_rows(self, path: Path, known: Sequence[str]) -> list[Row]:
        if str(path) not in self._tables:
            table = read_table(path, known)
            ids = table.text(*known)
            self._tables[str(path)] = [
                row | {"": i} for row, i in zip(_rows(table), ids, strict=True)
            ]
        return self._tables[str(path)]

    def _session_rows(self, entities: names.Entities) -> list[Row]:
        path = self._applicable(entities, "sessions") if "ses" in entities else None
        rows = [
            row
            for row in (self._table_rows(path, _SESSION) if path else ())
            if names.bare(row[""] or "", "ses").casefold() == entities["ses"].casefold()
            if self.key(row.get("participant_id") or entities["sub"]) == self.key(entities["sub"])
        ]
        if any(row != rows[0] for row in rows):
            raise InputError(
                f"{path} has several rows for sub-{entities['sub']}, ses-{entities['ses']}. "
                "Keep one, with its participant_id if the table covers several people."
            )
        return rows

    def _scan_rows(self, entities: names.Entities) -> list[Row]:
        path, matches = self._applicable(entities, "scans"), []
        for row in self._table_rows(path, ("filename",)) if path else ():
            own, suffix, _ = names.parse(Path(row[""] or "").name)
            own = names.without(own, "echo", "part", "atlas", "stat")
            if suffix in ("bold", "timeseries") and own.items() <= entities.items():
                matches.append(row)
        return matches

    def column(self, name: str, runs: Sequence[names.Entities]) -> list[str | None] | None:
        """A value per run, or None if no table has this column."""
        rows = [self.about(entities) for entities in runs]
        if not any(column_key(name) in row for row in (*rows, *self._rows.values())):
            return None
        return [row.get(column_key(name)) for row in rows]

    def required(self, name: str, runs: Sequence[names.Entities], option: str) -> list[str | None]:
        values = self.column(name, runs)
        if values is None and self.path is None:
            raise InputError(
                f"{self.roots[0]} has no participants.tsv for {option} {name}. Give "
                "--participants-file."
            )
        if values is None:
            known = next(iter(self._rows.values()), {})
            raise InputError(
                f"{self.path} has no column {name}; it has {some(known, 20) or 'no rows'}. "
                f"Correct {option}."
            )
        return values

    def numbers(self, name: str, values: Sequence[str | None]) -> Array:
        holders = [
            path for path, rows in self._tables.items() if rows and column_key(name) in rows[0]
        ]
        return parse_numbers(values, f"{some(holders, 2) or self.path}, column {name}")

    def typed(self, name: str, values: Sequence[str | None]) -> list[float | str | None]:
        """Numbers if most values are numbers, and otherwise categories in one spelling."""
        given = [value for value in values if value is not None]
        numeric = sum(bool(_NUMBER.fullmatch(value)) for value in given)
        if numeric > len(given) / 2:
            numbers = self.numbers(name, values)
            return [float(number) if np.isfinite(number) else None for number in numbers]
        aliases = _SEXES if column_key(name) in ("sex", "gender") else {}
        return [value and aliases.get(same_label(value), same_label(value)) for value in values]

    def events(self, entities: names.Entities) -> Table | None:
        path = self._applicable(entities, "events")
        return read_table(path, ("onset", "duration")) if path else None


@dataclass(frozen=True)
class Event:
    onset_s: float
    duration_s: float
    label: str | None


def read_events(table: Table, column: str | None) -> list[Event]:
    onsets, durations = table.numbers("onset"), table.numbers("duration")
    labels = table.text(column) if column and table.find(column) else [None] * len(onsets)
    for line, onset in zip(table.lines, onsets, strict=True):
        if np.isnan(onset):
            raise InputError(
                f"{table.path}, line {line}: no onset. Give it in seconds, or delete the row."
            )
    return sorted(map(Event, onsets, durations, labels), key=lambda event: event.onset_s)
