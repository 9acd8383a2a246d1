"""Simulations, scenario files and the command for models with several columns for a device."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import grantfree as gf
from grantfree.cli import main
from grantfree.signatures import Ofdm

GROUPS = [gf.Group(20, 0.1, 8.0), gf.Group(10, 0.2, 30.0)]
PLAIN = gf.Model(GROUPS, 2, 16, 2.0, choices=3, paths=[0.7, 0.3])
OFDM = gf.Model(GROUPS, 2, 16, signature=Ofdm(60, profile="TDLC300", timing_offset_us=4))
SCENARIO = """antennas = 8
pilot_length = 32
pilots = "qpsk"
groups = [{ devices = 20, activity = 0.1, gain_db = 30 }]
[signature]
kind = "ofdm"
spacing_khz = 30
timing_offset_us = 1
bits = 2
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cell.toml").write_text(SCENARIO)


def by_device(model, pilots):
    return model.pilot_columns(pilots).reshape(model.pilot_length, model.devices, -1).swapaxes(0, 1)


def dense(received, pilots, model):
    found = gf.Receiver(model, pilots)(received)
    return SimpleNamespace(**found.arrays())


@pytest.mark.parametrize("model", [PLAIN, OFDM], ids=["plain", "ofdm"])
def test_scores_are_those_of_the_parts_of_the_block(model):
    pilots, slots = 1.5 * gf.pilots.for_model(model), []

    def source(model, pilots, rng):
        slots.append(gf.draw(model, pilots, rng))
        return slots[-1]

    def whole(received, pilots, model):
        return gf.Receiver(model, pilots)(received)

    result = gf.simulate(model, 30, pilots=pilots, source=source, receivers=["auto", dense, whole])
    columns, receiver, sums = by_device(model, pilots), gf.Receiver(model, pilots), np.zeros(4)
    for slot in slots:
        found, active = receiver(slot.received), slot.active
        parts = slot.sent.parts if slot.sent else columns[active] @ slot.active_channels
        error = columns @ found.posterior_mean
        error[active] -= parts
        wrong = abs(found.choice - slot.choice)[active] > model.grid  # The next cell is as good.
        sums += np.sum(abs(error) ** 2), np.sum(abs(parts) ** 2), wrong.sum(), active.sum()
    assert sums[2] > 0
    # Stored digests of dense estimates must agree with those of the same estimates as rows.
    assert_allclose(result.tally.digest[2], result.tally.digest[1], rtol=1e-5)
    for name in result.receivers:
        wrong = result[name].wrong_choice
        assert result[name].nmse.value == pytest.approx(sums[0] / sums[1], rel=1e-4)
        assert (wrong.count, wrong.total) == (sums[2], sums[3])
        assert wrong.low < wrong.value < wrong.high
        assert sum(group.wrong_choice.count for group in result[name].groups) == wrong.count


def test_a_function_and_a_source_show_their_choices_by_their_channels():
    truth = {}

    def source(model, pilots, rng):
        slot = gf.draw(model, pilots, rng)
        truth[slot.received.tobytes()] = slot
        return slot.received, slot.active, slot.signal

    def oracle(received, pilots, model, step=0):
        slot = truth[received.tobytes()]
        return slot.active, np.roll(slot.signal, 2 * step, axis=1)

    right, wrong = gf.sweep(
        PLAIN, step=[0, 1], trials=9, source=source, receivers=oracle, workers=1
    )
    assert right.wrong_choice.value == 0 < right.wrong_choice.total
    assert right.nmse.value < 1e-20
    assert wrong.wrong_choice.value == 1


def test_the_bound_is_the_wiener_filter_on_the_chosen_columns():
    model = gf.Model(gf.Group(2, 1.0, 10.0), 64, 8, choices=2, paths=[0.9, 0.1])
    result = gf.simulate(model, 100, pilots=np.eye(8).reshape(8, 2, 4), receivers="known_activity")
    assert result.nmse.value == pytest.approx((9 / 10 + 1 / 2) / 10, rel=0.03)
    assert result.wrong_choice.count == 0


def test_knowing_the_channel_pays_and_a_flat_receiver_is_scored_alike():
    model = OFDM.replace(groups=[gf.Group(30, 0.1, 300.0)], antennas=4, pilot_length=32)

    def quantised(model, pilots, rng):
        slot = gf.draw(model, pilots, rng)
        return replace(slot, received=slot.received.round(1))

    receivers = {"informed": "auto", "flat": {"model": {"signature": None}}}
    result = gf.simulate(model, 10, receivers=receivers, source=quantised)
    assert result["informed"].nmse.value < 0.05 < 0.5 < result["flat"].nmse.value
    assert result["flat"].wrong_choice.total == 0


