"""The reader of each kind of input in `bids_hopf.settings.inputs.INPUT_KINDS`."""

from importlib import import_module

from bids_hopf.inputs.reader import Reader
from bids_hopf.settings.inputs import INPUT_KINDS

READERS: dict[str, Reader] = {
    kind: import_module(f"bids_hopf.inputs.{kind}").READER for kind in INPUT_KINDS
}
