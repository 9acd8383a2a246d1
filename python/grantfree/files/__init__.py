"""Arrays in NumPy, MATLAB, HDF5, CSV and capture files. Nothing is ever unpickled."""

from .paths import File, replacing, split, suffix
from .reading import names, read
from .writing import write

__all__ = ["File", "names", "read", "replacing", "split", "suffix", "write"]
