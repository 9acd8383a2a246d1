"""The search over Fourier pilots, against the truth and the dense receivers on the same matrix."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_problems import outcome, random_fourier_problem
from uplinks import nmse_db, rings

import grantfree as gf
from grantfree.cli import main

N = 4200  # Up to 4096 devices, the pilots are stored and there is no search.


def group(senders, snr_db=(15, 25), devices=N, covariance=None):
    gain = 10 ** (np.random.default_rng(devices).uniform(*snr_db, devices) / 10)
    return gf.Group(devices, senders / devices, gain, covariance)


def cell(senders=10, snr_db=(15, 25), antennas=4, length=48, devices=N):
    return gf.Model(group(senders, snr_db, devices), antennas, length)


def network():
    gain = 3000 * np.random.default_rng(0).random((N, 3)) ** 6
    return gf.Model(gf.Group(N, 12 / N, gain), 9, 48, [1, 2, 0.5], access_points=[2, 3, 4])


def correlated():
    shapes = rings(8, (-30, 20), 10)
    return gf.Model([group(8, devices=N // 2, covariance=c) for c in shapes], 8, 48)


def two_groups():
    return gf.Model([group(3, (10, 20), 3001), group(6, (20, 30), 1500)], 8, 48)


class Case:
    """Some slots of a model, and receivers for its pilots as they are and as a matrix."""

    def __init__(self, model, slots=4, rows=None):
        self.model = model
        self.pilots = gf.pilots.fourier(model.pilot_length, model.devices, seed=1)
        if rows is not None:
            self.pilots = gf.pilots.Fourier(rows, model.devices)
        self.slots = gf.draw(model, self.pilots, 2, slots=slots)

    def receiver(self, *arguments, **options):
        return gf.Receiver(self.model, self.pilots, *arguments, **options)

    def search(self, *arguments, **options):
        return self.receiver(*arguments, **options)(self.slots.received)

    def dense(self, *arguments, **options):
        receiver = gf.Receiver(self.model, np.asarray(self.pilots), *arguments, **options)
        return receiver(self.slots.received)

    def errors(self, found):
        return np.count_nonzero(found.active != self.slots.active)

    def nmse_db(self, found):
        return nmse_db(found.posterior_mean, self.slots.signal)

    def assert_as_good(self, found, reference):
        assert self.errors(found) <= 1.1 * self.errors(reference) + 2
        assert self.nmse_db(found) < self.nmse_db(reference) + 0.5


CELLS = {
    "prime": lambda: cell(devices=4099),
    "twice a prime": lambda: cell(devices=2 * 2053),
    "odd and smooth": lambda: cell(devices=3**5 * 17),
    "twice odd and smooth": lambda: cell(devices=2 * 3**7),
    "power of two": lambda: cell(devices=2**13),
    "one antenna": lambda: cell(6, (20, 30), 1, 64),
    "more antennas than symbols": lambda: cell(14, (5, 15), 50, 24),
    "more senders than symbols": lambda: cell(30, (10, 20), 96, 24),
    "faint": lambda: cell(12, (0, 6), 16, 64),
    "near and far": lambda: cell(16, (10, 60), 8),
    "strong": lambda: cell(10, (70, 80)),
    "near the threshold": lambda: cell(18, (20, 30), 2, 64),
    "two groups": two_groups,
    "correlated": correlated,
    "one antenna with a covariance": lambda: gf.Model(group(6, (20, 30), covariance=[[2]]), 1, 64),
    "access points": network,
    "own activities": lambda: cell().with_activity(np.r_[1, 0, np.geomspace(1e-6, 0.03, N - 2)]),
}


@pytest.mark.parametrize("name", CELLS)
def test_the_search_is_as_good_as_the_dense_receivers(name):
    case = Case(CELLS[name]())
    found = case.search()
    case.assert_as_good(found, case.dense("ep"))
    case.assert_as_good(found, case.dense())
    assert not found.mismatch.any()


@pytest.mark.parametrize("devices", [4099, 4106, 4131, 4374, 4200])
def test_every_ratio_is_that_of_the_matched_filter(devices):
    """In a faint block, nobody is listed or changes the noise. A row N / 2 away has its own lag."""
    model = gf.Model(gf.Group(devices, 1e-12, 5.0), 3, 30)
    rows = np.r_[devices // 2, devices - 1, 0, np.arange(2, 29) ** 2]
    case = Case(model, 1, rows)
    energy = np.sum(abs(np.asarray(case.pilots).conj().T @ case.slots.received[0]) ** 2, axis=1)
    for options in ({}, {"false_alarm": 0.01}):
        assert_allclose(case.search(**options).llr[0], 5 / 6 * energy - 3 * np.log(6), atol=2e-3)


ROWS = {
    "consecutive": np.arange(100, 148),
    "two bands": np.r_[0:24, 2000:2024],
    "evenly spaced": np.arange(48) * 87,
    "each pilot twice": 2 * gf.pilots.fourier(48, N // 2).rows,
}


@pytest.mark.parametrize("name", ROWS)
def test_coherent_rows_explain_the_block_and_claim_no_more(name):
    case = Case(cell(4), 8, ROWS[name])
    found, reference, matrix = case.search(), case.dense(), np.asarray(case.pilots)
    own, dense = (
        np.linalg.norm(matrix @ (f.posterior_mean - case.slots.signal), axis=(1, 2))
        for f in (found, reference)
    )
    # Either receiver may pick the wrong one of two near pilots, which dominates a sum over slots.
    assert np.median(20 * np.log10(own[dense > 0] / dense[dense > 0])) < 1
    sure = [np.sum(f.probability[~case.slots.active] > 0.99) for f in (found, reference)]
    assert sure[0] <= sure[1] + 1


def test_more_neighbours_than_a_shortlist_holds_leave_a_sender_in_doubt():
    """Hundreds of pilots are nearly that of each sender, so none of them can be declared."""
    case = Case(cell(3, (15, 15), 8, 6), 8, np.arange(6))
    found = case.search()
    assert case.errors(found) <= case.slots.active.sum() + 4
    assert case.nmse_db(found) < 0.3


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "amp"},
        {"algorithm": "ep"},
        {"algorithm": "covariance_ml"},
        {"algorithm": "covariance_ml", "known_gains": False},
        {"precision": "double"},
        {"screening": False},
        {"threshold": 3},
        {"learn": True},
    ],
    ids=str,
)
def test_options_do_what_they_do_on_the_matrix(options):
    case = Case(cell(antennas=8), 2)
    found, reference = case.search(**options), case.dense(**options)
    case.assert_as_good(found, reference)
    assert found.posterior_mean.dtype == reference.posterior_mean.dtype
    assert_allclose(found.noise_variance, reference.noise_variance, rtol=0.1)
    assert_allclose(found.activity, reference.activity, rtol=0.1)


def rank_one():
    shapes = [gf.covariance.dft_block(4, first, 1) for first in (0, 2)]
    return gf.Model([group(5, devices=N // 2, covariance=c) for c in shapes], 4, 48)


@pytest.mark.parametrize("make", [two_groups, correlated, rank_one])
def test_per_group(make):
    case = Case(make())
    case.assert_as_good(case.search(per_group=True), case.dense(per_group=True))


@pytest.mark.parametrize(
    "name", ["prime", "one antenna", "faint", "near and far", "correlated", "access points"]
)
@pytest.mark.parametrize("rate", [1e-3, 0.05])
def test_false_alarms_are_at_their_rate_and_have_channels(name, rate):
    case = Case(CELLS[name](), 32 if rate < 0.01 else 4)
    found = case.search(false_alarm=rate)
    assert 1 / 1.6 < found.active[~case.slots.active].mean() / rate < 1.6
    assert np.linalg.norm(found.active_channels, axis=1).min() > 0
    assert found.error_variance[found.active].min() > 0


@pytest.mark.parametrize("name", ["prime", "more antennas than symbols", "access points"])
def test_a_device_declared_off_the_shortlist_has_its_channel_given_activity(name):
    case = Case(CELLS[name](), 1)
    llr = case.search().llr
    threshold = np.quantile(llr, 0.9)
    found, reference = case.search(threshold=threshold), case.dense("ep", threshold=threshold)
    assert_array_equal(found.active, found.llr > threshold)
    both = found.active & reference.active & ~case.slots.active
    assert both.sum() > 200
    assert nmse_db(found.channels[both], reference.channels[both]) < -10
    assert np.median(found.error_variance[both] / reference.error_variance[both]) == pytest.approx(
        1, abs=0.2
    )


@pytest.mark.parametrize("crowded", [(14, (20, 30), 1, 80), (24, (15, 25), 2, 80)], ids=str)
def test_a_false_alarm_rate_costs_no_accuracy(crowded):
    case = Case(cell(*crowded), 6)
    assert case.nmse_db(case.search(false_alarm=1e-4)) < case.nmse_db(case.dense()) + 0.5


@pytest.mark.parametrize("factor", [0.1, 10])
@pytest.mark.parametrize("learn", [False, True])
def test_a_wrong_noise_is_noticed_and_mended(factor, learn):
    case = Case(cell(10, (20, 30), 8))
    right = case.search()
    case.model = case.model.replace(noise_variance=factor)
    found = case.search(learn=learn)
    case.assert_as_good(found, right)
    assert_allclose(found.noise_variance, 1, rtol=0.25)
    assert_array_equal(found.mismatch, not learn)


def test_gains_are_learnt_over_slots():
    case = Case(cell(1).with_activity(np.r_[np.full(8, 0.7), np.full(N - 8, 1e-4)]), 40)
    truth = case.model
    case.model = truth.replace(groups=truth.groups[0].replace(gain=30.0))
    receiver = case.receiver(learn="gain")
    receiver(case.slots.received)
    assert_allclose(receiver.model.gain[:8], truth.gain[:8], rtol=0.4)


@pytest.mark.parametrize("make", [cell, correlated, network])
def test_copies_threads_batches_and_updates_change_nothing(make):
    case = Case(make(), 3)
    expected, groups = case.search(), case.model.groups
    other = case.model.replace(groups=[g.replace(gain=g.gain[::-1] * 9) for g in groups])
    updated = gf.Receiver(other.with_activity(0.01), case.pilots)
    updated(case.slots.received[0])
    updated.update(case.model)
    for receiver in (pickle.loads(pickle.dumps(case.receiver())), updated):
        assert_array_equal(receiver(case.slots.received[2]).llr, expected.llr[2])
    threaded = case.search(threads=2)
    assert_array_equal(threaded.active, expected.active)
    assert_allclose(threaded.posterior_mean, expected.posterior_mean, atol=0.05)


@pytest.mark.parametrize(
    "limit", [{"max_iterations": n} for n in (1, 5, 8)] + [{"time_limit": 1e-9}], ids=str
)
def test_a_limit_ends_the_search_with_the_estimate_so_far(limit):
    case = Case(cell(18, (10, 50), 8), 2)
    found = case.search(**limit)
    assert found.iterations.max() <= limit.get("max_iterations", 1)
    assert ("time_limit" if "time_limit" in limit else "iteration_limit") in found.status
    assert not found.converged.any()
    # Within a nanosecond, EP visits only its first block, which may hold nobody.
    assert case.nmse_db(found) < 0 or ("time_limit" in limit and not found.posterior_mean.any())


@pytest.mark.parametrize("make", [cell, correlated, network])
@pytest.mark.parametrize("options", [{}, {"false_alarm": 1e-3}, {"learn": True}], ids=str)
def test_a_block_of_zeros_has_nobody(make, options):
    case = Case(make(), 1)
    found = case.receiver(**options)(0 * case.slots.received[0])
    assert not found.active.any()
    assert not found.posterior_mean.any()
    assert np.isfinite(found.llr).all()


@pytest.mark.parametrize("make", [cell, correlated, network])
def test_known_activity_is_that_of_the_matrix(make):
    case = Case(make(), 1)
    given = case.slots.received[0], case.slots.active[0]
    expected = gf.Receiver(case.model, np.asarray(case.pilots)).known_activity(*given)
    assert nmse_db(case.receiver().known_activity(*given), expected) < -80


def test_a_simulation_is_that_of_the_matrix():
    case = Case(cell(), 1)
    own, dense = (gf.simulate(case.model, 8, pilots=p) for p in (case.pilots, case.pilots[:, :]))
    assert own.nmse.value == pytest.approx(dense.nmse.value, rel=0.05)
    assert own.channel_error.value == pytest.approx(dense.channel_error.value, rel=0.05)


def test_the_command_finds_a_few_among_many(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case = Case(gf.Model(gf.Group(100_003, 1e-4, 300.0), 4, 64), 2)
    Path("cell.toml").write_text(
        'antennas = 4\npilot_length = 64\npilots = "fourier"\npilot_seed = 1\n'
        "groups = [{ devices = 100_003, activity = 1e-4, gain = 300 }]"
    )
    np.save("y.npy", case.slots.received)
    assert main(["detect", "cell.toml", "--received", "y.npy", "-o", "out.npz", "--sparse"]) == 0
    found = np.load("out.npz")
    assert_array_equal(found["active"], case.slots.active)
    assert nmse_db(found["active_channels"], case.slots.signal[case.slots.active]) < -22


def test_random_problems_are_finite_and_better_than_zero():
    outcomes = {seed: outcome(seed, random_fourier_problem) for seed in range(30)}
    assert not {s: o for s, o in outcomes.items() if o in ("not finite", "worse than zero")}
    assert list(outcomes.values()).count("converged") > 15
