"""HDF5 files, plain or with the attributes by which MATLAB's v7.3 marks its classes."""

from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments
from .classes import densified, is_numeric, unread
from .contents import EMPTY, TEXT, Cells, Fields, Node, Other, Stored, Unopened

# HDF5 has no common complex type. h5py reads its own pairs, named r and i, by itself.
_PAIRS = [("real", "imag"), ("re", "im"), ("r", "i"), ("i", "q")]


def hdf5(stream: IO[bytes], matlab: bool = False) -> Fields:
    import h5py

    return _fields(h5py.File(stream, "r"), matlab)


def _node(item: Any, matlab: bool) -> Node:
    """`matlab` tells whether the item is known to be MATLAB's even if it has no class."""
    import h5py

    if not isinstance(item, h5py.Group | h5py.Dataset):
        return Other("a broken link or a type")
    if "OCTAVE_NEW_FORMAT" in item.attrs:
        raise ValueError("it is in Octave's own layout; save it with -v7, as in: save -v7 run.mat")
    kind = np.asarray(item.attrs.get("MATLAB_class", ""), "S").item().decode()
    if "MATLAB_empty" in item.attrs:
        return EMPTY
    if kind not in ("", "struct", "cell") and not is_numeric(kind):
        return unread(kind)
    if "MATLAB_sparse" in item.attrs:
        return Unopened(partial(_sparse, item))
    if isinstance(item, h5py.Group):
        return _struct(item) if kind == "struct" else _fields(item, matlab)
    if not item.size:
        return EMPTY
    if h5py.check_string_dtype(item.dtype):
        return TEXT
    if kind == "cell":
        return Cells(_references(item), lambda reference: _node(item.file[reference], matlab=True))
    if item.dtype.kind not in "biufc" and not _pair(item.dtype):
        return Other(f"an array that holds {item.dtype}", may_be_data=True)
    if not (kind or matlab):
        return Stored(item.shape, lambda rows: _numbers(item, rows))
    # MATLAB stores columns first, so HDF5 sees reversed axes.
    if kind == "logical":
        return Stored(item.shape[::-1], lambda rows: _numbers(item, rows).T != 0, axis=-1)
    return Stored(item.shape[::-1], lambda rows: _numbers(item, rows).T, axis=-1)


def _fields(group: Any, matlab: bool) -> Fields:
    def member(key: str) -> Node:
        return _node(group.get(key), matlab)

    keys = [key for key in group if key not in ("#refs#", "#subsystem#")]  # MATLAB's own.
    return Fields({key: partial(member, key) for key in keys})


def _struct(group: Any) -> Node:
    """Each field of a struct array is an array of references, with no class of its own."""
    keys = list(group)
    if not (keys and _is_bare_references(group[keys[0]])):
        return _fields(group, matlab=True)
    references = {key: _references(group[key]) for key in keys}

    def field(key: str, index: int) -> Node:
        return _node(group.file[references[key].flat[index]], matlab=True)

    indices = np.arange(group[keys[0]].size).reshape(references[keys[0]].shape)
    return Cells(indices, lambda index: Fields({key: partial(field, key, index) for key in keys}))


def _is_bare_references(item: Any) -> bool:
    return getattr(item, "dtype", None) == np.dtype(object) and "MATLAB_class" not in item.attrs


def _references(dataset: Any) -> NDArray[Any]:
    _arguments.check_elements("the cell array", *dataset.shape[::-1])
    return np.asarray(dataset[()]).T


def _pair(dtype: np.dtype[Any]) -> list[str]:
    """The fields of the real and the imaginary part, if that is all that a record holds."""
    fields = {name.lower(): name for name in dtype.names or () if dtype[name].kind in "iuf"}
    pairs = (pair for pair in _PAIRS if len(dtype.names or ()) == 2 and set(pair) == set(fields))
    return [fields[name] for name in next(pairs, ())]


def _numbers(dataset: Any, rows: slice) -> NDArray[Any]:
    where = rows if dataset.shape else ()
    if not (pair := _pair(dataset.dtype)):
        return np.asarray(dataset[where])
    # HDF5 converts the pairs by name as it reads.
    part = np.result_type(dataset.dtype[0], np.float32)
    values = np.asarray(dataset.astype([(name, part) for name in pair])[where])
    return values.view(np.result_type(part, np.complex64))


def _sparse(group: Any) -> Stored:
    """Compressed columns. A matrix of zeros has neither `data` nor `ir`."""
    from scipy.sparse import csc_array

    shape = int(group.attrs["MATLAB_sparse"]), len(group["jc"]) - 1
    _arguments.check_elements("the sparse matrix", *shape)
    if "data" not in group:
        return Stored.of(np.zeros(shape))
    data, rows, starts = (_numbers(group[key], slice(None)) for key in ("data", "ir", "jc"))
    return densified(csc_array((data, rows.astype(np.int64), starts.astype(np.int64)), shape))
