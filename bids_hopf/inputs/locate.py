"""What kind of dataset a folder is, and where its derivatives or its raw data are."""

import os
import shlex
from itertools import islice
from pathlib import Path

from bids_hopf.basics.names import bare
from bids_hopf.basics.progress import LOGGER
from bids_hopf.errors import InputError, some
from bids_hopf.inputs.index import files_of_participant
from bids_hopf.inputs.registry import READERS
from bids_hopf.inputs.run import Source
from bids_hopf.settings import Inputs, Selection
from bids_hopf.settings.inputs import RAW
from bids_hopf.store.ownership import is_our_output, made_by, require_folder, stored_description

_PARTICIPANTS_TO_SAMPLE = 20
_DEEPEST_DERIVATIVE = 3  # as in derivatives/study/version/fmriprep


def locate(folder: Path, inputs: Inputs, selection: Selection) -> Source:
    """The dataset to read: ``folder`` itself, or the one result inside it."""
    if inputs.raw_dataset:
        require_folder(inputs.raw_dataset, "--raw-dataset")
    root, kind = folder, kind_of(folder, selection)
    declared = inputs.input_type != "auto"
    if declared and READERS[inputs.input_type].looks_raw:
        kind = inputs.input_type
    elif kind in (None, RAW):
        if inside := _the_one_inside(folder, inputs.input_type, selection):
            root, kind = inside
            LOGGER.info(f"Reading the {kind} derivatives in {root}")
        else:
            _require_raw(folder, kind, inputs.input_type, selection)
    raw = inputs.raw_dataset or raw_dataset_around(root)
    return Source(root=root, kind=inputs.input_type if declared else str(kind), raw=raw)


def raw_dataset_around(root: Path) -> Path | None:
    """The dataset in whose derivatives it lies, or the one that it keeps as its source."""
    around = [
        parent.parent
        for parent in root.parents[:_DEEPEST_DERIVATIVE]
        if parent.name == "derivatives"
    ]
    candidates = (*around, root / "sourcedata" / "raw")
    marks = ("dataset_description.json", "participants.tsv")
    return next((c for c in candidates if any((c / mark).exists() for mark in marks)), None)


def kind_of(folder: Path, selection: Selection) -> str | None:
    files = _sampled_names(folder, selection)
    return next((kind for kind, one in READERS.items() if one.recognises(folder, files)), None)


def _sampled_names(folder: Path, selection: Selection) -> list[str]:
    """Those of a few participants' files."""
    chosen = [folder / f"sub-{bare(label, 'sub')}" for label in selection.participant_label]
    with os.scandir(folder) as entries:
        others = (Path(e.path) for e in entries if e.name.startswith("sub-") and e.is_dir())
        people = list(filter(Path.is_dir, chosen)) or list(islice(others, _PARTICIPANTS_TO_SAMPLE))
    sampled = people[:_PARTICIPANTS_TO_SAMPLE]
    return [path.name for person in sampled for path in files_of_participant(person)]


def _the_one_inside(folder: Path, wanted: str, selection: Selection) -> tuple[Path, str] | None:
    top = folder / "derivatives" if (folder / "derivatives").is_dir() else folder
    places = [top, *top.glob("[!.]*/"), *top.glob("[!.]*/fmriprep/")]
    kinds = {place: kind_of(place, selection) for place in sorted(filter(_may_be_input, places))}
    derived = [kind for kind in READERS if kind != RAW]
    # Images come first: region series beside them were made from them.
    of_images = [kind for kind in derived if not READERS[kind].holds_series]
    for accepted in [of_images, derived] if wanted == "auto" else [[wanted]]:
        found = [place for place, kind in kinds.items() if kind in accepted]
        if len(found) > 1:
            raise InputError(
                f"{folder} holds several results: {some(found)}. Give one of them as INPUT."
            )
        if found:
            return found[0], str(kinds[found[0]])
    return None


def _may_be_input(place: Path) -> bool:
    if not place.is_dir() or place.name.startswith("sub-") or is_our_output(place):
        return False
    # A raw dataset often has MRIQC's results, whose tables must not pass for region series.
    return not (made_by(place) or "").startswith("MRIQC")


def _require_raw(folder: Path, kind: str | None, wanted: str, selection: Selection) -> None:
    """For a folder that holds no derivatives of the kind wanted."""
    if kind is None or is_our_output(folder):
        raise InputError(
            f"{folder} holds no fMRIPrep or RABIES output, no sub-*/func/*_timeseries.tsv and no "
            "raw sub-*/func/*_bold.nii.gz. Give the folder that holds the sub-* folders."
        )
    if wanted != "auto":
        source, target = shlex.quote(str(folder)), shlex.quote(str(folder / "derivatives"))
        raise InputError(
            f"{folder} is a raw dataset with no {wanted} derivatives. Preprocess it first:\n  "
            f"fmriprep {source} {target}/fmriprep participant --output-spaces "
            f"MNI152NLin2009cAsym:res-2\nor for mice:\n  rabies preprocess {source} {target}/rabies"
            "\nOr drop --input-type, to have human scans preprocessed here."
        )
    in_a_template = any("_space-" in name for name in _sampled_names(folder, selection))
    if in_a_template or stored_description(folder).get("DatasetType") == "derivative":
        raise InputError(
            f"The scans in {folder} seem to have been processed already. If they are preprocessed "
            "and in the atlas's space, give --input-type aligned; if raw, --input-type raw."
        )
