"""The fMRIPrep run that region series were made from. It knows what they no longer say."""

from pathlib import Path

from bids_hopf.basics import names
from bids_hopf.basics.files import read_json
from bids_hopf.basics.tables import read_table
from bids_hopf.inputs.confounds_table import confounds_file, unprocessed
from bids_hopf.inputs.run import Run
from bids_hopf.inputs.timing import Metadata, first_volume_time_s

_TIMING = ("StartTime", "SliceTimingCorrected")


def fmriprep_folders(root: Path) -> list[Path]:
    """Where it may be: beside the dataset, or around it."""
    return [*sorted(root.parent.glob("*[fF][mM][rR][iI][pP]rep*/")), root.parent]


def fmriprep_files(folders: list[Path], entities: names.Entities) -> dict[str, Path]:
    """As companions: its confounds, and a sidecar of its preprocessed series."""
    for folder in folders:
        func = names.func_folder(folder, entities)
        if not func.is_dir():
            continue
        sidecars = sorted(func.glob("sub-*_bold.json"))
        for sidecar in filter(Path.exists, sidecars):
            own = names.parse(sidecar.name)[0]
            if own.get("desc") == "preproc" and _is_source(own, entities):
                confounds = confounds_file(func, own)
                return {"preprocessed": sidecar} | ({"confounds": confounds} if confounds else {})
        if confounds := confounds_file(func, names.without(entities, "atlas", "seg", "meas")):
            return {"confounds": confounds}
    return {}


def _is_source(preprocessed: names.Entities, series: names.Entities) -> bool:
    same_scan = names.acquisition(preprocessed) == names.acquisition(series)
    return same_scan and unprocessed(preprocessed).items() <= series.items()


def with_fmriprep_timing(run: Run, metadata: Metadata) -> Metadata:
    """The series' own metadata, over what fMRIPrep says of their timing."""
    theirs = read_json(run.companions["preprocessed"]) if "preprocessed" in run.companions else {}
    return {**{key: theirs[key] for key in _TIMING if key in theirs}, **metadata}


def start_after_fmriprep(run: Run, metadata: Metadata) -> float | None:
    """For a tool that always follows fMRIPrep, and does not pass on its slice-time shift."""
    in_sight = "preprocessed" in run.companions or run.source.raw is not None
    timing = with_fmriprep_timing(run, metadata)
    return first_volume_time_s(run, timing, silence_means_zero=in_sight)


def preprocessed_frames(run: Run) -> int | None:
    path = run.companions.get("confounds")
    return len(read_table(path).rows) if path and path.exists() else None
