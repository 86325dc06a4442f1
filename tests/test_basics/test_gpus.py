"""A GPU that is present and cannot be used. torch's side is mocked, with its own messages."""

import pytest
import torch

from bids_hopf.basics import devices, gpus
from bids_hopf.errors import InputError

DRIVER = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  {}.104.05  Sat Aug 19 01:15:15 UTC 2023"
TOO_OLD = "The NVIDIA driver on your system is too old (found version 12020)."
NO_CODE = "CUDA error: no kernel image is available for execution on the device\nMore advice."
BUSY = "CUDA error: CUDA-capable device(s) is/are busy or unavailable\nMore advice."


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Sets up a node with a GPU, and returns the list that warnings go to."""

    def set_up(cuda="13.0", driver=580, error=None, count=1, **variables):
        def try_a_kernel(_):
            if error:
                raise RuntimeError(error)

        (tmp_path / "version").write_text(DRIVER.format(driver))
        monkeypatch.setattr(gpus, "_DRIVER_FILES", [tmp_path / "version"])
        monkeypatch.setattr(gpus, "_DRIVER_VERSION", tmp_path / "version")
        monkeypatch.setattr(gpus.os, "environ", variables)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla V100")
        monkeypatch.setattr(devices, "_try_a_kernel", try_a_kernel)
        warned = []
        monkeypatch.setattr(devices.LOGGER, "warning", warned.append)
        return warned

    devices._best_device.cache_clear()
    yield set_up
    devices._best_device.cache_clear()


@pytest.mark.parametrize(
    ("node", "said"),
    [
        ({"cuda": None}, "built without CUDA"),
        ({"driver": 535, "error": TOO_OLD}, "needs NVIDIA driver 580.* is 535.*TORCH=cu126"),
        (
            {"cuda": "12.6", "driver": 470, "error": TOO_OLD},
            r"525.* is 470. Have the \w+ updated\.",
        ),
        ({"error": NO_CODE}, "no code for the Tesla V100.*TORCH=cu126"),
        ({"error": BUSY}, r"busy or unavailable\)"),
        ({"error": "Found no NVIDIA driver on your system."}, "--nv"),
        ({"count": 4, "APPTAINER_CONTAINER": "a.sif"}, "APPTAINERENV_CUDA_VISIBLE_DEVICES"),
    ],
)
def test_the_cause_is_told_whether_or_not_the_gpu_was_asked_for(machine, node, said):
    warned = machine(**node)
    with pytest.raises(InputError, match=said) as refusal:
        devices.choose_device("cuda")
    assert devices.choose_device("cpu").type == "cpu"
    assert not warned
    assert [devices.choose_device("auto").type for _ in range(2)] == ["cpu", "cpu"]
    (warning,) = warned
    assert str(refusal.value).removeprefix("--device cuda: ").partition(" Or use")[0] in warning


@pytest.mark.parametrize(
    "node",
    [
        {"count": 4},
        {"driver": 535},  # as with NVIDIA's forward compatibility package
        {"APPTAINER_CONTAINER": "a.sif"},
        {"count": 2, "SINGULARITY_CONTAINER": "a.sif", "CUDA_VISIBLE_DEVICES": "2,3"},
    ],
)
def test_a_gpu_that_works_is_used(machine, node):
    warned = machine(**node)
    assert devices.choose_device("auto").type == devices.choose_device("cuda").type == "cuda"
    assert not warned


@pytest.mark.parametrize("visible", ["", "-1", "NoDevFiles"])
def test_a_job_that_was_given_no_gpu_takes_none(machine, visible):
    warned = machine(CUDA_VISIBLE_DEVICES=visible)
    assert not gpus.is_offered()
    assert devices.choose_device("auto").type == "cpu"
    assert not warned
    with pytest.raises(InputError, match="hides every GPU"):
        devices.choose_device("cuda")
