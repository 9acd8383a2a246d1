"""The user's sources and receivers: their names, and the parameters that a simulation may set.

Each is given as a table, with the function under "function" and values for its parameters.
"""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from .. import _arguments

_SUPPLIED = 3  # The leading arguments of either kind of function, which the simulation supplies.


def name(function: Any) -> str:
    function = function.func if isinstance(function, partial) else function
    return str(getattr(function, "__name__", type(function).__name__))


def parameters(function: Any, supplied: int = _SUPPLIED) -> list[str]:
    """The names of its own parameters."""
    listed = _signature(function).parameters.values()
    positional = [p.name for p in listed if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return positional[supplied:] + [p.name for p in listed if p.kind == p.KEYWORD_ONLY]


def takes_any_keyword(function: Any) -> bool:
    return any(p.kind == p.VAR_KEYWORD for p in _signature(function).parameters.values())


def bound(table: Mapping[str, Any], supplied: tuple[str, ...]) -> partial[Any]:
    """The table's function with its parameters set, checked to need only those `supplied`."""
    keywords = dict(table)
    function = keywords.pop("function", None)
    expected = f"expected a function of ({', '.join(supplied)})"
    if not callable(function):
        raise ValueError(f"got {function!r:.60}; {expected}")
    if not takes_any_keyword(function):
        for key in keywords:
            _arguments.choice("parameter", key, parameters(function))
    try:
        _signature(function).bind(*supplied, **keywords)
    except TypeError as error:
        raise ValueError(f"{expected}: {error}") from error
    return partial(function, **keywords)


def record(function: partial[Any]) -> dict[str, Any]:
    """What the results keep of a function: its name and its plain parameters."""
    plain = {k: v for k, v in function.keywords.items() if isinstance(v, int | float | str)}
    return {"function": name(function), **plain}


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        # Annotations may name types that only a type checker imports.
        return inspect.signature(function, annotation_format=Format.STRING)
    except ValueError, TypeError:  # Compiled functions may have none.
        return inspect.signature(lambda *arguments, **keywords: None)
