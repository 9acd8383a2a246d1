import multiprocessing
import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from uplinks import Uplink, nmse_db, rings

import grantfree as gf

ALGORITHMS = ["auto", "amp", "ep", "covariance_ml"]
SMALL = Uplink(120, 40, 4, 0.06, (15, 25), [None, None])
MIXED = Uplink(120, 40, 6, 0.06, (15, 25), [None, *rings(6, (20,), 10)])
RECEIVED, ACTIVE, SIGNAL = SMALL.draw(4)


def assert_same(a, b):
    for name, array in a.arrays().items():
        np.testing.assert_array_equal(array, b.arrays()[name], err_msg=name)


def misaligned(array):
    return np.frombuffer(b"x" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def in_records(array):
    records = np.zeros(array.shape, [("pad", "f8"), ("value", "c16")])
    records["value"] = array
    return records["value"]


FORMS = [
    np.asfortranarray,
    np.ndarray.tolist,
    misaligned,
    in_records,
    lambda a: a.astype(">c16"),
    lambda a: a.astype(np.complex64),
    lambda a: a.astype(np.clongdouble),
    lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    lambda a: np.repeat(a, 2, axis=1)[:, ::2],
]


@pytest.mark.parametrize("form", FORMS)
def test_any_layout_gives_the_same_result(form):
    pilots, received = (a.astype(np.complex64).astype(complex) for a in (SMALL.pilots, RECEIVED[0]))
    expected = gf.Receiver(SMALL.model, pilots)(received)
    assert_same(gf.Receiver(SMALL.model, form(pilots))(form(received)), expected)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float16, np.float64])
def test_real_input_and_one_antenna_as_a_vector(dtype):
    pilots, model = np.sign(SMALL.pilots.real), SMALL.model.replace(antennas=1)
    received = 9 * pilots[:, 3] + np.arange(40) % 2
    found = gf.Receiver(model, pilots.astype(dtype))(received.astype(dtype))
    assert_same(found, gf.Receiver(model, pilots + 0j)(received[:, None] + 0j))
    assert np.flatnonzero(found.active).tolist() == [3]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.floats(-12, 12), st.sampled_from(ALGORITHMS), st.sampled_from([SMALL, MIXED]))
def test_scale_changes_no_decision(exponent, algorithm, uplink):
    scale, received = 10**exponent, uplink.draw(1)[0][0]
    groups = [g.replace(gain=g.gain * scale**2) for g in uplink.model.groups]
    model = uplink.model.replace(groups=groups, noise_variance=scale**2)
    scaled, plain = (
        gf.Receiver(model, uplink.pilots, algorithm)(scale * received),
        uplink.receiver(algorithm)(received),
    )
    np.testing.assert_array_equal(scaled.active, plain.active)
    np.testing.assert_allclose(scaled.channels / scale, plain.channels, atol=1e-2)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("snr_db", [60, 100, 140])
def test_high_snr_reaches_the_bound(algorithm, snr_db):
    uplink = Uplink(200, 60, 8, 0.05, (snr_db - 20, snr_db))
    received, active, signal = (array[0] for array in uplink.draw(1))
    receiver = uplink.receiver(algorithm)
    found = receiver(received)
    assert found.converged
    assert not found.mismatch
    np.testing.assert_array_equal(found.active, active)
    assert (
        nmse_db(found.posterior_mean, signal)
        < nmse_db(receiver.known_activity(received, active), signal) + 0.5
    )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("covariance", [None, np.zeros((4, 4)), np.ones((4, 4))])
def test_certain_and_absent_devices_and_empty_slots_are_ordinary(algorithm, covariance):
    groups = [
        gf.Group(3, 1, 100),
        gf.Group(20, 0, 100),
        gf.Group(20, 0.1, 0),
        gf.Group(77, 0.05, 100, covariance),
    ]
    model = gf.Model(groups, 4, 40)
    receiver = gf.Receiver(model, SMALL.pilots, algorithm)
    slot = gf.draw(model, SMALL.pilots, seed=0)
    found = receiver([slot.received, 0 * slot.received])
    assert found.converged.all()
    np.testing.assert_array_equal(found.probability[:, :23], [[1] * 3 + [0] * 20] * 2)
    np.testing.assert_allclose(found.probability[:, 23:43], 0.1)
    energy = np.sum(abs(slot.signal[3:]) ** 2, axis=1)
    assert found.active[0, 3:][energy > 40].all()
    assert not found.active[0, 3:][energy == 0].any()
    assert not found.posterior_mean[1].any()


def test_the_outputs_agree_with_each_other():
    found = SMALL.receiver(threshold=[-40, 1e9])(RECEIVED[0])
    np.testing.assert_array_equal(found.active, found.llr > np.repeat([-40, 1e9], 60))
    np.testing.assert_allclose(
        found.probability, 1 / (1 + np.exp(-found.llr) * 0.94 / 0.06), rtol=1e-9
    )
    assert not found.channels[60:].any()
    assert found.channels[:60].all()
    np.testing.assert_allclose(
        found.posterior_mean[:60],
        found.probability[:60, None] * found.channels[:60],
        rtol=1e-6,
        atol=1e-10,
    )
    assert found.channels.dtype == np.complex64
    assert SMALL.receiver(precision="double")(RECEIVED[0]).channels.dtype == np.complex128


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("uplink", [SMALL, MIXED])
@pytest.mark.parametrize(
    "options", [{}, {"learn": True}, {"max_iterations": 2}, {"time_limit": 1e-9}]
)
def test_a_slot_does_not_depend_on_those_before(algorithm, uplink, options):
    received = uplink.draw(3)[0]
    received.flags.writeable = False
    batch = uplink.receiver(algorithm, **options)(received)
    for name, array in uplink.receiver(algorithm, **options)(received[2]).arrays().items():
        np.testing.assert_array_equal(batch.arrays()[name][2], array, err_msg=name)


def test_a_scale_beyond_single_precision_is_refused_not_rounded_to_zero():
    groups = [g.replace(gain=g.gain * 1e-100) for g in SMALL.model.groups]
    model, received = SMALL.model.replace(groups=groups, noise_variance=1e-100), RECEIVED * 1e-50
    with pytest.raises(ValueError, match="need double precision"):
        gf.Receiver(model, SMALL.pilots)(received)
    found = gf.Receiver(model, SMALL.pilots, precision="double")(received)
    assert nmse_db(found.posterior_mean * 1e50, SIGNAL) < -15


def test_an_empty_batch_is_empty():
    found = SMALL.receiver()(RECEIVED[:0])
    assert (found.channels.shape, found.converged.shape) == ((0, 120, 4), (0,))


def test_results_last_unless_passed_as_out():
    receiver = SMALL.receiver()
    first = receiver(RECEIVED[0])
    kept, channels = pickle.loads(pickle.dumps(first)), first.channels
    second = receiver(RECEIVED[1])
    assert_same(first, kept)
    assert receiver(RECEIVED[1], out=first) is first
    assert first.channels is channels
    assert_same(first, second)
    with pytest.raises(ValueError, match="out has other shapes"):
        receiver(RECEIVED, out=first)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("limit", "status"),
    [({"max_iterations": 1}, "iteration_limit"), ({"time_limit": 1e-9}, "time_limit")],
)
def test_a_cap_gives_the_estimate_so_far(algorithm, limit, status):
    found = SMALL.receiver(algorithm, **limit)(RECEIVED)
    assert set(found.status) == {status}
    assert set(found.iterations) == {1}
    assert nmse_db(found.posterior_mean, SIGNAL) < 0


@pytest.mark.parametrize("options", [{}, {"per_group": True}, {"algorithm": "ep"}])
@pytest.mark.parametrize("factor", [3, 1e5])
@pytest.mark.parametrize("uplink", [SMALL, MIXED, Uplink(120, 9, 40, 0.03, (5, 20), [None, None])])
def test_an_update_equals_a_new_receiver(options, factor, uplink):
    first, second = uplink.model.groups
    groups = [first.replace(gain=first.gain[::-1] * factor), second.replace(activity=0.2)]
    model = uplink.model.replace(groups=groups)
    receiver = uplink.receiver(**options)
    receiver(uplink.draw(1)[0])
    receiver.update(model)
    received = gf.draw(model, uplink.pilots, seed=5).received
    assert receiver.model is model
    assert_same(receiver(received), gf.Receiver(model, uplink.pilots, **options)(received))


