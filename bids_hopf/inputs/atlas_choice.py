"""From ``--atlas`` to an atlas."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from bids_hopf.atlases.atlas import UNNAMED_SPACE, Atlas
from bids_hopf.atlases.custom import load_custom
from bids_hopf.atlases.download import atlas_folder
from bids_hopf.atlases.dsurqe import DSURQE
from bids_hopf.atlases.registry import DEFAULT_ATLAS, load_named, registered_name
from bids_hopf.errors import InputError, some
from bids_hopf.inputs.run import Run
from bids_hopf.settings import Inputs


def wanted_atlas(inputs: Inputs, usual_species: str = "human") -> str:
    """``--atlas``, else the default atlas of the species."""
    return inputs.atlas or DEFAULT_ATLAS[inputs.species or usual_species]


def choose_atlas(wanted: str, inputs: Inputs, spaces: Collection[str] = ()) -> Atlas:
    """The atlas of this name or path. A named one is fetched for ``spaces`` only."""
    if not registered_name(wanted) and (Path(wanted).exists() or re.search(r"[/.]", wanted)):
        return load_custom(Path(wanted).absolute())
    return load_named(wanted, atlas_folder(inputs.atlas_dir).absolute(), spaces)


def image_atlas(wanted: str, inputs: Inputs, spaces: Collection[str] = ()) -> Atlas:
    """As `choose_atlas`, for input that needs a label image."""
    atlas = choose_atlas(wanted, inputs, spaces)
    if not atlas.files:
        raise InputError(
            f"{wanted} is a table alone, and images need a label image. Put one beside it."
        )
    return atlas


def comes_in_several_spaces(wanted: str) -> bool:
    """The named human atlases do. Which files to fetch is known once the runs are."""
    return registered_name(wanted) not in (None, DSURQE)


def require_one_template(runs: Sequence[Run], atlas: Atlas) -> None:
    """An atlas that names no template is taken to be in the scans', so they must share one."""
    templates = sorted({run.space for run in runs if run.space})
    if UNNAMED_SPACE in atlas.files and len(templates) > 1:
        raise InputError(
            f"The scans are in {some(templates)}, and {atlas.files[UNNAMED_SPACE]} can be in only "
            f"one. Put that in its file name and its table's, as in space-{templates[0]}."
        )
