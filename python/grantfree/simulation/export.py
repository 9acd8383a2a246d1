"""Rows of results as CSV and MAT files."""

import io
import re
from pathlib import Path
from typing import Any

from .. import files

Rows = list[dict[str, Any]]


def check_target(path: files.File, overwrite: bool) -> str:
    """The suffix of a file that results may be written to."""
    kind = files.suffix(path, [".json", *WRITERS])
    if not overwrite and Path(path).exists():
        raise FileExistsError(f"{path} exists; to replace it, pass --force or overwrite=True")
    return kind


def _csv(path: files.File, rows: Rows) -> None:
    import csv

    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in [rows[0], *(r.values() for r in rows)])
    with files.replacing(path) as stream:
        stream.write(text.getvalue().encode())


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; the apostrophe keeps it text."""
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell


def _mat(path: files.File, rows: Rows) -> None:
    """A column vector per field, so that `struct2table(load(path))` is the table."""
    columns = {}
    for name in rows[0]:
        variable = re.sub(r"\W", "_", name, flags=re.ASCII).lstrip("_")
        columns[variable] = [row[name] for row in rows]
    files.write(path, columns)


WRITERS = {".csv": _csv, ".mat": _mat}
