"""Region time series: plain tables, XCP-D's, giga_connectome's, and our own."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bids_hopf.atlases.atlas import Atlas
from bids_hopf.atlases.custom import load_custom
from bids_hopf.atlases.registry import registered_name
from bids_hopf.basics import names
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import read_json, require
from bids_hopf.basics.tables import Table, read_table
from bids_hopf.errors import InputError, some
from bids_hopf.inputs import giga_connectome, xcpd
from bids_hopf.inputs.atlas_choice import choose_atlas, wanted_atlas
from bids_hopf.inputs.index import functional_files, is_region_series, require_scans, selector
from bids_hopf.inputs.reader import Reader
from bids_hopf.inputs.run import Recording, Run, Source, repetition_time
from bids_hopf.settings import Call, Extraction, Inputs, Selection
from bids_hopf.settings.limits import MAX_FRAMES, MAX_TABLE_BYTES
from bids_hopf.signal.passband import InputBand, PassBand
from bids_hopf.store.layout import read_atlas
from bids_hopf.store.ownership import is_our_output


def atlas_label(entities: names.Entities) -> str | None:
    return entities.get("atlas") or entities.get("seg")


def list_tables(source: Source, selection: Selection) -> list[Path]:
    chosen = selector(selection)
    parsed = [
        (p, *names.parse(p.name)) for p in functional_files(source.root, selection, ["timeseries"])
    ]
    return [
        path
        for path, entities, _, extension in parsed
        if extension == ".tsv" and entities.get("desc") != "confounds" and chosen(entities)
        if entities.get("stat", "mean") == "mean"
    ]


def atlas_table(root: Path, label: str) -> Path | None:
    """The table that a dataset ships for one of its atlases."""
    folders = ("", "tpl-*/anat/", "atlases/*/", "sourcedata/atlases/*/", "sourcedata/atlases/*/*/")
    patterns = (f"{folder}*atlas-{label}_*dseg.tsv" for folder in folders)
    return next((path for pattern in patterns for path in sorted(root.glob(pattern))), None)


def find(source: Source, call: Call) -> tuple[list[Run], Atlas]:
    tables = list_tables(source, call.selection)
    require_scans([names.parse(path.name)[0] for path in tables], source, call.selection)
    atlas = _atlas_of(source, tables, call.inputs)
    return _list_runs(source, tables, atlas.name), atlas


def _atlas_of(source: Source, tables: list[Path], inputs: Inputs) -> Atlas:
    """The one asked for, else the one that the files name and the dataset describes."""
    labels = sorted({atlas_label(names.parse(path.name)[0]) or "" for path in tables})
    if len(labels) > 1 and not inputs.atlas:
        raise InputError(
            f"{source.root} has series of several atlases. Give --atlas, one of {some(labels, 20)}."
        )
    wanted = inputs.atlas or labels[0] or wanted_atlas(inputs)
    if wanted in labels and is_our_output(source.root):
        return read_atlas(source.root, wanted)
    if wanted in labels and not registered_name(wanted):
        table = atlas_table(source.root, wanted)
        if table is None:
            raise InputError(
                f"{source.root} has no table of its atlas {wanted}. Write atlas-{wanted}_dseg.tsv, "
                "with index and name for each column of the series, and give it with --atlas."
            )
        return replace(load_custom(table), name=re.sub("[^A-Za-z0-9]", "", wanted))
    return choose_atlas(wanted, inputs)


def _list_runs(source: Source, tables: list[Path], atlas_name: str) -> list[Run]:
    """One run per acquisition, from the tables of this atlas."""
    found = {path: names.parse(path.name)[0] for path in tables}
    labels = {atlas_label(entities) for entities in found.values()}
    if len(labels) > 1:
        found = {
            p: e for p, e in found.items() if (atlas_label(e) or "").lower() == atlas_name.lower()
        }
        if not found:
            raise InputError(
                f"{source.root} has series of several atlases ({some(sorted(map(str, labels)))}), "
                f"and none is {atlas_name}. Choose one with --atlas, or with --bids-filter-file."
            )
    runs = {}
    for path, entities in sorted(found.items(), reverse=True):
        runs[names.stem(names.without(entities, *names.REPRESENTATION))] = _run(
            source, path, entities
        )
    # XCP-D's --combine-runs repeats the runs end to end, with a false join between them.
    joined = {
        names.stem(names.without(run.entities, *dropped))
        for run in runs.values()
        for dropped in (("run",), ("dir",), ("run", "dir"))
        if "motion" in run.companions or "outliers" in run.companions
        if set(dropped) <= set(run.entities)
    }
    return [run for run in reversed(runs.values()) if names.stem(run.entities) not in joined]


def _run(source: Source, path: Path, entities: names.Entities) -> Run:
    companions = xcpd.motion_files(source.root, entities)
    design = path.with_name(path.name.replace("_stat-mean_timeseries", "_design"))
    if design != path and design.exists():
        companions["design"] = design
    if confounds := giga_connectome.confounds_beside(source.root, entities):
        companions["confounds"] = confounds
    image = xcpd.image_sidecars(path, entities)
    if image or "outliers" in companions:
        companions |= source.raw_image(entities)
    if image and (regressors := xcpd.design_file(source.root, entities)):
        companions["xcpd_design"] = regressors
    return Run(
        source, path, entities, (*image, *source.sidecars(entities, "timeseries")), companions
    )


def load(run: Run, settings: Extraction, atlas: Atlas) -> Recording:
    if (
        require(run.path).stat().st_size < MAX_TABLE_BYTES
        and run.path.read_bytes().count(b"\n") > MAX_FRAMES + 1
    ):
        raise InputError(f"{run.path} is over the limit of {MAX_FRAMES:,} frames. Split the run.")
    metadata, table = run.metadata(), read_table(run.path, atlas.regions.names)
    if table.blank_lines:
        raise InputError(
            f"{run.path}, line {table.blank_lines[0]}: a row of empty cells. Write n/a in each if "
            "it is a censored frame, or else delete the row."
        )
    series = _in_atlas_order(table, atlas)
    about: dict[str, Any] = {"stored": np.ones(len(series), dtype=bool)}
    band = stated_band(metadata)
    if xcpd.wrote(run, metadata):
        about = xcpd.frames(run, len(series), metadata, filtered=band != "auto")
    elif giga_connectome.wrote(run, metadata):
        about = giga_connectome.frames(run, len(series), metadata)
    if design := run.companions.get("design"):
        regressors = read_table(design)
        about["already_removed"] = dict(zip(regressors.header, regressors.matrix().T, strict=True))
    earlier = metadata.get("NuisanceParameters") or metadata.get("nuisance parameters")
    earlier = metadata.get("Denoising") or earlier or run.entities.get("desc")
    about.setdefault("start_time_s", metadata.get("StartTime", 0.0))
    return Recording(
        repetition_time(run, settings.tr, _own_rate_first(run, metadata)),
        **about,
        mean_fd_mm=metadata.get("MeanFramewiseDisplacement"),
        earlier_denoising=None if earlier in (None, "none") else str(earlier),
        input_band=band,
        series=series,
    )


def _own_rate_first(run: Run, metadata: dict[str, Any]) -> dict[str, Any]:
    """A table's sampling frequency beats a repetition time that it only inherits."""
    for sidecar in map(read_json, reversed(run.sidecars)):
        if "RepetitionTime" in sidecar or sidecar.get("SamplingFrequency") not in (None, xcpd.RATE):
            return sidecar
    return metadata


