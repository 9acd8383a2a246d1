"""One point of a simulation: a model, its receivers, and the slots that its seed stands for."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments, pilots
from .._random import generator, whole_seed
from ..draws import Traffic, checked_pilots
from ..scenarios import Scenario
from . import contenders, prediction
from .tally import COUNTERS, METRICS, Scorer, Tally

MAX_TRIALS = 10**12
_DEFAULT_TRIALS = 1000
_DEFAULT_TRIALS_FOR_ERRORS = 100_000  # A receiver that never errs must still stop.


class Experiment:
    """Slots come in batches whose size depends on the model alone, each with its own stream.

    Merged in order, they give the same sums to the last bit, whoever ran them.
    """

    def __init__(self, scenario: Scenario) -> None:
        scenario.check_slot_size()
        self.model = model = scenario.model
        document = scenario.document
        options = document.get("simulation", {})
        with _arguments.about(scenario.path):
            self.trials, self.errors, self.seconds = _limits(options)
            self.seed = whole_seed(options.get("seed", 0))
            self.pilots = scenario.pilots
            self.pilot_seed = whole_seed(document.get("pilot_seed", 0))
            self.redraw_pilots = bool(options.get("redraw_pilots", False))
            self.active, self.channels = options.get("active"), scenario.channels
            self.predict = bool(options.get("predict", True))
            common = document.get("receiver", {})
            self.receivers = contenders.named(document.get("receivers"), common)
            self.sequential = any(map(contenders.learns_across_slots, self.receivers.values()))
            Traffic(model, self.active, self.channels)
            if not isinstance(self.pilots, str):
                checked_pilots(model, self.pilots)
            if self.redraw_pilots and (self.sequential or not isinstance(self.pilots, str)):
                raise ValueError(
                    "redraw_pilots needs a kind of pilots rather than an array, "
                    "and receivers that learn nothing across slots"
                )
        work = (model.devices + 32) * (model.pilot_length + 32) * (model.antennas + 2)
        self.batch_size = 1 if self.redraw_pilots else min(max(2**27 // work, 1), 128)
        self.batch_count = -(-self.trials // self.batch_size)

    @property
    def settings(self) -> dict[str, Any]:
        """With the model, everything that the result depends on."""
        names = ["trials", "errors", "seconds", "seed", "pilots", "pilot_seed", "redraw_pilots"]
        names += ["active", "channels", "predict"]
        receivers = {
            name: {"function": contenders.fingerprint(given)} if callable(given) else given
            for name, given in self.receivers.items()
        }
        return {name: getattr(self, name) for name in names} | {"receivers": receivers}

    def stop_reason(self, tally: Tally) -> str | None:
        if tally.slots >= self.trials:
            return "trials"
        if self.errors:
            # The errors must come from several slots, since one bad slot proves little.
            erroneous = tally.counters[:, COUNTERS.index("erroneous")]
            enough = (tally.errors() >= self.errors) & (erroneous >= min(self.errors, 10))
            bounds = list(map(contenders.is_bound, self.receivers.values()))
            if enough.any() and (enough | bounds).all():
                return "errors"
        return "seconds" if self.seconds and tally.seconds >= self.seconds else None

    def batches(self, first: int) -> Iterator[Tally]:
        model = self.model
        traffic, score = Traffic(model, self.active, self.channels), Scorer(model)
        for index in range(first, self.batch_count):
            start = time.perf_counter()
            if index == first or self.redraw_pilots:
                matrix, receivers = self._pilots(index), {}
                for name, contender in self.receivers.items():
                    with _arguments.about(f"receiver {name!r}"):
                        receivers[name] = contenders.set_up(contender, model, matrix)
                if not self.redraw_pilots:
                    matrix = np.asfortranarray(matrix)  # Drawing gathers columns.
                    start = time.perf_counter()
            slots = min(self.batch_size, self.trials - index * self.batch_size)
            batch = traffic.draw(matrix, slots, generator(self.seed, "slots", index))
            counters, moments = [], []
            for name, receive in receivers.items():
                with _arguments.about(f"receiver {name!r}"):
                    began = time.perf_counter()
                    answer = receive(batch)
                    seconds = time.perf_counter() - began
                counts, sums = score(batch, answer)
                counters.append([*counts, seconds])
                moments.append(sums)
            yield Tally(slots, time.perf_counter() - start, np.array(counters), np.array(moments))

    def predicted(self) -> NDArray[np.float64]:
        """(receivers, the cell and then each group, METRICS)."""
        if not self.predict:
            return np.full((len(self.receivers), len(self.model.groups) + 1, len(METRICS)), np.nan)
        model = prediction.equivalent_model(self.model, self.pilots, self.active)
        return prediction.predicted(model, self.model, list(self.receivers.values()))

    def _pilots(self, index: int) -> NDArray[Any]:
        if not isinstance(self.pilots, str):
            return self.pilots
        seed = generator(self.seed, "pilots", index) if self.redraw_pilots else self.pilot_seed
        return pilots.KINDS[self.pilots](self.model.pilot_length, self.model.devices, seed)


def _limits(options: dict[str, Any]) -> tuple[int, int | None, float | None]:
    trials, errors, seconds = map(options.get, ("trials", "errors", "seconds"))
    if errors is not None:
        errors = _arguments.count("errors", errors, MAX_TRIALS)
    if seconds is not None:
        seconds = _arguments.within("seconds", seconds, 1e-3)
    if trials is None:
        by_errors = _DEFAULT_TRIALS_FOR_ERRORS if errors else _DEFAULT_TRIALS
        trials = MAX_TRIALS if seconds else by_errors
    return _arguments.count("trials", trials, MAX_TRIALS), errors, seconds
