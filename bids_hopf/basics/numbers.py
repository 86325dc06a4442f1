"""Numbers as people write them. What could be two different numbers is refused."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from bids_hopf.basics.arrays import Array
from bids_hopf.errors import InputError

_GROUPING_SPACE = re.compile(r"(?<=\d)[ '\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
_ACCOUNTANTS_MINUS = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")


def as_number(cell: str) -> float:
    """NaN for text. A comma is taken for a decimal mark."""
    try:
        return float(_plain(cell).replace(",", "."))
    except ValueError:
        return math.nan


def looks_numeric(cell: str) -> bool:
    """Whether it is meant as a number, even if it cannot be read as one."""
    return bool(re.fullmatch(r"[-+<>$€£]? ?[\d.,]*\d\.?([eE][-+]?\d+)? ?[%$€£]?", _plain(cell)))


def _plain(cell: str) -> str:
    cell = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    cell = _GROUPING_SPACE.sub("", cell)
    negative = _ACCOUNTANTS_MINUS.fullmatch(cell)
    return f"-{negative[1] or negative[2]}" if negative else cell


def parse_numbers(cells: Sequence[str | None], where: str) -> Array:
    """Floats, NaN where missing. The cells together say what a comma or a point means."""
    try:
        values = np.array([math.nan if cell is None else float(cell) for cell in cells])
    except ValueError:
        values = np.array([_required(cell, where) for cell in _without_grouping(cells, where)])
    if np.isinf(values).any():
        raise InputError(f"{where} has an infinite value. Correct it, or write n/a.")
    return values


def _required(cell: str | None, where: str) -> float:
    if cell is None:
        return math.nan
    if math.isnan(number := as_number(cell)):
        raise InputError(f"{where}: {cell!r} is not a number. Correct it, or write n/a.")
    return number


def _without_grouping(cells: Sequence[str | None], where: str) -> Sequence[str | None]:
    numbers = [_plain(cell) for cell in cells if cell and looks_numeric(cell)]
    for group, decimal in (",.", ".,"):
        grouped = re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{group}\d{{3}})+(\{decimal}\d*)?")
        marked = [cell for cell in numbers if group in cell]
        certain = any(cell.count(group) > 1 or decimal in cell for cell in marked)
        if marked and all(map(grouped.fullmatch, marked)):
            if certain:
                return [cell and cell.replace(group, "") for cell in cells]
            if group == "," or any("," in cell for cell in numbers):
                raise InputError(
                    f"{where}: the {group!r} in {marked[0]!r} could mark decimals or thousands. "
                    "Write numbers with a decimal point and no grouping."
                )
    return cells
