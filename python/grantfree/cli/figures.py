"""`grantfree figures`: the paper's findings."""

import argparse
from pathlib import Path
from typing import Any

from .. import _arguments


def add_parsers(subparsers: Any) -> None:
    parser = subparsers.add_parser("figures", help="redraw the findings of Jiang, Wang and Poor")
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="among free_entropy, phase_diagram, mse, channel_error, gap, many_antennas, "
        "detection, per_group and receiver; by default all",
    )
    parser.add_argument("-o", "--output", default="figures", type=Path, metavar="FOLDER")
    parser.add_argument("--format", default="png", choices=["png", "pdf", "svg"])
    parser.add_argument("--effort", default=1.0, type=float, help="scales the slots simulated")
    parser.add_argument("--workers", type=int, help="processes; by default all cores")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    from .. import figures

    names = [_arguments.choice("figure", name, figures.FIGURES) for name in arguments.names]
    effort = _arguments.within("--effort", arguments.effort, 0, 1e6)
    arguments.output.mkdir(parents=True, exist_ok=True)
    print(figures.PARAMETERS, flush=True)
    for name in names or figures.FIGURES:
        # The prefix keeps clear of the user's own files in a folder of figures.
        path = arguments.output / f"grantfree_{name}.{arguments.format}"
        figures.render(name, path, effort, arguments.workers)
        print(path, flush=True)
