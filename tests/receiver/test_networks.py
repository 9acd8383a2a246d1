"""Several access points, and priors per device, against enumeration and NumPy."""

import itertools
import pickle

import numpy as np
import pytest
from scipy.special import softmax

import grantfree as gf
import network_baselines
import network_workloads
from workloads import equal_error_rate

ALGORITHMS = ["auto", "ep", "amp", "covariance_ml"]
ANTENNAS, NOISE = [1, 4, 2, 3], np.array([0.5, 2, 1, 30])


def uneven(devices=200, length=30, seed=0, snr_db=(-15, 22), activity=None):
    """Unequal antennas, noises and activities, and pilots of unequal norms."""
    rng = np.random.default_rng(seed)
    gain = NOISE * 10 ** (rng.uniform(*snr_db, (devices, 4)) / 10)
    activity = rng.uniform(0.01, 0.1, devices) if activity is None else activity
    model = gf.Model(gf.Group(devices, activity, gain), 10, length, NOISE, ANTENNAS)
    return model, gf.pilots.gaussian(length, devices, seed) * rng.uniform(0.7, 1.5, devices)


def own_covariances(devices, length, antennas, seed=0):
    rng = np.random.default_rng(seed)
    shapes = gf.covariance.one_ring(antennas, rng.uniform(-60, 60, devices), 15)
    group = gf.Group(devices, rng.uniform(0.02, 0.2, devices), rng.uniform(5, 30, devices), shapes)
    return gf.Model(group, antennas, length), gf.pilots.gaussian(length, devices, seed)


def covariances(model):
    """Of every device's channel, (N, M, M)."""
    if model.points == 1:
        return model.gain[:, None, None] * model.groups[0].covariance
    return model.gain.repeat(model.point_antennas, axis=1)[:, None] * np.eye(model.antennas)


def given(model, pilots, blocks, active):
    """log p(Y | active) and E[S | Y, active] for each block, from the covariance of all of Y."""
    shapes = covariances(model) * np.reshape(active, (-1, 1, 1))
    noise = np.broadcast_to(model.noise_variance, model.points).repeat(model.point_antennas)
    joint = np.einsum("sn,tn,nab->satb", pilots, pilots.conj(), shapes, optimize=True)
    joint = joint.reshape(blocks[0].size, -1) + np.diag(np.tile(noise, len(pilots)))
    score = np.linalg.solve(joint, blocks.reshape(len(blocks), -1).T).T.reshape(blocks.shape)
    fit = -np.linalg.slogdet(joint)[1] - (blocks.conj() * score).real.sum(axis=(1, 2))
    return fit, np.einsum("nab,knb->kna", shapes, pilots.conj().T @ score)


def enumerated(model, pilots, blocks):
    supports = np.array(list(itertools.product([0, 1], repeat=model.devices)))
    fits, means = zip(*(given(model, pilots, blocks, s) for s in supports), strict=True)
    prior = np.log(np.where(supports, model.activity, 1 - model.activity)).sum(axis=1)
    weights = softmax(np.array(fits) + prior[:, None], axis=0)
    return weights.T @ supports, np.einsum("sk,skna->kna", weights, means)


def relative_error(estimate, truth):
    return np.sum(abs(estimate - truth) ** 2) / np.sum(abs(truth) ** 2)


@pytest.mark.parametrize(
    "problem",
    [uneven(8, 6, seed, (-10, 12), np.linspace(0.1, 0.4, 8)) for seed in (0, 1)]
    + [own_covariances(8, 6, 4)],
)
def test_small_cases_agree_with_enumeration(problem):
    model, pilots = problem
    blocks = gf.draw(model, pilots, 1, slots=100).received
    probability, mean = enumerated(model, pilots, blocks)
    found = gf.Receiver(model, pilots)(blocks)
    assert np.mean(abs(found.probability - probability)) < 0.01
    assert relative_error(found.posterior_mean, mean) < 0.01


@pytest.mark.parametrize("algorithm", ["ep", "covariance_ml"])
def test_orthogonal_pilots_give_the_exact_posterior(algorithm):
    model, _ = uneven(6, 6, snr_db=(-10, 8), activity=np.linspace(0.1, 0.6, 6))
    pilots = np.fft.fft(np.eye(6)) * np.linspace(0.3, 0.6, 6)
    blocks = gf.draw(model, pilots, 1, slots=10).received
    probability, mean = enumerated(model, pilots, blocks)
    options = {"screening": False, "precision": "double", "tolerance": 1e-6}
    found = gf.Receiver(model, pilots, algorithm, **options)(blocks)
    # EP counts a doubtful device's excess variance as noise for the others.
    limit = 0.02 if algorithm == "ep" else 1e-6
    assert np.mean(abs(found.probability - probability)) < limit
    assert relative_error(found.posterior_mean, mean) < limit


