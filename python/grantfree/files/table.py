"""Tables of numbers in text, as spreadsheets, MATLAB, NumPy and pandas write them."""

import csv
import io
import re
from collections import Counter
from functools import partial
from typing import IO

import numpy as np

from .contents import TEXT, Fields, Node, Stored, Unopened

MAX_BYTES = 100_000_000

_DELIMITERS = "\t;,"  # In this order, since a comma beside another delimiter is a decimal comma.
_COMMENT = re.compile(r"#( |$)")  # Unlike a spreadsheet's #N/A.
_STARTS_A_NUMBER = re.compile(r"\(?[-+]?([.,]?\d|nan\b|inf\b)", re.IGNORECASE)
_MISSING = re.compile(r"#?n/?a|#\S+[!?]", re.IGNORECASE)  # Such as NA or #DIV/0!.
_TWO_NUMBERS_OR_ONE = re.compile(r"[-+]?\d+(,\d+(e[-+]?\d+)?)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")

_Rows = dict[int, list[str]]  # The cells of each line that has any, by the line's number.


def table(stream: IO[bytes]) -> Fields:
    """Lines of text may stand above the numbers, and may name the columns."""
    content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"the limit for text is {MAX_BYTES} bytes; save it as .npy or .mat")
    text = content.decode("utf-8-sig", errors="replace").replace("\N{MINUS SIGN}", "-")
    if "\0" in text:
        raise ValueError("it is not text in UTF-8; save it as CSV in UTF-8")
    rows, delimiter = _rows(text)
    first = next((line for line, row in rows.items() if _is_data(row)), None)
    if first is None:
        raise ValueError("it holds no numbers")
    above = [row for line, row in rows.items() if line < first]
    rows = {line: row for line, row in rows.items() if line >= first}
    width = max(map(len, rows.values()))
    if width * len(rows) > MAX_BYTES:  # A full table has fewer cells than bytes.
        raise ValueError(f"its longest line has {width} cells; expected as many in every line")
    headers = [row for row in above if len(row) >= width]
    if delimiter == "," and width == 2 and not headers:
        _check_commas_are_delimiters(rows)
    # Leave out the columns before the table, and the unnamed index that pandas and R add.
    marked = headers or rows.values()
    columns = list(range(min(_indent(row) for row in marked), width))

    def column(index: int) -> Node:
        if not any(_is_data(row[index : index + 1]) for row in rows.values()):
            return TEXT
        return Unopened(partial(_numbers, rows, [index]))

    named = {(row[c], c) for row in headers for c in columns if row[c]}
    counts = Counter(name for name, _ in named)  # A name that repeats picks no column.
    members = {name: partial(column, c) for name, c in sorted(named) if counts[name] == 1}
    return Fields(members, together=lambda: _numbers(rows, columns))


def _rows(text: str) -> tuple[_Rows, str]:
    """The delimiter shows in the last line and those that start with a number, not in a title."""
    lines = [line for line in map(str.lstrip, text.splitlines()) if not _COMMENT.match(line)]
    lines = [line for line in lines if any(map(str.isdigit, line))]
    sample = "\n".join([*filter(_STARTS_A_NUMBER.match, lines), *lines[-1:]])
    sample = re.sub(r'"[^"]*"', "", sample)
    spaced = re.search(r"[\d)ij] +\(?[-+]?\.?\d", sample)
    delimiter = next((mark for mark in _DELIMITERS if mark in sample), " " if spaced else "\t")
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = {}
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not _COMMENT.match(delimiter.join(cells)):
            rows[reader.line_num] = cells
    return rows, delimiter


def _indent(row: list[str]) -> int:
    return next(column for column, cell in enumerate(row) if cell)


def _is_data(row: list[str]) -> bool:
    """pandas heads columns that have no names with 0, 1, 2, and its index with nothing."""
    numbered = all(cell == (str(c - 1) if c else "") for c, cell in enumerate(row))
    return not numbered and any(_STARTS_A_NUMBER.match(c) or _MISSING.fullmatch(c) for c in row)


def _check_commas_are_delimiters(rows: _Rows) -> None:
    if all(_TWO_NUMBERS_OR_ONE.fullmatch(",".join(row)) for row in rows.values()):
        line, row = next((line, row) for line, row in rows.items() if len(row) == 2)
        raise ValueError(
            f"line {line} has {','.join(row)!r}, which could be two numbers or one with a decimal "
            "comma; write decimal points, or put semicolons between columns"
        )


def _numbers(rows: _Rows, columns: list[int]) -> Stored:
    """(rows, columns), or (rows,) for one column."""
    cells = [row[c] if c < len(row) else "" for row in rows.values() for c in columns]
    commas = [cell for cell in cells if "," in cell]
    # 1,234 could be either, but one number such as 0,5 settles it for all.
    decimal = not all(map(_THOUSANDS.fullmatch, commas)) and not any("." in cell for cell in cells)
    values = np.empty(len(cells), complex)
    for index, cell in enumerate(cells):
        try:
            values[index] = _number(cell.replace(",", ".") if decimal else cell)
        except ValueError:
            row, column = divmod(index, len(columns))
            advice = "a number"
            if "," in cell:
                advice += " with a decimal point and no separator of thousands"
            elif len(columns) > 1:
                advice += ", or FILE:NAME to read one column by the name above it"
            raise ValueError(
                f"line {list(rows)[row]}, column {columns[column] + 1} has "
                f"{repr(cell[:40]) if cell else 'nothing'}; expected {advice}"
            ) from None
    array = values.reshape(-1, len(columns)) if len(columns) > 1 else values
    return Stored.of(array if array.imag.any() else array.real.copy())


def _number(cell: str) -> complex:
    """Also 1+2i as MATLAB writes it, and (1+-2j) as NumPy may."""
    if cell.startswith("(") and not cell.endswith("j)"):
        raise ValueError("in a spreadsheet, brackets may stand for a minus sign")
    try:
        return complex(cell)
    except ValueError:
        return complex(re.sub(r"i$", "j", re.sub(r" *([-+]) *", r"\1", cell)).replace("+-", "-"))
