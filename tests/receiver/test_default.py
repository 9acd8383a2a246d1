"""The default receiver against the named algorithms, in cells where one of them fails."""

import itertools

import numpy as np
import pytest
from uplinks import Uplink, exact_probability, nmse_db, rings

import grantfree as gf
from baselines import covariance_ml
from workloads import complex_normal as normal
from workloads import equal_error_rate


def with_pilots(uplink, change):
    pilots = change(uplink.pilots.copy())
    uplink.pilots = pilots / np.linalg.norm(pilots, axis=0)
    return uplink


def paired(pilots):
    pilots[:, 1::2] = pilots[:, ::2] + 0.5 * pilots[:, 1::2]
    return pilots


def signs(pilots):
    """They are real, but for a phase of each symbol."""
    return np.sign(pilots.real) * np.exp(1j * np.arange(len(pilots)))[:, None]


def oversampled(pilots):
    length, devices = pilots.shape
    return np.exp(2j * np.pi * np.outer(np.arange(length), np.arange(devices)) / devices)


CELLS = {
    "many antennas": (Uplink(900, 70, 48, 0.05, (2, 12)), 100),
    "paired pilots": (with_pilots(Uplink(300, 44, 8, 0.06, (10, 30)), paired), 100),
    "long paired pilots": (with_pilots(Uplink(1200, 520, 4, 0.1, (5, 15)), paired), 3),
    "real pilots, two antennas": (with_pilots(Uplink(700, 96, 2, 0.09, (20, 45)), signs), 150),
    "oversampled DFT": (with_pilots(Uplink(150, 60, 6, 0.05, (15, 30)), oversampled), 100),
    "antennas far beyond symbols": (Uplink(300, 14, 400, 0.1, (15, 20)), 10),
    "narrow overlapping groups": (Uplink(600, 72, 16, 0.1, (10, 20), rings(16, (0, 5), 2)), 20),
    "short paired pilots": (with_pilots(Uplink(200, 15, 4, 0.02, (12, 22)), paired), 600),
    "short pilots, groups": (Uplink(200, 11, 32, 0.06, (8, 30), rings(32, (-20, 25), 3)), 200),
}


@pytest.mark.parametrize("name", CELLS)
def test_no_named_algorithm_does_better(name):
    uplink, slots = CELLS[name]
    received, active, signal = uplink.draw(slots)
    ours, *others = (uplink.receiver(a)(received) for a in ("auto", "amp", "ep", "covariance_ml"))
    wrong = [np.sum(found.active != active) for found in others]
    assert max(wrong) > 1.3 * min(wrong)  # The choice matters.
    assert np.sum(ours.active != active) <= 1.1 * min(wrong) + 2 * np.sqrt(min(wrong) + 1)
    best_db = min(nmse_db(found.posterior_mean, signal) for found in others)
    assert nmse_db(ours.posterior_mean, signal) < best_db + 0.3
    sure = (ours.probability > 0.999) & (ours.converged & ~ours.mismatch)[:, None]
    assert np.sum(sure & ~active) < 0.01 * sure.sum()


@pytest.mark.parametrize("algorithm", ["auto", "amp", "ep", "covariance_ml"])
@pytest.mark.parametrize(("devices", "length"), [(90, 17), (900, 530)])
def test_devices_with_one_pilot_and_prior_get_one_probability(algorithm, devices, length):
    uplink, rng = Uplink(devices, length, 6, 0.03, (22, 22)), np.random.default_rng(0)
    twins, phases = [3, 40, 77], np.array([1, 1j, np.exp(2j)])
    uplink.pilots[:, twins] = uplink.pilots[:, [3]] * phases
    channels = 10**1.1 * normal(rng, 3, 6)
    received = uplink.pilots[:, [3, 5, 8]] @ channels + normal(rng, length, 6)
    found = uplink.receiver(algorithm)(received)
    np.testing.assert_allclose(found.probability[twins], found.probability[3])
    shares = found.posterior_mean[twins] * phases[:, None]
    np.testing.assert_allclose(shares, shares[[0, 0, 0]], rtol=1e-4)
    if algorithm == "auto":
        assert found.probability[3] == pytest.approx(1 / 3, abs=0.05)
        assert nmse_db(shares.sum(0), channels[0]) < -12


