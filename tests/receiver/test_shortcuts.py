"""Rounded pilots and compressed blocks save time, and must change no result that matters."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from uplinks import Uplink, nmse_db, plain_ep, rings

import grantfree as gf
from baselines import damped_amp
from workloads import complex_normal as normal

ALGORITHMS = ["auto", "amp", "ep", "covariance_ml"]


def pilots_of(kind, length, devices):
    rng = np.random.default_rng(length)
    pilots = normal(rng, length, devices)
    if kind == "phases":
        pilots /= abs(pilots)
    elif kind == "signs":  # All symbols round the same way.
        pilots = np.sign(pilots.real) + 0j
    elif kind == "sparse":
        pilots *= rng.random(pilots.shape).argsort(0) < 6
    elif kind == "peaky":
        pilots[np.arange(length), np.arange(length)] *= 300
    return pilots / np.linalg.norm(pilots, axis=0)


def assert_single_is_double(model, pilots, slot, **options):
    single, double = (
        gf.Receiver(model, pilots, "amp", precision=precision, **options)(slot.received)
        for precision in ("single", "double")
    )
    assert single.status == double.status
    assert_allclose(single.probability, double.probability, atol=0.03)
    error = np.sum(abs(double.posterior_mean - slot.signal) ** 2)
    assert np.sum(abs(single.posterior_mean - double.posterior_mean) ** 2) < 0.02 * error


@pytest.mark.parametrize("kind", ["gaussian", "phases", "signs", "sparse", "peaky"])
@pytest.mark.parametrize("kernels", gf.instruction_sets())
def test_rounded_pilots_give_the_result_of_double_precision(monkeypatch, kernels, kind):
    monkeypatch.setenv("GRANTFREE_ISA", kernels)
    sizes = itertools.cycle([(101, 67, 1), (131, 97, 2), (67, 49, 3), (97, 65, 9), (53, 47, 37)])
    for seed, snr_db in enumerate(range(-10, 81, 10)):
        devices, length, antennas = next(sizes)
        model = gf.Model(gf.Group(devices, 0.08, 10 ** (snr_db / 10)), antennas, length)
        pilots = pilots_of(kind, length, devices)
        assert_single_is_double(model, pilots, gf.draw(model, pilots, seed, active=5))


@pytest.mark.parametrize("kind", ["gaussian", "phases", "signs", "sparse", "peaky"])
@pytest.mark.parametrize("antennas", [1, 3, 16])
@pytest.mark.parametrize("impulse", [0, 500])
def test_a_first_look_keeps_the_ratios(kind, antennas, impulse):
    """It is in 8 bits, unless a symbol of a pilot or of the block stands out."""
    model = gf.Model(gf.Group(900, 0.1, 1e3), antennas, 601)
    pilots = pilots_of(kind, 601, 900)
    received = gf.draw(model, pilots, 1).received
    received[7] += impulse
    single, double = (
        gf.Receiver(model, pilots, "amp", precision=precision, max_iterations=1)(received).llr
        for precision in ("single", "double")
    )
    assert np.std(single - double) < 0.03 * np.std(double)
    assert abs(np.mean(single - double)) < 0.01 * np.std(double)


@pytest.mark.parametrize("kind", ["gaussian", "signs"])
@pytest.mark.parametrize("snr_db", [30, 40, 45, 50, 60])
def test_long_pilots_whose_symbols_lie_between_two_steps(kind, snr_db):
    length = round((32767 / 300.5) ** 2)
    model = gf.Model(gf.Group(24, 0.2, 10 ** (snr_db / 10)), 2, length)
    pilots = pilots_of(kind, length, 24)
    assert_single_is_double(model, pilots, gf.draw(model, pilots, 1, active=5))


@pytest.mark.parametrize("kernels", gf.instruction_sets())
@pytest.mark.parametrize("antennas", [1, 16])
@pytest.mark.parametrize("phase", [1, -1, (1 + 1j) / 2**0.5, (1 - 1j) / 2**0.5])
@pytest.mark.parametrize("peaks", [1, 32])
def test_no_sum_overflows_when_all_its_terms_agree(monkeypatch, kernels, antennas, phase, peaks):
    """All devices have one pilot, and the block is that pilot, so every product is the largest."""
    monkeypatch.setenv("GRANTFREE_ISA", kernels)
    pilots = np.zeros((32, 300), complex)
    pilots[:peaks] = phase / peaks**0.5
    model = gf.Model(gf.Group(300, 0.5, 2e-3), antennas, 32)
    received = 3 * phase * pilots[:, :antennas]
    options = {"max_iterations": 3, "damping": 0.3}
    single, double = (
        gf.Receiver(model, pilots, "amp", precision=precision, **options)(received)
        for precision in ("single", "double")
    )
    assert nmse_db(single.posterior_mean, double.posterior_mean) < -50


def wide(antennas=41, snr_db=(0, 15)):
    """A cell with enough antennas for its blocks to be compressed."""
    return Uplink(70, 26, antennas, 0.1, snr_db)


def blocks(uplink):
    """An ordinary block, and those that fill fewer dimensions than there are symbols."""
    received, _, signal = (a[0] for a in uplink.draw(1))
    return {
        "ordinary": received,
        "no noise": uplink.pilots @ signal,
        "rank one": received[:, :1] * np.ones(uplink.model.antennas),
        "dead antennas": received * (np.arange(uplink.model.antennas) < 20),
        "dead symbols": received * (np.arange(26) % 5 > 0)[:, None],
    }


@pytest.mark.parametrize("antennas", [38, 39, 200])  # Compression starts at 1.5 T.
@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-5), ("single", 1e-2)])
def test_compressed_iterates_are_those_of_all_antennas(antennas, precision, tolerance):
    uplink = wide(antennas)
    options = {"precision": precision, "damping": 0.3, "screening": False, "tolerance": 0}
    for name, received in blocks(uplink).items():
        expected = {"amp": damped_amp(uplink.problem, 0.3, 0, 3, complex)(received)[:2]}
        if antennas < 100:  # The plain statement has M x M matrices.
            expected["ep"] = plain_ep(uplink.model, uplink.pilots, received, 3, 0.3)
        for algorithm, (llr, mean) in expected.items():
            found = uplink.receiver(algorithm, max_iterations=3, **options)(received)
            assert_allclose(found.llr, llr, atol=tolerance * abs(llr).max(), err_msg=name)
            # The noise has an amplitude of 1, and a block may have nobody above it.
            scale = max(abs(mean).max(), 1)
            assert_allclose(found.posterior_mean, mean, atol=tolerance * scale, err_msg=name)


def given_support(model, pilots, received, columns):
    """The MMSE estimate (columns, M) and its error variances, if just these columns are active."""
    gain = np.outer(model.gain, np.tile(model.paths, model.choices)).ravel() * columns
    pilots = pilots.reshape(len(pilots), -1)
    total = (pilots * gain) @ pilots.conj().T + model.noise_variance * np.eye(len(pilots))
    filters = gain[:, None] * np.linalg.solve(total, pilots).conj().T
    return filters @ received, gain * (1 - np.einsum("nt,tn->n", filters, pilots).real)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("snr_db", [10, 40, 70, 85, 110])
@pytest.mark.parametrize(
    "columns", [{}, {"choices": 3}, {"choices": 2, "paths": [0.7, 0.3]}], ids=str
)
def test_compressed_channels_are_those_of_the_known_support(algorithm, snr_db, columns):
    gain = 1e-9 * 10 ** (snr_db / 10) * np.linspace(1, 4, 40)
    model = gf.Model(gf.Group(40, 0.1, gain), 75, 40, 1e-9, **columns)
    pilots = normal(np.random.default_rng(1), *model.pilot_shape) / 40**0.5
    slot = gf.draw(model, pilots, 1, active=4)
    found = gf.Receiver(model, pilots, algorithm)(slot.received)
    assert_array_equal(found.active, slot.active)
    assert_array_equal(found.choice[slot.active], slot.choice[slot.active])
    assert not found.mismatch
    sent = slot.signal.reshape(-1, 75)
    mean, variance = given_support(model, pilots, slot.received, sent.any(axis=1))
    assert nmse_db(found.channels.reshape(-1, 75), sent) < nmse_db(mean, sent) + 0.3
    assert found.error_variance[slot.active].sum() == pytest.approx(variance.sum(), rel=0.15)


@pytest.mark.parametrize("algorithm", ["auto", "ep"])
def test_compressed_probabilities_are_those_of_enumeration(algorithm):
    uplink = Uplink(9, 6, 14, 0.25, (-6, 0))
    received, pilots, gain = uplink.draw(40)[0], uplink.pilots, uplink.model.gain
    supports = np.array(list(itertools.product([0, 1], repeat=9)))
    total = (pilots * (supports * gain)[:, None]) @ pilots.conj().T + np.eye(6)
    gram = received @ received.conj().swapaxes(1, 2)
    weights = supports.sum(1) * np.log(1 / 3) - 14 * np.linalg.slogdet(total)[1]
    weights = weights - np.einsum("sij,bji->bs", np.linalg.inv(total), gram).real
    exact = softmax(weights, axis=1) @ supports
    assert abs(uplink.receiver(algorithm)(received).probability - exact).mean() < 0.02


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_false_alarms_count_all_antennas(algorithm):
    uplink = wide(64, (-5, 5))
    received, active, _ = uplink.draw(60)
    found = uplink.receiver(algorithm, false_alarm=0.03)(received)
    assert 1 / 1.6 < found.active[~active].mean() / 0.03 < 1.6


@pytest.mark.parametrize("factor", [0.25, 1, 4])
def test_the_noise_is_judged_and_learnt_over_all_antennas(factor):
    uplink = wide(100, (5, 15))
    received, active, _ = uplink.draw(6)
    uplink.model = uplink.model.replace(noise_variance=factor)
    for learn in (False, True):
        found = uplink.receiver(learn=learn)(received)
        assert_array_equal(found.mismatch, factor != 1 and not learn)
        assert_array_equal(found.active, active)
        assert_allclose(found.noise_variance, 1, rtol=0.1)


def test_gains_and_covariances_are_learnt_in_the_antennas_own_terms():
    shape = gf.covariance.one_ring(18, 20, 30)
    truth = gf.Model(gf.Group(10, 0.3, np.geomspace(30, 300, 10)), 18, 12)
    pilots = gf.pilots.gaussian(12, 10, seed=1)
    flat = truth.replace(groups=truth.groups[0].replace(gain=100.0))
    receiver = gf.Receiver(flat, pilots, learn="gain")
    receiver(gf.draw(truth, pilots, 1, slots=100).received)
    assert_allclose(receiver.model.gain, truth.gain, rtol=0.25)

    truth = flat.replace(groups=flat.groups[0].replace(covariance=shape))
    receiver = gf.Receiver(flat, pilots, learn="covariance")
    receiver(gf.draw(truth, pilots, 1, slots=100).received)
    assert nmse_db(receiver.model.groups[0].covariance, shape) < -10


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_compressed_group_sees_the_other_as_white_noise(algorithm):
    groups = [gf.Group(30, 0.1, 200.0), gf.Group(40, 0.1, 5.0)]
    model, pilots = gf.Model(groups, 60, 30, 0.5), gf.pilots.gaussian(30, 70, seed=1)
    slot = gf.draw(model, pilots, 1, active=[3, 4])
    found = gf.Receiver(model, pilots, algorithm, per_group=True)(slot.received)
    assert_array_equal(found.active[:30], slot.active[:30])
    alone = gf.Model(groups[0], 60, 30, 0.5 + 4 * 5 / 30)
    mean, variance = given_support(alone, pilots[:, :30], slot.received, slot.active[:30])
    assert nmse_db(found.channels[:30], mean) < -35
    assert found.error_variance[:30] @ slot.active[:30] == pytest.approx(variance.sum(), rel=0.25)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_blocks_of_low_rank_give_channels_within_their_span(algorithm):
    uplink = wide(snr_db=(10, 20))
    receiver = uplink.receiver(algorithm)
    for name, received in blocks(uplink).items():
        mean = receiver(received).posterior_mean
        outside = mean - mean @ np.linalg.pinv(received, 1e-9) @ received
        assert np.linalg.norm(outside) < 1e-4 * np.linalg.norm(mean), name
    found = receiver(np.zeros((26, 41)))
    assert not found.active.any()
    assert not found.posterior_mean.any()
    assert np.isfinite(found.llr).all()


@pytest.mark.parametrize("covariances", [None, rings(8, (-20, 30), 10)])
def test_a_quiet_slot_ends_early_with_the_plain_iterations_result(covariances):
    uplink = Uplink(400, 120, 8, 0.05, (10, 50), covariances)
    weakest = uplink.model.gain.argmin()
    signal = np.outer(uplink.pilots[:, weakest], np.ones(8)) * 3
    received = signal + normal(np.random.default_rng(0), 120, 8)
    found, plain = (
        uplink.receiver("amp", screening=s, tolerance=2e-3)(received) for s in (True, False)
    )
    assert found.converged and found.iterations <= plain.iterations - 3
    assert_allclose(found.probability, plain.probability, atol=0.01)


def test_a_slot_does_not_depend_on_the_one_before_even_if_it_is_cut_short():
    uplink = Uplink(600, 60, 12, 0.05, (0, 40), rings(12, (-30, 0, 30), 15))
    received, _, _ = uplink.draw(2)
    for limit in 1, 4, None:
        options = {"max_iterations": limit, "threshold": -1e6}
        used = uplink.receiver("amp", **options)(received)
        fresh = uplink.receiver("amp", **options)(received[1])
        assert_array_equal(used.channels[1], fresh.channels)
