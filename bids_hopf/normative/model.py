"""The normative model: fit on controls, score anyone, save, load."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.basics.devices import choose_device
from bids_hopf.basics.model_files import load_model, save_model
from bids_hopf.basics.regions import FEATURES, Regions
from bids_hopf.errors import InputError
from bids_hopf.normative.calibration import Calibration
from bids_hopf.normative.deviations import Deviations, Norms
from bids_hopf.normative.gae.autoencoder import Autoencoders
from bids_hopf.normative.gae.graphs import GraphPlan, Graphs
from bids_hopf.normative.gae.pretraining import cached_encoder, restore_encoder
from bids_hopf.normative.gae.training import reconstruction_errors, train_autoencoders
from bids_hopf.normative.scans import Scan
from bids_hopf.normative.sessions import Sessions
from bids_hopf.settings import Autoencoder
from bids_hopf.settings.limits import HUMAN
from bids_hopf.statistics.folds import deal
from bids_hopf.statistics.means import row_means

MIN_CONTROLS = 10
FOLDS = 10


@dataclass(frozen=True)
class Scores:
    """A row per session, with the columns of ``scores.tsv`` and the values of ``regions.tsv``."""

    table: pd.DataFrame
    z: Array  # (sessions, regions, 3): a, frequency, chi2
    error: Array  # (sessions, regions)

    @classmethod
    def join(cls, parts: Sequence["Scores"]) -> "Scores":
        table = pd.concat([part.table for part in parts], ignore_index=True)
        order = table.sort_values(["participant_id", "session_id"], kind="stable").index
        z, error = (np.concatenate([getattr(p, n) for p in parts])[order] for n in ("z", "error"))
        return cls(table.loc[order].reset_index(drop=True), z, error)

    def by_region(self, regions: Regions) -> pd.DataFrame:
        keys = self.table[["participant_id", "session_id"]]
        columns = {f"{name}_z": self.z[..., i].ravel() for i, name in enumerate(FEATURES)}
        rows = keys.loc[keys.index.repeat(len(regions))].reset_index(drop=True)
        return rows.assign(
            name=list(regions.names) * len(keys), **columns, error=self.error.ravel()
        )


class NormativeModel:
    """The Hopf-GAE with covariate-adjusted norms, calibrated on held-out controls.

    Parameters
    ----------
    regions
        The atlas. Without coordinates the distance relation is left out.
    settings
        Sizes and epochs; the defaults are the published ones.
    circuit
        Region names of the ``circuit`` scale, in place of the default depression circuit.
    hopf
        The keywords of `fit_hopf` that the scans were estimated with, for the simulation.
    cache_dir
        Where to keep the pre-trained encoder between fits.

    Attributes
    ----------
    controls : Scores
        After `fit` or `recalibrate`: the controls' held-out scores. They are not saved.
    """

    def __init__(
        self,
        regions: Regions,
        settings: Autoencoder = Autoencoder(),  # noqa: B008
        *,
        circuit: Sequence[str] | None = None,
        distance_scale_mm: float = HUMAN.distance_scale_mm,
        hopf: Mapping[str, Any] | None = None,
        device: str | torch.device = "auto",
        seed: int = 0,
        cache_dir: Path | None = None,
    ) -> None:
        self.plan = GraphPlan(regions, (), distance_scale_mm)
        self.settings, self.scales, self.hopf = settings, regions.scales(circuit), dict(hopf or {})
        self.device, self.seed, self.cache_dir = choose_device(device), seed, cache_dir
        self.history: dict[str, Array] = {}
        self.provenance: dict[str, Any] = {}  # saved with the model, for the caller's own checks

    def fit(self, controls: Sequence[Scan]) -> Self:
        """Train on these scans alone. A participant's first session enters the reference."""
        self.plan = GraphPlan.common_to(controls, self.plan.regions, self.plan.distance_scale_mm)
        sessions, fold = self._split(controls)
        self.encoder, self.history["pretraining"] = cached_encoder(
            self.plan, self.settings, self.hopf, self.seed, self.device, self.cache_dir
        )
        graphs, run_fold = self._graphs(controls), np.empty(len(controls), dtype=int)
        for runs, number in zip(sessions.runs, fold, strict=True):
            run_fold[runs] = number
        # One copy per fold, and a last one on everyone, which is the one kept.
        trains_on = np.arange(FOLDS + 1)[:, None] != run_fold
        copies, losses = train_autoencoders(
            self.encoder, graphs, trains_on, self.settings, self.seed
        )
        self.history["training"] = losses[:, -1].cpu().numpy()
        self._keep_autoencoder(copies.last_copy())
        overall, regional = reconstruction_errors(self.encoder, copies, graphs, run_fold)
        self._calibrate(sessions, fold, sessions.combine(overall.T), sessions.combine(regional))
        return self

    def recalibrate(self, controls: Sequence[Scan]) -> Self:
        """Adapt to new sites from their controls. The networks and covariate effects carry over."""
        sessions, fold = self._split(controls)
        self._refuse_unknown(sessions, sites=False)
        overall, regional = self._errors(controls, sessions)
        self._calibrate(sessions, fold, np.tile(overall[:, None], FOLDS + 1), regional, self.norms)
        return self

    def score(self, scans: Sequence[Scan], *, allow_unknown_levels: bool = False) -> Scores:
        """Score people who were not trained on. Each result depends on that session alone.

        A site or category that the controls lack is refused, or if allowed widens the norm.
        """
        if not hasattr(self, "norms") or not scans:
            raise InputError(
                "Scoring needs at least one scan, and a model that is fitted or loaded."
            )
        self.plan.check(scans)
        sessions = Sessions.of(scans)
        if not allow_unknown_levels:
            self._refuse_unknown(sessions, sites=True)
        overall, regional = self._errors(scans, sessions)
        found = self.norms.deviations(sessions, overall, self.plan, self.scales)
        columns = self.calibration.columns(found, row_means(regional), self.scales)
        return _scores(sessions, columns, found, regional)

    @property
    def smallest_p_value(self) -> float:
        return 1 / (self.calibration.reference.size + 1)

    def save(self, folder: str | Path) -> None:
        """Write ``model.json`` and ``model.safetensors``. They name no participant."""
        parts = ("plan", "settings", "scales", "calibration", "history", "provenance")
        networks = {name: getattr(self, name).state_dict() for name in ("encoder", "autoencoder")}
        content = {name: getattr(self, name) for name in parts} | networks
        content["norms"] = self.norms.to_stored()
        save_model(Path(folder), "normative", content)

    @classmethod
    def load(cls, folder: str | Path, device: str | torch.device = "auto") -> Self:
        stored = load_model(Path(folder), "normative")
        regions = Regions(**stored["plan"]["regions"])
        model = cls(regions, Autoencoder(**stored["settings"]), device=device)
        relations, scale_mm = stored["plan"]["relations"], stored["plan"]["distance_scale_mm"]
        model.plan = GraphPlan(regions, tuple(relations), scale_mm)
        model.scales = stored["scales"]
        model.history, model.provenance = stored["history"], stored["provenance"]
        model.encoder = restore_encoder(model.plan, stored["encoder"], model.device)
        model._keep_autoencoder({k: torch.tensor(v) for k, v in stored["autoencoder"].items()})
        model.norms = Norms.from_stored(stored["norms"])
        model.calibration = Calibration(**stored["calibration"])
        return model

    def _split(self, controls: Sequence[Scan]) -> tuple[Sessions, Array]:
        """Sessions, and their folds: by participant, balanced over sites."""
        count = len({scan.participant_id for scan in controls})
        if count < MIN_CONTROLS:
            raise InputError(
                f"There are {count} controls with usable scans, and norms need at least "
                f"{MIN_CONTROLS}. Add controls, or score with a saved --model."
            )
        self.plan.check(controls)
        sessions = Sessions.of(controls)
        return sessions, deal(sessions.participant_id, sessions.site, FOLDS, self.seed)

    def _graphs(self, scans: Sequence[Scan]) -> Graphs:
        return Graphs(scans, self.plan, self.encoder.scaling.cpu().numpy(), self.device)

    def _keep_autoencoder(self, state: dict[str, torch.Tensor]) -> None:
        self.autoencoder = Autoencoders(1, len(self.plan.relations), self.settings)
        self.autoencoder.load_state_dict(state)
        self.autoencoder.to(self.device).requires_grad_(False).eval()

    def _errors(self, scans: Sequence[Scan], sessions: Sessions) -> tuple[Array, Array]:
        graphs, copy = self._graphs(scans), np.zeros(len(scans))
        overall, regional = reconstruction_errors(self.encoder, self.autoencoder, graphs, copy)
        return sessions.combine(overall[0]), sessions.combine(regional)

    def _calibrate(
        self,
        sessions: Sessions,
        fold: Array,
        overall: Array,
        regional: Array,
        previous: Norms | None = None,
    ) -> None:
        """``overall`` has a column per copy of the autoencoder."""

        def fit(rows: Mask, copy: int) -> Norms:
            return Norms.fit(sessions[rows], overall[rows, copy], self.plan, self.scales, previous)

        found: Deviations = {}
        for number in range(FOLDS):
            held = fold == number
            norms = fit(~held, number)
            part = norms.deviations(sessions[held], overall[held, number], self.plan, self.scales)
            for name, values in part.items():
                found.setdefault(name, np.empty((len(sessions), *values.shape[1:])))[held] = values
        owner = pd.factorize(sessions.participant_id)[0]
        first = ~pd.Index(owner).duplicated()
        published = row_means(regional)
        self.norms = fit(fold >= 0, FOLDS)
        self.calibration, columns = Calibration.fit(found, published, self.scales, first, owner)
        own = np.eye(FOLDS + 1, dtype=bool)[fold]
        # The same scans' errors in the copy that did not train on them, and in those that did.
        self.overfitting = overall[own][first], overall[~own].reshape(len(own), -1).mean(1)[first]
        self.controls = _scores(sessions, columns, found, regional)

    def _refuse_unknown(self, sessions: Sessions, sites: bool) -> None:
        design = self.norms.design if sites else replace(self.norms.design, sites=[])
        if unknown := design.unknown(list(sessions.covariates), list(sessions.site)):
            raise InputError(
                f"The model has not seen {'; '.join(unknown)}. Correct the table, or for a new "
                f"site give at least {MIN_CONTROLS} of its controls and --recalibrate."
            )


def _scores(
    sessions: Sessions, columns: dict[str, Array], found: Deviations, error: Array
) -> Scores:
    keys = {"participant_id": sessions.participant_id, "session_id": sessions.session_id}
    return Scores(pd.DataFrame(keys | columns), found["regions"], error)
