"""`grantfree detect`: from array files to decisions and channel estimates."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import files, pilots
from ..model import Model
from ..receiver import Receiver
from ..scenarios import Scenario
from . import arguments as shared


def add_parsers(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "detect",
        help="find the active devices and their channels in received blocks",
        description="Arrays are .npy, .npz or .mat files; FILE:NAME picks a variable.",
    )
    shared.add_scenario(parser)
    parser.add_argument("--pilots", metavar="F", help="(T, N); by default those of the scenario")
    parser.add_argument("--received", metavar="Y", required=True, help="(T, M) or (slots, T, M)")
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help=".npz or .mat")
    parser.add_argument("--force", action="store_true", help="replace OUT whatever it holds")
    parser.add_argument("--algorithm", help="auto, amp, ep or covariance_ml")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--precision", help="single or double")
    decision = parser.add_mutually_exclusive_group()
    decision.add_argument("--threshold", type=float, help="on the log-likelihood ratio")
    decision.add_argument("--false-alarm", type=float, metavar="RATE", help="a target rate")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    output = arguments.output
    files.suffix(output, [".npz", ".mat"])
    options = ("algorithm", "threads", "precision", "threshold", "false_alarm")
    scenario = shared.scenario(arguments, options)
    scenario.check_slot_size()
    model = scenario.model
    matrix = _pilots(scenario, arguments.pilots)
    received = _slots_first(files.read(arguments.received, "received"), model, arguments.received)
    named = [files.split(name)[0] for name in (arguments.pilots, arguments.received) if name]
    shared.check_output(output, named + scenario.inputs)

    receiver = Receiver(model, matrix, **scenario.document.get("receiver", {}))
    start = time.perf_counter()
    found = receiver(received)
    seconds = time.perf_counter() - start
    arrays = found.arrays()
    if not (arguments.force or _holds_only(Path(output), set(arrays))):
        raise ValueError(f"{output} exists and is not an earlier detection; --force replaces it")
    files.write(output, arrays)

    slots = np.size(found.converged)
    print(
        f"{np.count_nonzero(found.active)} active in {slots} slot{'s' * (slots != 1)} of "
        f"{model.devices} devices, {1e3 * seconds / max(slots, 1):.3g} ms a slot: {output}"
    )
    for count, problem in [
        (slots - np.count_nonzero(found.converged), "did not converge"),
        (np.count_nonzero(found.mismatch), "contradict the scenario; check its gains and noise"),
    ]:
        if count:
            print(f"grantfree: warning: {count} of {slots} slots {problem}", file=sys.stderr)


def _pilots(scenario: Scenario, reference: str | None) -> NDArray[Any]:
    if reference is not None:
        return files.read(reference, "pilots")
    if "pilots" not in scenario.document:
        raise ValueError("no pilots: pass --pilots, or name them in the scenario")
    given, model = scenario.pilots, scenario.model
    if not isinstance(given, str):
        return given
    seed = scenario.document.get("pilot_seed", 0)
    return pilots.KINDS[given](model.pilot_length, model.devices, seed)


def _slots_first(received: NDArray[Any], model: Model, reference: str) -> NDArray[Any]:
    """MATLAB users stack blocks as T x M x slots."""
    block = (model.pilot_length, model.antennas)
    if received.ndim != 3 or received.shape[:2] != block:
        return received
    if received.shape[1:] != block:
        return np.moveaxis(received, 2, 0)
    if files.split(reference)[0].suffix.lower() == ".mat":
        raise ValueError(
            f"received has shape {received.shape}, so its slots could be first or last; "
            "pass another number of slots"
        )
    return received


def _holds_only(path: Path, names: set[str]) -> bool:
    """An earlier detection may be replaced, as it can be made again; other data may not."""
    if not path.exists() or not path.stat().st_size:
        return True
    try:
        return {"llr", "posterior_mean"} <= set(files.names(path)) <= names
    except ValueError:
        return False
