"""The theory: predictions, phase transitions and dimensioning."""

from .chi_square import GeneralizedChiSquare
from .dimensioning import Dimensioning, dimension
from .evolution import (
    DecoupledChannel,
    Trajectory,
    covers,
    decoupled_channel,
    fixed_points,
    free_entropy,
    predict,
    state_evolution,
)
from .phases import PhaseDiagram, Transition, phase_diagram, transitions
from .prediction import GroupPrediction, Prediction, Roc

__all__ = [
    "DecoupledChannel",
    "Dimensioning",
    "GeneralizedChiSquare",
    "GroupPrediction",
    "PhaseDiagram",
    "Prediction",
    "Roc",
    "Trajectory",
    "Transition",
    "covers",
    "decoupled_channel",
    "dimension",
    "fixed_points",
    "free_entropy",
    "phase_diagram",
    "predict",
    "state_evolution",
    "transitions",
]
