"""The curve from one run, against sorting all scores and against exact laws."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import grantfree as gf
from grantfree.simulation import estimates, ranking
from grantfree.simulation.roc import Curve

MODEL = gf.Model([gf.Group(30, 0.2, 6.0), gf.Group(10, 0.2, 6.0)], 4, 40)
run = partial(gf.simulate, MODEL, pilots=np.eye(40))


def energy(received, pilots, model):
    return np.sum(abs(received) ** 2, axis=1), None


def curve_of(scores, active, batch):
    table = ranking.EMPTY
    for first in range(0, len(scores), batch):
        part = slice(first, first + batch)
        table = ranking.merged(table, ranking.of(scores[part], active[part]))
    return Curve(ranking.finished(table), len(scores)), table


@pytest.mark.parametrize("batch", [2, 128])
@pytest.mark.parametrize(
    "scale", [np.asarray, lambda x: 1e9 + x, lambda x: 1e-200 * x, lambda x: special.expit(5 * x)]
)
def test_the_curve_is_that_of_all_scores_on_any_scale(scale, batch):
    rng = np.random.default_rng(0)
    active = rng.random((1000, 1000)) < 0.1
    scores = scale(rng.normal(size=active.shape) + 3.5 * active)
    curve, table = curve_of(scores, active, batch)
    assert table.nbytes < 200_000
    silent, alarms = np.sort(scores[~active])[::-1], np.array([100, 1000, 10_000, 100_000])
    exact = [np.mean(scores[active] <= silent[count]) for count in alarms]
    assert_allclose(curve.roc(alarms / len(silent)).missed_detection, exact, rtol=0.015)
    equal = curve.equal_error_rate().value
    assert_allclose(np.mean(scores[active] <= silent[round(equal * len(silent))]), equal, rtol=0.02)


def test_the_sums_at_a_threshold_are_those_of_its_decisions():
    rng = np.random.default_rng(1)
    active = rng.random((30, 12)) < 0.4
    scores = np.round(rng.normal(size=active.shape) + 2 * active)  # Mostly ties.
    curve, _ = curve_of(scores, active, 7)
    roc = curve.roc(None)
    for index, threshold in enumerate(roc.threshold):
        found = scores > threshold
        for moments, wrong, chance in zip(
            curve._moments, (found, ~found), (~active, active), strict=True
        ):
            e, n = (wrong & chance).sum(axis=1), chance.sum(axis=1)
            assert moments[:, index].tolist() == [e.sum(), n.sum(), e @ e, e @ n, n @ n]
    assert len(roc.threshold) == len(np.unique(scores)) + 1


def test_intervals_cover_the_exact_figures_of_an_energy_detector():
    law = stats.gamma(4)
    equal = law.sf(optimize.brentq(lambda t: law.sf(t) - law.cdf(t / 7), 0, 99))
    truth, covered = (equal, law.cdf(law.isf(0.01) / 7)), []
    for seed in range(100):
        result = run(50, seed, receivers=energy)
        pairs = zip((result.equal_error_rate, result.missed_detection_at(0.01)), truth, strict=True)
        covered.append([e.low <= value <= e.high < 5 * value for e, value in pairs])
    assert np.all(np.mean(covered, axis=0) >= 0.93)


def test_intervals_hold_when_whole_slots_fail():
    rng, covered = np.random.default_rng(2), []
    truth = 0.95 * stats.norm.sf(4) + 0.05 * 0.5
    for _ in range(100):
        active, sound = rng.random((200, 50)) < 0.3, rng.random((200, 1)) > 0.05
        scores = rng.normal(size=active.shape) + (8 * active - 4) * sound
        found = curve_of(scores, active, 128)[0].equal_error_rate()
        covered.append(found.low <= truth <= found.high)
    assert np.mean(covered) >= 0.92


def test_scores_that_never_err():
    result = run(100, gain_offset_db=60, receivers=energy, active=8)
    equal = result.equal_error_rate
    assert (equal.value, equal.low, equal.count, equal.total) == (0, 0, 0, 800)
    assert equal.high >= estimates.rate([0, 800, 0, 0, 6400], 100).high
    assert np.isnan(result.missed_detection_at(1e-6).value)  # 3,200 chances cannot show that.


def test_a_threshold_applies_to_scores():
    def deciding(received, pilots, model):
        return energy(received, pilots, model)[0] > np.repeat([6, 9], [30, 10]), None

    scored, decided = run(50, receivers=energy, threshold=[6, 9]), run(50, receivers=deciding)
    for ours, theirs in zip(scored.groups, decided.groups, strict=True):
        assert ours.false_alarm.count == theirs.false_alarm.count > 0
        assert ours.missed_detection.count == theirs.missed_detection.count
    assert np.isnan(
        [run(50, receivers=energy).false_alarm.value, decided.equal_error_rate.value]
    ).all()
    with pytest.raises(ValueError, match="there is no ROC"):
        decided.roc()
    as_floats = run(50, receivers=lambda *slot: (1.0 * deciding(*slot)[0], None))
    assert as_floats.false_alarm.count == decided.false_alarm.count


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"false_alarm": 0.01}, "false_alarm cannot apply to a function"),
        ({"threshold": [1, 2, 3]}, "one for each of 2 groups"),
        ({"errors": 10}, "need a threshold"),
    ],
)
def test_rules_that_cannot_apply_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        run(receivers=energy, **settings)


def test_the_librarys_curve_passes_through_its_decisions():
    result = gf.simulate(MODEL, 500, pilot_length=16, algorithm="amp", threshold=1)
    at = result.roc(result.false_alarm.value)
    assert_allclose(at.missed_detection, result.missed_detection.value, rtol=0.02)
    assert_allclose(at.threshold, 1, atol=0.05)


def test_infinite_scores_rank_and_nan_does_not_converge():
    def extreme(received, pilots, model):
        return np.where(energy(received, pilots, model)[0] > 100, np.inf, np.nan)

    result = run(20, gain_offset_db=60, receivers=extreme, threshold=0)
    assert (result.equal_error_rate.value, result.false_alarm.count) == (0, 0)
    assert result.unconverged == 20
