"""Activity detection, channel estimation and their theory for massive random access."""

from . import covariance, pilots
from ._core import __version__
from ._core.receiver import instruction_set, instruction_sets
from .detection import Detection
from .draws import Slot, draw
from .model import Group, Model
from .receiver import Receiver

__all__ = [
    "Detection",
    "Group",
    "Model",
    "Receiver",
    "Slot",
    "__version__",
    "covariance",
    "draw",
    "instruction_set",
    "instruction_sets",
    "pilots",
]
