"""The `grantfree` command. Each module adds its subcommands, which set `run`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__, _arguments
from . import detect, figures, simulate, theory


class _Parser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.register("type", float, _number)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        message = f"got {text!r}; expected a number{_arguments.number_hint(text)}"
        raise argparse.ArgumentTypeError(message) from None


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="grantfree", description="Activity detection for massive random access.")
    parser.add_argument("--version", action="version", version=f"grantfree {__version__}")
    parser.add_argument("--cmake-dir", action="store_true", help="print where the CMake config is")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (detect, simulate, theory, figures):
        module.add_parsers(subparsers)
    arguments = parser.parse_args(argv)
    if arguments.cmake_dir:
        print(Path(__file__).resolve().parents[1] / "lib" / "cmake" / "grantfree")
        return 0
    if "run" not in arguments:
        parser.print_help(sys.stderr)
        return 2
    if isinstance(sys.stdout, io.TextIOWrapper):  # A group's name must not cost the results.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = arguments.run(arguments) or 0
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        print("grantfree: interrupted", file=sys.stderr)
        return 130
    except (ValueError, OSError, MemoryError, ModuleNotFoundError) as error:
        print("grantfree:", *_reason(error).split(), file=sys.stderr)
        return 1
    return int(status)


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ModuleNotFoundError):
        return f"{error}; pip install 'grantfree[plot,cluster]' brings the optional packages"
    return f"out of memory: {error}" if isinstance(error, MemoryError) else str(error)
