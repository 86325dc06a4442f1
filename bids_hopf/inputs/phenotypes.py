"""What the participants, sessions, scans, phenotype and events tables say about a run."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from itertools import combinations
from pathlib import Path, PureWindowsPath

import numpy as np

from bids_hopf.basics import names
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.dates import parse_dates
from bids_hopf.basics.missing_codes import describe_codes, far_integers, find_codes
from bids_hopf.basics.numbers import looks_numeric, parse_numbers
from bids_hopf.basics.progress import LOGGER
from bids_hopf.basics.table_files import EXTENSIONS
from bids_hopf.basics.tables import Table, column_key, read_table, same_label
from bids_hopf.errors import InputError, some
from bids_hopf.inputs.person_tables import (
    PARTICIPANT,
    SESSION,
    PersonTable,
    Row,
    as_a_number_is_saved,
    for_session,
    label_key,
    rows_of,
)

_WITH_UNIT = re.compile(r"[\d.,]+ ?([^\W\d]+)\.?")
_MOST_LEVELS = 5  # 3T and 7T are levels; more values with one unit, such as ages, are measurements
_SEX_COLUMNS = ("sex", "gender")
_SEX_NOT_APPLICABLE = "9"  # beside 1 and 2, as in ISO 5218
_SEXES = {"f": "female", "m": "male"}
_IDENTIFIERS = (*PARTICIPANT, *SESSION, "filename")  # 999 is a person there, and not a code


class Phenotypes:
    """The tables that describe a study's people, sessions and scans.

    Parameters
    ----------
    roots
        The datasets to look in, in order of preference.
    participants_file
        In place of their participants table.
    participants
        Labels of people with scans, besides those with a folder in ``roots``. IDs that lost their
        leading zeros are matched to them.

    Attributes
    ----------
    notes : list of str
        What was read otherwise than it is written, such as a code for a missing value. Each is
        also logged as a warning.
    """

    def __init__(
        self,
        roots: Sequence[Path],
        participants_file: Path | None,
        participants: Iterable[str] = (),
    ) -> None:
        self.roots = list(roots)
        self.notes: list[str] = []
        self.path = participants_file or self._applicable({}, "participants")
        folders = [folder.name for root in roots for folder in root.glob("sub-*/")]
        self._scanned = {self.key(label) for label in (*participants, *folders)}
        self._merged: dict[str, Row] = {}
        self._tables: dict[Path, list[Row]] = {}  # sessions and scans tables, as they are needed
        self._people = self._person_table(self.path) if self.path else None
        if self._people and self._people.repeated:
            line, person = self._people.repeated[0]
            raise InputError(
                f"{self.path}, line {line}: {person} is listed twice with different values. "
                "Keep one row."
            )
        self.listed = self._people.listed if self._people else {}  # as spelled, by key

    @staticmethod
    def key(participant: str) -> str:
        return label_key(participant, "sub")

    def column(self, name: str, runs: Sequence[names.Entities]) -> list[str | None] | None:
        """A value per run, or None if no table has this column. Missing-value codes are None."""
        key, rows = column_key(name), [self.about(entities) for entities in runs]
        everyone = self._people.rows if self._people else []
        if any(key in row for row in rows) or (self._people and key in self._people.columns):
            values = [row.get(key) for row in rows]
        elif found := self._instrument_with(key):
            table, key = found
            values, everyone = [table.value(key, run) for run in runs], table.rows
        else:
            return None
        if key in _IDENTIFIERS:
            return values
        # Judged on the whole table, so that the choice of runs does not change what a cell means.
        codes = find_codes([*values, *(row.get(key) for row in everyone)], short_too=True)
        if key in _SEX_COLUMNS:
            codes.add(_SEX_NOT_APPLICABLE)
        if used := codes.intersection(values):
            self._note(describe_codes(self._where(name), used))
        return [None if value in codes else value for value in values]

    def required(self, name: str, runs: Sequence[names.Entities], option: str) -> list[str | None]:
        """As `column`, but the lack of the column is a mistake in ``option``."""
        values = self.column(name, runs)
        if values is not None:
            return values
        if self._people is None:
            raise InputError(
                f"{self.roots[0]} has no participants.tsv for {option} {name}. Give "
                "--participants-file."
            )
        raise InputError(
            f"{self.path} has no column {name}; it has {some(self._people.columns, 20)}. "
            f"Correct {option}."
        )

    def numbers(self, name: str, values: Sequence[str | None]) -> Array:
        numbers = parse_numbers(values, self._where(name))
        if far := far_integers(values):
            raise InputError(
                f"{self._where(name)}: {some(far)} lies far from all other values, and would "
                "decide any slope. If it is a code for missing, write n/a. If it is real, write "
                "it with a + in front, or give the column's logarithm or ranks."
            )
        return numbers

    def typed(self, name: str, values: Sequence[str | None]) -> list[float | str | None]:
        """Numbers if most values are numbers, and otherwise categories in one spelling."""
        given = [value for value in values if value is not None]
        if sum(map(looks_numeric, given)) > len(given) / 2 or _are_measurements(given):
            numbers = self.numbers(name, values)
            return [float(number) if np.isfinite(number) else None for number in numbers]
        return [value and _category(name, value) for value in values]

    def acquisition_times(self, runs: Sequence[names.Entities]) -> list[datetime | None]:
        """Each run's ``acq_time``, without a time zone. An ambiguous date is refused."""
        values = self.column("acq_time", runs) or [None] * len(runs)
        return parse_dates(values, self._where("acq_time"))

    def events(self, entities: names.Entities) -> Table | None:
        path = self._applicable(entities, "events")
        return read_table(path, ("onset", "duration")) if path else None

    def about(self, entities: names.Entities) -> Row:
        """The cells as written. The more specific table wins."""
        name = names.stem(entities)
        if name not in self._merged:
            own: Row = {}
            for rows in self._people.about(entities) if self._people else ():
                own |= rows[0] if rows else {}
            # Columns such as BDI_ses-pre stand for BDI in that session.
            ending = f"_ses-{entities.get('ses', '').casefold()}"
            own |= {k.removesuffix(ending): v for k, v in own.items() if k.endswith(ending)}
            for row in (*self._session_rows(entities), *self._scan_rows(entities)):
                own |= {k: v for k, v in row.items() if v is not None or k not in own}
            self._merged[name] = own
        return self._merged[name]

    def _note(self, message: str) -> None:
        if message not in self.notes:
            LOGGER.warning(message)
            self.notes.append(message)

    def _where(self, name: str) -> str:
        """The files that hold a column, for a message."""
        key = column_key(name)
        holders = [path for path, rows in self._tables.items() if rows and key in rows[0]]
        if self._people and key in self._people.columns:
            holders.insert(0, self._people.path)
        if not holders and (found := self._instrument_with(key)):
            holders = [found[0].path]
        return f"{some(holders, 2) or self.path}, column {name}"

    def _person_table(self, path: Path) -> PersonTable:
        table = PersonTable(path, self._scanned)
        if table.restored:
            matches = [f"{key} as sub-{person}" for key, person in table.restored.items()]
            self._note(
                f"IDs in {path} differ from the scans' in their leading zeros, which spreadsheets "
                f"drop. Read {some(matches, 3)}."
            )
        return table

    @cached_property
    def _instruments(self) -> list[PersonTable]:
        """The tables in ``phenotype/``. One that is not understood must not stop every analysis."""
        paths: dict[str, Path] = {}
        for root in self.roots:
            files = sorted(root.glob("phenotype/[!.~]*"))
            for ending in EXTENSIONS:
                paths = {path.stem: path for path in files if path.suffix.lower() == ending} | paths
        tables = []
        for path in paths.values():
            try:
                tables.append(self._person_table(path))
            except InputError as error:
                self._note(f"{error} Until then that table is not used.")
        return tables

    def _instrument_with(self, key: str) -> tuple[PersonTable, str] | None:
        """The table and its column. ``bdi.total`` is the column total of phenotype/bdi.tsv."""
        found = [
            (table, column)
            for table in self._instruments
            for column in table.columns
            if key in (column, f"{column_key(table.path.stem)}.{column}")
            if column not in _IDENTIFIERS
        ]
        if len(found) > 1 and not _agree([table for table, _ in found], key):
            choices = [f"{table.path.stem}.{column}" for table, column in found]
            raise InputError(
                f"{some([table.path for table, _ in found])} give different values of {key}. Name "
                f"it as one of {some(choices)}, or put the column in participants.tsv."
            )
        return max(found, key=lambda pair: len(pair[0].listed), default=None)

    def _applicable(self, entities: names.Entities, suffix: str) -> Path | None:
        for root in self.roots:
            if files := names.inherited(root, entities, suffix, EXTENSIONS):
                return files[-1]
        return None

    def _rows_at(self, path: Path | None, identifier: Sequence[str]) -> list[Row]:
        """Each has its ``identifier`` column under the first of these spellings."""
        if path and path not in self._tables:
            table = read_table(path, identifier)
            rows = zip(rows_of(table), table.text(*identifier), strict=True)
            self._tables[path] = [row | {identifier[0]: label} for row, label in rows]
        return self._tables[path] if path else []

    def _session_rows(self, entities: names.Entities) -> list[Row]:
        path = self._applicable(entities, "sessions") if "ses" in entities else None
        person, by_session = self.key(entities["sub"]), defaultdict(list)
        shortened = as_a_number_is_saved(person)
        spellings = {person} if shortened in self._scanned else {person, shortened}
        for row in self._rows_at(path, SESSION):
            if self.key(row.get("participant_id") or person) in spellings:
                by_session[label_key(row["session_id"] or "", "ses")].append(row)
        rows = for_session(by_session, entities.get("ses", "").casefold())
        if any(row != rows[0] for row in rows):
            raise InputError(
                f"{path} has several rows for sub-{entities['sub']}, ses-{entities['ses']}. "
                "Keep one, with its participant_id if the table covers several people."
            )
        return rows

    def _scan_rows(self, entities: names.Entities) -> list[Row]:
        matches = []
        for row in self._rows_at(self._applicable(entities, "scans"), ("filename",)):
            # A Windows path is split at either kind of slash.
            own, suffix, _ = names.parse(PureWindowsPath(row["filename"] or "").name)
            own = names.without(own, "echo", "part", "atlas", "stat")
            if suffix in ("bold", "timeseries") and own.items() <= entities.items():
                matches.append(row)
        return matches


def _category(column: str, text: str) -> str:
    label = same_label(text)
    return _SEXES.get(label, label) if column_key(column) in _SEX_COLUMNS else label


def level_of(column: str, text: str) -> str:
    """The same for every spelling of one value: Yes and yes, F and female, 0.5 and 0.50."""
    return re.sub(r"^(\d+\.\d*[1-9])0+$", r"\1", _category(column, text))


def _are_measurements(values: list[str]) -> bool:
    units = Counter(match[1] for value in set(values) if (match := _WITH_UNIT.fullmatch(value)))
    return max(units.values(), default=0) > _MOST_LEVELS


def _agree(tables: list[PersonTable], key: str) -> bool:
    """Instruments often each repeat a column such as sex."""
    for one, other in combinations(tables, 2):
        shared = one.listed.keys() & other.listed.keys()
        if not shared or any(one.values(key, p) != other.values(key, p) for p in shared):
            return False
    return True
