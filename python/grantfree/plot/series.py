"""What tells the curves of a comparison apart, and the legend that explains it."""

from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.axes import Axes

from ..simulation import Result
from ..simulation.printing import label
from . import style

_SYMBOLS = {"pilot_length": "T", "antennas": "M", "devices": "N"}


class Key:
    """A receiver has a colour and a marker, and a variant has a dash and a filling.

    The variants are what else differs between curves, such as a second swept parameter. The legend
    lists the receivers and the variants, and not every pair.
    """

    def __init__(
        self, points: Sequence[Result], receivers: str | Iterable[str] | None, variants: list[str]
    ) -> None:
        self._points, self._variants = points, variants
        # A receiver's place among all gives its colour, which is then the same in every plot.
        self._everyone = list(dict.fromkeys(name for point in points for name in point.receivers))
        asked = [receivers] if isinstance(receivers, str) else receivers
        self.receivers = self._everyone if asked is None else list(map(self._named, asked))
        if not self.receivers:
            raise ValueError(f"receivers is empty; expected some of {', '.join(self._everyone)}")
        self._drawn: dict[str, None] = {}

    def colour(self, receiver: str) -> str:
        return style.colour(self._everyone.index(receiver))

    def look(self, receiver: str, variant: int) -> dict[str, Any]:
        """The keywords for a curve, whose receiver then appears in the legend."""
        self._drawn[receiver] = None
        marker = variant if len(self.receivers) == 1 else self._everyone.index(receiver)
        # Earlier receivers lie underneath and are bolder, so that equal results hide no curve.
        above = len(self.receivers) - 1 - self.receivers.index(receiver)
        depth = above / max(len(self.receivers) - 1, 2)
        return style.curve(self.colour(receiver), marker, variant, depth)

    def explain(self, ax: Axes, markers: bool = True) -> Axes:
        bare: dict[str, Any] = {} if markers else {"marker": "none"}
        handles = []
        for receiver in list(self._drawn):
            look = self.look(receiver, 0) | bare
            handles += ax.plot([], [], label=receiver + "*" * self._unconverged(receiver), **look)
        for index, variant in enumerate(self._variants if len(self._variants) > 1 else []):
            look = style.curve("0.25", index if len(self.receivers) == 1 else 0, index) | bare
            handles += ax.plot([], [], label=variant, **look)
        others = [line for line in ax.get_legend_handles_labels()[0] if line not in handles]
        if any(map(self._unconverged, self._drawn)):
            others += ax.plot([], [], " ", label="* not always converged")
        return style.legend_below(ax, [*handles, *others])

    def _named(self, receiver: str) -> str:
        point = next((p for p in self._points if receiver in p.receivers), self._points[0])
        return point.receivers[point.index(receiver)]

    def _unconverged(self, receiver: str) -> bool:
        points = (point for point in self._points if receiver in point.receivers)
        return any(point.tally.counter("unconverged")[point.index(receiver)] for point in points)


def variant(parameters: dict[str, Any]) -> str:
    """A short label for the values of some parameters."""
    return ", ".join(f"{_SYMBOLS.get(name, name)} = {label(x)}" for name, x in parameters.items())


def draw_theory(ax: Axes, x: Any, y: Any, colour: str, variant: int, name: str) -> None:
    """All curves of one `name` share an entry in the legend."""
    listed = name in ax.get_legend_handles_labels()[1]
    ax.plot(x, y, label="_" * listed + name, **style.theory(colour, variant))


def draw_limit(ax: Axes, x: Any, y: Any) -> None:
    """A thin line, which lies inside the finite cell's broad one wherever they agree."""
    name = "AMP, large system"
    listed = name in ax.get_legend_handles_labels()[1]
    ax.plot(x, y, "k-", linewidth=0.7, zorder=1.7, label="_" * listed + name)