def test_a_sweep_over_the_physics_is_stored_resumed_and_plotted():
    settings = {"timing_offset_us": [0, 4], "trials": 6, "output": "a.json", "workers": 1}
    results = gf.sweep(OFDM, **settings)
    assert [point.model.grid for point in results] == [False, True]
    assert np.isnan(results[1].nmse.predicted)
    assert results[1].nmse.value == gf.simulate(OFDM, 6, workers=2).nmse.value
    for again in (gf.load_results("a.json"), gf.sweep(OFDM, **settings)):
        assert again[1].model == OFDM
        np.testing.assert_equal(again.rows(), results.rows())
    with pytest.raises(ValueError, match="profile was 'TDLC300'"):
        gf.sweep(OFDM, profile="TDLA30", **settings)
    assert "wrong choice" in repr(results)
    assert gf.plot.errors(results, metric="wrong_choice").lines
    assert gf.plot.mse(results).lines


def test_a_source_may_change_the_signal_of_its_slot():
    def doubled(model, pilots, rng):
        slot = gf.draw(model, pilots, rng)
        slot.signal[:] *= 2
        return slot

    plain, changed = (gf.simulate(PLAIN, 3, source=source) for source in (gf.draw, doubled))
    assert changed.nmse.total == pytest.approx(4 * plain.nmse.total)


@pytest.mark.parametrize("version", [1, 2])
def test_released_results_count_no_choices(version):
    old = gf.load_results(Path(__file__).parent / "data" / f"results_format_{version}.json")[0]
    assert old.wrong_choice.total == 0 < old.missed_detection.total
    assert np.isnan(old.wrong_choice.value)


def test_a_function_keeps_parameters_that_are_named_like_the_model_s():
    seen = set()

    def source(model, pilots, rng, paths=0, grid=0, bits=0):
        seen.add((paths, grid, bits, model.flat))
        return gf.draw(model, pilots, rng)

    gf.sweep(
        gf.Model(GROUPS, 2, 16), paths=[2, 3], grid=5, bits=4, source=source, trials=1, workers=1
    )
    assert seen == {(2, 5, 4, True), (3, 5, 4, True)}


@pytest.mark.parametrize("output", ["out.npz", "out.h5"])
def test_detect_gives_bits_and_offsets(output):
    model = gf.scenarios.load("cell.toml")
    assert model.signature == Ofdm(30, timing_offset_us=1, bits=2)
    batch = gf.draw(model, gf.pilots.for_model(model, "qpsk"), 0, slots=3, active=2)
    np.save("y.npy", batch.received)
    for _ in range(2):  # The second run must know the first's output for a detection.
        assert main(["detect", "cell.toml", "--received", "y.npy", "-o", output, "--sparse"]) == 0
    found = {name: gf.files.read(f"{output}:{name}") for name in gf.files.names(output)}
    assert not {"channels", "posterior_mean", "frequency_offset_hz"} & found.keys()
    assert_array_equal(found["devices"], batch.active.nonzero()[1])
    assert_array_equal(found["bits"][batch.active], batch.sent.bits)
    assert_allclose(found["timing_offset_us"][batch.active], batch.sent.timing_offset_us, atol=0.03)


def test_detect_takes_columns_from_a_file_with_named_axes():
    text = SCENARIO.partition("[signature]")[0] + "choices = 3\npaths = [0.7, 0.3]\n"
    Path("cell.toml").write_text(text)
    model = gf.scenarios.load("cell.toml")
    pilots = gf.pilots.for_model(model, seed=5)
    slot = gf.draw(model, pilots, 0, active=3)
    gf.files.write("in.mat", {"Y": slot.received, "F": pilots.reshape(32, 20, 3, 2).T})
    files = ["--pilots", "in.mat", "--received", "in.mat", "-o", "out.npz"]
    assert (
        main(["detect", "cell.toml", *files, "--pilot-axes", "paths,choices,devices,symbols"]) == 0
    )
    assert_array_equal(np.load("out.npz")["choice"][slot.active], slot.active_choice)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("spacing_khz", "spacing_hz", "signature: unknown key 'spacing_hz'; did you mean"),
        ('kind = "ofdm"', "", "signature: kind is missing"),
        ("bits = 2", "bits = true", "signature: bits is True"),
        ("antennas = 8", "antennas = 8\nchoices = 2", "both choices and a signature"),
    ],
)
def test_mistakes_in_a_scenario_are_named(old, new, message):
    Path("cell.toml").write_text(SCENARIO.replace(old, new))
    with pytest.raises(ValueError, match=message):
        gf.scenarios.load("cell.toml")
