"""The normative analysis: train on controls or load a model, score everyone, test, write."""

import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from bids_hopf.analyses import design
from bids_hopf.analyses.cohort import Cohort, check_against_model
from bids_hopf.analyses.covariates import Covariates, collect, default_names, warn_of_confounds
from bids_hopf.analyses.normative_results import Scored, write_results
from bids_hopf.analyses.scans import read_scans
from bids_hopf.datasets.group_results import GroupResults
from bids_hopf.devices import choose_device
from bids_hopf.errors import InputError, some
from bids_hopf.files import fingerprint, read_text
from bids_hopf.normative.model import MIN_CONTROLS, NormativeModel, Scores
from bids_hopf.normative.scans import Scan
from bids_hopf.regions import Regions
from bids_hopf.settings import SPECIES, Call
from bids_hopf.tables import read_table


def run_normative(call: Call, cohort: Cohort, results: GroupResults) -> None:
    settings, group = call.normative, call.group
    with_trial = design.wants_trial(settings)
    choose_device(group.device)  # fails now, rather than after reading every scan
    circuit = _read_circuit(settings.circuit, cohort.atlas.regions) if settings.circuit else None
    model = _saved_model(call, cohort, circuit) if group.model else None
    if settings.recalibrate and model is None:
        raise InputError("--recalibrate adapts a saved model. Give it with --model.")
    covariates = _covariates(call, cohort, model)
    rows = design.run_table(cohort, settings, groups_required=not (model or with_trial))
    trial = design.find_trial(rows, settings, cohort.phenotypes.path) if with_trial else None
    n_controls = rows.participant_id[rows.control].nunique()
    trains = model is None and (n_controls > 0 or trial is None)
    if (trains or settings.recalibrate) and n_controls < MIN_CONTROLS:
        raise InputError(
            f"{cohort.phenotypes.path} gives {n_controls or 'no'} controls with usable scans, and "
            f"norms need {MIN_CONTROLS}. Its column {settings.group_column} has "
            f"{some(rows.group.dropna().unique())}; --control-label is {settings.control_label}. "
            "Correct that, add controls, or give --model."
        )
    for name in settings.associate:
        cohort.phenotypes.required(name, cohort.entities, "--associate")
    if n_controls:
        warn_of_confounds(
            cohort, rows.group.tolist(), rows.group[rows.control].iloc[0], covariates.site_column
        )
    if call.execution.dry_run:
        print(
            f"would analyse {len(rows)} runs of {rows.participant_id.nunique()} people, "
            f"{n_controls} of them controls"
        )
        return

    scans = read_scans(cohort, covariates, rows.group.tolist())
    is_control = rows.control.to_numpy()
    # The first session of a control is the one that enters the reference.
    order = np.argsort(rows.session_id != trial.pre, kind="stable") if trial else range(len(rows))
    controls, others = (
        [scans[i] for i in order if is_control[i] == side] for side in (True, False)
    )
    scores, reruns = None, {}
    if trains:
        seeds = range(
            call.execution.random_seed, call.execution.random_seed + 1 + settings.robustness_seeds
        )
        model, scores = _train(call, cohort, circuit, seeds[0], scans, controls, others)
        model.provenance = _provenance(cohort, covariates, controls)
        reruns = {
            seed: _train(call, cohort, circuit, seed, scans, controls, others)[1]
            for seed in seeds[1:]
        }
    elif model and settings.recalibrate:
        model.recalibrate(controls).provenance |= _provenance(cohort, covariates, controls)
        scores = Scores.join([model.controls, *([model.score(others)] if others else [])])
    elif model:
        scores = model.score(scans)
        if controls and _digest(controls) == model.provenance.get("controls"):
            results.summary["InSample"] = True
            cohort.warn(
                "These controls trained the model, so their scores here are too normal and no "
                "group is tested against them. Their held-out scores are in the original analysis."
            )
    else:
        cohort.warn(
            "There are no controls and no --model, so nobody is scored: only the parameters are "
            "compared."
        )
    scales = model.scales if model else cohort.atlas.regions.scales(circuit)
    results.summary |= {
        "Trial": trial and asdict(trial),
        "Trained": trains,
        "Covariates": covariates.names,
    }
    write_results(
        call, cohort, results, Scored(rows, scans, covariates, trial, scales, model, scores, reruns)
    )


