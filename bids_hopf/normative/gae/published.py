"""The published Hopf-GAE: an encoder pre-trained on simulations, and a small autoencoder on it."""

from collections.abc import Mapping

import numpy as np

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.devices import choose_device
from bids_hopf.normative.findings import Arrays
from bids_hopf.normative.gae.autoencoder import Autoencoders
from bids_hopf.normative.gae.encoder import Encoder
from bids_hopf.normative.gae.graphs import GraphPlan, Graphs
from bids_hopf.normative.gae.pretraining import cached_encoder
from bids_hopf.normative.gae.training import reconstruction_errors, train_autoencoders
from bids_hopf.normative.gae.weights import arrays_of, load_arrays
from bids_hopf.normative.layout import Layout
from bids_hopf.normative.reconstruction import Description, Errors, Training
from bids_hopf.normative.sessions import Sessions


class PublishedGae:
    def __init__(self, layout: Layout, training: Training) -> None:
        self.plan = GraphPlan(layout.regions, layout.relations, layout.distance_scale_mm)
        self.training, self.device = training, choose_device(training.device)
        self.history: Arrays = {}

    def fit(self, controls: Sessions, fold: Array) -> None:
        settings, seed = self.training.settings, self.training.seed
        self.encoder, self.history["pretraining"] = cached_encoder(
            self.plan, settings, self.training.hopf, seed, self.device, self.training.cache_dir
        )
        # One copy per fold, and a last one on everyone.
        trains_on = np.arange(fold.max() + 2)[:, None] != np.repeat(fold, controls.n_runs)
        graphs = self._graphs(controls)
        self.copies, losses = train_autoencoders(self.encoder, graphs, trains_on, settings, seed)
        self.history["training"] = losses[:, -1].cpu().numpy()

    def errors(self, sessions: Sessions, fold: int | None) -> Errors:
        copy = -1 if fold is None else int(fold)
        graphs = self._graphs(sessions)
        overall, regional = reconstruction_errors(self.encoder, self.copies, graphs, copy)
        summaries = {"reconstruction": np.log(sessions.combine(overall))[:, None]}
        return Errors(summaries, sessions.combine(regional))

    def _graphs(self, sessions: Sessions) -> Graphs:
        return Graphs(sessions.scans, self.plan, self.encoder.scaling.cpu().numpy(), self.device)

    def weights(self) -> dict[str, Arrays]:
        return {
            "encoder": arrays_of(self.encoder.state_dict()),
            "autoencoder": arrays_of(self.copies.last_copy()),
        }

    def restore(self, weights: Mapping[str, Arrays]) -> None:
        self.encoder = load_arrays(Encoder(self.plan), weights["encoder"], self.device)
        single = Autoencoders(1, len(self.plan.relations), self.training.settings)
        self.copies = load_arrays(single, weights["autoencoder"], self.device)

    def describe(self) -> Description:
        layers = (self.encoder.first, self.encoder.second)
        return Description(
            parameters=[
                sum(p.numel() for p in self.encoder.parameters()),
                sum(p[-1].numel() for p in self.copies.parameters()),
            ],
            relation_weights=[layer.mix.softmax(0).tolist() for layer in layers],
            pretraining_r2=self.encoder.r2.tolist(),
        )
