"""Plots of theory and simulation. Each draws on `ax`, or on a new figure, and returns the axes."""

from .maps import network
from .receiver import llr, state_evolution
from .sweeps import errors, mse
from .theory import free_entropy, phase_diagram, spectra
from .tradeoff import roc

__all__ = [
    "errors",
    "free_entropy",
    "llr",
    "mse",
    "network",
    "phase_diagram",
    "roc",
    "spectra",
    "state_evolution",
]
