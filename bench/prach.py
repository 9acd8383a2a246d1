"""Measures the figures of docs/prach.md: 3GPP's requirements for PRACH format 0, and the time.

python bench/prach.py [--scale 0.1] [--antennas 2 4 8] [part ...]

The parts are false_alarms, misses, loud, between and times.
`scale` multiplies the numbers of occasions.
"""

import argparse
import time
from collections import Counter
from typing import NamedTuple

import machine

# isort: split
import numpy as np

import grantfree as gf

FALSE_ALARM = 0.5e-3  # Of an empty occasion, over all of its preambles: half of what is allowed.
OFFSET_HZ = 400.0
SPARE_DB, LOUD_DB = 1.5, 30.0
FADING = {"profile": "TDLC300", "doppler_hz": 100.0}
# The requirements without fading. One receiver, set up for these, serves those with fading too.
DESIGN_DB = {2: -14.5, 4: -16.7, 8: -18.9}


class Requirement(NamedTuple):
    name: str
    channel: gf.signatures.Prach
    offset_hz: float
    strongest_us: float  # The delay of the strongest tap, to which the timing refers.
    tolerance_us: float
    snr_db: dict[int, float]


def format_0(**channel):
    return gf.signatures.Prach(1, 13, **{"snr_db": 0} | channel)


REQUIREMENTS = [
    Requirement("AWGN", format_0(), 0, 0, 1.04, DESIGN_DB),
    Requirement(
        "TDLC300-100", format_0(**FADING), OFFSET_HZ, 0.065, 2.55, {2: -6.6, 4: -11.9, 8: -15.8}
    ),
]


class Station:
    """A base station under test."""

    def __init__(self, antennas, scale, **changes):
        self.antennas, self.scale = antennas, scale
        self.prach = format_0(
            snr_db=DESIGN_DB[antennas], frequency_offset_hz=OFFSET_HZ, **FADING | changes
        )
        self.receiver = gf.Receiver(
            self.prach.model(antennas), self.prach.columns, false_alarm=FALSE_ALARM / 64
        )

    def occasions(self, count):
        rng = np.random.default_rng([self.antennas, count])
        return [rng] * max(round(count * self.scale), 1)

    def count_errors(self, requirement, above_db, offset_hz, count):
        """Sends neighbouring preambles, each so far above the requirement, at random delays."""
        tally = Counter(dict.fromkeys(("occasions", "missed", "mistimed", "extra"), 0))
        levels = requirement.snr_db[self.antennas] + np.array(above_db)
        for rng in self.occasions(count):
            sent = (rng.integers(64) + rng.choice([-1, 1]) * np.arange(len(levels))) % 64
            delays = rng.uniform(0, self.prach.timing_offset_us, len(sent))
            offsets = offset_hz * rng.choice([-1, 1], len(sent))
            found = self.receiver(
                requirement.channel.draw(self.antennas, sent, delays, levels, offsets, seed=rng)
            )
            heard = dict(zip(found.devices, self.prach.delays_us(found), strict=True))
            for preamble, delay in zip(sent, delays + requirement.strongest_us, strict=True):
                tally["missed"] += preamble not in heard
                tally["mistimed"] += int(
                    abs(heard.pop(preamble, delay) - delay) > requirement.tolerance_us
                )
            tally.update(occasions=1, extra=int(bool(heard)))
        return ", ".join(f"{number} {name}" for name, number in tally.items())


def false_alarms(station):
    yield "empty", station.count_errors(REQUIREMENTS[0], [], 0, 10_000)


def misses(station):
    for need in REQUIREMENTS:
        errors = station.count_errors(need, [-SPARE_DB], need.offset_hz, 2000)
        yield f"{need.name}, {SPARE_DB} dB below", errors


def loud(station):
    for need in REQUIREMENTS:
        yield f"{need.name}, loud", station.count_errors(need, [LOUD_DB], OFFSET_HZ, 500)
        errors = station.count_errors(need, [LOUD_DB, 0], OFFSET_HZ, 500)
        yield f"{need.name}, loud and a neighbour", errors


def between(station):
    for above_db in 5, 10, 15, 20, 25:
        errors = station.count_errors(REQUIREMENTS[1], [above_db], OFFSET_HZ, 200)
        yield f"{REQUIREMENTS[1].name}, {above_db} dB above", errors


def times(station):
    antennas = station.antennas
    for own in station, Station(antennas, station.scale, loud_db=0):
        for sent in [], [32]:
            seconds = []
            for rng in own.occasions(200):
                received = own.prach.draw(antennas, sent, 6.2, seed=rng)
                start = time.thread_time()
                own.prach.delays_us(own.receiver(received))
                seconds.append(time.thread_time() - start)
            median, worst = 1e3 * np.quantile(seconds, [0.5, 0.99])
            yield (
                f"loud_db {own.prach.loud_db:g}, {own.prach.columns.shape[2]} columns, sent {sent}",
                f"median {median:.2f} ms, 99th percentile {worst:.2f} ms",
            )


def main():
    parts = {part.__name__: part for part in (false_alarms, misses, loud, between, times)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--antennas", type=int, nargs="+", choices=DESIGN_DB, default=DESIGN_DB)
    arguments = parser.parse_args()
    print(machine.describe())
    for antennas in arguments.antennas:
        station = Station(antennas, arguments.scale)
        for part in arguments.parts:
            for case, figures in parts[part](station):
                print(f"{antennas} antennas, {case}: {figures}", flush=True)


if __name__ == "__main__":
    main()