def test_similar_pilots_share_their_probability_as_in_the_exact_posterior():
    uplink = Uplink(12, 7, 4, 0.15, (12, 22))
    uplink = with_pilots(uplink, lambda f: np.repeat(f[:, ::2], 2, axis=1) + 0.1 * f[:, ::-1])
    received = uplink.draw(200)[0]
    exact = exact_probability(uplink.model, uplink.pilots, received)
    ours, ep = (
        abs(uplink.receiver(a)(received).probability - exact).mean() for a in ("auto", "ep")
    )
    assert ours < min(0.02, 0.7 * ep)


@pytest.mark.parametrize("algorithm", ["auto", "amp", "ep", "covariance_ml"])
@pytest.mark.parametrize(
    "uplink",
    [
        Uplink(600, 100, 1, 0.05, (15, 35)),
        Uplink(600, 66, 2, 0.05, (15, 35)),
        Uplink(600, 40, 24, 0.05, (-3, 5)),
        Uplink(600, 50, 12, 0.06, (5, 15), rings(12, (-15, 10), 15)),
    ],
)
def test_a_false_alarm_target_holds_in_each_group_and_leaves_the_estimates(algorithm, uplink):
    received, active, _ = uplink.draw(40)
    found = uplink.receiver(algorithm, false_alarm=0.02)(received)
    for group in uplink.model.slices:
        assert 0.02 / 1.6 < found.active[:, group][~active[:, group]].mean() < 0.02 * 1.6
    plain = uplink.receiver(algorithm)(received)
    np.testing.assert_allclose(found.posterior_mean, plain.posterior_mean, atol=1e-8)


@pytest.mark.parametrize(("length", "antennas", "count"), [(12, 1500, 36), (24, 64, 30)])
def test_covariance_ml_gets_as_far_as_60_sweeps(length, antennas, count):
    uplink = Uplink(300, length, antennas, count / 300, (20, 20))
    received, active, _ = uplink.draw(6)
    reference = np.array([covariance_ml(uplink.problem, 60)(block)[0] for block in received])
    found = uplink.receiver("covariance_ml")(received)
    assert "iteration_limit" not in found.status
    assert equal_error_rate(found.llr, active) <= equal_error_rate(reference, active) + 0.005


