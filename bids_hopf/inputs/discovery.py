"""From a call to its runs and its atlas, and from a run to its reader."""

from bids_hopf.atlases.atlas import Atlas
from bids_hopf.inputs.registry import READERS
from bids_hopf.inputs.run import Recording, Run, Source
from bids_hopf.settings import Call, Extraction, Inputs


def discover(source: Source, call: Call) -> tuple[list[Run], Atlas]:
    """The selected runs, of which there is at least one, and their atlas."""
    return READERS[source.kind].find(source, call)


def species_of(inputs: Inputs, kind: str, atlas: Atlas) -> str:
    """As stated, else as the kind of input implies, else the atlas's."""
    return inputs.species or READERS[kind].species or atlas.species or "human"


def open_run(run: Run, settings: Extraction, atlas: Atlas) -> Recording:
    return READERS[run.source.kind].load(run, settings, atlas)


def may_be_filtered(run: Run) -> bool:
    """Whether the tool that made this run can have filtered it in time."""
    return READERS[run.source.kind].may_be_filtered(run)


def holds_series(source: Source) -> bool:
    """Whether the runs are region series, which are quick to read, rather than images."""
    return READERS[source.kind].holds_series
