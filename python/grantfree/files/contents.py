"""What a file holds, as a tree that is read only as far as it is needed."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments


@dataclass(frozen=True)
class Stored:
    """A numeric array. `part` reads a range of `axis`, the slowest axis in the file."""

    shape: tuple[int, ...]
    part: Callable[[slice], NDArray[Any]]
    axis: int = 0
    capture: bool = False  # Samples in the order of time, with nothing to mark the blocks.

    @classmethod
    def of(cls, array: NDArray[Any]) -> Stored:
        return cls(array.shape, lambda part: array[part] if array.ndim else array)

    def whole(self) -> NDArray[Any]:
        _arguments.check_elements("the array", *self.shape)
        return self.part(slice(None))


@dataclass(frozen=True)
class Other:
    """Something that is not read. If it `may_be_data`, no array is preferred to it unasked."""

    description: str
    may_be_data: bool = False


@dataclass(frozen=True)
class Fields:
    """A file, a struct or a table. `together` is the array that all its fields make, if any."""

    members: Mapping[str, Callable[[], Node]]
    together: Callable[[], Node] | None = None


@dataclass(frozen=True)
class Cells:
    """A cell array or a struct array, in which `open` turns an element of `items` into a node."""

    items: NDArray[Any]
    open: Callable[[Any], Node]


@dataclass(frozen=True)
class Unopened:
    """A numeric array that a format cannot describe without reading all of it."""

    load: Callable[[], Stored]


type Node = Stored | Unopened | Other | Fields | Cells

TEXT, EMPTY = Other("text"), Other("empty")
_INDEX = re.compile(r"[{(](\d+)[})]")


def find(node: Node, name: str) -> Node | None:
    """Follows a name such as `setup.F`, `data/Y`, `R{2}` or `runs(2).Y`."""
    if not name:
        return node
    if isinstance(node, Fields):
        for key in sorted(node.members, key=len, reverse=True):  # A key may itself hold dots.
            for start in (key, f".{key}", f"/{key}"):
                if name.startswith(start) and name[len(start) :][:1] in "./{(":
                    return find(node.members[key](), name[len(start) :])
    if not isinstance(node, Cells):
        return None
    if index := _INDEX.match(name):
        items = node.items.ravel(order="F")
        if not 1 <= int(index[1]) <= len(items):
            raise ValueError(f"the index is {index[1]}; expected 1 to {len(items)}, as in MATLAB")
        return find(node.open(items[int(index[1]) - 1]), name[index.end() :])
    if all(find(node.open(item), name) is None for item in node.items.flat):
        return None
    return Cells(node.items, lambda item: find(node.open(item), name) or EMPTY)


def candidates(node: Node, name: str = "") -> Iterator[str]:
    """The names of all that may be numeric data."""
    if isinstance(node, Fields):
        for key, member in node.members.items():
            yield from candidates(member(), f"{name}.{key}" if name else key)
    elif isinstance(node, Cells):
        found = (list(candidates(node.open(item), name)) for item in node.items.flat)
        yield from next(filter(None, found), [])
    elif not isinstance(node, Other) or node.may_be_data:
        yield name


def stored(node: Node, name: str) -> Stored:
    """The numeric array that a node stands for, or the reason why there is none."""
    if isinstance(node, Stored):
        return node
    if isinstance(node, Unopened):
        return node.load()
    if isinstance(node, Cells):
        return _stacked(node, name)
    if isinstance(node, Other):
        raise ValueError(f"{name} is {node.description}; expected numbers")
    fields = ", ".join(f"{name}.{key}" for key in node.members)
    raise ValueError(f"{name} has fields; name one of them: {fields:.500}")


def _stacked(cells: Cells, name: str) -> Stored:
    """The axes of the cells that are longer than 1, followed by those of one cell."""
    if not cells.items.size:
        return stored(EMPTY, name)
    items = cells.items.squeeze()
    numbers = np.arange(1, items.size + 1).reshape(items.shape, order="F")
    node = cells.open(items.flat[0])
    first = stored(node, name if isinstance(node, Fields) else f"element 1 of {name}")

    def element(number: Any, item: Any) -> NDArray[Any]:
        array = stored(cells.open(item), f"element {number} of {name}")
        if array.shape != first.shape:
            raise ValueError(
                f"element {number} of {name} has shape {array.shape} and the first {first.shape}; "
                "expected one shape, or an index such as NAME{1} to pick one element"
            )
        return array.whole()

    def part(rows: slice) -> NDArray[Any]:
        elements = list(map(element, numbers[rows].flat, items[rows].flat, strict=True))
        return np.reshape(elements, items[rows].shape + first.shape)

    return Stored(items.shape + first.shape, part) if items.ndim else first