def _read_circuit(path: Path, regions: Regions) -> list[str]:
    """A table with a ``name`` column, or one name per line."""
    lines = [
        line.strip().strip('"') for line in read_text(path).splitlines() if line.strip(" \t,;")
    ]
    if any(
        "name" in re.split(r"\W+", line.lower()) for line in lines[:5] if line not in regions.names
    ):
        lines = [name for name in read_table(path, ("name",)).text("name") if name]
    spelling = {name.casefold(): name for name in regions.names} | {
        name: name for name in regions.names
    }
    found = [spelling.get(line, spelling.get(line.casefold())) for line in lines]
    if not found or None in found:
        unknown = [repr(line) for line, name in zip(lines, found, strict=True) if name is None]
        raise InputError(
            f"{path} must list regions of the atlas, such as {regions.names[0]}. Unknown: "
            f"{some(unknown) or 'it is empty'}."
        )
    return [str(name) for name in found]


def _saved_model(call: Call, cohort: Cohort, circuit: list[str] | None) -> NormativeModel:
    folder = call.group.model
    assert folder
    model = NormativeModel.load(folder, call.group.device)
    model.seed = call.execution.random_seed
    if model.plan.regions.names != cohort.atlas.regions.names:
        raise InputError(
            f"The model in {folder} was trained on another atlas than {cohort.atlas.name}. Use "
            "its atlas."
        )
    trained = model.provenance.get("method", {})
    check_against_model(cohort, trained, list(trained), folder)
    if circuit and not np.array_equal(
        model.scales.get("circuit", []), model.plan.regions.scales(circuit)["circuit"]
    ):
        raise InputError(
            f"The model in {folder} has norms for another circuit. Drop --circuit, or train with "
            "it."
        )
    now = _provenance(cohort, None, [])
    for key, label in (("tasks", "task"), ("trs", "TR")):
        if (
            not set(now[key]) <= set(model.provenance.get(key, now[key]))
            and not call.normative.recalibrate
        ):
            cohort.warn(
                f"The model was trained with {label} {some(model.provenance[key])}, and these "
                f"runs have {some(now[key])}. Scores may reflect that difference; --recalibrate "
                "removes it."
            )
    return model


def _covariates(call: Call, cohort: Cohort, model: NormativeModel | None) -> Covariates:
    if model is None:
        return collect(cohort, default_names(cohort, call.group), call.group.site_column)
    fitted = model.norms.design
    names = [*fitted.numeric, *fitted.levels]
    if extra := set(default_names(cohort, replace(call.group, no_motion_covariate=True))) - {
        *names,
        "tr",
    }:
        raise InputError(
            f"The model in {call.group.model} was not trained with {some(extra)}. Drop it from "
            "--covariates."
        )
    site_column = (
        call.group.site_column
        or model.provenance.get("site_column")
        or ("site" if fitted.sites else None)
    )
    if site_column and not fitted.sites and not call.normative.recalibrate:
        raise InputError(
            f"The model in {call.group.model} has no site term. Drop --site-column, or add "
            "--recalibrate."
        )
    return collect(cohort, names, site_column)


def _digest(controls: list[Scan]) -> str:
    """One hash of them all, which identifies the set and nobody in it."""
    return fingerprint(sorted(np.nansum(scan.features).round(4) for scan in controls))


def _provenance(
    cohort: Cohort, covariates: Covariates | None, controls: list[Scan]
) -> dict[str, Any]:
    return {
        "method": cohort.method,
        "controls": _digest(controls),
        "site_column": covariates and covariates.site_column,
        "tasks": sorted({record.entities.get("task", "none") for record in cohort.records}),
        "trs": sorted({round(record.quality["tr"], 2) for record in cohort.records}),
    }


def _train(
    call: Call,
    cohort: Cohort,
    circuit: list[str] | None,
    seed: int,
    scans: list[Scan],
    controls: list[Scan],
    others: list[Scan],
) -> tuple[NormativeModel, Scores]:
    method = cohort.method
    # Imported estimates come from a filter that we do not have; ours stands in for the simulation.
    hopf = (
        {"estimator": method["estimator"], "band_hz": method["hopf_band"]}
        if "hopf_band" in method
        else {}
    )
    model = NormativeModel(
        cohort.atlas.regions,
        call.autoencoder,
        circuit=circuit,
        distance_scale_mm=SPECIES[call.inputs.species or method["species"]].distance_scale_mm,
        hopf=hopf,
        device=call.group.device,
        seed=seed,
        cache_dir=call.output_dir / "group" / "encoders",
    ).fit(controls)
    unknown = model.norms.design.unknown(
        [scan.covariates for scan in scans], [scan.site for scan in scans]
    )
    if unknown and seed == call.execution.random_seed:
        cohort.warn(
            f"No control has {'; '.join(unknown)}. Those people are scored against a wider norm, "
            "and less reliably."
        )
    return model, Scores.join(
        [model.controls, *([model.score(others, allow_unknown_levels=True)] if others else [])]
    )
