"""fMRIPrep derivatives, 20.2 and later: NIfTI in a standard space, or fsLR CIFTI."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bids_hopf.atlases.atlas import UNNAMED_SPACE, Atlas
from bids_hopf.atlases.registry import HUMAN_SPACES
from bids_hopf.atlases.sources import FSLR
from bids_hopf.basics import names
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import read_json
from bids_hopf.basics.progress import LOGGER
from bids_hopf.basics.tables import read_table
from bids_hopf.errors import InputError, some
from bids_hopf.inputs.atlas_choice import comes_in_several_spaces, image_atlas, wanted_atlas
from bids_hopf.inputs.index import functional_files, is_region_series, require_scans, selector
from bids_hopf.inputs.reader import Reader
from bids_hopf.inputs.run import Recording, Run, Source, check_rows, frames_in, repetition_time
from bids_hopf.settings import Call, Extraction, Inputs, Selection
from bids_hopf.signal.confounds import MOTION

_NIFTI = (".nii.gz", ".nii")
FD_COLUMN = "framewise_displacement"


def recognises(folder: Path, file_names: list[str]) -> bool:
    if any("desc-preproc_bold" in name for name in file_names):
        return True
    # Tools that write region series copy some of these files too.
    marks = ("desc-confounds", "_boldref", ".dtseries.nii")
    marked = any(mark in name for name in file_names for mark in marks)
    return marked and not any(map(is_region_series, file_names))


def find(source: Source, call: Call) -> tuple[list[Run], Atlas]:
    inputs, wanted = call.inputs, wanted_atlas(call.inputs)
    own = None if comes_in_several_spaces(wanted) else image_atlas(wanted, inputs)
    runs = list_runs(source, call.selection, _usable_spaces(own, inputs))
    require_scans([run.entities for run in runs], source, call.selection)
    spaces = {run.entities.get("space", "") for run in runs}
    return runs, own or image_atlas(wanted, inputs, spaces)


def _usable_spaces(own: Atlas | None, inputs: Inputs) -> list[str]:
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


def list_runs(source: Source, selection: Selection, spaces: Sequence[str]) -> list[Run]:
    """One run per acquisition, in the first of ``spaces`` that it has."""
    chosen, seen = selector(selection), set()
    options: dict[str, list[tuple[int, bool, bool, Path]]] = {}
    for path in functional_files(source.root, selection, ["bold", "timeseries", "regressors"]):
        entities, suffix, extension = names.parse(path.name)
        if not chosen(entities) or entities.get("part", "mag") != "mag":
            continue
        space, cifti = entities.get("space", "native"), extension == ".dtseries.nii"
        acquisition = names.stem(_acquisition(entities))
        options.setdefault(acquisition, [])
        if suffix == "bold" and (
            cifti or (extension in _NIFTI and entities.get("desc") == "preproc")
        ):
            seen.add(space + (f" cohort-{entities['cohort']}" if "cohort" in entities else ""))
            if space in spaces and cifti == (space == FSLR) and entities.get("den", "91k") == "91k":
                coarse = entities.get("res", "").lstrip("0") != "2"
                options[acquisition].append((spaces.index(space), "echo" in entities, coarse, path))
    runs = [_run(source, min(found)[-1]) for found in options.values() if found]
    lacking = [acquisition for acquisition, found in options.items() if not found]
    if lacking:
        problem = _no_usable_space(source.root, lacking, sorted(seen), spaces)
        if not runs:
            raise InputError(problem)
        LOGGER.warning(problem)
    # Listed with no space, these fail by name instead of dropping out unnoticed.
    unusable = [names.parse(f"{acquisition}_bold")[0] for acquisition in lacking]
    return runs + [
        Run(source, names.func_folder(source.root, e) / f"{names.stem(e)}_bold", e)
        for e in unusable
    ]


def _no_usable_space(root: Path, lacking: list[str], seen: list[str], spaces: Sequence[str]) -> str:
    found = f"only {some(seen)}" if seen else "no resampled BOLD, as from --level minimal"
    option = "--cifti-output 91k" if spaces[0] == FSLR else f"--output-spaces {spaces[0]}:res-2"
    return (
        f"{root} has no preprocessed BOLD in {' or '.join(spaces)} for {some(lacking, 3)}. "
        f"It has {found}. Rerun fMRIPrep with --level full {option}"
    )


def _acquisition(entities: names.Entities) -> names.Entities:
    return names.without(entities, *names.REPRESENTATION, "desc", "echo", "part", "hemi")


def confounds_file(folder: Path, entities: names.Entities) -> Path | None:
    for path in sorted(folder.glob(f"sub-{entities['sub']}_*desc-confounds_*.tsv"), reverse=True):
        if _acquisition(names.parse(path.name)[0]) == _acquisition(entities):
            return path
    return None


def _run(source: Source, path: Path) -> Run:
    entities, companions = names.parse(path.name)[0], {}
    if confounds := confounds_file(path.parent, entities):
        companions["confounds"] = confounds
    mask = f"{names.stem(entities | {'desc': 'brain'})}_mask"
    candidates = {"mask": [path.with_name(mask + extension) for extension in _NIFTI]}
    candidates["confounds_sidecar"] = [confounds.with_suffix(".json")] if confounds else []
    for role, paths in candidates.items():
        if found := [one for one in paths if one.is_symlink() or one.exists()]:
            companions[role] = found[0]
    return Run(source, path, entities, source.sidecars(entities), companions, entities["space"])


def load(run: Run, settings: Extraction, atlas: Atlas) -> Recording:
    if run.space is None:
        raise InputError(
            f"{run.path} has no preprocessed series in the atlas's space. Rerun fMRIPrep for it "
            "with the same --output-spaces as the other runs."
        )
    n_frames, metadata = frames_in(run.path), run.metadata()
    columns: dict[str, Array] = {}
    if table := run.companions.get("confounds"):
        columns = read_confounds(table)
        check_rows(table, len(next(iter(columns.values()))), run.path, n_frames)
    elif settings.nuisance_regressors != "none" or settings.fd_thresh:
        raise InputError(
            f"{run.path} has no desc-confounds_timeseries.tsv beside it. Restore that file, or "
            "give --nuisance-regressors none --fd-thresh 0."
        )
    if settings.fd_thresh and FD_COLUMN not in columns:
        raise InputError(
            f"{table} lacks {FD_COLUMN}, which censoring needs. Restore it, or give --fd-thresh 0."
        )
    return Recording(
        repetition_time(run, settings.tr, metadata),
        np.ones(n_frames, dtype=bool),
        default_strategy="acompcor",
        n_dummy=dummy_frames(columns),
        fd_mm=columns.get(FD_COLUMN),
        confounds=columns,
        components=_components(run.companions.get("confounds_sidecar"), list(columns)),
        start_time_s=float(metadata.get("StartTime", 0)),
    )


def read_confounds(path: Path) -> dict[str, Array]:
    table = read_table(path, (*MOTION, FD_COLUMN))
    values = table.matrix()
    # Nothing precedes the first frame, so it has not changed.
    first_is_zero = np.array(["derivative1" in name.lower() for name in table.header])
    values[:1] = np.where(first_is_zero & np.isnan(values[:1]), 0, values[:1])
    return dict(zip(map(str.lower, table.header), values.T, strict=True))


def dummy_frames(columns: dict[str, Array]) -> int:
    marked = [
        np.flatnonzero(v == 1) for k, v in columns.items() if k.startswith("non_steady_state")
    ]
    return int(np.concatenate([[-1], *marked]).max() + 1)


def _components(sidecar: Path | None, columns: list[str]) -> dict[str, list[str]]:
    described = read_json(sidecar) if sidecar else {}
    found: dict[str, list[str]] = {}
    numbered = [(int(m[1]), n) for n in columns if (m := re.fullmatch(r"[awc]_comp_cor_(\d+)", n))]
    for _, name in sorted(numbered):
        mask = described.get(name, {}).get("Mask") or {"w": "WM", "c": "CSF"}.get(
            name[0], "unknown"
        )
        found.setdefault(mask, []).append(name)
    return found


READER = Reader(recognises=recognises, find=find, load=load, may_be_filtered=lambda run: False)
