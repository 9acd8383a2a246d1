"""Models from physical units, from channel samples and from scenario files."""

from .cells import GroupedChannels, correlated_cell, from_channels, isotropic_cell, network
from .layouts import Layout, layout
from .link import Link
from .scenario import Scenario, load, read

__all__ = [
    "GroupedChannels",
    "Layout",
    "Link",
    "Scenario",
    "correlated_cell",
    "from_channels",
    "isotropic_cell",
    "layout",
    "load",
    "network",
    "read",
]
