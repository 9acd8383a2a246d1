"""Scores against a direct count and exact theory, and the intervals' coverage."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import grantfree as gf
from grantfree.simulation import estimates

MODEL = gf.Model([gf.Group(40, 0.1, 8e-13), gf.Group(20, 0.2, 3e-13)], 2, 24, 1e-13)


def test_scores_equal_a_direct_count():
    # With identity pilots, faint noise and known channels, a receiver can see the truth.
    model = gf.Model([gf.Group(5, 0.3), gf.Group(3, 0.5)], 2, 8, noise_variance=1e-6)
    channels = np.arange(1, 17).reshape(8, 2) * 1j
    rng, seen = np.random.default_rng(0), []

    def careless(received, pilots, model):
        active = abs(received[:, 0]) > 0.5
        decided, estimate = active ^ (rng.random(8) < 0.2), rng.normal(size=(8, 2))
        signal = active[:, None] * channels
        error, energy = (np.sum(abs(x) ** 2, axis=1) for x in (estimate - signal, signal))
        seen.append([active & ~decided, active, decided & ~active, ~active, error, energy])
        seen[-1] += [active * error, energy]
        return decided, estimate

    result = gf.simulate(model, 300, pilots=np.eye(8), channels=channels, receivers=careless)
    assert len(seen) == result.slots == 300
    for scores, part in zip([result, *result.groups], [slice(None), *model.slices], strict=True):
        sums = np.sum(seen, axis=0)[:, part].sum(axis=1)
        measured = [scores.missed_detection, scores.false_alarm, scores.nmse, scores.channel_error]
        assert_allclose([estimate.value for estimate in measured], sums[::2] / sums[1::2])


def test_intervals_cover_the_exact_rates_of_an_energy_detector():
    model = gf.Model(gf.Group(10, 0.3, 4.0), 2, 10)

    def detector(received, pilots, model):
        return np.sum(abs(received) ** 2, axis=1) > 4, received / 2

    truth = [stats.gamma(2).cdf(4 / 5), stats.gamma(2).sf(4), (0.3 * 4 + 1) / 4 / (0.3 * 4)]
    covered = []
    for seed in range(200):
        r = gf.simulate(model, 40, seed, pilots=np.eye(10), receivers=detector, predict=False)
        pairs = zip([r.missed_detection, r.false_alarm, r.nmse], truth, strict=True)
        covered.append([estimate.low <= value <= estimate.high for estimate, value in pairs])
    assert all(0.92 <= share <= 0.995 for share in np.mean(covered, axis=0))


@pytest.mark.parametrize("failing", [0.002, 0.02, 0.3])
def test_intervals_hold_when_errors_come_in_bursts(failing):
    rng, covered = np.random.default_rng(1), []
    for _ in range(1000):
        n = rng.binomial(1000, 0.1, 200)
        e = rng.binomial(n, 0.6) * (rng.random(200) < failing)
        estimate = estimates.rate([e.sum(), n.sum(), e @ e, e @ n, n @ n], 200)
        covered.append(estimate.low <= 0.6 * failing <= estimate.high)
    assert np.mean(covered) >= 0.94


def test_no_error_gives_an_upper_bound():
    result = gf.simulate(MODEL, 100, receivers="known_activity", active=6)
    missed = result.missed_detection
    assert (missed.count, missed.total, missed.low) == (0, 600, 0)
    assert_allclose((1 - missed.high) ** 100, 0.025)


def test_tables_show_no_bound_that_ranks_the_best_receiver_worst():
    results = gf.sweep(
        MODEL, active=[6], receivers=["AMP", "Known_Activity"], trials=200, workers=1
    )
    missed = results[0]["amp"].missed_detection
    assert f"{missed.count} of 1,200" in str(results[0])
    assert f"({missed.count})" in str(results)
    for text in (str(results), str(results[0])):
        assert "0 of 1,200" in text
        assert "0 of 10,800" in text
        assert f"{results[0]['known_activity'].missed_detection.high:.2e}"[:5] + "-2" not in text


def test_theory_stands_only_beside_receivers_that_it_describes():
    receivers = {name: name for name in ("auto", "amp", "ep", "covariance_ml", "known_activity")}
    receivers |= {"cut": {"max_iterations": 2}, "mine": lambda *_: (np.ones(60, bool), None)}
    result = gf.simulate(MODEL, 2, receivers=receivers)
    described = [name for name in receivers if np.isfinite(result[name].false_alarm.predicted)]
    assert described == ["auto", "amp", "ep"]


def test_receivers_see_identical_slots():
    def wrapped(received, pilots, model):
        found = gf.Receiver(model, pilots, "amp")(received)
        received[:] = 0
        return found

    result = gf.simulate(MODEL, 30, receivers=[wrapped, "amp"], redraw_pilots=True)
    ours, theirs = result["amp"], result["wrapped"]
    assert ours.missed_detection.count > 0
    assert ours.missed_detection.count == theirs.missed_detection.count
    assert ours.false_alarm.count == theirs.false_alarm.count
    assert ours.equal_error_rate.value == theirs.equal_error_rate.value
    assert_allclose(ours.channel_error.value, theirs.channel_error.value, rtol=1e-5)
    assert_allclose(ours.nmse.value, theirs.nmse.value, rtol=1e-5)


def test_slots_that_fail_are_counted_and_scored():
    def diverging(received, pilots, model):
        return np.zeros(60, bool), np.full((60, 2), np.nan)

    hasty = {"algorithm": "amp", "max_iterations": 1}
    result = gf.simulate(MODEL, 20, receivers={"nan": diverging, "hasty": hasty})
    assert result["nan"].unconverged == result["hasty"].unconverged == 20
    assert_allclose(result["nan"].nmse.value, 1)


def test_stop_rules():
    result = gf.simulate(MODEL, errors=2000, receivers=["amp", "known_activity"])
    assert result.stopped == "errors"
    assert 2000 <= result.missed_detection.count + result.false_alarm.count < 4000
    assert gf.simulate(MODEL, 10, errors=2000).stopped == "trials"
    assert gf.simulate(MODEL, seconds=0.01).stopped == "seconds"


@pytest.mark.parametrize("options", [{}, {"threshold": [0.0, 1.0]}, {"false_alarm": 0.05}])
def test_the_prediction_follows_thresholds_and_pilot_norms(options):
    model = gf.Model([gf.Group(1200, 0.1, 0.02), gf.Group(800, 0.05, 0.05)], 4, 600)
    pilots = np.tile([6, 18], 1000) * gf.pilots.gaussian(600, 2000)
    result = gf.simulate(model, 150, pilots=pilots, algorithm="amp", **options)
    for scores in (result, *result.groups):
        for estimate in (
            scores.missed_detection,
            scores.false_alarm,
            scores.nmse,
            scores.channel_error,
        ):
            assert_allclose(estimate.value, estimate.predicted, rtol=0.2)


def test_the_prediction_follows_exact_counts():
    result = gf.simulate(MODEL, 1, active=16)
    assert_allclose(result.nmse.predicted, gf.predict(MODEL, active=16).nmse)
    assert "Theory is for this finite cell" in repr(result)


def test_memory_does_not_grow_with_the_slots():
    def peak(trials):
        tracemalloc.start()
        gf.simulate(MODEL, trials, algorithm="amp")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(1000) * 1.2 > peak(20_000)


def test_results_pickle_and_print_users_text_as_text():
    model = gf.Model([gf.Group(20, 0.1, 9, name="<b>"), gf.Group(20, 0.1, 9)], 2, 16)
    result = gf.simulate(model, 5)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    for shown in (model, result):
        assert "&lt;b&gt;" in shown._repr_html_()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trails": 5}, "did you mean 'trials'"),
        ({"trials": 1e30}, "the limit is"),
        ({"receivers": "APM"}, "did you mean 'amp'"),
        ({"receivers": lambda received: None}, r"function of \(received, pilots, model\)"),
        ({"receivers": lambda *_: (np.full(60, 3), None)}, "expected decisions"),
        ({"pilots": np.ones((60, 24))}, "transposed"),
        ({"pilots": np.ones((24, 60)), "redraw_pilots": True}, "needs a kind of pilots"),
        ({"active": 61}, "active is 61"),
        ({"pilot_length": 10**8}, "the limit is 2000000000"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        gf.simulate(MODEL, **settings)
