"""One point of a simulation: a model, its receivers, and the slots that its seed stands for."""

import copy
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _arguments, pilots
from .._random import generator, whole_seed
from ..draws import Traffic, checked_pilots
from ..pilots import Fourier, Pilots
from . import contenders, digest, functions, prediction, ranking, sources
from .schedule import Schedule, block_size
from .scoring import Answer, Scorer
from .settings import Settings
from .sources import Batch
from .tally import METRICS, Tally

MAX_TRIALS = 10**12
_DEFAULT_TRIALS = 1000
_DEFAULT_TRIALS_FOR_ERRORS = 100_000  # A receiver that never errs must still stop.
_LEAST_ERRONEOUS = 10  # Errors must come from several slots, since one bad slot proves little.


class Experiment:
    """Slots come in batches that depend on the settings alone, each with its own random numbers.

    Merged in order, they give the same sums to the last bit, whoever ran them.
    """

    def __init__(self, settings: Settings) -> None:
        settings.check_names()
        scenario = settings.scenario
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
            self.predict = bool(options.get("predict", True))
            self.receivers = _receivers(settings)
            self.source = _source(settings)
            self.active, self.channels, self.channel_gain_db = None, None, 0.0
            if not self.source:
                self.active = options.get("active")
                # The offset is applied to each slot, so that a sweep holds the channels once.
                self.channels = scenario.replace(gain_offset_db=None).channels
            if self.channels is not None:
                offset_db = _arguments.real("gain_offset_db", document.get("gain_offset_db", 0))
                self.channel_gain_db = settings.channel_gain_db + offset_db
            self._traffic()
            if not isinstance(self.pilots, str):
                self.pilots = checked_pilots(model, self.pilots)
            elif self.pilots == "fourier":
                pilots.for_model(model, self.pilots)  # So that no point runs if one cannot.
            if self.redraw_pilots and (self.sequential or not isinstance(self.pilots, str)):
                raise ValueError(
                    "redraw_pilots needs a kind of pilots rather than an array, "
                    "and a source and receivers that remember nothing across slots"
                )
        size = 1 if self.redraw_pilots else block_size(model)
        self.schedule = Schedule(self.trials, size, timed=bool(self.seconds))
        self._digested = self.schedule.batches_for(max(digest.LEAST_SLOTS, size))

    @property
    def batch_count(self) -> int:
        return self.schedule.batches_for(self.trials)

    @property
    def sequential(self) -> bool:
        """Whether one worker must take all slots, in order."""
        learning = any(map(contenders.learns_across_slots, self.receivers.values()))
        return learning or (self.source is not None and sources.has_memory(self.source))

    @property
    def settings(self) -> dict[str, Any]:
        """With the model and the user's functions, everything that the result depends on."""
        names = ["trials", "errors", "seconds", "seed", "pilots", "pilot_seed", "redraw_pilots"]
        names += ["active", "channels", "channel_gain_db", "predict"]
        return {name: getattr(self, name) for name in names} | {
            "source": self.source and functions.record(self.source),
            "receivers": {name: contenders.record(own) for name, own in self.receivers.items()},
        }

    def replay(self, slots: int) -> Experiment:
        """The part of a run of so many slots that went into its digest.

        The library's receivers are left out, since their options and the version define them.
        """
        replay = copy.copy(self)
        replay.receivers = {k: own for k, own in self.receivers.items() if contenders.is_users(own)}
        replay.trials = min(slots, self.schedule.batch(self._digested - 1).stop)
        replay.errors = replay.seconds = None
        replay.predict = False
        return replay

    def stop_reason(self, tally: Tally) -> str | None:
        if tally.slots >= self.trials:
            return "trials"
        if self.errors:
            undecided = tally.counter("undecided") > 0
            if undecided.all():
                raise ValueError("errors counts wrong decisions, which scores need a threshold for")
            erroneous = tally.counter("erroneous") >= min(self.errors, _LEAST_ERRONEOUS)
            enough = (tally.errors() >= self.errors) & erroneous
            bounds = list(map(contenders.is_bound, self.receivers.values()))
            if enough.any() and (enough | bounds | undecided).all():
                return "errors"
        return "seconds" if self.seconds and tally.seconds >= self.seconds else None

    def batches(self, first: int) -> Iterator[Tally]:
        draw = self._draw()
        empty = Tally.empty(len(self.receivers), len(self.model.groups))
        for index in range(first, self.batch_count):
            start = time.perf_counter()
            if index == first or self.redraw_pilots:
                matrix = self._pilots(index)
                receivers = self._set_up(matrix)
                if not self.redraw_pilots:
                    matrix = _read_only(_for_gathering(matrix))
                    start = time.perf_counter()
            batch = draw(matrix, self.schedule.batch(index))
            digests = [digest.of(batch.outputs())] if index < self._digested else []
            counters, moments, rankings = [], [], []
            for name, (receive, score) in receivers.items():
                with _arguments.about(f"receiver {name!r}"):
                    began = time.perf_counter()
                    answer = receive(batch)
                    seconds = time.perf_counter() - began
                if digests and contenders.is_users(self.receivers[name]):
                    digests.append(digest.of(answer.outputs()))
                counts, sums = score(batch, answer)
                counters.append([*counts, seconds])
                moments.append(sums)
                rankings.append(ranking.of(answer.scores, batch.active))
            yield Tally(
                len(batch.active),
                time.perf_counter() - start,
                np.reshape(counters, empty.counters.shape),
                np.reshape(moments, empty.moments.shape),
                tuple(rankings),
                np.array(digests),
            )

    def predicted(self) -> NDArray[np.float64]:
        """(receivers, the cell and then each group, METRICS)."""
        figures = np.full((len(self.receivers), len(self.model.groups) + 1, len(METRICS)), np.nan)
        theory = prediction.Theory(self.model, self.settings)
        for index, options in enumerate(self.receivers.values()):
            if self.predict and theory.describes(options):
                figures[index] = np.transpose(
                    [theory.figures(metric, options) for metric in METRICS]
                )
        return figures

    def _traffic(self) -> Traffic:
        return Traffic(self.model, self.active, self.channels, 10 ** (self.channel_gain_db / 10))

    def _draw(self) -> Callable[[Pilots, range], Batch]:
        if self.source:
            return sources.UserSource(self.source, self.model, self.seed)
        return sources.ModelSource(self._traffic(), self.schedule, self.seed)

    def _set_up(self, matrix: Pilots) -> dict[str, tuple[Callable[[Batch], Answer], Scorer]]:
        receivers = {}
        for name, contender in self.receivers.items():
            with _arguments.about(f"receiver {name!r}"):
                score = Scorer(self.model, contender.get("model", self.model), matrix)
                receivers[name] = contenders.set_up(contender, self.model, matrix), score
        return receivers

    def _pilots(self, index: int) -> Pilots:
        if not isinstance(self.pilots, str):
            return _read_only(self.pilots)
        seed = generator(self.seed, "pilots", index) if self.redraw_pilots else self.pilot_seed
        return _read_only(pilots.for_model(self.model, self.pilots, seed))


def _for_gathering(matrix: Pilots) -> Pilots:
    """With each column in one piece, as drawing gathers them."""
    if isinstance(matrix, Fourier):
        return matrix
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(matrix, 0, -1)), -1, 0)


def _read_only(array: Pilots) -> Pilots:
    if isinstance(array, Fourier):
        return array
    view = array.view()
    view.flags.writeable = False
    return view


def _receivers(settings: Settings) -> dict[str, contenders.Contender]:
    scenario, receivers = settings.scenario, {}
    common = scenario.document.get("receiver", {})
    for name, table in settings.receivers().items():
        with _arguments.about(f"receivers.{name}"):
            receivers[name] = contenders.resolved(settings.completed(table), common, scenario.model)
    return receivers


def _source(settings: Settings) -> partial[Any] | None:
    if settings.source is None:
        return None
    with _arguments.about("source"):
        source = functions.bound(settings.completed(settings.source), sources.SUPPLIED)
    for key in ("active", "channels"):
        if key in settings.scenario.document.get("simulation", {}) and key not in source.keywords:
            raise ValueError(f"{key} has no effect on a source; pass it to `draw` in the source")
    return source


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
