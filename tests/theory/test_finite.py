"""Predictions for a cell at its own size."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from theory_models import bistable, change_groups, large, random_model

import grantfree as gf


def test_a_growing_cell_approaches_the_limit():
    def gaps(scale):
        gains = np.tile(np.geomspace(10, 300, 100), 5 * scale)
        model = gf.Model(gf.Group(500 * scale, 0.05, gains), 8, 45 * scale)
        cell, limit = gf.predict(model).groups[0], large(model).groups[0]
        figures = [(g.missed_detection(), g.false_alarm(), g.nmse) for g in (cell, limit)]
        return np.log(np.divide(*figures))

    assert (gaps(1) > gaps(10)).all()
    assert_allclose(gaps(300), 0, atol=0.01)


@pytest.mark.parametrize("length", [70, 100])
def test_strong_channels_have_the_error_of_least_squares(length):
    """Among K random unit pilots that is (T - 1) / (T - K) times the noise."""
    model = gf.Model(gf.Group(600, 0.05, 1e6), 32, length)
    fixed = gf.predict(model, active=45).groups[0]
    assert fixed.channel_nmse * 1e6 == pytest.approx((length - 1) / (length - 45), rel=0.02)
    assert np.trace(fixed.channel_error).real / 32e6 == pytest.approx(fixed.channel_nmse)
    assert fixed.least_error_threshold == pytest.approx(np.log(19))
    if length == 100:
        counts = np.arange(1, 80)
        exact = stats.binom(599, 0.05).pmf(counts - 1) @ ((length - 1) / (length - counts))
        assert gf.predict(model).groups[0].channel_nmse * 1e6 == pytest.approx(exact, rel=0.02)


def test_a_weak_device_among_strong_ones_keeps_a_beta_share_of_its_pilot():
    length, strong, antennas, gain = 40, 28, 64, 4
    model = gf.Model([gf.Group(300, 0.1, 1e7), gf.Group(10, 0.1, gain)], antennas, length)
    weak = gf.predict(model, active=[strong, 0]).groups[1]
    snr = gain * stats.beta(length - strong, strong).ppf((np.arange(20000) + 0.5) / 20000)
    edge = (np.log(9) + antennas * np.log1p(snr)) / snr
    assert weak.missed_detection() == pytest.approx(special.gammainc(antennas, edge).mean(), 0.1)
    alarms = special.gammaincc(antennas, edge * (1 + snr)).mean()
    assert weak.false_alarm() == pytest.approx(alarms, rel=0.1)
    own = special.gammainc(antennas, special.gammainccinv(antennas, 1e-3) / (1 + snr)).mean()
    assert weak.missed_detection_at(1e-3) == pytest.approx(own, rel=0.1)


SECTORS = [gf.covariance.one_ring(8, azimuth, 15) for azimuth in (-30, 20)]


@pytest.mark.parametrize(
    "model",
    [
        gf.Model(gf.Group(600, 0.05, np.geomspace(20, 2e4, 600)), 16, 33),
        gf.Model(gf.Group(400, 0.06, 400), 2, 42),
        gf.Model([gf.Group(250, 0.08, 100, sector) for sector in SECTORS], 8, 38),
    ],
    ids=["near and far", "near a threshold", "sectors"],
)
def test_the_default_receiver_misses_as_predicted_where_the_limit_is_far_off(model):
    measured = gf.simulate(model, trials=500, workers=1, predict=False).missed_detection.value

    def missed(prediction):
        return np.mean([group.missed_detection() for group in prediction.groups])

    assert 1 / 1.5 < measured / missed(gf.predict(model)) < 1.5
    assert measured / missed(large(model)) > 3


@pytest.mark.parametrize("seed", range(12))
def test_figures_agree_with_each_other(seed):
    model = random_model(seed, isotropic=seed % 2)
    prediction = gf.predict(model, per_group=seed % 3 == 2)
    group = prediction.groups[0]
    missed = group.missed_detection(per_device=True)
    assert missed.mean() == pytest.approx(group.missed_detection())
    assert group.device(7).missed_detection() == pytest.approx(missed[7], rel=0.01)
    gains = model.groups[0].gain
    assert group.nmse_per_device @ gains / gains.sum() == pytest.approx(group.nmse, rel=1e-3)
    roc = group.roc([1e-5, 1e-3, 0.1])
    assert_allclose(roc.false_alarm, [1e-5, 1e-3, 0.1], rtol=0.01)
    assert (np.diff(roc.missed_detection) <= 0).all()
    own = group.threshold_for(1e-3, per_device=True)
    assert group.device(7).false_alarm(own[7]) == pytest.approx(1e-3, rel=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_units_do_not_matter_and_the_optimum_is_no_worse(seed):
    model = random_model(seed, isotropic=seed % 2)
    scaled = change_groups(model, gain=lambda g: 1e-13 * g.gain).replace(noise_variance=1e-13)
    assert gf.predict(scaled).nmse == pytest.approx(gf.predict(model).nmse, rel=0.01)
    assert gf.predict(model, "bayes").nmse <= 1.01 * gf.predict(model).nmse


def test_a_fixed_count_sharpens_a_transition_and_the_optimum_passes_it():
    model = bistable(pilot_length=190)
    assert gf.predict(model, active=100).nmse < gf.predict(model).nmse / 1.5
    assert gf.predict(model, "bayes").nmse < gf.predict(model).nmse / 30


def test_a_total_count_is_shared_by_activity_up_to_all_devices():
    model = gf.Model([gf.Group(10, 0.8, 50), gf.Group(400, 0.02, 50)], 4, 80)
    shared, stated = large(model, active=50), large(model, active=[10, 40])
    assert shared.nmse == pytest.approx(stated.nmse)


@pytest.mark.parametrize(
    "groups",
    [
        [gf.Group(1, 1.0, 10)],
        [gf.Group(100, 0.0, 10), gf.Group(100, 0.1, 0)],
        [gf.Group(4, 0.3, [0, 0, 50, 1e12])],
        [gf.Group(1000, 1e-9, 1e4)],
        [gf.Group(10**7, 0.5, 1e-9)],
        [gf.Group(50, 0.2, 100, np.zeros((2, 2))), gf.Group(50, 0.2, 1e9, np.ones((2, 2)))],
    ],
)
@pytest.mark.parametrize("length", [1, 2, 30, 10**6])
def test_extreme_cells_give_proper_figures(groups, length):
    for group in gf.predict(gf.Model(groups, 2, length)).groups:
        rates = [group.missed_detection(), group.false_alarm(), group.missed_detection_at(1e-3)]
        assert all(0 <= value <= 1 + 1e-9 for value in [*rates, group.nmse, group.channel_nmse])


def test_a_printed_prediction_says_what_it_is_and_when_it_is_unsure():
    model = gf.Model([gf.Group(200, 0.05, 30)] * 2, 16, 60)
    assert "finite cell" in repr(gf.predict(model))
    assert "large-system limit" in repr(large(model))
    assert not gf.predict(model).caveat
    assert "Pilots this short" in repr(gf.predict(model.replace(pilot_length=12)))
    assert "leak in" in repr(gf.predict(model, per_group=True))


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_prediction_pickles(protocol):
    prediction = gf.predict(random_model(0))
    assert repr(pickle.loads(pickle.dumps(prediction, protocol))) == repr(prediction)


@pytest.mark.parametrize(
    ("active", "message"),
    [(1001, "0 to 1000"), ([1, 2], "one for each of 1 groups"), (2.5, "active"), ([], "empty")],
)
def test_a_wrong_count_is_refused(active, message):
    with pytest.raises(ValueError, match=message):
        gf.predict(bistable(), active=active)
