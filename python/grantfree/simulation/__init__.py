"""Monte Carlo simulation beside the prediction, at one point or over a grid of parameters."""

from .estimates import Estimate
from .point import Performance, Scores
from .results import Result, Sweep, load_results
from .running import Unfinished, simulate, sweep

__all__ = [
    "Estimate",
    "Performance",
    "Result",
    "Scores",
    "Sweep",
    "Unfinished",
    "load_results",
    "simulate",
    "sweep",
]
