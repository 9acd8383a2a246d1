"""The theory for several access points, and for an activity or a covariance per device."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from theory_models import large

import grantfree as gf


def network(devices=120, least_db=-10):
    rng = np.random.default_rng(0)
    group = gf.Group(devices, 0.1, 10 ** rng.uniform(least_db / 10, 1.8, (devices, 3)))
    return gf.Model(group, 7, 14, noise_variance=[1, 2, 0.5], access_points=[1, 4, 2])


def figures(group):
    return [group.nmse, group.channel_nmse, group.missed_detection(), group.false_alarm()]


def test_state_evolution_follows_a_plain_recursion_over_the_points():
    model = network()
    gains = np.repeat(model.gain, model.point_antennas, axis=1)
    thermal = np.repeat(model.noise_variance, model.point_antennas)
    noise, nmse = thermal + 0.1 * gains.sum(0) / model.pilot_length, []
    first = noise.mean()
    for _ in range(60):
        errors = noise * sum(gf.theory.decoupled_channel(own / noise, 0.1).mmse for own in gains)
        nmse.append(errors.sum() / (0.1 * gains.sum()))
        noise = thermal + errors / model.pilot_length
    path = gf.state_evolution(model)
    assert path.noise[0] == pytest.approx(first)
    assert_allclose(path.nmse[:10], nmse[:10], rtol=1e-7)
    assert_allclose(path.limit.noise_covariance, np.diag(noise), rtol=1e-6)
    error = np.mean(1 / (1 / gains + 1 / noise), axis=0)
    assert_allclose(path.limit.groups[0].channel_error, np.diag(error), rtol=1e-6)


@pytest.mark.parametrize(("limit", "tolerance"), [(True, 1e-6), (False, 0.03)])
def test_points_with_equal_gains_are_one_array(limit, tolerance):
    gains = np.geomspace(5, 100, 150)
    array = gf.Model(gf.Group(150, 0.1, gains), 6, 24)
    points = gf.Model(gf.Group(150, 0.1, np.tile(gains[:, None], 3)), 6, 24, access_points=3)
    one, three = (gf.predict(model, large_system=limit).groups[0] for model in (array, points))
    assert_allclose(figures(three), figures(one), rtol=tolerance)
    assert three.threshold_for(1e-2) == pytest.approx(one.threshold_for(1e-2), abs=tolerance)


@pytest.mark.parametrize("active", [None, 5])
def test_a_prior_per_device_equals_a_group_per_device(active):
    rng = np.random.default_rng(1)
    activity, gains = rng.uniform(0.02, 0.3, 30), 10 ** rng.uniform(0.5, 1.5, 30)
    shapes = np.array([gf.covariance.one_ring(4, a, 10) for a in rng.uniform(-60, 60, 30)])
    together = gf.predict(gf.Model(gf.Group(30, activity, gains, shapes), 4, 8), active=active)
    singles = [gf.Group(1, *own) for own in zip(activity, gains, shapes, strict=True)]
    apart = gf.predict(gf.Model(singles, 4, 8), active=active)
    group = pickle.loads(pickle.dumps(together)).groups[0]
    _, _, missed, alarms = np.transpose([figures(single) for single in apart.groups])
    weights = group.activity_per_device
    assert weights.sum() == pytest.approx(active or activity.sum())
    assert group.nmse == pytest.approx(apart.nmse)
    assert_allclose(group.missed_detection(per_device=True), missed)
    assert group.missed_detection() == pytest.approx(np.average(missed, weights=weights))
    assert group.false_alarm() == pytest.approx(np.average(alarms, weights=1 - weights))
    assert_allclose(figures(group.device(3)), figures(apart.groups[3]))


@pytest.mark.parametrize("parameter", ["pilot_length", "power", "activity", "antennas"])
def test_a_network_is_dimensioned(parameter):
    found = gf.dimension(network(60, least_db=7), parameter, missed_detection=0.01, confirm=False)
    missed = gf.predict(found.model).groups[0].missed_detection()
    assert 1e-4 < missed <= 0.01
    assert_allclose(found.model.point_antennas / found.model.antennas, np.divide([1, 4, 2], 7))


def test_what_has_no_theory_is_refused_by_name():
    with pytest.raises(ValueError, match="per_group has no theory"):
        large(network(), per_group=True)
    with pytest.raises(ValueError, match="several access_points"):
        gf.free_entropy(network(), 2.0)
    huge = gf.Model(gf.Group(6000, 0.1, np.ones((6000, 100))), 100, 50, access_points=100)
    assert not gf.theory.covers(huge)
    with pytest.raises(ValueError, match="500000 links"):
        gf.predict(huge)