def test_known_activity_is_the_linear_estimate():
    model, pilots = uneven(40, 8)
    slot = gf.draw(model, pilots, 1, active=10)
    _, mean = given(model, pilots, slot.received[None], slot.active)
    receiver = gf.Receiver(model, pilots, precision="double")
    estimate = receiver.known_activity(slot.received, slot.active)
    assert relative_error(estimate, mean[0]) < 1e-20


@pytest.mark.parametrize(
    ("algorithm", "baseline"),
    [
        ("auto", network_baselines.expectation_propagation),
        ("amp", network_baselines.damped_amp),
        ("covariance_ml", network_baselines.covariance_ml),
    ],
)
def test_as_accurate_as_numpy(algorithm, baseline):
    network = network_workloads.make(150, 20, 9, 2, 0.1, 1.5, 0, seed=5)
    slots, reference = network.slots(30), baseline(network)
    active = np.array([slot[1] for slot in slots])
    signal = np.zeros((*active.shape, 18), complex)
    signal[active] = np.concatenate([slot[2] for slot in slots])
    scores, means = map(np.array, zip(*(reference(slot[0]) for slot in slots), strict=True))
    found = gf.Receiver(network.model(), network.pilots, algorithm)([slot[0] for slot in slots])
    allowed = 1.1 * equal_error_rate(scores, active) + 1 / active.sum()
    assert equal_error_rate(found.llr, active) <= allowed
    assert relative_error(found.posterior_mean, signal) < 10**0.02 * relative_error(means, signal)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_reports_are_calibrated(algorithm):
    model, pilots = uneven()
    slots = gf.draw(model, pilots, 1, slots=100)
    found = gf.Receiver(model, pilots, algorithm, false_alarm=0.02)(slots.received)
    assert found.active[~slots.active].mean() == pytest.approx(0.02, rel=0.25)
    errors = np.mean(abs(found.channels - slots.signal) ** 2, axis=2)[slots.active]
    assert errors.sum() / found.error_variance[slots.active].sum() == pytest.approx(1, abs=0.15)
    assert found.converged.mean() > 0.9
    assert found.mismatch.mean() < 0.05


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_threads_units_and_copies_change_nothing(algorithm):
    model, pilots = uneven()
    block = gf.draw(model, pilots, 1).received
    receiver = gf.Receiver(model, pilots, algorithm, precision="double")
    found = receiver(block)
    scale = np.array([1e-9, 1, 1e4, 1e-3])
    group = model.groups[0].replace(gain=model.gain * scale**2)
    scaled = model.replace(groups=group, noise_variance=NOISE * scale**2)
    for other, factor in [
        (gf.Receiver(model, pilots, algorithm, threads=3, precision="double"), 1),
        (gf.Receiver(model, pilots, algorithm, threads=7, precision="double"), 1),
        (gf.Receiver(scaled, pilots, algorithm, precision="double"), scale.repeat(ANTENNAS)),
        (pickle.loads(pickle.dumps(receiver)), 1),
    ]:
        again = other(block * factor)
        assert np.array_equal(again.active, found.active)
        assert relative_error(again.posterior_mean / factor, found.posterior_mean) < 1e-4


def test_one_access_point_is_the_plain_model():
    gain, pilots = np.linspace(5, 50, 100), gf.pilots.gaussian(20, 100)
    plain = gf.Model(gf.Group(100, 0.1, gain), 4, 20)
    written_out = gf.Model(gf.Group(100, np.full(100, 0.1), gain[:, None]), 4, 20, [1], [4])
    block = gf.draw(plain, pilots, 0).received
    assert np.array_equal(gf.draw(written_out, pilots, 0).received, block)
    one, other = (gf.Receiver(model, pilots)(block) for model in (plain, written_out))
    assert np.array_equal(one.llr, other.llr)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_edges_are_ordinary(algorithm):
    model, pilots = uneven()
    gain, activity = model.gain, model.activity
    gain[:5], gain[:, 2], activity[5:8], activity[8:10] = 0, 0, 0, 1
    model = model.replace(groups=gf.Group(200, activity, gain))
    slot = gf.draw(model, pilots, 0)
    found = gf.Receiver(model, pilots, algorithm)([slot.received, 0 * slot.received])
    assert all(np.isfinite(a).all() for a in found.arrays().values() if a.dtype.kind in "fc")
    assert not found.active[:, :8].any() and found.active[:, 8:10].all()
    assert not found.posterior_mean[:, :, 5:7].any()


