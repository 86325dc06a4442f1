"""The first step: each frame's motion, and the reference image."""

from pathlib import Path

import numpy as np

from bids_hopf.atlases.warps import LPS
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import read_text, write_json, write_text
from bids_hopf.basics.tables import read_table
from bids_hopf.inputs.acquisition import Acquisition
from bids_hopf.preprocessing.geometry import Volume, affine_of
from bids_hopf.preprocessing.motion import Motion, estimate_motion, mean_image, parameters_of
from bids_hopf.processing.raw.steps import Request
from bids_hopf.signal.confounds import MOTION
from bids_hopf.signal.images import read_volume, write_image
from bids_hopf.store.columns.runs import FRAME_COLUMNS
from bids_hopf.store.layout import sidecar_of, write_described
from bids_hopf.store.preprocessed import Preprocessed

_MARKS = ("steady", "lost", "disturbed")
_CHANGES = ("change_before", "change_after")
_TO_LPS = np.diag([*LPS, 1])  # and back


def run(request: Request, acquisition: Acquisition, record: Preprocessed) -> list[Path]:
    motion = estimate_motion(acquisition.scan, request.dummy_scans)
    reference = mean_image(acquisition.scan, motion)
    columns = dict(zip(MOTION, parameters_of(motion.affines, reference).T, strict=True))
    columns |= {name: getattr(motion, name).astype(int) for name in _MARKS}
    columns |= {name: getattr(motion, name) for name in _CHANGES}
    sources = {"Sources": list(record.inputs)}
    about = {"Description": "The mean of realigned frames.", "SkullStripped": False}
    record.options["echoes"] = len(acquisition.scan.paths)
    return [
        write_image(record.file("reference"), reference.values, reference.affine),
        write_json(sidecar_of(record.file("reference")), about | sources),
        write_text(record.file("motion"), _as_itk(motion.affines)),
        *write_described(record.file("frames"), columns, sources, FRAME_COLUMNS),
    ]


def stored_reference(record: Preprocessed) -> Volume:
    return Volume(*read_volume(record.file("reference")))


def stored_motion(record: Preprocessed) -> Motion:
    table = read_table(record.file("frames"))
    return Motion(
        affines=_from_itk(read_text(record.file("motion"))),
        **{name: table.numbers(name) == 1 for name in _MARKS},
        **{name: table.numbers(name) for name in _CHANGES},
    )


def _as_itk(affines: Array) -> str:
    lines = ["#Insight Transform File V1.0"]
    for number, affine in enumerate(_TO_LPS @ affines @ _TO_LPS):
        parameters = " ".join(f"{value:.12g}" for value in (*affine[:3, :3].flat, *affine[:3, 3]))
        lines += [
            f"#Transform {number}",
            "Transform: AffineTransform_double_3_3",
            f"Parameters: {parameters}",
            "FixedParameters: 0 0 0",
        ]
    return "\n".join(lines) + "\n"


def _from_itk(text: str) -> Array:
    rows = [line.split()[1:] for line in text.splitlines() if line.startswith("Parameters:")]
    affines = [affine_of(row[:9].reshape(3, 3), row[9:]) for row in np.array(rows, float)]
    return _TO_LPS @ affines @ _TO_LPS
