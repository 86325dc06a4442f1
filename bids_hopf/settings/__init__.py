"""Every setting, once. The parser, the sidecars and the methods text are built from these.

A field ``fd_thresh`` is the option ``--fd-thresh``. None means "decided by the input".
"""

from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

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
    """One call of the app.

    Parameters
    ----------
    input_dir, output_dir
        INPUT and OUTPUT.
    typed
        The options that were on the command line. Every other field is a section of options, whose
        fields ``bids-hopf --help`` describes.
    """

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
    typed: frozenset[str] = frozenset()

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults, and their values."""
        return {name: value for name, value, default in self._options() if value != default}

    def chosen(self) -> dict[str, Any]:
        """Those, and the ones that were typed with their default values."""
        typed = {name: value for name, value, _ in self._options() if name in self.typed}
        return typed | self.changed()

    def _options(self) -> list[tuple[str, Any, Any]]:
        return [
            (item.name, getattr(getattr(self, section), item.name), item.default)
            for section, kind in SECTIONS.items()
            for item in fields(kind)
        ]


SECTIONS: dict[str, Any] = {
    item.name: item.type for item in fields(Call) if is_dataclass(item.type)
}
