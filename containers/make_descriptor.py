"""Prints the Boutiques descriptor, which is kept as containers/boutiques.json."""

import argparse
import json

from bids_hopf import __version__
from bids_hopf.cli.parser import absolute_path, build_parser


def describe(action: argparse.Action) -> dict:
    kind = "Number" if action.type in (int, float) else "Flag" if action.nargs == 0 else "String"
    if action.type is absolute_path and action.dest not in ("output_dir", "work_dir"):
        kind = "File"
    entry = {
        "id": action.dest,
        "name": action.dest.replace("_", " "),
        "description": action.help,
        "type": kind,
        "value-key": f"[{action.dest.upper()}]",
        "optional": bool(action.option_strings),
    }
    if action.option_strings:
        entry["command-line-flag"] = action.option_strings[0]
    if action.choices:
        entry["value-choices"] = list(action.choices)
    if action.type is int:
        entry["integer"] = True
    if action.nargs:
        entry["list"] = True
    if action.nargs == 2:
        entry |= {"min-list-entries": 2, "max-list-entries": 2}
    return entry


def descriptor() -> dict:
    parser = build_parser()
    inputs = [
        describe(action) for action in parser._actions if action.dest not in ("help", "version")
    ]
    return {
        "name": "bids-hopf",
        "description": parser.description,
        "tool-version": __version__,
        "schema-version": "0.5",
        "command-line": " ".join(["bids-hopf", *(entry["value-key"] for entry in inputs)]),
        "container-image": {
            "type": "docker",
            "image": f"bids-hopf:{__version__}",
            "entrypoint": True,
        },
        "inputs": inputs,
        "output-files": [{"id": "results", "name": "results", "path-template": "[OUTPUT_DIR]"}],
        "tags": {"domain": ["neuroinformatics", "fmri"], "application-type": "bids"},
    }


if __name__ == "__main__":
    print(json.dumps(descriptor(), indent=2))
