"""MATLAB's classes, which mean the same in every version of its files."""

import re
from typing import Any

from .. import _arguments
from .contents import TEXT, Other, Stored


def is_numeric(kind: str) -> bool:
    return bool(re.fullmatch(r"double|single|logical|u?int\d+", kind))


def unread(kind: str) -> Other:
    """A variable of a class that is not read. A table or a gpuArray may well be the data."""
    if kind in ("char", "string"):
        return TEXT
    if kind in ("function", "function_handle", "datetime", "duration", "missing"):
        return Other(f"a MATLAB {kind}")
    return Other(f"a MATLAB {kind}, which must be converted before it is saved", may_be_data=True)


def densified(matrix: Any) -> Stored:
    _arguments.check_elements("the sparse matrix", *matrix.shape)
    matrix = matrix.tocsc()
    matrix.check_format()  # SciPy would follow a damaged index out of the array.
    return Stored.of(matrix.toarray())
