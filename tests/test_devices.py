"""Needs only torch, PyTorch Geometric, safetensors, rich and the scientific stack."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from cohorts import TINY, TINY_PUBLISHED, TRAINING, fitted, regions_of, scans_of, windows_of
from torch.overrides import TorchFunctionMode

from bids_hopf import NormativeModel
from bids_hopf.basics.devices import choose_device
from bids_hopf.decoding.decoder import Architecture, Decoder, answers
from bids_hopf.decoding.saved import load_decoder, save_decoder
from bids_hopf.decoding.training import fit_network
from bids_hopf.decoding.validation import fit_decoder
from bids_hopf.errors import InputError
from bids_hopf.normative.gae.pretraining import pretrain
from bids_hopf.normative.gae.training import train_autoencoders
from bids_hopf.normative.sessions import Sessions
from bids_hopf.settings import Decoding

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
CPU = torch.device("cpu")


class Watch(TorchFunctionMode):
    """Counts our calls that would wait for a GPU, and tensors made without a device."""

    WAITS = (
        "item",
        "tolist",
        "cpu",
        "numpy",
        "__bool__",
        "__int__",
        "__float__",
        "nonzero",
        "tensor",
        "to",
    )
    FACTORIES = (
        "rand",
        "randn",
        "randint",
        "randperm",
        "zeros",
        "ones",
        "empty",
        "arange",
        "eye",
        "tensor",
    )

    def __init__(self):
        super().__init__()
        self.waits = self.homeless = 0

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        name, keywords = getattr(function, "__name__", ""), keywords or {}
        if "bids_hopf" in sys._getframe(1).f_code.co_filename:
            casts = name == "to" and isinstance(arguments[1], torch.dtype)
            self.waits += name in self.WAITS and not casts
            self.homeless += name in self.FACTORIES and "device" not in keywords
        return function(*arguments, **keywords)


def growth_with_epochs(train):
    counts = []
    for epochs in (1, 3):
        with Watch() as watch:
            train(epochs)
        counts.append(np.array([watch.waits, watch.homeless]))
    assert counts[0][0] > 0, "the watch sees our calls"
    return (counts[1] - counts[0]).tolist()


def test_no_training_step_waits_for_the_device_or_makes_a_tensor_off_it():
    published = fitted(scans_of(10), settings=TINY_PUBLISHED).autoencoder
    graphs, cases = windows_of(people=4, draws=1)
    scans, trains_on = published._graphs(Sessions.of(scans_of(10))), np.ones((2, 10), dtype=bool)
    assert growth_with_epochs(
        lambda n: fitted(scans_of(10), settings=replace(TINY, training_epochs=n))
    ) == [0, 0]
    assert growth_with_epochs(
        lambda n: pretrain(published.plan, replace(TINY, pretraining_epochs=n), {}, 0, CPU)
    ) == [0, 0]
    assert growth_with_epochs(
        lambda n: train_autoencoders(
            published.encoder, scans, trains_on, replace(TINY, training_epochs=n), 0
        )
    ) == [0, 0]
    for decoder in ("gat", "braingnn"):
        assert growth_with_epochs(
            lambda n, d=decoder: fit_decoder(
                graphs, cases, np.arange(48), Decoding(decoder=d, decoder_epochs=n), CPU, 0
            )
        ) == [0, 0]


@pytest.mark.parametrize("decoder", ["gat", "braingnn"])
def test_a_decoder_trains_wholly_on_another_device(decoder, monkeypatch):
    """The meta device holds no values, and refuses to mix with CPU tensors as CUDA does."""
    adam = torch.optim.AdamW
    monkeypatch.setattr(torch.optim, "AdamW", lambda *a, fused, **k: adam(*a, **k))
    model = Decoder(
        Architecture(network=decoder, recipe="default", n_regions=20, n_responses=2, n_outputs=2)
    ).to("meta")
    (graphs, cases) = windows_of(people=2)
    values, edges = model.tensors(graphs, np.arange(24))
    fit_network(model, model.members[0], values, edges, cases.target, 1)
    assert {p.grad.device.type for p in model.members[0].parameters()} == {"meta"}


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU is present")
def test_cuda_without_a_gpu_is_a_clear_error():
    assert choose_device("auto") == CPU
    with pytest.raises(InputError, match="--device cpu"):
        choose_device("cuda")


def test_the_torch_packages_import_without_imaging_libraries():
    blocked = (
        "import sys; sys.modules.update(dict.fromkeys(['nipype', 'nibabel', 'bids', 'nilearn']))"
    )
    code = f"{blocked}; import bids_hopf.normative.model, bids_hopf.decoding.validation"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@needs_gpu
@pytest.mark.parametrize(("trained_on", "loaded_on"), [("cpu", "cuda"), ("cuda", "cpu")])
@pytest.mark.parametrize("settings", [TINY, TINY_PUBLISHED])
def test_normative_scores_agree_across_devices(settings, trained_on, loaded_on, tmp_path):
    model = NormativeModel(regions_of(24), settings, device=trained_on).fit(scans_of(30))
    scans = scans_of(9, seed=1)
    model.save(tmp_path)
    moved = NormativeModel.load(tmp_path, loaded_on).score(scans).table
    for column in ("score", "reconstruction_error"):
        np.testing.assert_allclose(moved[column], model.score(scans).table[column], atol=1e-3)


@needs_gpu
@pytest.mark.parametrize("decoder", ["gat", "braingnn"])
def test_a_decoder_trained_on_cuda_agrees_on_the_cpu(decoder, tmp_path):
    (graphs, cases), rows = windows_of(people=6), np.arange(72)
    model, _ = fit_decoder(graphs, cases, rows, Decoding(decoder=decoder), torch.device("cuda"), 0)
    save_decoder(tmp_path, model, TRAINING)
    np.testing.assert_allclose(
        load_decoder(tmp_path, CPU)[0].predict(graphs, rows).whole,
        model.predict(graphs, rows).whole,
        atol=0.02,
    )
    assert np.isfinite(model.contributions(graphs, rows, answers(cases.target))).all()
