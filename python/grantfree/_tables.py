"""Tables for people: aligned text in a terminal, HTML in a notebook."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def without_empty(self, blank: str) -> Table:
        """Leaves out the columns that hold nothing but `blank`."""
        kept = [any(row[k] != blank for row in self.rows) for k in range(len(self.header))]
        header, *rows = (list(compress(row, kept)) for row in (self.header, *self.rows))
        return self._replace(header=header, rows=rows) if rows else self

    def text(self) -> str:
        rows = [[_printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        return "\n".join([self.title, *lines, *map(_printable, self.notes)])

    def html(self) -> str:
        from html import escape

        def line(tag: str, cells: Sequence[str]) -> str:
            return "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)

        rows = [line("th", self.header), *(line("td", row) for row in self.rows)]
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"{line('p', [self.title])}<table>{body}</table>{line('p', self.notes)}"


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)
