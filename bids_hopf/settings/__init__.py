"""Every setting, once. The parser, the sidecars and the methods text are built from these.

A field ``fd_thresh`` is the option ``--fd-thresh``. None means "decided by the input".
"""

from dataclasses import dataclass
from pathlib import Path

from bids_hopf.settings.compare import Compare
from bids_hopf.settings.decoding import Decoding
from bids_hopf.settings.estimation import Estimation
from bids_hopf.settings.execution import Execution
from bids_hopf.settings.group import Group
from bids_hopf.settings.inputs import Extraction, Inputs, Selection
from bids_hopf.settings.network import Network
from bids_hopf.settings.normative import Autoencoder, Normative


@dataclass(frozen=True)
class Call:
    """One call of the app."""

    input_dir: Path
    output_dir: Path
    selection: Selection = Selection()
    inputs: Inputs = Inputs()
    extraction: Extraction = Extraction()
    estimation: Estimation = Estimation()
    network: Network = Network()
    group: Group = Group()
    normative: Normative = Normative()
    autoencoder: Autoencoder = Autoencoder()
    compare: Compare = Compare()
    decoding: Decoding = Decoding()
    execution: Execution = Execution()
