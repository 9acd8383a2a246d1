"""Builders and their draws, against formulas and against columns written out by hand."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import grantfree as gf
from grantfree.signatures import Bits, Ofdm, SingleCarrier

EVERYTHING = Ofdm(
    30, symbols=4, profile="TDLA30", timing_offset_us=3, frequency_offset_hz=3e3, bits=1
)
LATE = SingleCarrier(2.0, timing_offset_us=6, frequency_offset_hz=5e3, bits=1)


def cell(signature, gain=100.0, length=48, antennas=4, devices=30, noise=1.0):
    return gf.Model(gf.Group(devices, 0.2, gain), antennas, length, noise, signature=signature)


def columns(model, pilots):
    shape = (model.pilot_length, model.devices, model.choices, len(model.paths))
    return model.pilot_columns(pilots).reshape(shape)


def covariance(model):
    """Of a pilot of ones over all choices, as the model's columns describe it."""
    own = columns(model, np.ones(model.pilot_shape))[:, 0] * np.sqrt(model.paths)
    return np.einsum("scp,tcp->st", own, own.conj()) / model.choices


def as_found(model, slot):
    """What a receiver makes of a slot that happens to have neither noise nor interference."""
    snr = model.gain[0] * np.tile(model.paths, model.choices)[:, None]
    found = {"active": slot.active, "devices": slot.active.nonzero()[-1], "choice": slot.choice}
    return SimpleNamespace(**found, active_channels=slot.active_channels * snr / (1 + snr))


@pytest.mark.parametrize("spread_ns", [30, 300, 3000])
def test_exponential_profile_has_its_known_correlation(spread_ns):
    lag_hz = 15e3 * np.subtract.outer(np.arange(48), np.arange(48))
    expected = 1 / (1 + 2j * np.pi * lag_hz * spread_ns * 1e-9)
    assert_allclose(covariance(cell(Ofdm(delay_spread_ns=spread_ns), 1e6)), expected, atol=2e-5)


def test_cells_add_up_to_uniform_offsets_on_a_comb():
    comb, delays_ns, shares = np.arange(0, 24, 2), np.array([0, 900]), np.array([0.8, 0.2])
    taps = {"delays_ns": delays_ns, "powers_db": 10 * np.log10(shares) + 7}
    offsets = {"timing_offset_us": 3, "frequency_offset_hz": 2e3}
    model = cell(Ofdm(30, symbols=4, subcarriers=comb, prefix_us=5, **taps, **offsets), 1e6)
    hertz, seconds = np.tile(30e3 * comb, 4), np.repeat(np.arange(4) * (1 / 30e3 + 5e-6), 12)
    f, t = np.subtract.outer(hertz, hertz), np.subtract.outer(seconds, seconds)
    expected = np.exp(-2e-9j * np.pi * f[..., None] * delays_ns) @ shares
    expected *= np.exp(-3e-6j * np.pi * f) * np.sinc(3e-6 * f) * np.sinc(4e3 * t)
    assert model.grid
    assert_allclose(covariance(model), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("profile", "spread_ns"),
    [
        ("TDLA30", 30),
        ("TDLB100", 100),
        ("TDLC300", 300),
        ("TDL-A", 70),
        ("TDL-B", 70),
        ("TDL-C", 70),
    ],
)
def test_standard_profiles_have_their_delay_spread(profile, spread_ns):
    stated = {"delay_spread_ns": spread_ns} if "-" in profile else {}
    # Over a small lag f, the correlation's squared modulus is 1 - (2 pi f spread)^2.
    near = covariance(cell(Ofdm(profile=profile, **stated), 1e12, length=2))[0, 1]
    assert np.sqrt(1 - abs(near) ** 2) / (2e-9 * np.pi * 15e3) == pytest.approx(spread_ns, 0.004)


@pytest.mark.parametrize("signature", [EVERYTHING, LATE, Ofdm(profile="TDLC300")])
@pytest.mark.parametrize("gain", [10.0, 1e4])
def test_columns_leave_less_than_the_noise_of_what_nature_sends(signature, gain):
    model = cell(signature, gain)
    pilots = gf.pilots.for_model(model, "qpsk")
    batch = gf.draw(model, pilots, 0, slots=100)
    parts, (slot, device) = batch.sent.parts, np.nonzero(batch.active)
    described = columns(model, pilots).reshape(48, 30, -1).swapaxes(0, 1)[device]
    left = np.sum(abs(parts - described @ batch.active_channels) ** 2, axis=1).mean()
    assert 1e-6 < left < 0.06  # Off the grid, but by no more than the 0.05 that is promised.
    assert np.sum(abs(parts) ** 2, axis=1).mean() == pytest.approx(gain, rel=0.07)
    noise = batch.received.copy()
    np.subtract.at(noise, slot, parts)
    assert np.mean(abs(noise) ** 2) == pytest.approx(1, rel=0.03)


