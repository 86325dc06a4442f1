"""What the names of regions say: their side, their structure, and the default circuit."""

import re
from collections.abc import Sequence

import numpy as np

from bids_hopf.basics.arrays import Mask

LEFT, RIGHT = ("left", "lh", "l"), ("right", "rh", "r")
# Matched against a name's lower-case words, without its side. They cover the spellings of the
# Melbourne atlas (whose parts have a prefix, as in aHIP), AAL, Harvard-Oxford, FreeSurfer and 4S.
_STRUCTURES = {
    "hippocampus": r"(?<!para )\b([ap]?hipp?|hippocamp\w*)\b",
    "amygdala": r"\b([lm]?amyg?|amygdala)\b",
    "thalamus": (
        r"\b([ap]?thal?|thalamus|pulvinar)\b"
        r"|^(anterior|medio dorsal|ventral anterior|ventral latero (dorsal|ventral))$"
    ),
    "accumbens": r"\b(nacc?|n acc|accumbens)\b",
    "caudate": r"\b([ap]?cau|caud|caudate)\b|^ca$",
    "putamen": r"\b([ap]?put|putamen)\b|^pu$",
    "pallidum": r"\b([ap]?gp|gp[ei]|pal|pall|pallidum|pallidus)\b",
    "small nuclei": (
        r"^(exa|snc pbp vta|rn|snr|vep|hn|hth|mn|sth|stn|vta|sn p[cr]|red n)$"
        r"|\b(hypothalamus|subthalamic|nigra|ventraldc)\b"
    ),
}
# AAL counts the accumbens with the caudate and the putamen, so the subcortex is whole without it.
_WHOLE_SUBCORTEX = {"hippocampus", "amygdala", "thalamus", "caudate", "putamen", "pallidum"}
_HINDBRAIN = re.compile(r"cereb[e\d]|crbl|vermis|brain.?stem", re.IGNORECASE)
_CIRCUIT_STRUCTURES = ("amygdala", "hippocampus", "accumbens", "thalamus")
# Of Schaefer's seven networks. The seventeen group the parcels otherwise, so no names of theirs
# give the same cortex.
_CIRCUIT_PARCELS = (
    "default pfc",
    "cont pfcl",
    "salventattn med",
    "default temp",
    "limbic ofc",
    "limbic temppole",
)


def words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", name.lower()))


def side_of(name: str) -> str | None:
    """``left``, ``right`` or None. The fullest word decides: the l of HIP-head-l-rh is lateral."""
    own = words(name)
    for left, right in zip(LEFT, RIGHT, strict=True):
        if (left in own) != (right in own):
            return "left" if left in own else "right"
    return None


def right_twins(name: str) -> list[tuple[str, ...]]:
    """The words that a left region's twin may have: with a lone l kept, and with it turned to r."""
    every = dict(zip(LEFT, RIGHT, strict=True))
    unmistakable = {left: right for left, right in every.items() if left != "l"}
    return [tuple(swaps.get(word, word) for word in words(name)) for swaps in (unmistakable, every)]


def _without_side(name: str) -> str:
    return " ".join(word for word in words(name) if word not in (*LEFT, *RIGHT))


def is_numbered(name: str) -> bool:
    return _without_side(name)[-1:].isdigit()


def _structure(name: str) -> str | None:
    text = _without_side(name)
    return next((key for key, pattern in _STRUCTURES.items() if re.search(pattern, text)), None)


def depression_circuit(names: Sequence[str]) -> Mask:
    """Its regions, or none at all if the atlas lacks any of its ten parts."""
    structures = [_structure(name) for name in names]
    texts = [_without_side(name) for name in names]
    parts = [[found == wanted for found in structures] for wanted in _CIRCUIT_STRUCTURES]
    parts += [[parcel in text for text in texts] for parcel in _CIRCUIT_PARCELS]
    if not all(map(any, parts)):
        return np.zeros(len(names), dtype=bool)
    return np.count_nonzero(parts, axis=0) > 0


def subcortex(names: Sequence[str], networks: Sequence[str]) -> Mask:
    """The deep grey matter: a network called so, and the named structures if all are there."""
    structures = [_structure(name) for name in names]
    whole = set(structures) >= _WHOLE_SUBCORTEX
    members = []
    for name, network, structure in zip(names, networks, structures, strict=True):
        deep = "subcort" in "".join(words(network)) or (whole and structure is not None)
        members.append(deep and not _HINDBRAIN.search(f"{name} {network}"))
    return np.array(members)
