"""Saved models: readable JSON, with the arrays in safetensors. Loading runs no code."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from bids_hopf import __version__
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import read_json, require, require_version, write_bytes, write_json
from bids_hopf.errors import InputError

FORMAT_VERSION = 2
MODEL_FILES = ("model.json", "model.safetensors")
Migration = Callable[[dict[str, Any]], dict[str, Any]]


def save_model(folder: Path, kind: str, content: dict[str, Any]) -> None:
    """``content`` may nest dicts, lists, arrays and tensors."""
    arrays: dict[str, Array] = {}

    def pack(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: pack(item, f"{key}/{name}") for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [pack(item, f"{key}/{position}") for position, item in enumerate(value)]
        if hasattr(value, "cpu"):
            value = value.detach().cpu().numpy()
        if isinstance(value, np.ndarray):
            arrays[key] = np.array(value, order="C")
            return {"$array": key}
        return value

    packed, weights = pack(content, kind), save(arrays)
    write_bytes(folder / MODEL_FILES[1], weights)
    header = {"FormatVersion": FORMAT_VERSION, "Kind": kind, "SoftwareVersion": __version__}
    digest = hashlib.sha256(weights).hexdigest()
    write_json(folder / MODEL_FILES[0], header | {"SHA256": digest, "Model": packed})


def load_model(
    folder: Path, kind: str, migrations: Mapping[int, Migration] | None = None
) -> dict[str, Any]:
    """What was saved, with tensors as arrays.

    ``migrations`` turns the content of each earlier format into that of the next. A format that
    it does not list needs no change.
    """
    if not (folder / MODEL_FILES[0]).exists():
        if not (folder / "model" / MODEL_FILES[0]).exists():
            raise InputError(f"{folder} holds no saved model. Give a group/<name>/model folder.")
        folder = folder / "model"
    stored = read_json(folder / MODEL_FILES[0])
    version = stored.get("FormatVersion")
    if version not in range(1, FORMAT_VERSION):
        require_version(stored, FORMAT_VERSION, folder)
    if stored.get("Kind") != kind:
        raise InputError(
            f"{folder} holds a {stored.get('Kind')} model. Change --analysis to match."
        )
    weights = require(folder / MODEL_FILES[1]).read_bytes()
    if hashlib.sha256(weights).hexdigest() != stored.get("SHA256"):
        raise InputError(
            f"{folder / MODEL_FILES[1]} is damaged or from another model. Copy it again."
        )
    arrays = load(weights)

    def unpack(value: Any) -> Any:
        if isinstance(value, dict) and "$array" in value:
            return arrays[value["$array"]]
        if isinstance(value, dict):
            return {name: unpack(item) for name, item in value.items()}
        return [unpack(item) for item in value] if isinstance(value, list) else value

    content = unpack(stored["Model"])
    for earlier, migrate in sorted((migrations or {}).items()):
        if stored["FormatVersion"] <= earlier:
            content = migrate(content)
    return content
