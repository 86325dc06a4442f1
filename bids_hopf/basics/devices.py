"""Where the networks run, and their random numbers."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from bids_hopf.errors import InputError


def choose_device(name: str | torch.device) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and not torch.cuda.is_available():
        cause = "no GPU is visible" if torch.version.cuda else "this torch is built without CUDA"
        raise InputError(
            f"--device cuda: {cause}. Start the container with --gpus all (Docker) or --nv "
            "(Singularity), or use --device cpu."
        )
    return device


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for a block, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield
