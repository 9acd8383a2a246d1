"""PRACH preambles, against the definitions of TS 38.211 and waveforms made from them."""

import numpy as np
import pytest

import grantfree as gf
from grantfree.signatures import Prach

SAMPLES = 24_576  # Of a format 0 sequence at 30.72 MHz.
PREFIX = 3168
RATE_MHZ = 30.72


def on_air(root, shift, late, offset_hz):
    """The subcarriers of a format 0 preamble that is `late` by so many samples at 30.72 MHz."""
    n = np.arange(839)
    sequence = np.roll(np.exp(-1j * np.pi * root * n * (n + 1) / 839), -shift)
    symbol = np.fft.ifft(np.fft.fft(sequence) / 839**0.5, SAMPLES)
    wave = np.concatenate([np.zeros(late), symbol[-PREFIX:], symbol])
    wave = wave * np.exp(2j * np.pi * offset_hz * np.arange(len(wave)) / (1e6 * RATE_MHZ))
    return np.fft.fft(wave[PREFIX : PREFIX + SAMPLES])[:839]


def noise(seed, *shape):
    return np.random.default_rng(seed).normal(size=(*shape, 2)).view(complex)[..., 0] / 2**0.5


@pytest.fixture(scope="module")
def format_0():
    prach = Prach(1, 13, snr_db=-16.7, profile="TDLC300", frequency_offset_hz=400)
    return prach, gf.Receiver(prach.model(4), prach.columns, false_alarm=5e-4 / 64)


@pytest.mark.parametrize(("length", "shift", "per_root"), [(839, 119, 7), (139, 23, 6)])
def test_sequences_are_shifted_zadoff_chu(length, shift, per_root):
    sequences = Prach([5, 134], shift, length=length, snr_db=0).sequences
    assert sequences.shape == (length, 2 * per_root)
    np.testing.assert_allclose(abs(sequences), 1)
    overlaps = abs(sequences.conj().T @ sequences)
    np.testing.assert_allclose(overlaps[:per_root, :per_root], length * np.eye(per_root), atol=1e-9)
    np.testing.assert_allclose(overlaps[:per_root, per_root:], length**0.5)
    n = (np.arange(length) + 2 * shift) % length
    third_of_second_root = np.exp(-1j * np.pi * 134 * n * (n + 1) / length)
    in_time = np.fft.ifft(sequences[:, per_root + 2], norm="ortho")
    np.testing.assert_allclose(in_time, third_of_second_root, atol=1e-9)


def test_defaults_follow_the_cyclic_shift():
    assert Prach([1, 838], 13, snr_db=0).preambles == 64
    assert Prach([1, 2, 3], 0, snr_db=0).preambles == 3
    latest = Prach(1, 13, snr_db=0, profile="TDLC300").timing_offset_us
    assert latest == pytest.approx(11 * 800 / 839 - 2.595)


@pytest.mark.parametrize(("root", "offset_hz"), [(1, 400), (129, -400)])
def test_draws_match_the_standards_waveform(root, offset_hz):
    drawn = Prach(root, 13, snr_db=80).draw(2, 20, 100 / RATE_MHZ, None, offset_hz, seed=0) / 1e4
    expected = on_air(root, 20 * 13, 100, offset_hz)[:, None]
    phases = np.exp(1j * np.angle(expected.conj().T @ drawn))
    assert np.mean(abs(drawn - phases * expected) ** 2) < 1e-4


def test_fading_has_the_stated_power_and_doppler():
    prach = Prach(1, 13, length=139, snr_db=60, delay_spread_ns=0.001, doppler_hz=1500)
    drawn = prach.draw(500, 3, seed=0) / 1e3
    power = np.mean(abs(drawn) ** 2)
    assert power == pytest.approx(1, abs=0.15)  # Three standard errors.
    # Jakes's spectrum leaks (pi * doppler * symbol)^2 / 6 of the power between subcarriers.
    kept = np.mean(abs(prach.sequences[:, 3].conj() @ drawn / 139) ** 2)
    assert 1 - kept / power == pytest.approx((np.pi * 0.1) ** 2 / 6, rel=0.2)


@pytest.mark.parametrize("root", [1, 129])
def test_choices_have_their_power_and_hold_the_waveform(root):
    prach = Prach(root, 13, snr_db=-10, loud_db=30, preambles=3, frequency_offset_hz=400)
    model = prach.model(1)
    choices = prach.columns[:, 2].reshape(839, model.choices, -1).swapaxes(0, 1).astype(complex)
    snr = model.gain[2] * (abs(choices) ** 2 @ model.paths).mean(axis=1)
    np.testing.assert_allclose(np.unique(np.log10(snr).round(1)), [-1, 0.5, 2])
    for late in (0, 150, 320):
        wave = on_air(root, 26, late, -300)
        left = min(np.linalg.lstsq(paths, wave, rcond=None)[1][0] for paths in choices)
        assert left / 839 < 1e-3


