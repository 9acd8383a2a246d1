"""From `FILE:NAME` to an array: which reader opens the file, and which variable is meant."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray

from .. import _arguments, _axes
from . import binary, contents, hdf5, matlab, table
from .contents import Fields, Node, Stored
from .paths import File, open_input, split, suffix

_READERS: dict[str, Callable[[IO[bytes]], Fields]] = {
    ".npy": lambda stream: _single(binary.npy(stream)),
    ".npz": binary.npz,
    ".mat": matlab.mat,
    **dict.fromkeys([".h5", ".hdf5"], hdf5.hdf5),
    **dict.fromkeys([".csv", ".tsv", ".txt"], table.table),
    ".sigmf": lambda stream: _single(binary.sigmf_archive(stream)),
}
_SUFFIXES = [*_READERS, ".sigmf-meta", ".sigmf-data", *binary.RAW_TYPES]
_SYMBOLS = {"pilots": "F", "received": "Y", "channels": "H"}
_MOST_LISTED = 60


def read(reference: File, role: str = "", axes: _axes.Axes | None = None) -> NDArray[Any]:
    """The array in `FILE` or `FILE:NAME`, shaped as NumPy or MATLAB shows it.

    `NAME` may lead into structs, groups and cells, as in `run.mat:setup.F` or `run.mat:R{2}`.
    Without it, the file must hold one numeric array, or one named after its `role`: pilots or F,
    received or Y, channels or H. A cell array or a struct array gives its elements along a
    new first axis.

    `axes` names the axes as they are in the file, such as "antennas, devices, snapshots". The
    result then has the order in which the library takes that `role`.
    """
    with opened(reference, role) as stored:
        with _arguments.about(split(reference)[0]):
            _arguments.check_elements("the array", *stored.shape)
        array = stored.whole()
    return array if axes is None else _axes.arrange(role, array, axes)


def names(path: File) -> list[str]:
    """The names of the numeric arrays in a file."""
    with ExitStack() as streams, _reporting(Path(path)):
        return list(contents.candidates(_contents(Path(path), "", streams)))


@contextmanager
def opened(reference: File, role: str = "") -> Iterator[Stored]:
    """The array that `read` would give, to be read in parts while the file is open."""
    path, name = split(reference)
    with ExitStack() as streams:
        with _reporting(path):
            root = _contents(path, name, streams)
            is_raw = path.suffix.lower() in binary.RAW_TYPES  # Its NAME is the type of its samples.
            stored = _chosen(root, "" if is_raw else name, role)

        def part(rows: slice) -> NDArray[Any]:
            with _reporting(path):
                return stored.part(rows)

        yield replace(stored, part=part)


def _contents(path: Path, name: str, streams: ExitStack) -> Fields:
    kind = suffix(path, _SUFFIXES)
    stream = streams.enter_context(open_input(path))
    if kind in binary.RAW_TYPES:
        return _single(binary.raw(stream, name or binary.RAW_TYPES[kind]))
    return _READERS[kind](stream) if kind in _READERS else _single(binary.sigmf(path, streams))


def _single(node: Node) -> Fields:
    return Fields({"array": lambda: node}, together=lambda: node)


def _chosen(root: Fields, name: str, role: str) -> Stored:
    """A variable named after the role is meant whatever it holds; no other stands in for it."""
    usual = [key for key in root.members if key in (role, _SYMBOLS.get(role))]
    usual = usual or [key for key in root.members if key.lower() == role]
    if not (name or usual) and root.together:
        return contents.stored(root.together(), "the content")
    matches = [name] if name else usual or list(islice(contents.candidates(root), 2))
    if len(matches) == 1 and (node := contents.find(root, matches[0])):
        return contents.stored(node, matches[0])
    held = list(islice(contents.candidates(root), _MOST_LISTED + 1))
    listed = ", ".join(held[:_MOST_LISTED]) + ", ..." * (len(held) > _MOST_LISTED) or "none"
    problem = f"no numeric array is named {name!r}" if name else "name an array as FILE:NAME"
    raise ValueError(f"{problem}; the numeric arrays it holds are: {listed}")


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each library has a dozen ways to fail on a damaged file.
        if isinstance(error, MemoryError) or getattr(error, "filename", None):
            raise
        cause = error if type(error) is ValueError else f"cut short or damaged ({error})"
        raise ValueError(f"{path}: {cause}") from error
