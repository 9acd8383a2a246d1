"""Arguments that several commands share."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .. import scenarios


def add_scenario(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scenario", metavar="SCENARIO.toml")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a key of the scenario, such as power_dbm=20 or groups.0.activity=0.2",
    )


def scenario(arguments: argparse.Namespace, options: Iterable[str] = ()) -> scenarios.Scenario:
    """The scenario after --set and those of the `options` that were given."""
    changes = {key: value(text) for key, text in (pair("--set", s) for s in arguments.set)}
    changes |= {key: given for key in options if (given := getattr(arguments, key)) is not None}
    return scenarios.read(arguments.scenario).replace(changes)


def pair(option: str, text: str) -> tuple[str, str]:
    key, equals, rest = text.partition("=")
    if not equals:
        raise ValueError(f"{option} is {text!r}; expected KEY=VALUE")
    return key.strip(), rest.strip()


def value(text: str) -> Any:
    """A TOML value or a number such as .5; anything else is text, which then needs no quotes."""
    import tomllib

    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        try:
            return float(text)
        except ValueError:
            return text.strip()


def check_output(output: str, inputs: list[Path]) -> None:
    """Fails before the work is done rather than after it."""
    path = Path(output)
    if not path.resolve().parent.is_dir():
        raise ValueError(f"--output is {output}, but there is no folder {path.parent}")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise ValueError(f"--output is {output}, which is also an input; choose another name")
