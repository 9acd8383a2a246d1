"""Activity detection, channel estimation and their theory for massive random access."""

from ._core import __version__
from .model import Group, Model

__all__ = [
    "Group",
    "Model",
    "__version__",
]
