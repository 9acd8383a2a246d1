"""Fixed points, transitions and phase diagrams."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from theory_models import beams, bistable, change_groups, large, random_model

import grantfree as gf


def lengths(model):
    return np.array([(t.appears, t.bayes, t.amp) for t in gf.transitions(model)])


def two_tiers(covariance=None):
    return gf.Model([gf.Group(1000, 0.1, gain, covariance) for gain in (1e10, 1e4)], 2, 1)


def test_stable_and_unstable_points_alternate():
    points = gf.fixed_points(bistable())
    assert [point.stable for point in points] == [True, False, True]
    assert points[0].nmse == pytest.approx(large(bistable(), "bayes").nmse, rel=1e-6)
    assert points[2].nmse == pytest.approx(large(bistable()).nmse, rel=1e-6)
    noise = np.geomspace(1, 1e5, 2001)
    turns = noise[1:-1][np.diff(np.sign(np.diff(gf.free_entropy(bistable(), noise)))) != 0]
    assert_allclose(turns, [point.noise for point in points], rtol=5e-3)


@pytest.mark.parametrize("split", [False, True], ids=["scalar", "matrix"])
def test_the_optimum_can_be_a_middle_fixed_point(split):
    groups = [gf.Group(1000, 0.1, 1e14), gf.Group(300, 0.1, 1e6)]
    if split:
        groups = [group.replace(covariance=np.diag([1, 0])) for group in groups]
        groups.append(gf.Group(1, 0, 1, np.ones((2, 2))))
    model = gf.Model(groups, 1 + split, 136)
    points = gf.fixed_points(model)
    assert [point.stable for point in points] == [True, False, True, False, True]
    assert np.argmax([point.free_entropy for point in points]) == 2
    assert large(model, "bayes").nmse == pytest.approx(points[2].nmse, rel=1e-6, abs=0)


def test_the_matrix_search_finds_the_thresholds_of_the_scalar_curve():
    assert_allclose(lengths(two_tiers(np.eye(2))), lengths(two_tiers()), rtol=1e-6)


@pytest.mark.parametrize("leak", [0, 1e-4])
def test_groups_in_separate_beams_combine_freely(leak):
    points = gf.fixed_points(beams(3, 150, leak))
    assert (len(points), sum(point.stable for point in points)) == (27, 8)
    found = lengths(beams(3, 150, leak))
    assert_allclose(found, np.tile(lengths(bistable()), (len(found) or 1, 1)), rtol=1e-4)


def test_each_beam_takes_its_own_best_fixed_point():
    model = beams(2, 140, leak=1e-3)
    model = model.replace(groups=[model.groups[0], model.groups[1].replace(devices=1150)])
    first, second = large(model, "bayes").groups
    assert first.nmse < 1e-3 < 0.1 < second.nmse


def test_correlated_transitions_are_where_predictions_jump():
    rings = [gf.covariance.one_ring(4, azimuth, 2) for azimuth in (-10, 15)]
    model = gf.Model([gf.Group(10**6, 0.1, 1e3, ring) for ring in rings], 4, 1)
    found = gf.transitions(model)
    assert found
    for transition, (name, options) in itertools.product(
        found, [("amp", {}), ("appears", {"informed": True}), ("bayes", None)]
    ):
        below, above = (
            large(side, "bayes")
            if options is None
            else gf.state_evolution(side, 1, **options).limit
            for side in (
                model.replace(pilot_length=int(getattr(transition, name)) + k) for k in (0, 1)
            )
        )
        assert below.nmse > 1.3 * above.nmse


@pytest.mark.parametrize("scale", [10, 1000, 100_000])
def test_the_last_symbol_before_a_threshold(scale):
    """The plain recursion needs thousands of iterations here."""
    edge = int(gf.transitions(bistable(scale=scale))[0].amp)
    below, above = (large(bistable(1, edge + k, scale)) for k in (0, 1))
    assert below.converged
    assert above.converged
    assert below.nmse > 100 * above.nmse
    assert not gf.state_evolution(bistable(1, edge + 1, scale), 100).converged


def test_a_model_exactly_on_a_threshold_says_so():
    def at(gain):
        return gf.Model(gf.Group(1000, 0.1, gain), 1, 170)

    model = at(brentq(lambda gain: gf.transitions(at(gain))[0].amp - 170, 300, 1e4, xtol=1e-12))
    with pytest.warns(RuntimeWarning, match="did not converge"):
        prediction = large(model)
    assert not prediction.converged
    assert np.isfinite(prediction.nmse)
    assert "NOT CONVERGED" in repr(prediction)


def changed(model, name, value):
    if name == "power_db":
        return change_groups(model, gain=lambda g: g.gain * 10 ** (value / 10))
    if name == "activity":
        mean = sum(g.activity * g.devices for g in model.groups) / model.devices
        return change_groups(model, activity=lambda g: g.activity * value / mean)
    if name == "antennas" and model.groups[0].covariance is not None:
        groups = [g.replace(covariance=g.covariance[:value, :value]) for g in model.groups]
        return model.replace(groups=groups, antennas=value)
    return model.replace(**{name: value})


AXES = {
    "pilot_length": [120, 150, 400],
    "power_db": [-30, 0, 20],
    "activity": [0.05, 0.11],
    "antennas": [1, 2],
}


@pytest.mark.parametrize("names", list(itertools.permutations(AXES, 2)), ids="-".join)
@pytest.mark.parametrize(
    "model", [bistable(), random_model(3, isotropic=True), beams(2, 150, 0.1)], ids=range(3)
)
def test_a_phase_diagram_is_a_grid_of_predictions(model, names):
    diagram = gf.phase_diagram(model, **{name: AXES[name] for name in names})
    assert diagram.converged.all()
    for i, j in np.ndindex(diagram.optimal.shape):
        point = changed(changed(model, names[0], AXES[names[0]][i]), names[1], AXES[names[1]][j])
        amp, bayes = large(point).nmse, large(point, "bayes").nmse
        assert_allclose([diagram.amp_nmse[i, j], diagram.bayes_nmse[i, j]], [amp, bayes], 1e-6)
        assert diagram.optimal[i, j] == (amp < 1.001 * bayes)


def test_the_regions_lie_between_the_thresholds():
    grid = np.linspace(100, 180, 161)
    diagram = gf.phase_diagram(bistable(), pilot_length=grid, power=[1])
    appears, bayes, amp = lengths(bistable())[0]
    assert np.array_equal(~diagram.optimal[:, 0], (bayes < grid) & (grid < amp))
    assert np.array_equal(~diagram.unique[:, 0], (appears < grid) & (grid < amp))


def test_a_branch_that_amp_jumps_over_has_its_own_transition():
    scalar = gf.Model([gf.Group(1000, 0.1, 1e10), gf.Group(100, 0.1, 1e5)], 1, 1)
    expected = lengths(scalar)
    assert expected[0, 2] < expected[1, 2]
    matrix = change_groups(scalar.replace(antennas=2), covariance=lambda g: np.diag([1, 0]))
    matrix = matrix.replace(groups=[*matrix.groups, gf.Group(1, 0, 1, np.ones((2, 2)))])
    assert_allclose(lengths(matrix), expected, rtol=1e-6)


def test_a_steep_but_continuous_fall_is_no_transition():
    groups = [gf.Group(1000, 1, 1e17, gf.covariance.one_ring(4, z, 10)) for z in (0, 30)]
    assert gf.transitions(gf.Model(groups, 4, 1)) == []
