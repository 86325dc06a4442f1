"""From a call to its runs and its atlas, and from a run to its reader."""

from dataclasses import replace

from bids_hopf.atlases.atlas import Atlas
from bids_hopf.errors import InputError
from bids_hopf.inputs.motion import with_displacement
from bids_hopf.inputs.registry import READERS
from bids_hopf.inputs.run import FROM_RAW, Recording, Run, Source
from bids_hopf.settings import Call, Extraction, Inputs
from bids_hopf.settings.inputs import RAW
from bids_hopf.settings.limits import SPECIES


def discover(source: Source, call: Call) -> tuple[list[Run], Atlas]:
    """The selected runs, of which there is at least one, and their atlas with its species."""
    runs, atlas = READERS[source.kind].find(source, call)
    return runs, replace(atlas, species=species_of(call.inputs, source.kind, atlas))


def species_of(inputs: Inputs, kind: str, atlas: Atlas) -> str:
    """As stated, else as the kind of input implies, else the atlas's. They must agree."""
    species = inputs.species or READERS[kind].species or atlas.species or "human"
    if atlas.species not in (None, species):
        cause = f"--species is {species}" if inputs.species else f"{kind} input implies {species}"
        raise InputError(
            f"{atlas.name} is a {atlas.species} atlas, but {cause}. Correct --atlas or --species."
        )
    return species


def open_run(run: Run, settings: Extraction, atlas: Atlas) -> Recording:
    """All that is known of a run without reading an image's values."""
    recording = READERS[run.source.kind].load(run, settings, atlas)
    if run.metadata().get("PreprocessedBy") == FROM_RAW["PreprocessedBy"]:
        recording = replace(recording, from_raw=True)
        if recording.series is None and "from_template" not in run.companions:
            raise InputError(
                f"{run.path} is in the scan's own space, and comes without its transforms. Give "
                "the raw dataset as INPUT, or in a workflow connect both transforms."
            )
    return with_displacement(recording, settings, SPECIES[atlas.species or "human"], run.path)


def may_be_filtered(run: Run) -> bool:
    """Whether the tool that made this run can have filtered it in time."""
    return READERS[run.source.kind].may_be_filtered(run)


def is_raw(source: Source) -> bool:
    """Whether the runs must be preprocessed before they can be opened."""
    return source.kind == RAW


def holds_series(source: Source) -> bool:
    """Whether the runs are region series, which are quick to read, rather than images."""
    return READERS[source.kind].holds_series
