"""The user's own slots, parameters of the user's functions, and receivers with their own model."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import stats

import grantfree as gf

MODEL = gf.Model(gf.Group(10, 0.3, 4.0), 2, 10)
PILOTS = np.eye(10)
run = partial(gf.sweep, MODEL, pilots=PILOTS, trials=40, workers=1)


def jammed(model, pilots, rng, jamming=1.0):
    slot = gf.draw(model.replace(noise_variance=1 + jamming), pilots, rng)
    return slot.received, slot.active, slot.signal


def markov(model, pilots, rng, change=0.1):
    active = np.zeros(model.devices, bool)
    while True:
        active = active ^ (rng.random(model.devices) < change)
        yield gf.draw(model, pilots, rng, active=active)


def energy(received, pilots, model, level=4.0):
    return np.sum(abs(received) ** 2, axis=1) > level, received


def rows(results):
    return [row | {"seconds_per_slot": 0} for row in results.rows()]


def test_swept_parameters_reach_the_source_and_the_receiver():
    results = run(source=jammed, receivers=energy, jamming=[0, 2], level=[4, 8], trials=400)
    for result in results:
        noise, level = 1 + result.parameters["jamming"], result.parameters["level"]
        truth = stats.gamma(2).cdf(level / (4 + noise)), stats.gamma(2).sf(level / noise), noise / 4
        measured = result.missed_detection, result.false_alarm, result.channel_error
        for estimate, value in zip(measured, truth, strict=True):
            assert abs(estimate.value - value) < estimate.high - estimate.low


def test_every_way_to_name_a_parameter():
    def build(pilot_length, **others):
        return MODEL.replace(pilot_length=pilot_length, **others)

    own = {"source": jammed, "receivers": energy}
    expected = run(**own, jamming=[3], level=[6])[0].false_alarm.count
    bound = {"source": partial(jammed, jamming=9), "receivers": energy}
    dotted = {"source.jamming": [3], "receivers.energy.level": [6]}
    for results in (
        run(dotted, **own),
        run(**bound, jamming=[3], level=6),
        run(source=[partial(jammed, jamming=3)], receivers=[{"function": energy, "level": 6}]),
        gf.sweep(build, pilot_length=[10], jamming=[3], level=[6], **own, **run.keywords),
    ):
        assert results[0].false_alarm.count == expected


def test_a_setting_for_the_library_leaves_a_bound_value_alone():
    def detector(received, pilots, model, threshold):
        return energy(received, pilots, model, threshold)

    receivers = {"free": detector, "bound": partial(detector, threshold=4.0), "plain": energy}
    with pytest.raises(ValueError, match=r"'plain'.*threshold cannot apply"):
        run(receivers=receivers, threshold=[0])
    del receivers["plain"]
    [result] = run(receivers=receivers, threshold=[0])
    assert result["bound"].false_alarm.value < 0.2 < result["free"].false_alarm.value == 1


@pytest.mark.parametrize("source", [jammed, markov])
def test_workers_and_resuming_change_nothing(source, tmp_path):
    settings = {"source": source, "receivers": ["amp", energy], "level": [3, 5], "trials": 200}
    alone = run(**settings)
    assert_equal(rows(alone), rows(run(**settings, workers=2, output=tmp_path / "a.json")))
    assert_equal(rows(alone), rows(run(**settings, output=tmp_path / "a.json")))


def test_annotations_may_name_types_that_are_not_imported():
    def annotated(received: OnlyForTypeCheckers, pilots, model):  # noqa: F821
        return energy(received, pilots, model)

    result = gf.simulate(MODEL, 40, receivers={"plain": energy, "annotated": annotated}, workers=1)
    assert result["annotated"].missed_detection.value == result["plain"].missed_detection.value


def test_a_generator_gives_consecutive_slots():
    def counting(model, pilots, rng):
        for slot in range(300):
            yield np.full((10, 2), slot), np.arange(10) < 3, None

    seen = []

    def watching(received, pilots, model):
        seen.append(received[0, 0])
        return energy(received, pilots, model)

    result = gf.simulate(MODEL, 300, source=counting, receivers=[watching, "amp"])
    assert seen == list(range(300))
    for receiver in result.receivers:  # Without the signal there is no error, and never a theory.
        assert np.isnan([result[receiver].nmse.value, result[receiver].false_alarm.predicted]).all()
    with pytest.raises(ValueError, match="source: ended after 300 slots"):
        gf.simulate(MODEL, 301, source=counting)


def test_a_receiver_may_believe_another_model():
    vague = MODEL.replace(noise_variance=5)

    def by_hand(received, pilots, model):
        assert model == vague
        return gf.Receiver(vague, pilots, "amp")(received)

    receivers = {
        "by hand": {"function": by_hand, "model": vague},
        "model": {"model": vague},
        "changes": {"model": {"noise_variance": 2}},
        "function": {"model": lambda model: model.replace(noise_variance=5)},
        "right": {},
    }
    over = {"receivers.changes.model.noise_variance": [5]}
    [result] = run(over, receivers=receivers, algorithm="amp")
    *wrong, right = (result[name].channel_error for name in receivers)
    assert_allclose([error.value for error in wrong], wrong[0].value, rtol=1e-5)
    assert right.value < wrong[0].value
    assert np.isnan([error.predicted for error in (*wrong, right)]).tolist() == [True] * 4 + [False]
    again = gf.simulate(MODEL, 5, receivers={"model": {"model": vague}})
    assert again.settings["receivers"]["model"]["model"] == vague


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"source": "adc"}, r"source: got 'adc'; expected a function of \(model, pilots, rng\)"),
        ({"source": lambda model, pilots, rng, bits: 0}, "missing a required argument: 'bits'"),
        ({"source": jammed, "jaming": 2}, "did you mean 'jamming'"),
        ({"source": jammed, "active": 3}, "active has no effect on a source"),
        ({"source": lambda *_: (np.ones((10, 2)), np.ones(10))}, "gave 2 items"),
        ({"source": lambda *_: (np.ones((2, 10)), np.ones(10), None)}, "received.*transposed"),
        ({"source": lambda *_: (np.full((10, 2), np.nan), np.ones(10), None)}, "NaN"),
        ({"source": lambda *_: (np.ones((10, 2)), np.arange(10), None)}, "other values than 0"),
        ({"receivers": [{"model": MODEL.replace(antennas=3)}]}, "model: antennas is 3"),
        ({"receivers": [{"function": energy, "levle": 1}]}, "did you mean 'level'"),
    ],
)
def test_mistakes(settings, message):
    with pytest.raises(ValueError, match=message):
        gf.simulate(MODEL, 2, **settings)


def test_draw_takes_a_mask():
    masks = np.random.default_rng(0).random((3, 10)) < 0.4
    quiet = MODEL.replace(noise_variance=1e-16)
    for mask in (masks, masks[0], masks[0].astype(float), masks[0].tolist()):
        batch = gf.draw(quiet, PILOTS, 0, slots=3, active=mask)
        assert_array_equal(abs(batch.received[..., 0]) > 1e-6, np.broadcast_to(mask, (3, 10)))
    with pytest.raises(ValueError, match=r"mask of shape \(3, 10\)"):
        gf.draw(MODEL, PILOTS, active=masks)
    [result] = run(active=masks[0], seed=[1])
    assert result.missed_detection.total == 40 * masks[0].sum()


def test_a_batch_takes_little_more_memory_than_its_result():
    model, pilots = gf.Model(gf.Group(2000, 0.25, 1.0), 1, 500, 1e-20), gf.pilots.qpsk(500, 2000)
    tracemalloc.start()
    batch = gf.draw(model, pilots, 0, slots=80)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25e6  # The active devices' pilots in all slots take 340 MB.
    assert_allclose(batch.received, pilots @ batch.signal, atol=1e-8)
