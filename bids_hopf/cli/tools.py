"""The ``bids-hopf-tools`` command."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from bids_hopf import __version__
from bids_hopf.basics.progress import LOGGER, start_logging
from bids_hopf.cli.environment import work_folder
from bids_hopf.cli.failures import exit_status
from bids_hopf.cli.parser import Parser, absolute_path
from bids_hopf.errors import InputError
from bids_hopf.settings import Extraction, Inputs
from bids_hopf.settings.limits import SPECIES


def at_least(lowest: float, kind: type) -> Any:
    def number(text: str) -> Any:
        if not kind(text) >= lowest:
            raise argparse.ArgumentTypeError(f"must be at least {lowest}")
        return kind(text)

    return number


def build_parser() -> Parser:
    parser = Parser(prog="bids-hopf-tools", description="Companions of the bids-hopf app.")
    parser.add_argument("--version", action="version", version=f"bids-hopf {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, text: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=text, description=text)
        own.set_defaults(run=run)
        if name != "fetch-atlas":
            own.add_argument("out", metavar="OUT", type=absolute_path, help="A new folder.")
        if name in ("demo", "simulate"):
            own.add_argument(
                "--random-seed", dest="seed", type=at_least(0, int), default=0, help="Default: 0."
            )
        if name != "demo":
            own.add_argument(
                "--atlas-dir", type=absolute_path, help="Where named atlases are kept."
            )
        return own

    command("demo", _demo, "Simulate two small studies, and run both levels and both analyses.")
    simulate = command("simulate", _simulate, "Write a simulated fMRIPrep or RABIES study.")
    simulate.add_argument("--species", choices=SPECIES, default="human", help="Default: human.")
    simulate.add_argument("--atlas", help="The atlas to paint into. Default: a simulated one.")
    simulate.add_argument("--controls", type=at_least(0, int), help="Human. Default: 24.")
    simulate.add_argument("--patients", type=at_least(0, int), help="Human. Default: 12.")
    simulate.add_argument("--trial", action="store_true", help="Human: two arms and two sessions.")
    simulate.add_argument("--mice", type=at_least(1, int), help="Default: 10.")
    simulate.add_argument("--rabies-version", choices=("0.5", "0.6"), help="Default: 0.6.")
    simulate.add_argument("--frames", type=at_least(10, int), help="Default: 240, mice 1440.")
    simulate.add_argument(
        "--tr", dest="tr_s", type=at_least(0.1, float), help="Default: 2 s, mice 1 s."
    )
    simulate.add_argument(
        "--voxel-size", dest="voxel_mm", type=at_least(0.05, float), help="Default: 6 mm, mice 0.4."
    )
    simulate.add_argument(
        "--effect", type=float, help="Size of the planted change; 0 is none. Default: 1."
    )
    fetch = command("fetch-atlas", _fetch, "Download and verify an atlas into the atlas folder.")
    fetch.add_argument(
        "names", metavar="NAME", nargs="+", help="An atlas, or `human` for all human ones."
    )
    fetch.add_argument("--cifti", action="store_true", help="Also fetch the fsLR dlabel.")
    imported = command("import-ukf", _import, "Turn UKF-MDD results into participant outputs.")
    many: dict[str, Any] = {
        "nargs": "+",
        "action": "extend",
        "type": absolute_path,
        "metavar": "FILE",
    }
    imported.add_argument("--parameters", required=True, help="CSV or RDS tables.", **many)
    imported.add_argument("--plv", help="RDS lists of matrices.", **many)
    imported.add_argument("--mvar", help="RDS lists of MVAR fits.", **many)
    imported.add_argument("--tr", type=float, required=True, help="Repetition time in seconds.")
    imported.add_argument("--atlas", help="Take coordinates from this atlas, by region name.")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    def run() -> int:
        arguments = build_parser().parse_args(sys.argv[1:] if argv is None else argv)
        with work_folder(None):
            return int(arguments.run(arguments) or 0)

    start_logging(verbose=False)
    return exit_status(run)


def _demo(arguments: argparse.Namespace) -> int:
    from bids_hopf.simulation.demo import run_demo

    return run_demo(arguments.out, arguments.seed)


def _given_atlas(arguments: argparse.Namespace) -> Any:
    from bids_hopf.inputs.atlas_choice import choose_atlas

    return arguments.atlas and choose_atlas(arguments.atlas, Inputs(atlas_dir=arguments.atlas_dir))


def _simulate(arguments: argparse.Namespace) -> None:
    from bids_hopf.atlases.custom import load_custom
    from bids_hopf.simulation import human, mouse, scanner, stand_ins

    scanner.require_empty(arguments.out)
    kind: Any = mouse.MouseStudy if arguments.species == "mouse" else human.HumanStudy
    study = kind(
        **{f.name: value for f in fields(kind) if (value := getattr(arguments, f.name)) is not None}
    )
    atlas, name = _given_atlas(arguments), arguments.atlas
    if atlas and not atlas.volumes:
        raise InputError(f"The atlas {name} has no label image to paint into. Give one that has.")
    if not atlas:
        draw: Any = stand_ins.mouse_atlas if arguments.species == "mouse" else stand_ins.human_atlas
        name = draw(arguments.out / "sourcedata", study.voxel_mm)
        atlas = load_custom(name)
    write: Any = (
        mouse.write_mouse_study if arguments.species == "mouse" else human.write_human_study
    )
    write(arguments.out, atlas, study)
    command = ["bids-hopf", str(arguments.out), "results", "participant", "--atlas", str(name)]
    LOGGER.info(f"Simulated. The truth is in ground_truth.json. Next:\n  {shlex.join(command)}")


def _fetch(arguments: argparse.Namespace) -> None:
    from bids_hopf.atlases.download import atlas_folder
    from bids_hopf.atlases.registry import HUMAN_SPACES, NAMES, load_named

    folder = atlas_folder(arguments.atlas_dir)
    for given in arguments.names:
        for name in NAMES[:-1] if given == "human" else [given]:
            atlas = load_named(name, folder, HUMAN_SPACES if arguments.cifti else HUMAN_SPACES[:2])
            LOGGER.info(f"{atlas.name} is verified, in {folder}")


def _import(arguments: argparse.Namespace) -> None:
    from bids_hopf.inputs.ukf import import_ukf

    Extraction(tr=arguments.tr)  # checks its range
    matrices = {"plv": arguments.plv or (), "mvar": arguments.mvar or ()}
    count = import_ukf(
        arguments.out, arguments.parameters, matrices, arguments.tr, _given_atlas(arguments)
    )
    LOGGER.info(
        f"Imported {count} scans. For the group level, {arguments.out} is both INPUT and OUTPUT."
    )
