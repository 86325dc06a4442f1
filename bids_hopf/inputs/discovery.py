"""From a call to its runs and its atlas, and from a run to its reader."""

import re
from dataclasses import replace
from pathlib import Path

from bids_hopf.atlases.atlas import UNNAMED_SPACE, Atlas
from bids_hopf.atlases.custom import load_custom
from bids_hopf.atlases.download import atlas_folder
from bids_hopf.atlases.dsurqe import DSURQE
from bids_hopf.atlases.registry import DEFAULT_ATLAS, HUMAN_SPACES, load_named, registered_name
from bids_hopf.atlases.sources import FSLR
from bids_hopf.basics import names
from bids_hopf.errors import InputError, some
from bids_hopf.inputs import aligned, fmriprep, rabies, timeseries
from bids_hopf.inputs.run import Recording, Run, Source
from bids_hopf.settings import Call, Extraction, Inputs
from bids_hopf.store.layout import read_atlas
from bids_hopf.store.ownership import is_our_output


def discover(source: Source, call: Call) -> tuple[list[Run], Atlas]:
    inputs, selection = call.inputs, call.selection
    if source.kind == "timeseries":
        tables = timeseries.list_tables(source, selection)
        _require_scans([names.parse(path.name)[0] for path in tables], source, call)
        atlas = _timeseries_atlas(source, tables, inputs)
        return timeseries.find(source, tables, atlas.name), atlas
    wanted = inputs.atlas or DEFAULT_ATLAS[species_of(inputs, source.kind)]
    own = choose_atlas(wanted, inputs) if registered_name(wanted) in (None, DSURQE) else None
    if own and not own.files:
        raise InputError(
            f"{wanted} is a table alone, and images need a label image. Put one beside it."
        )
    if source.kind == "fmriprep":
        runs = fmriprep.find(source, selection, _fmriprep_spaces(own, inputs))
    elif source.kind == "rabies":
        runs = rabies.find(source, selection, call.extraction.nuisance_regressors)
    else:
        runs = aligned.find(source, selection)
    _require_scans([run.entities for run in runs], source, call)
    spaces = [run.entities.get("space", "") for run in runs]
    return runs, own or choose_atlas(wanted, inputs, spaces)


def species_of(inputs: Inputs, kind: str, atlas: Atlas | None = None) -> str:
    """As stated, else as the kind of input implies, else the atlas's."""
    implied = "mouse" if kind == "rabies" else atlas and atlas.species
    return inputs.species or implied or "human"


def choose_atlas(wanted: str, inputs: Inputs, spaces: list[str] | None = None) -> Atlas:
    if not registered_name(wanted) and (Path(wanted).exists() or re.search(r"[/.]", wanted)):
        return load_custom(Path(wanted).absolute())
    return load_named(wanted, atlas_folder(inputs.atlas_dir).absolute(), spaces or ())


def _fmriprep_spaces(own: Atlas | None, inputs: Inputs) -> list[str]:
    """The spaces that the atlas can serve, in order of preference."""
    spaces = list(own.files) if own else list(HUMAN_SPACES)
    spaces = list(HUMAN_SPACES[:2]) if spaces == [UNNAMED_SPACE] else spaces
    if inputs.file_format != "auto":
        spaces = [space for space in spaces if (space == FSLR) == (inputs.file_format == "cifti")]
    if not spaces:
        raise InputError(
            f"The atlas {inputs.atlas} has no {inputs.file_format} file. Drop --file-format."
        )
    return spaces


def _timeseries_atlas(source: Source, tables: list[Path], inputs: Inputs) -> Atlas:
    """The one asked for, else the one that the files name and the dataset describes."""
    labels = sorted({timeseries.atlas_label(names.parse(path.name)[0]) or "" for path in tables})
    if len(labels) > 1 and not inputs.atlas:
        raise InputError(
            f"{source.root} has series of several atlases. Give --atlas, one of {some(labels, 20)}."
        )
    wanted = inputs.atlas or labels[0] or DEFAULT_ATLAS[species_of(inputs, source.kind)]
    if wanted in labels and is_our_output(source.root):
        return read_atlas(source.root, wanted)
    if wanted in labels and not registered_name(wanted):
        table = timeseries.atlas_table(source.root, wanted)
        if table is None:
            raise InputError(
                f"{source.root} has no table of its atlas {wanted}. Write atlas-{wanted}_dseg.tsv, "
                "with index and name for each column of the series, and give it with --atlas."
            )
        return replace(load_custom(table), name=re.sub("[^A-Za-z0-9]", "", wanted))
    return choose_atlas(wanted, inputs)


def _require_scans(found: list[names.Entities], source: Source, call: Call) -> None:
    wanted = {names.bare(label, "sub") for label in call.selection.participant_label}
    if absent := sorted(wanted - {entities["sub"] for entities in found}):
        raise InputError(
            f"{source.root} has no matching scans of participant {some(absent)}. Check the labels, "
            "leading zeros included, and any session, task or filter."
        )
    if not found:
        raise InputError(
            f"{source.root} has no {source.kind} scans that match. Check --input-type, "
            "--session-label, --task-id and --bids-filter-file."
        )


def open_run(run: Run, settings: Extraction, atlas: Atlas) -> Recording:
    if run.source.kind == "timeseries":
        return timeseries.load(run, settings, atlas)
    readers = {"fmriprep": fmriprep.load, "rabies": rabies.load, "aligned": aligned.load}
    return readers[run.source.kind](run, settings)
