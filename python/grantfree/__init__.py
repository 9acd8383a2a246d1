"""Activity detection, channel estimation and their theory for massive random access."""

from . import covariance, pilots
from ._core import __version__
from .draws import Slot, draw
from .model import Group, Model

__all__ = [
    "Group",
    "Model",
    "Slot",
    "__version__",
    "covariance",
    "draw",
    "pilots",
]