@pytest.mark.parametrize("noise", [1, 0.2])
@pytest.mark.parametrize(
    "uplink", [Uplink(500, 36, 12, 0.05, (15, 45)), Uplink(500, 70, 3, 0.05, (15, 35))]
)
def test_more_iterations_never_do_much_worse_and_a_cut_run_says_so(uplink, noise):
    received, _, signal = (array[0] for array in uplink.draw(1))
    stated = uplink.model.replace(noise_variance=noise)
    whole = gf.Receiver(stated, uplink.pilots)(received)
    limits = range(1, whole.iterations + 3)
    cut = [gf.Receiver(stated, uplink.pilots, max_iterations=k)(received) for k in limits]
    errors = np.array([nmse_db(found.posterior_mean, signal) for found in cut])
    assert np.max(errors - np.minimum.accumulate(errors)) < 1.5
    assert not any(found.converged for found in cut[: whole.iterations // 2])
    assert cut[-1].converged


@pytest.mark.parametrize("algorithm", ["auto", "amp", "ep", "covariance_ml"])
def test_a_run_cut_by_time_is_not_converged(algorithm):
    uplink = Uplink(500, 40, 16, 0.05, (-25, -20))  # So faint that the first step is tiny.
    found = uplink.receiver(algorithm, time_limit=1e-9, screening=False)(uplink.draw(1)[0][0])
    assert not found.converged or np.all(found.llr != 0)


@pytest.mark.parametrize("algorithm", ["auto", "ep", "covariance_ml"])
def test_more_rank_one_channels_than_symbols_are_not_passed_off_as_solved(algorithm):
    uplink = Uplink(400, 20, 12, 0.08, (40, 40), [np.ones((12, 12))])
    received, active, _ = uplink.draw(40)
    found = uplink.receiver(algorithm)(received)
    sure = found.probability > 0.999
    assert np.sum(sure & ~active & found.converged[:, None]) <= 0.01 * active.sum()


def enumerated(model, pilots, received):
    """Each device's exact probability of activity, and the exact posterior mean."""
    supports = np.array(list(itertools.product([0, 1], repeat=model.devices)))
    powers = supports * model.gain
    covariances = np.eye(model.pilot_length) + (pilots * powers[:, None]) @ pilots.conj().T
    scores = np.linalg.solve(covariances, received[None])
    activity = model.groups[0].activity
    logs = supports.sum(1) * np.log(activity / (1 - activity))
    logs -= np.einsum("tm,stm->s", received.conj(), scores).real
    logs -= model.antennas * np.linalg.slogdet(covariances)[1]
    weights = np.exp(logs - logs.max())
    weights /= weights.sum()
    return weights @ supports, np.einsum("s,sn,snm->nm", weights, powers, pilots.conj().T @ scores)


@pytest.mark.parametrize(("length", "antennas"), [(3, 16), (3, 64), (4, 32)])
def test_short_pilots_and_many_antennas_give_the_exact_posterior(length, antennas):
    model = gf.Model(gf.Group(11, 0.35, np.geomspace(1, 10, 11)), antennas, length)
    pilots = gf.pilots.gaussian(length, model.devices, seed=antennas)
    slots = gf.draw(model, pilots, seed=1, slots=40)
    exact = [enumerated(model, pilots, received) for received in slots.received]
    probability, mean = map(np.array, zip(*exact, strict=True))
    found, ep = (gf.Receiver(model, pilots, name)(slots.received) for name in ("auto", "ep"))
    distance = np.abs(found.probability - probability).mean()
    assert distance < 0.02  # What a few sweeps leave to chance.
    assert distance < np.abs(ep.probability - probability).mean()
    error, least = (np.sum(abs(x - slots.signal) ** 2) for x in (found.posterior_mean, mean))
    assert error < 1.02 * least


@pytest.mark.parametrize(("length", "choices"), [(17, 16), (18, 9), (21, 64)])
def test_choices_that_are_alike_by_chance_are_not_taken_for_a_grid(length, choices):
    model = gf.Model(gf.Group(150, 0.06, np.geomspace(25, 25e3, 150)), 24, length, choices=choices)
    pilots = gf.pilots.for_model(model, seed=2)
    slots = gf.draw(model, pilots, seed=3, slots=20)
    ours, theirs = (
        np.sum(gf.Receiver(model, pilots, algorithm)(slots.received).active != slots.active)
        for algorithm in ("auto", "covariance_ml")
    )
    assert ours <= 1.1 * theirs + 2 * np.sqrt(theirs + 1)


def test_more_active_devices_than_symbols_are_found_better_than_by_covariance_ml():
    model = gf.Model(gf.Group(600, 0.03, np.geomspace(30, 300, 600)), 128, 12)
    pilots = gf.pilots.gaussian(12, 600, seed=3)
    slots = gf.draw(model, pilots, seed=4, slots=40)
    found, ml = (gf.Receiver(model, pilots, a)(slots.received) for a in ("auto", "covariance_ml"))
    assert np.sum(found.active != slots.active) < 0.8 * np.sum(ml.active != slots.active)


def test_the_sampler_does_not_stay_with_one_of_many_supports_that_fit():
    model = gf.Model(gf.Group(500, 0.05, 100), 200, 9)
    pilots = gf.pilots.gaussian(9, 500, seed=5)
    slots = gf.draw(model, pilots, seed=6, slots=40)
    found, ml = (gf.Receiver(model, pilots, a)(slots.received) for a in ("auto", "covariance_ml"))
    assert np.sum(found.active != slots.active) < 1.1 * np.sum(ml.active != slots.active)


@pytest.mark.parametrize(
    ("algorithm", "devices", "length", "antennas"),
    [(name, 400, 12, 32) for name in ("auto", "amp", "ep", "covariance_ml")]
    + [("auto", 600, 110, 1)],
)
def test_a_low_false_alarm_rate_holds_in_slots_that_fail(algorithm, devices, length, antennas):
    model = gf.Model(gf.Group(devices, 0.1 if antennas == 1 else 0.05, 300), antennas, length)
    pilots = gf.pilots.gaussian(length, devices, seed=0)
    slots = gf.draw(model, pilots, seed=1, slots=120)
    found = gf.Receiver(model, pilots, algorithm, false_alarm=2e-3)(slots.received)
    assert 1 / 1.6 < found.active[~slots.active].mean() / 2e-3 < 1.6


@pytest.mark.parametrize("algorithm", ["auto", "ep", "covariance_ml"])
def test_one_guess_among_nearly_equal_pilots_is_not_called_converged(algorithm):
    model = gf.Model(gf.Group(2000, 0.003, 10), 12, 20)
    pilots = np.exp(2j * np.pi * np.outer(np.arange(20), np.arange(2000)) / 2000) / np.sqrt(20)
    slots = gf.draw(model, pilots, seed=0, slots=10)
    found = gf.Receiver(model, pilots, algorithm)(slots.received)
    assert not np.any(found.converged & (nmse_db(found.posterior_mean, slots.signal, (1, 2)) > 0.5))