def test_a_slot_tells_the_truth_about_offsets_and_bits():
    model = cell(LATE)
    pilots = gf.pilots.for_model(model)
    assert pilots.shape == (45, 30, 2)
    slot = gf.draw(model, pilots, 1, active=30)
    sent = slot.sent
    assert set(sent.timing_offset_us) == {0, 2, 4, 6}
    assert -5e3 < sent.frequency_offset_hz.min() < -3e3 < 3e3 < sent.frequency_offset_hz.max() < 5e3
    for n, part in enumerate(sent.parts):
        late = int(sent.timing_offset_us[n] / 2)
        turned = np.exp(2j * np.pi * sent.frequency_offset_hz[n] * 2e-6 * np.arange(45))
        expected = np.pad(pilots[:, n, sent.bits[n, 0]] * turned, (late, 3 - late))
        assert_allclose(part, np.outer(expected, part[late] / expected[late]), atol=1e-12)
    three = gf.draw(cell(Bits(3)), np.ones((48, 30, 8)), 0, active=30)
    assert_array_equal(three.sent.bits @ [4, 2, 1], three.choice)


@pytest.mark.parametrize("signature", [EVERYTHING.replace(profile=None), LATE])
def test_results_convert_back_between_the_grid_points(signature):
    model = cell(signature, gain=1e4)
    slot = gf.draw(model, gf.pilots.for_model(model), 2, slots=3)
    read, sent = model.interpret(as_found(model, slot)), slot.sent
    assert_array_equal(read.bits, sent.bits)
    for name, width in zip(sent.offsets, model.basis.widths, strict=True):
        assert_allclose(read.offsets[name], sent.offsets[name], atol=width / 50, rtol=0)
    assert np.linalg.norm(read.response - sent.response) < 0.01 * np.linalg.norm(sent.response)


def test_a_receiver_s_offsets_approach_the_cramer_rao_bound():
    model = cell(SingleCarrier(1, frequency_offset_hz=1e4), antennas=16, devices=10)
    pilots = gf.pilots.for_model(model, "qpsk")
    batch = gf.draw(model, pilots, 0, slots=60, active=2)
    read = model.interpret(gf.Receiver(model, pilots)(batch.received))
    bound_hz = np.sqrt(6 / (100 * 16)) / (
        2 * np.pi * 48e-6
    )  # The cells' centres give five times it.
    assert np.std(read.frequency_offset_hz - batch.sent.frequency_offset_hz) < 1.3 * bound_hz


def test_the_response_is_what_multiplies_the_pilot():
    model = cell(EVERYTHING)
    pilots = gf.pilots.for_model(model)
    slot = gf.draw(model, pilots, 3)
    own = pilots[:, slot.active.nonzero()[0], slot.sent.message].T
    assert_allclose(slot.sent.parts, own[..., None] * slot.sent.response)
    empty = gf.draw(model, pilots, 3, active=0)
    assert (
        model.interpret(as_found(model, empty)).response.shape
        == empty.sent.parts.shape
        == (0, 48, 4)
    )


def test_paths_and_grid_follow_the_snr_and_not_the_units():
    faint, strong = (cell(EVERYTHING, gain) for gain in (3.0, 3e3))
    assert faint.choices < strong.choices
    assert len(cell(Ofdm(delay_spread_ns=300), 3).paths) < len(
        cell(Ofdm(delay_spread_ns=300), 3e3).paths
    )
    assert cell(EVERYTHING, 3e-10, noise=1e-13).paths == strong.paths
    assert faint.replace(groups=strong.groups) == strong
    assert strong._with_columns_of(faint).paths == faint.paths
    assert cell(EVERYTHING.replace(snr_db=5), 3e3).paths == faint.paths
    assert not cell(Bits(2)).grid
    assert not cell(Ofdm(profile="TDLB100")).grid


