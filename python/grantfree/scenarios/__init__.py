"""Models from physical units, from channel samples and from scenario files."""

from .cells import GroupedChannels, correlated_cell, from_channels, isotropic_cell
from .link import Link
from .scenario import Scenario, load, read

__all__ = [
    "GroupedChannels",
    "Link",
    "Scenario",
    "correlated_cell",
    "from_channels",
    "isotropic_cell",
    "load",
    "read",
]
