"""``--where COL=VALUE``: keeping the runs that the tables describe in a certain way."""

from collections.abc import Sequence
from functools import partial

from bids_hopf.basics.tables import column_key, same_label
from bids_hopf.cohort.cohort import Cohort, meaning_of
from bids_hopf.errors import InputError, some


def where(cohort: Cohort, conditions: Sequence[str]) -> Cohort:
    """The runs that match every column named, in any of the values given for that column."""
    wanted: dict[str, list[str]] = {}
    for condition in conditions:
        column, _, value = condition.partition("=")
        if not column.strip() or not value.strip():
            raise InputError(f"--where {condition}: write COL=VALUE, such as sex=female.")
        wanted.setdefault(column_key(column), []).append(value)
    matches = [_matches(cohort, column, values) for column, values in wanted.items()]
    if not matches:
        return cohort
    kept = [all(run) for run in zip(*matches, strict=True)]
    if not any(kept):
        raise InputError(f"No run matches all of --where {' '.join(conditions)}. Drop a condition.")
    return cohort.only(kept)


def _matches(cohort: Cohort, column: str, values: list[str]) -> list[bool]:
    label = partial(meaning_of, column)
    cells = cohort.column(column) or _conditions(cohort, column)
    cells = cells or cohort.required(column, "--where")
    present = {label(cell): cell for cell in cells if cell}
    chosen: set[str] = set()
    for value in values:
        alternatives = [value] if label(value) in present else value.split(",")
        if unknown := [one for one in alternatives if label(one) not in present]:
            raise InputError(
                f"No run has {column} {some(unknown)}; the runs have "
                f"{some(sorted(present.values()), 10) or 'no value'}. Correct --where."
            )
        chosen.update(map(label, alternatives))
    return [cell is not None and label(cell) in chosen for cell in cells]


def _conditions(cohort: Cohort, column: str) -> list[str | None] | None:
    """The one value that each run's events have in this column, if any have it."""
    conditions = []
    for entities in cohort.entities:
        table = cohort.phenotypes.events(entities)
        cells = table.text(column) if table and table.find(column) else []
        values = {same_label(cell): cell for cell in cells if cell}
        if table and len(values) > 1:
            raise InputError(
                f"{table.path}: {column} varies within the run ({some(values.values())}), and "
                "--where keeps whole runs. To choose among events for a decoder, give --classes."
            )
        conditions.append(next(iter(values.values()), None))
    return conditions if any(conditions) else None