def _in_atlas_order(table: Table, atlas: Atlas) -> Array:
    """Join on names, or on label values. A region without a column is NaN."""
    region_names, header = atlas.regions.names, table.header
    position = {str(index): i for i, index in enumerate(atlas.indices)}
    if header == [str(i) for i in range(len(region_names))]:
        position = {name: int(name) for name in header}  # giga_connectome counts columns from 0
    for spelling in (str.casefold, str):
        position |= {spelling(name): i for i, name in enumerate(region_names)}
    columns = [position.get(name, position.get(name.casefold())) for name in header]
    if unknown := [
        repr(name) for name, column in zip(header, columns, strict=True) if column is None
    ]:
        raise InputError(
            f"{table.path} has columns that are not regions of {atlas.name}: {some(unknown, 4)}. "
            "Give the table of its own atlas with --atlas, and keep one column per region."
        )
    if len(set(columns)) < len(columns):
        raise InputError(f"{table.path} has two columns for one region. Remove one.")
    series = np.full((len(table.rows), len(region_names)), np.nan)
    series[:, np.array(columns)] = table.matrix().reshape(len(series), len(header))
    return series


def stated_band(metadata: dict[str, Any]) -> InputBand:
    filters = metadata.get("SoftwareFilters")
    low_hz, high_hz, order = 0.0, 0.0, None
    for name, one in filters.items() if isinstance(filters, dict) else ():
        one = one if isinstance(one, dict) else {}
        cutoff = one.get("cutoff (Hz)", 0)
        low_hz = (
            one.get("High-pass cutoff (Hz)", cutoff if name.startswith("High") else 0) or low_hz
        )
        high_hz = (
            one.get("Low-pass cutoff (Hz)", cutoff if name.startswith("Low") else 0) or high_hz
        )
        order = one.get("Filter order", order)
    if not low_hz and not high_hz:
        return "auto"
    return (low_hz, high_hz) if order is None else PassBand(low_hz, high_hz, int(order))


READER = Reader(
    recognises=lambda folder, file_names: any(map(is_region_series, file_names)),
    find=find,
    load=load,
    may_be_filtered=lambda run: True,
    holds_series=True,
)