@pytest.mark.parametrize(("preamble", "late"), [(0, 0), (31, 117), (32, 60), (63, 242)])
def test_a_loud_preamble_is_found_once_and_hides_no_neighbour(format_0, preamble, late):
    prach, receiver = format_0
    neighbour = preamble - 1 if preamble % 2 else preamble + 1
    loud = 10 ** (18.1 / 20) * on_air(1, 13 * preamble, late, 400)[:, None] * [1, 1j, -1, 1]
    weak = 10 ** (-16.7 / 20) * on_air(1, 13 * neighbour, 130, 0)[:, None] * [1, -1, 1j, 1]
    assert receiver(loud + noise(late, 839, 4)).devices.tolist() == [preamble]

    found = receiver(loud + weak + noise(late, 839, 4))
    heard = dict(zip(found.devices, prach.delays_us(found), strict=True))
    assert heard == pytest.approx({preamble: late / RATE_MHZ, neighbour: 130 / RATE_MHZ}, abs=1.04)


def test_amp_seldom_shares_a_loud_fading_preamble_with_others():
    prach = Prach(1, 13, snr_db=-14.5, frequency_offset_hz=400, profile="TDLC300", doppler_hz=100)
    receiver, rng = gf.Receiver(prach.model(2), prach.columns, "amp"), np.random.default_rng(0)
    occasions = [
        prach.draw(2, [rng.integers(64)], rng.uniform(0, 7), 23, 400, seed=rng) for _ in range(60)
    ]
    assert np.mean(receiver(np.array(occasions)).active.sum(axis=1) > 1) < 0.3


def test_a_batch_gives_delays_slot_after_slot(format_0):
    prach, receiver = format_0
    batch = noise(0, 3, 839, 4)
    batch[0] += on_air(1, 13 * 40, 200, 0)[:, None]
    batch[2] += on_air(1, 13 * 5, 30, 0)[:, None]
    found = receiver(batch)
    assert found.devices.tolist() == [40, 5]
    np.testing.assert_allclose(prach.delays_us(found), np.array([200, 30]) / RATE_MHZ, atol=0.1)
    assert prach.delays_us(receiver(batch[1])).shape == (0,)


def test_short_preambles_of_several_roots():
    prach = Prach([1, 138, 2], 23, length=139, spacing_khz=30, snr_db=-5, loud_db=0)
    receiver = gf.Receiver(prach.model(2), prach.columns, false_alarm=1e-5)
    found = receiver(prach.draw(2, [2, 9, 17], [0.3, 4.9, 2.2], snr_db=0, seed=0))
    assert found.devices.tolist() == [2, 9, 17]
    np.testing.assert_allclose(prach.delays_us(found), [0.3, 4.9, 2.2], atol=0.06)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"length": 571}, "length is 571"),
        ({"roots": 839}, "a root is 839"),
        ({"roots": [3, 3]}, "roots holds 3 more than once"),
        ({"cyclic_shift": -1}, "cyclic_shift is -1"),
        ({"preambles": 65}, "each root gives 64"),
        ({"snr_db": np.nan}, "snr_db is nan"),
        ({"loud_db": -1}, "loud_db is -1"),
        ({"frequency_offset_hz": 700}, "frequency_offset_hz is 700"),
        ({"timing_offset_us": 13}, "timing_offset_us is 13"),
        ({"cyclic_shift": 2, "profile": "TDLC300"}, "the last tap is at 2.6"),
        ({"profile": "TDLC"}, "unknown profile"),
    ],
)
def test_bad_settings_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        Prach(**{"roots": 1, "cyclic_shift": 13, "snr_db": 0} | changes)


def test_bad_draws_and_foreign_results_are_named(format_0):
    prach, receiver = format_0
    with pytest.raises(ValueError, match="a preamble is 64"):
        prach.draw(2, [64])
    with pytest.raises(ValueError, match="delays_us has 3 values"):
        prach.draw(2, [1, 2], [0, 1, 2])
    with pytest.raises(ValueError, match=r"found has \(devices, columns\)"):
        Prach(1, 26, snr_db=0).delays_us(receiver(noise(0, 839, 4)))


def test_two_faint_preambles_are_not_lost_under_the_prior_of_loud_ones():
    """EP's first sweep sees the noise that loud preambles would make, and all look silent in it."""
    prach = Prach(1, 13, snr_db=-14.5, profile="TDLC300", frequency_offset_hz=400, doppler_hz=100)
    receiver = gf.Receiver(prach.model(2), prach.columns)
    for seed in range(6):
        sent = [3 + seed, 40 + 2 * seed]
        received = Prach(1, 13, snr_db=-12).draw(2, sent, 3.0, seed=seed)
        assert set(sent) <= set(receiver(received).devices)
