"""`grantfree simulate`, `sweep` and `show`."""

import argparse
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from .. import files
from ..simulation import Result, Sweep, Unfinished, export, load_results, simulate, sweep
from . import arguments as shared


def add_parsers(subparsers: Any) -> None:
    one = subparsers.add_parser("simulate", help="measure errors on random slots, beside theory")
    many = subparsers.add_parser("sweep", help="simulate a grid of parameter values")
    for parser in (one, many):
        shared.add_scenario(parser)
        parser.add_argument("--trials", type=float, help="stop a point after this many slots")
        parser.add_argument("--errors", type=float, help="or after this many wrong decisions")
        parser.add_argument("--seconds", type=float, help="or after this much work")
        parser.add_argument("--seed", type=int)
        parser.add_argument(
            "--algorithm",
            "--receivers",
            type=lambda text: [name.strip() for name in text.split(",")],
            dest="receivers",
            metavar="A,B",
            help="among auto, amp, ep, covariance_ml and known_activity",
        )
        parser.add_argument("--workers", type=int, help="processes; a sweep takes all cores")
        parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
        parser.set_defaults(run=_run)
    many.add_argument(
        "--over",
        action="append",
        default=[],
        metavar="KEY=VALUES",
        help="such as antennas=1,2,4 or pilot_length=START:STOP:STEP; by default [sweep]",
    )
    show = subparsers.add_parser("show", help="print or export a results file")
    show.add_argument("results", metavar="RESULTS.json")
    show.set_defaults(run=_show)
    for parser in (one, many, show):
        parser.add_argument(
            "-o",
            "--output",
            action="append",
            default=[],
            metavar="FILE",
            help=".csv or .mat to export; .json keeps everything and resumes; may be repeated",
        )
        parser.add_argument("--force", action="store_true", help="replace existing exports")


def _run(arguments: argparse.Namespace) -> None:
    scenario = shared.scenario(arguments, ("trials", "errors", "seconds", "seed", "receivers"))
    kept = next((name for name in arguments.output if name.lower().endswith(".json")), None)
    exports = [name for name in arguments.output if name != kept]
    _check_exports(exports, scenario.inputs, arguments.force)
    common: dict[str, Any] = {"output": kept, "workers": arguments.workers, "progress": None}
    results: Result | Sweep
    try:
        with _cluster(arguments.scheduler) as client:
            if "over" in arguments:
                over = dict(map(_axis, arguments.over))
                results = sweep(scenario, over, executor=client, **common)
            else:
                results = simulate(scenario, executor=client, **common)
                print(results.model, end="\n\n")
    except Unfinished as error:
        print(error.results)
        raise
    _finish(results, exports, arguments.force)


def _show(arguments: argparse.Namespace) -> None:
    results = load_results(arguments.results)
    _check_exports(arguments.output, [Path(arguments.results)], arguments.force)
    _finish(results[0] if len(results) == 1 else results, arguments.output, arguments.force)


def _finish(results: Result | Sweep, exports: list[str], force: bool) -> None:
    try:
        for name in exports:
            results.save(name, overwrite=force)
    finally:
        print(results)


def _check_exports(exports: list[str], inputs: list[Path], force: bool) -> None:
    for name in exports:
        shared.check_output(name, inputs)
        export.check_target(name, force)


def _axis(text: str) -> tuple[str, Any]:
    key, values = shared.pair("--over", text)
    if values.startswith(("[", "{")):
        return key, shared.value(values)
    if ":" in values and "," not in values and not files.split(values)[1]:
        parts = [shared.value(part) for part in values.split(":", 2)]
        if len(parts) == 3 and all(isinstance(part, int | float) for part in parts):
            _check_order(key, *parts)
        return key, dict(zip(("start", "stop", "step"), parts, strict=False))
    return key, [shared.value(part) for part in values.split(",")]


def _check_order(key: str, start: float, stop: float, step: float) -> None:
    """Refuses a range that would have more values in MATLAB's order, as it was probably meant."""

    def steps(end: float, stride: float) -> float:
        return (end - start) / stride if stride else 0

    if steps(step, stop) >= 1 and steps(step, stop) > steps(stop, step):
        raise ValueError(
            f"--over {key}={start}:{stop}:{step} looks like MATLAB's start:step:stop; expected "
            f"start:stop:step, as in {start}:{step}:{stop}, or "
            f"{{start={start},stop={stop},step={step}}} if that is what you mean"
        )


def _cluster(address: str | None) -> Any:
    if address is None:
        return nullcontext()
    from dask.distributed import Client

    return Client(address)  # type: ignore[no-untyped-call]