def test_a_pickled_receiver_gives_the_same_result():
    receiver = MIXED.receiver("ep", false_alarm=[0.1, 0.01])
    received = MIXED.draw(2)[0]
    copy, original = pickle.loads(pickle.dumps(receiver))(received), receiver(received)
    np.testing.assert_array_equal(copy.active, original.active)
    np.testing.assert_allclose(copy.llr, original.llr, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "ampp"}, "did you mean 'amp'"),
        ({"learn": "noise"}, "noise_variance"),
        ({"threads": 0}, "threads is 0"),
        ({"threads": 10**6}, "limit is 1024"),
        ({"threshold": 1, "false_alarm": 0.1}, "both threshold and false_alarm"),
        ({"threshold": [1, 2, 3]}, "threshold has 3 values"),
        ({"threshold": np.nan}, "threshold is nan"),
        ({"false_alarm": 1}, "false_alarm is 1"),
        ({"damping": 1}, "damping is 1"),
        ({"time_limit": 0}, "time_limit is 0"),
        ({"known_gains": False}, "covariance_ml"),
        ({"per_group": "no"}, "per_group is 'no'"),
        ({"pilots": SMALL.pilots.T}, "looks transposed"),
        ({"pilots": SMALL.pilots * (np.arange(120) != 7)}, "only zeros in column 7"),
        ({"pilots": np.where(np.arange(120) == 9, np.inf, SMALL.pilots)}, "infinity in column 9"),
        ({"pilots": "pilots.npy"}, "expected numbers"),
        ({"pilots": np.broadcast_to(1j, (10**5, 10**5))}, "the limit is"),
        ({"model": None}, "expected a Model"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gf.Receiver(**{"model": SMALL.model, "pilots": SMALL.pilots} | options)


@pytest.mark.parametrize(
    ("received", "message"),
    [
        (RECEIVED[0].T, r"shape \(4, 40\); expected .* \(40, 4\). It looks transposed"),
        (RECEIVED[0, :, 0], r"received has shape \(40,\)"),
        (RECEIVED[None], r"received has shape \(1, 4, 40, 4\)"),
        (RECEIVED[0] * np.nan, "NaN or infinity"),
        (RECEIVED[0] * 1e30, "times the power of the noise"),
        ([[1, 2], [3]], "not a rectangular array"),
        (np.broadcast_to(RECEIVED[0], (10**7, 40, 4)), "the limit is"),
    ],
)
def test_bad_blocks_are_named_and_do_no_harm(received, message):
    receiver = SMALL.receiver()
    with pytest.raises(ValueError, match=message):
        receiver(received)
    np.testing.assert_array_equal(receiver(RECEIVED[0]).active, ACTIVE[0])


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({"activity": 1.5}, r"groups\[0\].activity is 1.5"),
        ({"gain": -3}, "not decibels"),
        ({"gain": [1, 2]}, "gain has 2 values"),
        ({"covariance": [[1, 1j], [1j, 1]]}, "Hermitian"),
        ({"covariance": [[1, 2], [2, 1]]}, "eigenvalue -1"),
        ({"covariance": [[0, 1], [1, 0]]}, "eigenvalue -1"),
        ({"covariance": np.eye(3)}, r"shape \(3, 3\)"),
        ({"devices": 10**12}, "the limit is"),
    ],
)
def test_bad_models_are_named(group, message):
    with pytest.raises(ValueError, match=message):
        gf.Model([gf.Group(**{"devices": 5, "activity": 0.1} | group)], antennas=2, pilot_length=4)


def test_a_covariance_rounded_to_single_precision_is_accepted():
    covariance = gf.covariance.one_ring(128, 20, 2)
    factor = gf.Model(
        [gf.Group(1, 0.1, 1, covariance.astype(np.complex64))], 128, 4
    )._native.factor(0)
    assert factor.shape[1] < 16
    np.testing.assert_allclose(factor @ factor.conj().T, covariance, atol=1e-6)


@pytest.mark.parametrize("antennas", [96, 128, 256])
@pytest.mark.parametrize("rank", [2, 3])
def test_covariances_with_equal_large_eigenvalues_are_factored(antennas, rank):
    model = gf.scenarios.correlated_cell(antennas=antennas, rank=rank)
    for index, group in enumerate(model.groups):
        factor = model._native.factor(index)
        assert factor.shape[1] == rank
        np.testing.assert_allclose(factor @ factor.conj().T, group.covariance, atol=1e-10)


def test_an_unknown_instruction_set_is_named(monkeypatch):
    monkeypatch.setenv("GRANTFREE_ISA", "mmx")
    with pytest.raises(ValueError, match="GRANTFREE_ISA is 'mmx'; this processor runs baseline"):
        SMALL.receiver()


def test_python_threads_can_share_a_receiver():
    receiver = SMALL.receiver()
    expected = [receiver(block) for block in RECEIVED]
    with ThreadPoolExecutor(2) as pool:
        for i, found in enumerate(pool.map(receiver, np.tile(RECEIVED, (200, 1, 1)))):
            assert_same(found, expected[i % 4])


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("algorithm", ["amp", "ep"])
def test_threads_agree_with_one_and_survive_a_fork(algorithm):
    uplink = Uplink(1500, 150, 32, 0.05, (15, 35))
    received = uplink.draw(1)[0][0]
    receiver = uplink.receiver(algorithm, threads=2)
    found, alone = receiver(received), uplink.receiver(algorithm)(received)
    np.testing.assert_array_equal(found.active, alone.active)
    np.testing.assert_allclose(found.posterior_mean, alone.posterior_mean, atol=1e-2)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_same(receiver(received), found), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_interrupts_a_batch(request):
    # Background jobs start with the signal ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    receiver = SMALL.receiver("amp", tolerance=0, max_iterations=2000)
    batch = np.broadcast_to(RECEIVED[0], (5000, 40, 4))
    out = SMALL.receiver(max_iterations=1)(batch)
    out.llr[:] = np.nan
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        receiver(batch, out=out)
    assert np.isnan(out.llr[-1]).all()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_100_000_calls_leak_nothing():
    def resident_bytes():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    receiver, block = SMALL.receiver(), RECEIVED[0]
    for _ in range(1000):
        receiver(block)
    before, references = resident_bytes(), sys.getrefcount(block)
    for _ in range(100_000):
        receiver(block)
    assert resident_bytes() - before < 800_000  # One leaked allocation a call would be 1.6 MB.
    assert sys.getrefcount(block) == references