def test_a_model_with_a_signature_is_a_value():
    model = cell(EVERYTHING)
    assert pickle.loads(pickle.dumps(model)) == model == gf.scenarios.Scenario.of(model).model
    assert model != cell(EVERYTHING.replace(timing_offset_us=2.9))
    assert model.replace(signature=None) == cell(None)
    assert model.with_activity(0.1).paths == model.paths
    assert "TDLA30" in repr(model)


def test_choices_and_paths_over_access_points():
    gain = np.tile([4.0, 1.0], (40, 1))
    model = gf.Model(gf.Group(40, 0.5, gain), 4, 6, 1e-12, 2, choices=3, paths=[0.75, 0.25])
    pilots = gf.pilots.for_model(model)
    batch = gf.draw(model, pilots, 0, slots=200)
    assert_allclose(batch.received, np.einsum("tnc,bncm->btm", pilots, batch.signal), atol=1e-5)
    power = abs(batch.active_channels.reshape(-1, 3, 2, 4)) ** 2
    assert_array_equal(power.any(axis=(2, 3)), np.eye(3, dtype=bool)[batch.choice[batch.active]])
    assert_allclose(3 * power.mean(axis=0), [np.outer([0.75, 0.25], [4, 4, 1, 1])] * 3, rtol=0.15)


def test_taps_fade_independently_within_a_group_s_subspace():
    shape = gf.covariance.dft_block(6, first=1, rank=2)
    groups = [gf.Group(10, 0.5, 50.0, shape), gf.Group(5, 0.5, 50.0)]
    model = gf.Model(groups, 6, 8, signature=Ofdm(delays_ns=[0, 1e9 / 15e3 / 8], powers_db=[0, 0]))
    batch = gf.draw(model, gf.pilots.for_model(model), 0, slots=400, active=[4, 0])
    response = batch.sent.response
    assert_allclose(
        np.einsum("kta,ktb->ab", response, response.conj()) / 1600 / 400, shape, atol=0.08
    )
    assert abs(np.mean(response[:, 0] * response[:, 4].conj())) < 4  # Here the two taps cancel.


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Ofdm(0), "spacing_khz is 0"),
        (lambda: Ofdm(profile="TDLC"), "did you mean|expected one of"),
        (lambda: Ofdm(profile="TDL-A"), "delay_spread_ns is missing"),
        (lambda: Ofdm(profile="TDLA30", delay_spread_ns=9), "fixed delays"),
        (lambda: Ofdm(delays_ns=[0, 9], powers_db=[0]), "2 values and powers_db has 1"),
        (lambda: Ofdm(delays_ns=[np.nan], powers_db=[0]), "delays_ns holds NaN"),
        (lambda: Ofdm(timing_offset_us=-1), "timing_offset_us is -1"),
        (lambda: Ofdm(timing_offset_us=70), "at most one symbol"),
        (lambda: Ofdm(frequency_offset_hz=100), "symbols of at least 2"),
        (lambda: Ofdm(symbols=2, frequency_offset_hz=2e3), "leakage"),
        (lambda: Ofdm(subcarriers=[1, 1]), "1 more than once"),
        (lambda: SingleCarrier(2, timing_offset_us=1), "whole symbols"),
        (lambda: Bits(17), "bits is 17"),
        (lambda: cell(Ofdm(symbols=5)), "multiple of the 5 symbols"),
        (lambda: cell(Ofdm(subcarriers=12)), "12 subcarriers times 1"),
        (lambda: cell(Ofdm(delay_spread_ns=1e9)), "taps; the limit"),
        (lambda: cell(LATE, length=3), "may be late"),
        (lambda: cell(EVERYTHING.replace(bits=16)), "number of choices"),
        (lambda: cell("ofdm"), "signature is a str"),
        (lambda: cell(Bits(1)).replace(choices=2), "both choices and a signature"),
        (lambda: gf.draw(cell(Bits(1)), np.ones((48, 30))), r"2\^bits\) = \(48, 30, 2\)"),
        (lambda: gf.draw(cell(LATE), np.ones((48, 30, 2))), "less the largest delay"),
        (
            lambda: gf.draw(cell(EVERYTHING), np.ones((48, 30, 2)), channels=np.ones((30, 4))),
            "12 paths or taps",
        ),
        (lambda: cell(None).interpret(None), "no signature"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
