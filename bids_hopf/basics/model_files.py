"""Saved models: readable JSON, with the arrays in safetensors. Loading runs no code."""

import hashlib
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from bids_hopf import __version__
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.files import read_json, require, require_version, write_bytes, write_json
from bids_hopf.errors import InputError

FORMAT_VERSION = 1
MODEL_FILES = ("model.json", "model.safetensors")


def save_model(folder: Path, kind: str, content: dict[str, Any]) -> None:
    """``content`` may nest dataclasses, dicts, lists, arrays and tensors."""
    arrays: dict[str, Array] = {}

    def pack(value: Any, key: str) -> Any:
        if is_dataclass(value):
            value = {field.name: getattr(value, field.name) for field in fields(value)}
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


def load_model(folder: Path, kind: str) -> dict[str, Any]:
    """What was saved, with dataclasses as dicts and tensors as arrays."""
    if not (folder / MODEL_FILES[0]).exists():
        if not (folder / "model" / MODEL_FILES[0]).exists():
            raise InputError(f"{folder} holds no saved model. Give a group/<name>/model folder.")
        folder = folder / "model"
    stored = read_json(folder / MODEL_FILES[0])
    require_version(stored, FORMAT_VERSION, folder)
    if stored.get("Kind") != kind:
        raise InputError(
            f"{folder} holds a {stored.get('Kind')} model. Change --analysis to match."
        )
    weights = require(folder / MODEL_FILES[1]).read_bytes()
    if hashlib.sha256(weights).hexdigest() != stored["SHA256"]:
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

    return unpack(stored["Model"])
