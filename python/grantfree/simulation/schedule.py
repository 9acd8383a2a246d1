"""Cuts the slots of a point into batches, in a way that no worker and no clock has a say in."""

from bisect import bisect_left

from ..model import Model

_BLOCK_WORK = 2**27  # Some milliseconds of AMP, which hide the cost of Python's calls.
_LARGEST_BLOCK = 128
_OVERRUN = 0.2  # Against the clock, a batch has at most this share of the slots before it.


def block_size(model: Model) -> int:
    # The terms added to the sizes stand for the fixed costs of small problems.
    work = (model.devices * model.columns + 32) * (model.pilot_length + 32) * (model.antennas + 2)
    return min(max(_BLOCK_WORK // work, 1), _LARGEST_BLOCK)


class Schedule:
    """A block of slots is drawn at once, and a batch is scored at once.

    They are the same, except that a `timed` run begins with smaller batches, since one block may
    take a slow receiver far longer than the time allowed.
    """

    def __init__(self, slots: int, block_size: int, timed: bool) -> None:
        self.block_size, self._slots = block_size, slots
        self._early = [0]  # Where the smaller batches start, and where the last of them ends.
        while timed and ((start := self._early[-1]) * _OVERRUN < block_size or start % block_size):
            self._early.append(
                start + min(int(start * _OVERRUN) or 1, block_size - start % block_size)
            )

    def batch(self, index: int) -> range:
        return range(self._start(index), min(self._start(index + 1), self._slots))

    def batches_for(self, slots: int) -> int:
        """How many batches it takes to cover so many slots."""
        late = max(slots - self._early[-1], 0)
        return bisect_left(self._early, slots - late) + -(-late // self.block_size)

    def block_of(self, slot: int) -> tuple[int, range]:
        index = slot // self.block_size
        return index, range(
            index * self.block_size, min((index + 1) * self.block_size, self._slots)
        )

    def _start(self, index: int) -> int:
        early = min(index, len(self._early) - 1)
        return self._early[early] + (index - early) * self.block_size
