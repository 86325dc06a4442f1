"""A user's own circuit, from ``--circuit``."""

import re
from pathlib import Path

from bids_hopf.basics.regions import Regions
from bids_hopf.basics.table_files import read_lines
from bids_hopf.basics.tables import column_key, read_table, same_label
from bids_hopf.errors import InputError, some

_NAME = ("name", "region", "roi", "label")


def read_circuit(path: Path, regions: Regions) -> list[str]:
    """The atlas's spelling of each region in a table with a ``name`` column, or in a bare list."""
    spelling = {same_label(name): name for name in regions.names}
    spelling |= {name: name for name in regions.names}
    # A name may hold a comma, so a bare list is not split into cells.
    lines = [] if path.suffix.lower() == ".xlsx" else read_lines(path)
    listed = [name for line in lines if (name := line.strip(" \t\n,;").strip('"'))]
    if not lines or any(map(_is_header, listed)):
        table = read_table(path, _NAME)
        named = table.find(*_NAME)
        cells = table.text(named) if named else [table.header[0], *table.text(table.header[0])]
        listed = [cell for cell in cells if cell]
    found = {name: spelling.get(name) or spelling.get(same_label(name)) for name in listed}
    unknown = [repr(name) for name, region in found.items() if region is None]
    if unknown or not found:
        raise InputError(
            f"{path} must list regions of the atlas, such as {regions.names[0]}. Unknown: "
            f"{some(unknown) or 'it is empty'}."
        )
    return list(dict.fromkeys(filter(None, found.values())))


def _is_header(line: str) -> bool:
    return any(column_key(cell.strip(' "')) in _NAME for cell in re.split("[\t,;]", line))
