"""Activity detection, channel estimation and their theory for massive random access."""

from . import covariance, pilots, theory
from ._core import __version__
from ._core.receiver import instruction_set, instruction_sets
from .detection import Detection
from .draws import Slot, draw
from .model import Group, Model
from .receiver import Receiver
from .theory import (
    GeneralizedChiSquare,
    Prediction,
    dimension,
    fixed_points,
    free_entropy,
    phase_diagram,
    predict,
    state_evolution,
    transitions,
)

__all__ = [
    "Detection",
    "GeneralizedChiSquare",
    "Group",
    "Model",
    "Prediction",
    "Receiver",
    "Slot",
    "__version__",
    "covariance",
    "dimension",
    "draw",
    "fixed_points",
    "free_entropy",
    "instruction_set",
    "instruction_sets",
    "phase_diagram",
    "pilots",
    "predict",
    "state_evolution",
    "theory",
    "transitions",
]
