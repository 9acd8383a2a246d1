"""Degenerate and extreme models, bad input, and results as values."""

import pickle
import signal
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from theory_models import beams, bistable, large, random_model

import grantfree as gf

SHAPES = {"isotropic": None, "singular": np.ones((3, 3)), "ring": gf.covariance.one_ring(3, 20, 15)}


@pytest.mark.parametrize("snr_db", [-60, 0, 100])
@pytest.mark.parametrize("antennas", [1, 1024])
@pytest.mark.parametrize("pilot_length", [300, 2000])
def test_activity_one_is_the_linear_estimator(snr_db, antennas, pilot_length):
    gain, load = 10 ** (snr_db / 10), 1000 / pilot_length
    linear = 1 + gain * (load - 1)
    root = np.sqrt(linear**2 + 4 * gain)
    noise = (linear + root) / 2 if linear > 0 else 2 * gain / (root - linear)
    prediction = large(gf.Model(gf.Group(1000, 1, gain), antennas, pilot_length))
    assert_allclose([prediction.noise, prediction.nmse], [noise, noise / (noise + gain)], 1e-7)
    assert prediction.groups[0].missed_detection() == 0


@pytest.mark.parametrize("snr_db", [-60, 100])
@pytest.mark.parametrize("activity", [1e-6, 0.99])
@pytest.mark.parametrize("pilot_length", [1, 1500])
def test_extremes_agree_between_the_scalar_and_the_matrix_recursion(snr_db, activity, pilot_length):
    gain = 10 ** (snr_db / 10)
    scalar = large(gf.Model(gf.Group(1000, activity, 3 * gain), 1, pilot_length))
    groups = [gf.Group(1000, activity, gain, SHAPES["singular"]), gf.Group(1, 0, 1, SHAPES["ring"])]
    matrix = large(gf.Model(groups, 3, pilot_length))
    assert matrix.nmse == pytest.approx(scalar.nmse, rel=1e-6, abs=0)
    assert 1001 * matrix.free_entropy == pytest.approx(1000 * scalar.free_entropy, rel=1e-6, abs=0)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("per_group", [False, True])
@pytest.mark.parametrize(
    "idle",
    [{"activity": 0}, {"gain": 0}, {"gain": np.zeros(500)}, {"covariance": np.zeros((3, 3))}],
)
def test_a_group_without_energy_disturbs_nobody(shape, per_group, idle):
    busy = gf.Group(500, 0.1, 30, SHAPES[shape])
    model = gf.Model([busy.replace(**idle), busy], 3, 80)
    both, alone = large(model, per_group=per_group), large(model.replace(groups=[busy]))
    assert both.nmse == pytest.approx(alone.nmse, rel=1e-6)
    assert (both.groups[0].missed_detection(), both.groups[0].false_alarm()) == (1, 0)

    empty = model.replace(groups=model.groups[:1])
    (nothing,) = gf.fixed_points(empty, per_group=per_group)
    assert (nothing.nmse, nothing.noise, nothing.free_entropy) == (0, 1, 0)
    assert gf.transitions(empty) == []
    assert gf.phase_diagram(empty, pilot_length=[5], power=[2]).optimal.all()


def test_the_roc():
    group = large(random_model(1)).groups[0]
    roc = group.roc()
    assert_allclose(roc.false_alarm, np.logspace(-7, 0, 57), rtol=1e-8)
    assert_allclose(group.missed_detection(roc.threshold), roc.missed_detection)
    assert np.all(np.diff(roc.missed_detection) < 0)
    assert group.threshold_for(0) == np.inf
    assert group.false_alarm([-np.inf, np.inf]).tolist() == [1, 0]


def test_devices_without_gain_keep_the_false_alarm_target_a_bound():
    group = large(gf.Model(gf.Group(4, 0.1, [0, 0, 50, 80]), 2, 10)).groups[0]
    for target in (1e-6, 0.2, 0.9):
        assert group.false_alarm(group.threshold_for(target)) <= target * (1 + 1e-7)


@pytest.mark.parametrize(
    "solve",
    [
        gf.predict,
        gf.fixed_points,
        gf.state_evolution,
        gf.transitions,
        lambda model: gf.phase_diagram(model, pilot_length=[150], power=[1]),
        lambda model: gf.dimension(model, "pilot_length", channel_error=0.01),
    ],
)
def test_results_pickle_and_print(solve):
    result = solve(beams(2, 150, 0.1))
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert " at 0x" not in repr(result)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: gf.predict(m, "Bayes"), "did you mean 'bayes'"),
        (lambda m: gf.predict(m.groups), "model is a tuple"),
        (lambda m: gf.predict(m, subspace_energy=0), "subspace_energy is 0"),
        (lambda m: gf.predict(m).groups[0].threshold_for(2), "false_alarm is 2"),
        (lambda m: gf.predict(m).groups[0].false_alarm(np.nan), "threshold is nan"),
        (lambda m: gf.predict(m).groups[0].device(1000), "device is 1000"),
        (lambda m: gf.free_entropy(m, 0), "noise_covariance over noise_variance is 0"),
        (lambda m: gf.free_entropy(m, np.eye(3)), r"shape \(3, 3\)"),
        (lambda m: gf.free_entropy(m, [[1, 2], [2, 1]]), "an eigenvalue of noise_covariance"),
        (lambda m: gf.free_entropy(m, [[2, 1], [0, 2]]), "Hermitian"),
        (lambda m: gf.state_evolution(m, 10**9), "the limit is"),
        (lambda m: gf.phase_diagram(m, power=[1]), "expected two"),
        (lambda m: gf.phase_diagram(m, power=[1], power_db=[0]), "both axes are power"),
        (lambda m: gf.phase_diagram(m, power=[1], antennas=[1.5]), "whole number"),
        (lambda m: gf.phase_diagram(m, power=[1], activity=[2]), "activity is 2"),
        (lambda m: gf.phase_diagram(m, power=np.ones(9999), activity=np.ones(9999)), "limit"),
        (lambda m: gf.dimension(m, "pilots", false_alarm=0.1), "unknown parameter"),
        (lambda m: gf.dimension(m, "power"), "no target"),
        (lambda m: gf.dimension(m, "power", channel_error=-20), "not decibels"),
        (lambda m: gf.fixed_points(beams(12, 150)), "the limit is 10000"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(bistable(antennas=2))


ENDLESS = {
    "diagram": lambda model: gf.phase_diagram(
        model, activity=np.linspace(0.01, 0.2, 10**5), antennas=np.arange(1, 101)
    ),
    "curve": lambda model: gf.predict(model).groups[0].roc(np.full(10**7, 1e-3)),
    "quantiles": lambda _: gf.GeneralizedChiSquare(np.arange(1, 300)).isf(np.full(10**7, 1e-9)),
}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_stops_a_call_that_would_take_hours(name, request):
    inherited = signal.signal(signal.SIGALRM, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGALRM, inherited))
    model = gf.Model(gf.Group(1000, 0.1, np.geomspace(10, 1e4, 1000)), 2, 150)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    with pytest.raises(KeyboardInterrupt):
        ENDLESS[name](model)
