"""What can be told about this job's GPUs without torch, which takes seconds to load."""

import os
import re
from pathlib import Path

VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"
_DRIVER_FILES = (Path("/dev/nvidiactl"), Path("/dev/dxg"))  # on Linux, and under Windows' WSL
_DRIVER_VERSION = Path("/proc/driver/nvidia/version")
_NONE_VISIBLE = ("", "-1", "NoDevFiles")  # the last is how SLURM says it


def is_withheld() -> bool:
    """Whether the user or the scheduler has hidden every GPU."""
    return os.environ.get(VISIBLE_DEVICES) in _NONE_VISIBLE


def is_offered() -> bool:
    """Whether there is a GPU that this job seems meant to use. It may still not work."""
    return not is_withheld() and any(path.exists() for path in _DRIVER_FILES)


def allocation_is_unknown() -> bool:
    """Apptainer shows all of a node's GPUs, and its ``--cleanenv`` drops the scheduler's choice."""
    in_container = {"APPTAINER_CONTAINER", "SINGULARITY_CONTAINER"} & os.environ.keys()
    return bool(in_container) and VISIBLE_DEVICES not in os.environ


def driver_branch() -> int | None:
    """The first number of the NVIDIA driver's version, such as 535."""
    try:
        found = re.search(r"\s(\d{3,})\.\d+", _DRIVER_VERSION.read_text())
    except OSError:
        return None
    return int(found[1]) if found else None
