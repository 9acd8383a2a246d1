"""`grantfree detect`: from array files to decisions and channel estimates."""

import argparse
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments, files, pilots
from ..detection import Detection
from ..files import reading, writing
from ..model import Model
from ..pilots import Pilots
from ..receiver import Receiver
from ..scenarios import Scenario
from . import arguments as shared
from .slots import Slots

_OPTIONAL = ("llr", "probability", "channels", "posterior_mean")  # The large arrays.
# With --sparse, the rows of the detected devices stand in for the arrays over devices and antennas.
_SPARSE, _DENSE = ("devices", "active_channels"), ("channels", "posterior_mean")
_ESTIMATES_PER_BATCH = 2**19  # A few megabytes, over which the cost of a call is negligible.
_MOST_SLOTS_PER_BATCH = 256  # So that the progress bar moves in small cells too.


def add_parsers(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "detect",
        help="find the active devices and their channels in received blocks",
        description="Arrays are NumPy, MATLAB, HDF5, CSV, SigMF or raw files. "
        "FILE:NAME picks a variable.",
    )
    shared.add_scenario(parser)
    parser.add_argument(
        "--pilots", metavar="F", help="(T, N) or (T, N, columns); by default those of the scenario"
    )
    parser.add_argument("--received", metavar="Y", required=True, help="(T, M) or (slots, T, M)")
    parser.add_argument(
        "--axes",
        metavar="A,B,C",
        help="the axes of Y in order, from slots, symbols, antennas and parts (real, imaginary)",
    )
    parser.add_argument(
        "--pilot-axes",
        metavar="A,B",
        help="those of F, from symbols, devices, choices, paths and parts",
    )
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help=".npz, .mat or .h5")
    parser.add_argument(
        "--omit", metavar="A,B", default="", help=f"leave out some of {', '.join(_OPTIONAL)}"
    )
    parser.add_argument(
        "--sparse",
        action="store_true",
        help=f"write {' and '.join(_SPARSE)} in place of {' and '.join(_DENSE)}",
    )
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
    files.suffix(output, writing.SUFFIXES)
    omitted = arguments.omit.replace(",", " ").split()
    omitted = [_arguments.choice("array in --omit", name, _OPTIONAL) for name in omitted]
    options = ("algorithm", "threads", "precision", "threshold", "false_alarm")
    scenario = shared.scenario(arguments, options)
    scenario.check_slot_size()
    model = scenario.model
    named = [files.split(name)[0] for name in (arguments.pilots, arguments.received) if name]
    shared.check_output(output, named + scenario.inputs)
    if not (arguments.force or _is_replaceable(Path(output))):
        raise ValueError(f"{output} exists and is not an earlier detection; --force replaces it")
    matrix = _pilots(scenario, arguments.pilots, arguments.pilot_axes)
    receiver = Receiver(model, matrix, **scenario.document.get("receiver", {}))

    with _stopping_cleanly(), reading.opened(arguments.received, "received") as stored:
        slots = Slots(stored, model, arguments.axes, matlab=named[-1].suffix.lower() == ".mat")
        totals = _detect(receiver, slots, output, omitted, arguments.sparse)
    count = slots.count
    print(
        f"{totals['active']} active in {count} slot{'s' * (count != 1)} of {model.devices} "
        f"devices, {totals['nanoseconds'] / 1e6 / count:.3g} ms a slot: {output}"
    )
    for affected, problem in [
        (count - totals["converged"], "did not converge"),
        (totals["mismatch"], "contradict the scenario; check its gains and noise"),
    ]:
        if affected:
            print(f"grantfree: warning: {affected} of {count} slots {problem}", file=sys.stderr)


def _detect(
    receiver: Receiver, slots: Slots, output: str, omitted: list[str], sparse: bool
) -> Counter[str]:
    """Writes the output, and counts what the summary reports."""
    from tqdm import tqdm

    totals: Counter[str] = Counter()
    model = receiver.model

    def arrays_of(received: NDArray[Any]) -> dict[str, NDArray[Any]]:
        start = time.perf_counter_ns()
        found = receiver(received)
        totals["nanoseconds"] += time.perf_counter_ns() - start
        for name in ("active", "converged", "mismatch"):
            totals[name] += int(np.count_nonzero(getattr(found, name)))
        arrays = found.arrays(omit=[*omitted, *_DENSE * sparse]) | _interpreted(model, found)
        return arrays | {name: getattr(found, name) for name in _SPARSE * sparse}

    batches = _finite(slots.batches(_batch_size(model)))
    if not slots.is_batch:
        writing.write(output, arrays_of(next(batches)[0]), compress=True)
        return totals
    bar, size = tqdm(desc="detecting", total=slots.count, unit="slot", disable=None, leave=False), 0
    with bar, writing.in_batches(output, report=bar.update) as append:
        for batch in batches:
            arrays = arrays_of(batch)
            for name, array in arrays.items():  # Now, and not once all the work is done.
                length = len(array) * slots.count // len(batch)
                writing.check(output, name, (length, *array.shape[1:]), array.dtype)
            append(arrays)
            size += sum(array.nbytes for array in arrays.values())
            bar.update(len(batch))
        bar.desc, bar.unit, bar.unit_scale = "writing", "B", True
        bar.reset(size)
    return totals


def _interpreted(model: Model, found: Detection) -> dict[str, NDArray[Any]]:
    """The bits and offsets that the signature has, for every device: zero unless it is detected."""
    if model.basis is None:
        return {}
    sent, arrays = model.interpret(found), {}
    known: dict[str, NDArray[Any]] = {"bits": sent.bits} if model.basis.messages > 1 else {}
    known |= {o.name: sent.offsets[o.name] for o in model.basis.offsets if o.low < o.high}
    for name, rows in known.items():
        arrays[name] = np.zeros(found.active.shape + rows.shape[1:], rows.dtype)
        arrays[name][found.active] = rows
    return arrays


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Treats SIGTERM, by which a cluster ends a job, as Ctrl-C, so that no partial file stays."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _batch_size(model: Model) -> int:
    slots = _ESTIMATES_PER_BATCH // (model.devices * model.columns * model.antennas)
    return min(max(slots, 1), _MOST_SLOTS_PER_BATCH)


def _finite(batches: Iterator[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    """The receiver would refuse these too, but could not say which slot of the file it was."""
    done = 0
    for batch in batches:
        for index in np.flatnonzero(~np.isfinite(batch).all(axis=(1, 2))):
            _arguments.finite(f"slot {done + index + 1} of received", batch[index])
        done += len(batch)
        yield batch


def _pilots(scenario: Scenario, reference: str | None, axes: str | None) -> Pilots:
    if reference is not None:
        return files.read(reference, "pilots", axes)
    if axes is not None:
        raise ValueError("--pilot-axes describes the file of --pilots, which is not given")
    if "pilots" not in scenario.document:
        raise ValueError("no pilots: pass --pilots, or name them in the scenario")
    given, model = scenario.pilots, scenario.model
    if not isinstance(given, str):
        return given
    seed = scenario.document.get("pilot_seed", 0)
    return pilots.for_model(model, given, seed)


def _is_replaceable(path: Path) -> bool:
    """An earlier detection may be replaced, as it can be made again; other data may not."""
    if not path.exists() or not path.stat().st_size:
        return True
    known = {*Detection.FIELDS, *_SPARSE, "bits", "timing_offset_us", "frequency_offset_hz"}
    try:
        return {"active", "converged", "mismatch"} <= set(files.names(path)) <= known
    except ValueError:
        return False
