"""Arrays that lie in a file element after element: .npy, .npz, and raw and SigMF captures."""

import json
import math
import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments
from .contents import TEXT, Fields, Node, Other, Stored, Unopened
from .paths import open_input

# The suffixes that GNU Radio, UHD, SoapySDR and rtl_sdr users give to little-endian samples.
RAW_TYPES = {
    **dict.fromkeys([".cf32", ".fc32", ".cfile"], "cf32_le"),
    **dict.fromkeys([".cf64", ".fc64"], "cf64_le"),
    **dict.fromkeys([".ci16", ".cs16", ".sc16"], "ci16_le"),
    **dict.fromkeys([".ci8", ".cs8", ".sc8"], "ci8"),
    ".cu8": "cu8",
    **dict.fromkeys([".bin", ".dat", ".raw", ".iq"], ""),  # These do not tell the type.
}
MAX_METADATA_BYTES = 100_000_000

_SAMPLE_TYPE = re.compile(r"([cr])(?:([fiu])(16|32|64)_([lb])e|([iu])8(?:_[lb]e)?)")
_BLOCK_BYTES = 2**18  # A zip member copies what it reads, so that is done in the cache.


def npy(stream: IO[bytes], size: int | None = None) -> Node:
    """Checks the header first, as NumPy would allocate whatever it claims."""
    size = os.fstat(stream.fileno()).st_size if size is None else size
    formats = np.lib.format
    first_version = formats.read_magic(stream) == (1, 0)
    header = formats.read_array_header_1_0 if first_version else formats.read_array_header_2_0
    shape, columns_first, dtype = header(stream)
    if dtype.kind in "SU":
        return TEXT
    if dtype.kind not in "biufc":
        return Other(f"an array that holds {dtype}", may_be_data=True)
    start = stream.tell()

    def load() -> Stored:
        if (missing := math.prod(shape) * dtype.itemsize + start - size) > 0:
            _arguments.check_elements("the array", *shape)
            raise ValueError(f"cut short: an array of shape {shape} needs {missing} more bytes")
        if not columns_first:
            return Stored(shape, partial(_rows, stream, start, dtype, shape))
        return Stored(shape, lambda rows: _rows(stream, start, dtype, shape[::-1], rows).T, -1)

    return Unopened(load)


def npz(stream: IO[bytes]) -> Fields:
    import zipfile

    archive = zipfile.ZipFile(stream)

    def member(info: zipfile.ZipInfo) -> Node:
        return npy(archive.open(info), info.file_size)

    infos = [info for info in archive.infolist() if info.filename.endswith(".npy")]
    return Fields({info.filename.removesuffix(".npy"): partial(member, info) for info in infos})


def raw(stream: IO[bytes], sample_type: str) -> Stored:
    if not sample_type:
        raise ValueError(
            "a raw capture does not say what its samples are; name their type as in SigMF, "
            "such as FILE:cf32_le for pairs of float32 or FILE:ci16_le for pairs of int16"
        )
    return _capture(stream, sample_type, 1, 0, stream.seek(0, os.SEEK_END))


def sigmf(path: Path, opened: ExitStack) -> Stored:
    """A recording, given either of its two files."""
    return _recording(
        path.stem, lambda name: opened.enter_context(open_input(path.with_name(name)))
    )


def sigmf_archive(stream: IO[bytes]) -> Stored:
    import tarfile

    archive = tarfile.TarFile(fileobj=stream)
    found = [PurePosixPath(member.name) for member in archive if member.isfile()]
    found = [path for path in found if path.suffix == ".sigmf-meta"]
    if len(found) != 1:
        raise ValueError(f"it holds {len(found)} recordings; unpack it and name one")
    members = {PurePosixPath(member.name): member for member in archive}
    return _recording(
        found[0].stem, lambda name: archive.extractfile(members[found[0].with_name(name)])
    )


def _recording(stem: str, open_file: Callable[[str], Any]) -> Stored:
    text = open_file(f"{stem}.sigmf-meta").read(MAX_METADATA_BYTES + 1)
    _arguments.count("the size of the metadata", len(text), MAX_METADATA_BYTES, least=0)
    try:
        metadata = json.loads(text)
        about, segments = metadata["global"], metadata.get("captures") or [{}]
        sample_type = about["core:datatype"]
    except json.JSONDecodeError as error:
        raise ValueError(f"the metadata is not valid JSON: {error}") from error
    except KeyError as error:
        raise ValueError(f"the metadata has no {error}, which SigMF requires") from error
    start, *later = (segment.get("core:header_bytes", 0) for segment in segments)
    if any(later):
        raise ValueError("it has headers between its samples; expected at most one, at the start")
    channels = _arguments.count("core:num_channels", about.get("core:num_channels", 1))
    stream = open_file(about.get("core:dataset", f"{stem}.sigmf-data"))
    end = stream.seek(0, os.SEEK_END) - about.get("core:trailing_bytes", 0)
    return _capture(stream, sample_type, channels, start, end)


def _capture(stream: IO[bytes], sample_type: str, channels: int, start: int, end: int) -> Stored:
    """(samples,), or (samples, channels) if there are several."""
    if not (match := _SAMPLE_TYPE.fullmatch(sample_type.lower())):
        raise ValueError(
            f"the type of the samples is {sample_type!r}; expected one of SigMF's, "
            "such as cf32_le, cf64_le, ci16_le, ci16_be, ci8 or rf32_le"
        )
    field, kind, bits, order, byte_kind = match.groups()
    dtype = np.dtype(f"{'>' if order == 'b' else '<'}{kind or byte_kind}{int(bits or 8) // 8}")
    parts = 2 if field == "c" else 1
    samples, rest = divmod(end - start, channels * parts * dtype.itemsize)
    if rest or samples < 1:
        raise ValueError(
            f"{end - start} bytes are not a whole number of samples of type {sample_type} on "
            f"{channels} channel{'s' * (channels > 1)}; it is cut short, or of another type"
        )
    shape = (samples, channels) if channels > 1 else (samples,)

    def part(rows: slice) -> NDArray[Any]:
        values = _rows(stream, start, dtype, (*shape, parts), rows)
        values = values.astype(np.result_type(dtype, np.float32), copy=False)
        if dtype.kind == "u":  # Unsigned samples have their zero in the middle of the range.
            values -= 2 ** (8 * dtype.itemsize - 1)
        if field == "c":
            values = values.view(np.result_type(values, np.complex64))
        return values[..., 0]

    return Stored(shape, part, capture=True)


def _rows(
    stream: IO[bytes], start: int, dtype: np.dtype[Any], shape: tuple[int, ...], rows: slice
) -> NDArray[Any]:
    """A range of the first axis of an array that is stored row by row from byte `start`."""
    chosen = range(shape[0] if shape else 1)[rows]
    array = np.empty((len(chosen), *shape[1:]) if shape else (), dtype)
    stream.seek(start + chosen.start * math.prod(shape[1:]) * dtype.itemsize)
    buffer = array.reshape(-1).view(np.uint8)
    for offset in range(0, len(buffer), _BLOCK_BYTES):
        block = buffer[offset : offset + _BLOCK_BYTES]
        if stream.readinto(block) < len(block):  # type: ignore[attr-defined]
            raise EOFError("the data end early")
    return array