@pytest.mark.parametrize(
    "problem",
    [
        uneven(),
        own_covariances(60, 16, 8),
        (gf.Model([gf.Group(50, 0.1, 30), gf.Group(50, 0.1, 9)], 4, 20), gf.pilots.qpsk(20, 100)),
    ],
)
@pytest.mark.parametrize("highest", [0.11, 0.5])
def test_a_new_activity_gives_what_a_new_receiver_does(problem, highest):
    model, pilots = problem
    activity = np.random.default_rng(1).uniform(0, highest, model.devices)
    changed = model.with_activity(activity)
    block = gf.draw(changed, pilots, 2).received
    receiver = gf.Receiver(model, pilots)
    receiver(block)
    receiver.update(activity=activity)
    found = receiver(block)
    assert receiver.model == changed
    assert np.array_equal(found.llr, gf.Receiver(changed, pilots)(block).llr)
    assert found.activity.shape == (len(model.groups),)
    odds = activity / (1 - activity) * np.exp(found.llr.clip(max=500))
    assert found.probability == pytest.approx(odds / (1 + odds), abs=1e-9)
    assert np.array_equal(found.active, found.probability > 0.5)


def test_a_covariance_per_device_is_one_group_per_device():
    model, pilots = own_covariances(60, 16, 8)
    groups = [
        gf.Group(1, *own)
        for own in zip(model.activity, model.gain, model.groups[0].covariance, strict=True)
    ]
    block = gf.draw(model, pilots, 0).received
    one, other = (
        gf.Receiver(m, pilots, "ep")(block) for m in (model, model.replace(groups=groups))
    )
    assert one.llr == pytest.approx(other.llr)


def test_learns_noise_and_activity():
    truth, pilots = uneven(300, 40, snr_db=(0, 25))
    slots = gf.draw(truth, pilots, 1, slots=20)
    stated = truth.with_activity(truth.activity / 4).replace(noise_variance=NOISE / 5)
    found = gf.Receiver(stated, pilots, learn=True)(slots.received)
    noise = np.average(NOISE, weights=ANTENNAS)
    assert np.median(found.noise_variance) == pytest.approx(noise, rel=0.15)
    assert found.activity.mean() == pytest.approx(slots.active.mean(), rel=0.25)


def test_learns_each_links_gain():
    truth, pilots = uneven(40, 30, snr_db=(10, 25), activity=0.3)
    wrong = truth.gain * 10 ** np.random.default_rng(1).normal(0, 0.5, (40, 4))
    receiver = gf.Receiver(truth.replace(groups=gf.Group(40, 0.3, wrong)), pilots, learn="gain")
    receiver(gf.draw(truth, pilots, 1, slots=200).received)
    assert np.std(10 * np.log10(receiver.model.gain / truth.gain)) < 1


@pytest.mark.parametrize(
    ("problem", "options", "words"),
    [
        (uneven(), {"per_group": True}, "per_group .* several access_points"),
        (uneven(), {"learn": "covariance"}, "covariance .* several access_points"),
        (uneven(), {"algorithm": "covariance_ml", "known_gains": False}, "known_gains"),
        (own_covariances(8, 6, 4), {"per_group": True}, "per_group .* covariance per device"),
        (own_covariances(8, 6, 4), {"learn": "covariance"}, "covariance per device"),
    ],
)
def test_unsupported_options_are_refused(problem, options, words):
    with pytest.raises(ValueError, match=words):
        gf.Receiver(*problem, **options)


@pytest.mark.parametrize(
    ("group", "arguments", "words"),
    [
        ({}, {"access_points": 4}, "multiple of the 4 access_points"),
        ({}, {"access_points": [2, 3]}, "5 antennas in all; expected 6"),
        ({}, {"access_points": [6, 0]}, "access_points is 0"),
        ({}, {"access_points": 3, "noise_variance": [1, 2]}, "each of 3 access_points"),
        ({}, {"access_points": 2, "noise_variance": [1, 0]}, "noise_variance is 0"),
        ({"gain": np.ones((3, 5))}, {"access_points": 3}, "looks transposed"),
        ({"gain": np.ones((5, 3))}, {}, r"\(devices, access_points\) = \(5, 1\)"),
        ({"gain": -np.ones((5, 3))}, {"access_points": 3}, "not decibels"),
        ({"covariance": np.eye(6)}, {"access_points": 3}, "covariance is given with 3"),
        ({"covariance": np.ones((6, 6, 5))}, {}, "looks transposed"),
        ({"covariance": [np.eye(6)] * 4 + [-np.eye(6)]}, {}, r"covariance\[4\] has the eigen"),
        ({"activity": [0.1, 0.2]}, {}, "activity has 2 values"),
        ({"activity": [0, 0, 0, 0, np.nan]}, {}, "activity holds"),
    ],
)
def test_bad_models_name_the_cause(group, arguments, words):
    with pytest.raises(ValueError, match=words):
        gf.Model(gf.Group(**{"devices": 5, "activity": 0.1} | group), 6, 4, **arguments)
