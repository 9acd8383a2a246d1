"""File names as users give them, and files that are replaced whole or not at all."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

type File = str | os.PathLike[str]

# Only HDF5 has slashes in its names. Anywhere else they show that the colon is in a folder's name.
_HDF5_REFERENCE = re.compile(r"(.*\.(?:h5|hdf5)):([^\\]*)", re.IGNORECASE)
# A number such as 1.e3 has no suffix.
_REFERENCE = re.compile(r"(.*\.(?!e-?\d)[a-z][a-z\d-]+):([^/\\]*)", re.IGNORECASE)


def split(reference: File) -> tuple[Path, str]:
    """`FILE:NAME` as its two parts; other colons, such as a drive's, belong to the file."""
    text = os.fspath(reference)
    match = _HDF5_REFERENCE.fullmatch(text) or _REFERENCE.fullmatch(text)
    file, name = match.groups() if match and not os.path.isfile(text) else (text, "")
    return Path(file).expanduser(), name


def suffix(path: File, known: Collection[str]) -> str:
    kind = Path(path).suffix.lower()
    if kind not in known:
        *others, last = known
        listed = f"{', '.join(others)} or {last}" if others else last
        raise ValueError(f"{Path(path).name!r} does not end in {listed}")
    return kind


def open_input(path: Path) -> IO[bytes]:
    """Opens a file to read, or says what backslashes have done to its name."""
    try:
        return open(path, "rb")
    except OSError as error:
        text = str(path)
        if re.search(r"[\a\b\t\n\v\f\r]", text):
            advice = "a backslash in the name was read as an escape; write / between folders"
            raise OSError(error.errno, f"{error.strerror}; {advice}", repr(text)[1:-1]) from error
        if "\\" in text and os.sep == "/":
            advice = "on this system, write / between folders and not a backslash"
            raise OSError(error.errno, f"{error.strerror}; {advice}", text) from error
        raise


@contextmanager
def replacing(path: File) -> Iterator[IO[bytes]]:
    """A stream that takes the place of `path` only once all of it is on the disk."""
    target = Path(path).resolve()
    temporary = target.with_name(f".grantfree-{os.urandom(6).hex()}.part")
    try:
        with naming(path):
            with open(temporary, "x+b") as stream:
                if target.exists():
                    temporary.chmod(target.stat().st_mode)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def naming(path: File) -> Iterator[None]:
    """Reports a failure of a temporary file as one of `path`, which is what the user knows."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
