"""Telling a code for a missing value, such as -9999, from a value that only looks like one."""

import math
import re
from collections.abc import Collection, Iterable, Sequence

from bids_hopf.basics.numbers import as_number, looks_numeric

# Marks and words, as SAS, Stata, spreadsheets and people write them.
_MARK = re.compile(
    r"\.[a-z]?|\.\.+|[-\N{EN DASH}\N{EM DASH}?]+|missing|unknown|#[a-z/0]+[!?]", re.IGNORECASE
)
# Rows of nines and their neighbours in code books (997, 888, 999.9). A plus sign marks a value.
_MINUS = "[-\N{MINUS SIGN}]"
_LONG_CODE = re.compile(rf"{_MINUS}?((9+,)?9{{3,}}([.,]9+)?|9{{2,}}[78]|7{{3,}}|8{{3,}})([.,]0+)?")
_SHORT_CODE = re.compile(rf"({_MINUS}?99([.,]9+)?|{_MINUS}(1|7|8|9|77|88))([.,]0+)?")
_FEWEST_LEVELS_OF_A_SCALE = 3
_FAR = 10  # times the width of a column's other values; even a skewed scale has no such gap


def find_codes(cells: Iterable[str | None], short_too: bool = False) -> set[str]:
    """The cells of one column that stand for a missing value.

    A number counts only where it stands apart from the column's other values, so an IQ of 99 and
    a reaction time of 999 are values. Codes such as 99 and -9 are looked for with ``short_too``:
    they are usual in tables of people, and ordinary values among onsets or coordinates.
    """
    given = {cell for cell in cells if cell is not None}
    marks = set(filter(_MARK.fullmatch, given))
    if "+" in given:  # then a minus is its opposite, as in a carrier status
        marks.discard("-")
    patterns = (_LONG_CODE, _SHORT_CODE) if short_too else (_LONG_CODE,)
    suspects = {cell for cell in given for pattern in patterns if pattern.fullmatch(cell)}
    others = given - marks - suspects
    numbers = {number for cell in others if math.isfinite(number := as_number(cell))}
    if others and not any(map(looks_numeric, others)):  # a column of words
        return marks | suspects
    return marks | {cell for cell in suspects if _stands_apart(as_number(cell), numbers)}


def _stands_apart(code: float, others: Collection[float]) -> bool:
    if not others:
        return abs(code) > 100  # a column may well be all 99 or all -1
    low, high = min(others), max(others)
    if code == -1:  # also an ordinary contrast weight, and an ordinary change
        return low > 1 and len(others) >= _FEWEST_LEVELS_OF_A_SCALE
    if code < 0 <= low:
        return True
    nearest = min(max(code, low), high)
    # Further out than the others are wide. Half their size guards a column that hardly varies.
    return abs(code - nearest) > max(high - low, abs(nearest) / 2)


def far_integers(cells: Sequence[str | None]) -> list[str]:
    """Whole numbers that lie far beyond most of a numeric column: codes that no list knows."""
    numbers = {cell: as_number(cell) for cell in cells if cell is not None}
    values = sorted(numbers[cell] for cell in cells if cell is not None)
    if len(set(values)) <= _FEWEST_LEVELS_OF_A_SCALE:
        return []
    # The bulk is the middle half, and grows outwards until a gap stops it.
    low, high = values[len(values) // 4], values[-1 - len(values) // 4]
    if low == high:
        return []
    for value in sorted(set(values), key=lambda value: abs(value - (low + high) / 2)):
        width = max(high - low, abs(high) / 2)  # students' ages hardly vary, yet one may be 50
        if max(low - value, value - high) <= _FAR * width:
            low, high = min(low, value), max(high, value)
    far = (cell for cell, value in numbers.items() if not low <= value <= high)
    return sorted(cell for cell in far if numbers[cell] % 1 == 0 and not cell.startswith("+"))


def describe_codes(where: str, codes: Collection[str]) -> str:
    """What to tell the user."""
    text = f"{where}: {' and '.join(map(repr, sorted(codes)))} is read as missing."
    if values := [code for code in sorted(codes) if code[0].isdigit()]:
        text += f" If it is a real value, write +{values[0]}."
    return text
