"""What the channel does to a pilot, in physical units: multipath, offsets and bits."""

from .basis import Basis
from .ofdm import Ofdm
from .prach import Prach
from .sent import Sent
from .signature import Bits, Offset, Signature
from .single_carrier import SingleCarrier
from .transmissions import Transmissions

__all__ = [
    "Basis",
    "Bits",
    "Ofdm",
    "Offset",
    "Prach",
    "Sent",
    "Signature",
    "SingleCarrier",
    "Transmissions",
]
