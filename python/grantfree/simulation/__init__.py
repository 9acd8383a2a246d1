"""Monte Carlo simulation beside the prediction, at one point or over a grid of parameters."""

from .estimates import Estimate
from .point import Performance, Scores
from .results import Result, Sweep, load_results
from .roc import Roc
from .running import Unfinished, simulate, sweep

__all__ = [
    "Estimate",
    "Performance",
    "Result",
    "Roc",
    "Scores",
    "Sweep",
    "Unfinished",
    "load_results",
    "simulate",
    "sweep",
]
