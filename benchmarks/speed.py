"""Speed and memory, each beside its baseline from the same run."""

import argparse
import os
import shlex
import sys
import tempfile
from pathlib import Path

from common import data_folder
from speed_group import decoder, depression, group, pyg, regions, scale, small
from speed_participant import (
    OTHER,
    OURS,
    Bench,
    arrays,
    cifti,
    images,
    lasso,
    long,
    masked,
    start,
    tables,
)
from speed_sharing import sharing

PARTICIPANT = (images, tables, long, arrays, start)  # the name `participant` runs these
FURTHER = (masked, cifti, lasso, sharing)
GROUP = (group, small, pyg, depression, scale, regions, decoder)


def main():
    named = {function.__name__: [function] for function in (*PARTICIPANT, *FURTHER, *GROUP)}
    named["participant"] = PARTICIPANT
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="+", choices=named)
    add("--inputs", type=Path, help="Keep the generated studies here for the next run.")
    add("--against", type=shlex.split, help="The command of another release, to compare with.")
    add("--against-python", type=shlex.split, help="A Python that imports that release.")
    given = parser.parse_args()
    os.environ["BIDS_HOPF_ATLAS_DIR"] = str(data_folder() / "atlases")
    for name in ("OMP", "OPENBLAS", "MKL"):  # a row that wants a limit sets its own
        os.environ.pop(f"{name}_NUM_THREADS", None)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    for function in (function for name in given.names for function in named[name]):
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(
                inputs=(given.inputs or Path(folder)).absolute(),
                scratch=Path(folder),
                commands=_releases(["bids-hopf"], given.against),
                pythons=_releases([sys.executable], given.against_python),
            )
            bench.warm_up()
            function(bench)


def _releases(ours, other):
    return {OURS: ours, OTHER: other} if other else {OURS: ours}


if __name__ == "__main__":
    main()
