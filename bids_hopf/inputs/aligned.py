"""Plain BIDS ``_bold`` files that the user declares preprocessed and in the atlas's space."""

import numpy as np

from bids_hopf.atlases.atlas import Atlas
from bids_hopf.basics import names
from bids_hopf.errors import InputError, some
from bids_hopf.inputs.atlas_choice import image_atlas, wanted_atlas
from bids_hopf.inputs.index import functional_files, require_scans, selector
from bids_hopf.inputs.reader import Reader
from bids_hopf.inputs.run import Recording, Run, Source, frames_in, repetition_time
from bids_hopf.settings import Call, Extraction, Selection


def find(source: Source, call: Call) -> tuple[list[Run], Atlas]:
    runs = _list_runs(source, call.selection)
    require_scans([run.entities for run in runs], source, call.selection)
    spaces = {run.entities.get("space", "") for run in runs}
    return runs, image_atlas(wanted_atlas(call.inputs), call.inputs, spaces)


def _list_runs(source: Source, selection: Selection) -> list[Run]:
    chosen = selector(selection)
    runs: dict[str, Run] = {}
    for path in functional_files(source.root, selection, ["bold"]):
        entities, _, extension = names.parse(path.name)
        if (
            extension in (".nii", ".nii.gz")
            and chosen(entities)
            and entities.get("part", "mag") == "mag"
        ):
            key = names.stem(names.without(entities, *names.REPRESENTATION, "echo"))
            if key in runs:
                raise InputError(
                    f"{some([runs[key].path, path])} are one acquisition. Say which is in the "
                    "atlas's space with --bids-filter-file, or combine the echoes first."
                )
            runs[key] = Run(source, path, entities, source.sidecars(entities))
    return list(runs.values())


def load(run: Run, settings: Extraction, atlas: Atlas) -> Recording:
    stored = np.ones(frames_in(run.path), dtype=bool)
    return Recording(repetition_time(run, settings.tr, run.metadata()), stored)


READER = Reader(
    recognises=lambda folder, file_names: False,
    find=find,
    load=load,
    may_be_filtered=lambda run: True,
    looks_raw=True,
)
