"""What a kind of input must provide. Its module names one `Reader`, ``READER``."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bids_hopf.atlases.atlas import Atlas
from bids_hopf.inputs.run import Recording, Run, Source
from bids_hopf.settings import Call, Extraction


@dataclass(frozen=True, kw_only=True)
class Reader:
    """One value of ``--input-type``.

    Attributes
    ----------
    recognises
        Whether a folder is of this kind, given it and the names of a few participants'
        functional files.
    find
        The selected runs of a dataset, one per acquisition, and the atlas that serves them.
    load
        Opens one run, without reading an image's values.
    may_be_filtered
        Whether the tool that made a run can have filtered it in time.
    holds_series
        The files hold region series, not images.
    looks_raw
        Its files are named as raw ones are, so INPUT is read as it is once the kind is given.
    species
        The species that this kind of input implies, if any.
    """

    recognises: Callable[[Path, list[str]], bool]
    find: Callable[[Source, Call], tuple[list[Run], Atlas]]
    load: Callable[[Run, Extraction, Atlas], Recording]
    may_be_filtered: Callable[[Run], bool]
    holds_series: bool = False
    looks_raw: bool = False
    species: str | None = None
