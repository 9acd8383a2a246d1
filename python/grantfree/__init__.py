"""Activity detection, channel estimation and their theory for massive random access.

The most used names of `grantfree.theory` and `grantfree.simulation`, such as `predict`,
`dimension`, `simulate` and `sweep`, are also available here.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from . import covariance, files, pilots, scenarios, signatures, theory
from ._core import __version__
from ._core.receiver import instruction_set, instruction_sets
from .detection import Detection
from .draws import Slot, draw
from .model import Group, Model
from .receiver import Receiver
from .simulation import load_results, simulate, sweep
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
    "files",
    "fixed_points",
    "free_entropy",
    "instruction_set",
    "instruction_sets",
    "load_results",
    "phase_diagram",
    "pilots",
    "predict",
    "scenarios",
    "signatures",
    "simulate",
    "state_evolution",
    "sweep",
    "theory",
    "transitions",
]

if TYPE_CHECKING:
    from . import plot as plot
else:

    def __getattr__(name):
        if name == "plot":  # On first use, as matplotlib is optional and slow to import.
            return import_module(".plot", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
