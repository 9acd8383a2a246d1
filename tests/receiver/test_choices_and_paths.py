"""Receivers for devices with several columns, against enumeration, direct solves and counting."""

import itertools
import pickle
from functools import cache

import numpy as np
import pytest
from random_problems import outcome, random_problem_with_columns
from scipy.special import logsumexp
from uplinks import nmse_db

import grantfree as gf
from workloads import complex_normal as normal

ALGORITHMS = ("auto", "ep", "amp", "covariance_ml")
PRIORS = ("isotropic", "points", "correlated", "own")
# The number of choices, the cycles of phase from one to the next if they are alike, and the paths.
KINDS = {
    "unrelated": (3, None, (1,)),
    "alike": (3, 0.2, (1,)),
    "orthogonal": (1, None, (0.7, 0.2, 0.1)),
    "overlapping": (1, None, (0.7, 0.2, 0.1)),
    "dependent": (1, None, (0.7, 0.2, 0.1)),
    "both": (2, None, (0.7, 0.3)),
    "both-alike": (3, 0.2, (0.7, 0.3)),
}
LARGE_KINDS = {"fine": (9, 0.1, (1,)), "wide": (60, 0.05, (1,)), "many": (64, None, (1,))}
LARGE_KINDS |= {"long": (1, None, (0.02,) * 50), "wide-both": (26, 0.1, (0.7, 0.3))}
MAIN_KINDS = ("unrelated", "alike", "overlapping", "both")


def make_pilots(rng, kind, length, devices):
    choices, step, shares = (KINDS | LARGE_KINDS)[kind]
    columns = normal(rng, length, devices, 1 if step else choices, len(shares))
    if step:
        turns = np.outer(np.arange(length) / length, step * np.arange(choices))
        columns = columns * np.exp(2j * np.pi * turns)[:, None, :, None]
    if kind == "orthogonal":
        columns = np.linalg.qr(columns.transpose(1, 2, 0, 3))[0].transpose(2, 0, 1, 3)
    elif kind == "overlapping":
        columns = columns[..., :1] + 0.3 * columns
    elif kind == "dependent":
        columns[..., 2] = columns[..., 0] - 1j * columns[..., 1]
    return (columns / np.linalg.norm(columns, axis=0)).reshape(length, devices, -1)


def make_groups(rng, prior, devices, antennas, activity, snr_db):
    def shapes(*count):
        factor = normal(rng, *count, antennas, (antennas + 1) // 2)
        return factor @ factor.conj().swapaxes(-1, -2) / factor.shape[-1]

    for count in filter(None, (devices // 2, devices - devices // 2)):
        gain = 10 ** (rng.uniform(*snr_db, (count, 2) if prior == "points" else count) / 10)
        shape = shapes() if prior == "correlated" else shapes(count) if prior == "own" else None
        yield gf.Group(count, activity, gain, shape)


class Cell:
    """Two groups with one kind of columns and one kind of channel. The noise variance is 1."""

    def __init__(
        self, kind, prior="isotropic", sizes=(60, 40, 8), activity=0.08, snr_db=(12, 22), seed=0
    ):
        rng = np.random.default_rng(seed)
        devices, length, antennas = sizes
        choices, _, shares = (KINDS | LARGE_KINDS)[kind]
        self.pilots = make_pilots(rng, kind, length, devices)
        groups = make_groups(rng, prior, devices, antennas, activity, snr_db)
        points = 2 if prior == "points" else 1
        self.model = gf.Model(groups, antennas, length, 1, points, choices, shares)

    def receiver(self, *arguments, **options):
        return gf.Receiver(self.model, self.pilots, *arguments, **options)

    def covariances(self):
        """Of each device's channel, (N, M, M)."""
        model, identity = self.model, np.eye(self.model.antennas)
        if model.points > 1:
            return model.gain.repeat(model.point_antennas, axis=1)[:, None] * identity
        shapes = [
            np.broadcast_to(identity if g.covariance is None else g.covariance, shape)
            for g in model.groups
            for shape in [(g.devices, *identity.shape)]
        ]
        return model.gain[:, None, None] * np.concatenate(shapes)

    def draw(self, slots, seed=1):
        """Blocks (B, T, M), activity and choices (B, N), and signals (B, N, columns, M)."""
        model, rng = self.model, np.random.default_rng(seed)
        active = rng.random((slots, model.devices)) < model.activity
        choice = rng.integers(model.choices, size=active.shape)
        values, vectors = np.linalg.eigh(self.covariances())
        factors = (vectors * np.sqrt(np.maximum(values, 0))[:, None]).swapaxes(1, 2)
        shape = (model.choices, len(model.paths), model.antennas)
        signal = np.zeros((*active.shape, *shape), complex)
        slot, device = active.nonzero()
        fading = normal(rng, len(device), *shape[1:]) @ factors[device]
        signal[slot, device, choice[active]] = np.sqrt(model.paths)[:, None] * fading
        signal = signal.reshape(*active.shape, model.columns, -1)
        noise = normal(rng, slots, model.pilot_length, model.antennas)
        return self.heard(signal) + noise, active, choice, signal

    def heard(self, signal):
        columns = self.pilots.reshape(len(self.pilots), -1)
        return columns @ signal.reshape(len(signal), columns.shape[1], -1)

    def error_db(self, found, signal):
        """The NMSE of the devices' parts of the block, which is fair to columns that are alike."""
        columns = np.linalg.qr(self.pilots.swapaxes(0, 1))[1]
        return nmse_db(columns @ getattr(found, "posterior_mean", found), columns @ signal)

    def channels(self, scores):
        """The signals (B, N, columns, M) from K^-1 Y for each choice, (B, N, choices, T, M)."""
        model = self.model
        columns = self.pilots.reshape(*self.pilots.shape[:2], model.choices, -1) * model.paths
        outputs = columns.conj().transpose(1, 2, 3, 0) @ scores
        outputs = outputs.reshape(len(scores), model.devices, model.columns, -1)
        return outputs @ self.covariances().swapaxes(1, 2)

    def added(self, device, choice):
        """The covariance that a device adds to the flattened block."""
        shares = self.model.paths
        columns = self.pilots[:, device].reshape(len(self.pilots), -1, len(shares))[:, choice]
        return np.kron((columns * shares) @ columns.conj().T, self.covariances()[device])

    def enumerate(self, received):
        """The exact LLRs (B, N), the choices' probabilities if active, and the posterior mean."""
        model, flat = self.model, received.reshape(len(received), -1).T
        states = np.array(list(itertools.product(range(-1, model.choices), repeat=model.devices)))
        used = states[..., None] == np.arange(model.choices)
        added = [self.added(*pair) for pair in np.ndindex(used.shape[1:])]
        total = np.tensordot(used.reshape(len(used), -1), added, 1) + np.eye(len(flat))
        scores = np.linalg.inv(total) @ flat
        log_odds = np.log(model.activity / (1 - model.activity))
        logs = (states >= 0) @ (log_odds - np.log(model.choices)) - np.linalg.slogdet(total)[1]
        logs = logs[:, None] - (scores * flat.conj()).sum(axis=1).real
        logs -= logsumexp(logs, axis=0)
        each = logsumexp(np.where(used[:, None], logs[..., None, None], -np.inf), axis=0)
        silent = logsumexp(np.where(states[:, None] < 0, logs[..., None], -np.inf), axis=0)
        active = logsumexp(each, axis=2)
        mixed = np.tensordot(scores * np.exp(logs)[:, None], used, (0, 0)).transpose(1, 2, 3, 0)
        mean = self.channels(mixed.reshape(*each.shape, *received.shape[1:]))
        return active - silent - log_odds, np.exp(each - active[..., None]), mean


def assert_same(one, other, tolerance=1e-3):
    assert np.array_equal(one.active, other.active)
    assert np.array_equal(one.choice[one.active], other.choice[one.active])
    assert abs(one.probability - other.probability).max() <= 10 * tolerance
    for name in ("posterior_mean", "error_variance"):
        own, expected = getattr(one, name), getattr(other, name)
        assert np.linalg.norm(own - expected) <= tolerance * np.linalg.norm(expected), name


def assert_finite(found):
    assert all(np.isfinite(a).all() for a in found.arrays().values() if a.dtype.kind in "fc")


@pytest.mark.parametrize("algorithm", ["auto", "ep"])
@pytest.mark.parametrize(
    ("kind", "prior"),
    [*itertools.product(KINDS, PRIORS), *((kind, "isotropic") for kind in LARGE_KINDS)],
)
def test_a_single_device_gets_its_exact_posterior(kind, prior, algorithm):
    cell = Cell(kind, prior, (1, 10, 4), 0.5, (8, 10))
    received = cell.draw(12)[0]
    llr, choices, mean = cell.enumerate(received)
    found = cell.receiver(algorithm, precision="double", tolerance=1e-6)(received)
    assert found.llr == pytest.approx(llr, rel=1e-2, abs=1e-2)
    assert np.array_equal(found.choice, choices.argmax(axis=2))
    assert found.choice_probability == pytest.approx(choices.max(axis=2), abs=1e-2)
    assert nmse_db(found.posterior_mean, mean) < -40


@cache
def enumerated(kind, prior):
    cell = Cell(kind, prior, (3, 12, 4), 0.3, (3, 12))
    drawn = cell.draw(100)
    return cell, drawn, cell.enumerate(drawn[0])


# The mean error of a probability, and the decibels by which the estimate may trail the exact one.
# AMP is a theory of many devices, and covariance ML does not use the activity.
AGREEMENT = {"auto": (0.02, 0.3), "ep": (0.02, 0.3), "amp": (0.05, 1), "covariance_ml": (0.1, 1)}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("kind", "prior"),
    [*((kind, "isotropic") for kind in KINDS), *itertools.product(MAIN_KINDS, PRIORS[1:])],
)
def test_a_few_devices_agree_with_enumeration(kind, prior, algorithm):
    cell, (received, active, choice, signal), (llr, choices, mean) = enumerated(kind, prior)
    found, (gap, loss_db) = cell.receiver(algorithm)(received), AGREEMENT[algorithm]
    exact = 1 / (1 + np.exp(-llr) * 0.7 / 0.3)
    assert abs(found.probability - exact).mean() < gap
    assert cell.error_db(found, signal) < cell.error_db(mean, signal) + loss_db
    wrong, least = (np.mean(c[active] != choice[active]) for c in (found.choice, choices.argmax(2)))
    assert wrong <= least + 0.05 + gap


@pytest.mark.parametrize("antennas", [1, 4, 16])
@pytest.mark.parametrize("kind", ["unrelated", "fine", "orthogonal", "overlapping", "both-alike"])
def test_the_false_alarm_rate_is_met(kind, antennas):
    cell = Cell(kind, sizes=(100, 48, antennas), activity=0.03, snr_db=(8, 18))
    received, active, _, _ = cell.draw(120)
    found = cell.receiver(false_alarm=0.02)(received)
    assert 0.02 / 1.6 < found.active[~active].mean() < 0.02 * 1.6


@pytest.mark.parametrize("prior", PRIORS[1:])
@pytest.mark.parametrize("kind", ["fine", "both"])
def test_the_false_alarm_rate_is_met_for_any_channels(kind, prior):
    cell = Cell(kind, prior, (60, 32, 4), 0.04, (8, 18))
    received, active, _, _ = cell.draw(60)
    found = cell.receiver(false_alarm=0.03)(received)
    assert 0.03 / 1.6 < found.active[~active].mean() < 0.03 * 1.6


def test_a_device_without_gain_does_not_change_the_false_alarms_of_others():
    cell = Cell("fine", sizes=(60, 48, 4), activity=0.03, snr_db=(8, 18))
    cell.model = changed(cell.model, gain=lambda old: np.r_[0, old[1:]])
    received, active, _, _ = cell.draw(100)
    found = cell.receiver(false_alarm=0.03)(received)
    assert 0.03 / 1.6 < found.active[~active & (cell.model.gain > 0)].mean() < 0.03 * 1.6


def test_the_false_alarm_rate_is_met_with_choices_of_unequal_energy():
    cell = Cell("fine", sizes=(60, 48, 4), activity=0.03, snr_db=(8, 18))
    cell.pilots *= np.geomspace(1, 3, cell.model.choices)
    received, active, _, _ = cell.draw(150)
    found = cell.receiver(false_alarm=0.02)(received)
    assert 0.02 / 1.6 < found.active[~active].mean() < 0.02 * 1.6


@pytest.mark.parametrize("algorithm", ["auto", "ep", "amp"])
@pytest.mark.parametrize("kind", ["unrelated", "alike", "both-alike"])
def test_choices_are_right_as_often_as_they_claim(kind, algorithm):
    cell = Cell(kind, sizes=(60, 40, 4), activity=0.1, snr_db=(0, 10))
    received, active, choice, _ = cell.draw(80)
    found = cell.receiver(algorithm)(received)
    claimed, right = found.choice_probability[active], (found.choice == choice)[active]
    for half in np.array_split(np.argsort(claimed), 2):
        deviation = np.sqrt(np.sum(claimed[half] * (1 - claimed[half])))
        assert abs(right[half].sum() - claimed[half].sum()) < 3.5 * deviation + 1


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("kind", "prior"),
    [*((kind, "isotropic") for kind in KINDS), *(("both", p) for p in PRIORS[1:])],
)
def test_the_error_variance_is_that_of_the_real_errors(kind, prior, algorithm):
    cell = Cell(kind, prior, snr_db=(6, 14))
    received, active, _, signal = cell.draw(25)
    found = cell.receiver(algorithm)(received)
    errors = np.sum(abs(found.channels - signal) ** 2, axis=2).mean(axis=2)
    assert 1 / 1.3 < errors[active].sum() / found.error_variance[active].sum() < 1.3


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("kind", KINDS)
def test_known_activity_is_the_linear_estimate(kind, prior):
    cell = Cell(kind, prior, (12, 10, 4), 0.4)
    cell.pilots *= np.random.default_rng(0).uniform(0.5, 2, cell.pilots.shape[1:])
    received, (active,), (choice,), _ = cell.draw(1)
    total = sum(cell.added(n, choice[n]) for n in np.flatnonzero(active)) + np.eye(received.size)
    score = np.linalg.solve(total, received.ravel()).reshape(received.shape[1:])
    used = active[:, None] & (choice[:, None] == np.arange(cell.model.choices))
    expected = cell.channels(used[None, :, :, None, None] * score)[0]
    assert nmse_db(cell.receiver().known_activity(received[0], active, choice), expected) < -80


@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_groups_in_separate_subspaces_lose_nothing_when_treated_alone(kind):
    cell = Cell(kind, sizes=(60, 30, 8))
    shapes = [np.diag(np.roll([2.0] * 4 + [0.0] * 4, shift)) for shift in (0, 4)]
    groups = [g.replace(covariance=c) for g, c in zip(cell.model.groups, shapes, strict=True)]
    cell.model = cell.model.replace(groups=groups)
    received, active, choice, signal = cell.draw(10)
    apart, joint = (cell.receiver(per_group=flag)(received) for flag in (True, False))
    assert np.sum(apart.active != active) <= np.sum(joint.active != active) + 1
    assert np.sum((apart.choice != choice)[active]) <= np.sum((joint.choice != choice)[active]) + 2
    assert cell.error_db(apart, signal) < cell.error_db(joint, signal) + 0.3
    assert apart.error_variance.sum() == pytest.approx(joint.error_variance.sum(), rel=0.05)


def changed(model, **changes):
    groups = [
        g.replace(**{key: change(getattr(g, key)) for key, change in changes.items()})
        for g in model.groups
    ]
    return model.replace(groups=groups)


@pytest.mark.parametrize(("activity", "noise"), [(3, 1 / 3), (1 / 3, 3)])
@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_one_slot_corrects_the_activity_and_the_noise(kind, activity, noise):
    cell = Cell(kind, sizes=(150, 64, 8), activity=0.06)
    received, active, _, signal = cell.draw(4)
    wrong = changed(cell.model, activity=lambda old: activity * old).replace(noise_variance=noise)
    matched, learnt = (
        cell.receiver()(received),
        gf.Receiver(wrong, cell.pilots, learn=True)(received),
    )
    assert not matched.mismatch.any()
    assert learnt.noise_variance.mean() == pytest.approx(1, rel=0.2)
    assert learnt.activity.mean() == pytest.approx(active.mean(), rel=0.3)
    assert cell.error_db(learnt, signal) < cell.error_db(matched, signal) + 0.5


@pytest.mark.parametrize(
    ("kind", "prior"),
    [*((kind, "correlated") for kind in MAIN_KINDS), ("both", "isotropic"), ("both", "points")],
)
def test_gains_and_covariances_are_learnt_over_slots(kind, prior):
    cell = Cell(kind, prior, (16, 24, 4), 0.2, (15, 25))
    vague = changed(cell.model, gain=lambda old: np.full_like(old, 100), covariance=lambda _: None)
    learn = ["gain", "covariance"] if prior == "correlated" else "gain"
    receiver = gf.Receiver(vague, cell.pilots, learn=learn)
    receiver(cell.draw(200)[0])
    truth, cell.model = cell.covariances(), receiver.model
    errors = np.linalg.norm(cell.covariances() - truth, axis=(1, 2))
    assert np.mean(errors / np.linalg.norm(truth, axis=(1, 2))) < 0.25


UPDATES = {
    "gains": lambda model: changed(model, gain=lambda old: 2 * old[::-1]),
    "strong": lambda model: changed(model, gain=lambda old: 1e7 * old),
    "activity": lambda model: model.with_activity(np.linspace(0.01, 0.2, model.devices)),
    "shares": lambda model: model.replace(paths=np.array(model.paths[::-1]) / 2),
}


@pytest.mark.parametrize("options", [{}, {"false_alarm": 0.1}], ids=["ratio", "false_alarm"])
@pytest.mark.parametrize("change", UPDATES)
@pytest.mark.parametrize(
    ("kind", "prior"), [*((kind, "isotropic") for kind in MAIN_KINDS), ("both-alike", "points")]
)
def test_an_update_equals_a_new_receiver(kind, prior, change, options):
    cell = Cell(kind, prior, (40, 32, 4))
    receiver = cell.receiver(**options)
    receiver(cell.draw(1)[0])
    cell.model = UPDATES[change](cell.model)
    receiver.update(cell.model)
    received = cell.draw(3)[0]
    assert_same(receiver(received), cell.receiver(**options)(received), 1e-2)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("kind", "prior"),
    [*((kind, "isotropic") for kind in MAIN_KINDS), *(("both-alike", p) for p in PRIORS[1:])],
)
def test_pickles_threads_precision_and_batches_change_nothing(kind, prior, algorithm):
    cell = Cell(kind, prior, (50, 40, 4), 0.06)
    received, receiver = cell.draw(2)[0], cell.receiver(algorithm)
    expected = receiver(received)
    assert np.array_equal(receiver(received[1]).llr, expected.llr[1])
    assert_same(pickle.loads(pickle.dumps(receiver))(received), expected)
    assert_same(cell.receiver(algorithm, threads=3)(received), expected, 1e-2)
    assert_same(cell.receiver(algorithm, precision="double")(received), expected, 1e-2)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_the_units_of_the_block_and_of_the_columns_do_not_matter(kind, scale):
    cell = Cell(kind)
    received = cell.draw(2)[0]
    expected = cell.receiver()(received)
    groups = [group.replace(gain=scale**2 * group.gain) for group in cell.model.groups]
    louder = cell.model.replace(groups=groups, noise_variance=scale**2)
    found = gf.Receiver(louder, cell.pilots)(scale * received)
    assert np.array_equal(found.active, expected.active)
    assert nmse_db(found.posterior_mean / scale, expected.posterior_mean) < -40

    # A path's share makes up for the norm of its columns.
    norms = np.geomspace(1, 30, len(cell.model.paths))
    each = np.tile(norms, cell.model.choices) * np.exp(1j * np.arange(cell.model.columns))
    model = louder.replace(paths=cell.model.paths / norms**2)
    found = gf.Receiver(model, cell.pilots * each)(scale * received)
    assert np.array_equal(found.active, expected.active)
    assert nmse_db(found.posterior_mean * each[:, None] / scale, expected.posterior_mean) < -40


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("kind", ["orthogonal", "overlapping"])
def test_a_path_without_a_share_might_as_well_be_absent(kind, algorithm):
    cell = Cell(kind)
    cell.model = cell.model.replace(paths=[0.7, 0, 0.3])
    received, active, _, _ = cell.draw(3)
    found = cell.receiver(algorithm)(received)
    without = gf.Receiver(cell.model.replace(paths=[0.7, 0.3]), cell.pilots[..., ::2], algorithm)
    expected = without(received)
    assert not found.posterior_mean[:, :, 1].any()
    assert np.array_equal(found.active, expected.active)
    assert nmse_db(found.posterior_mean[:, :, ::2], expected.posterior_mean) < -35
    assert found.error_variance[active] == pytest.approx(expected.error_variance[active], rel=0.1)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_certain_devices_zero_gains_and_an_empty_block_are_ordinary(kind, algorithm):
    cell = Cell(kind, snr_db=(20, 25))
    cell.model = cell.model.with_activity(np.r_[0, 0, 1, 1, np.full(56, 0.05)])
    cell.model = changed(cell.model, gain=lambda old: np.r_[old[:-1], 0])
    received, _, choice, _ = cell.draw(3)
    received[2] = 0
    found = cell.receiver(algorithm)(received)
    assert_finite(found)
    assert found.probability[:, :4] == pytest.approx(np.tile([0, 0, 1, 1], (3, 1)))
    assert found.active[:, 2:4].all()
    assert np.array_equal(found.choice[:2, 2:4], choice[:2, 2:4])
    assert found.llr[:, -1] == pytest.approx(0, abs=1e-6)
    assert not found.posterior_mean[:, [0, 1, -1]].any()
    assert found.active[2].sum() == 2
    assert not found.posterior_mean[2].any()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("kind", ["wide", "many", "long", "wide-both"])
def test_very_many_columns_for_a_device_come_near_the_bound(kind, algorithm):
    cell = Cell(kind, sizes=(8, 128 if kind == "long" else 32, 8), activity=0.2, snr_db=(20, 25))
    received, active, choice, signal = cell.draw(5)
    receiver = cell.receiver(algorithm)
    bound = np.array(list(map(receiver.known_activity, received, active, choice, strict=True)))
    found = receiver(received)
    assert np.array_equal(found.active, active)
    assert cell.error_db(found, signal) < cell.error_db(bound, signal) + 1.5


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("kind", [*MAIN_KINDS, "dependent"])
def test_devices_with_the_same_columns_get_the_same_probability(kind, algorithm):
    cell = Cell(kind, sizes=(20, 32, 8), snr_db=(18, 18))
    cell.pilots[:, 1] = cell.pilots[:, 0]
    received, active, _, _ = cell.draw(30)
    found = cell.receiver(algorithm)(received)
    assert found.probability[:, 0] == pytest.approx(found.probability[:, 1], abs=1e-6)
    alone = active[:, 0] != active[:, 1]
    assert found.probability[alone, :2].sum(axis=1).min() > 0.9


@pytest.mark.parametrize("kind", ["unrelated", "alike"])
def test_a_column_of_two_devices_leaves_both_in_doubt(kind):
    cell = Cell(kind, sizes=(20, 32, 8), snr_db=(18, 18))
    cell.pilots[:, 1, 0] = cell.pilots[:, 0, 2]
    received, active, choice, _ = cell.draw(300)
    found = cell.receiver()(received[active[:, 0] & ~active[:, 1] & (choice[:, 0] == 2)])
    assert abs(found.probability[:, :2] - 0.5).max() < 0.3


@pytest.mark.parametrize("algorithm", ["auto", "ep"])
@pytest.mark.parametrize("snr_db", [50, 80])
@pytest.mark.parametrize("prior", PRIORS[:3])
@pytest.mark.parametrize("kind", ["alike", "fine", "dependent", "both"])
def test_strong_devices_on_their_grid_come_near_the_bound(kind, prior, snr_db, algorithm):
    cell = Cell(kind, prior, (40, 40, 8), 0.08, (snr_db - 10, snr_db))
    received, active, choice, signal = cell.draw(6)
    receiver = cell.receiver(algorithm)
    bound = np.array(list(map(receiver.known_activity, received, active, choice, strict=True)))
    found = receiver(received)
    assert np.array_equal(found.active, active)
    assert cell.error_db(found, signal) < cell.error_db(bound, signal) + 0.7


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_limits_end_a_slot_and_say_so(kind, algorithm):
    cell = Cell(kind)
    received = cell.draw(1)[0][0]
    needed = cell.receiver(algorithm)(received).iterations
    for limit in range(1, needed + 1):
        found = cell.receiver(algorithm, max_iterations=limit)(received)
        assert_finite(found)
        assert found.iterations <= limit
        assert found.status == "iteration_limit" or limit > 1
    found = cell.receiver(algorithm, time_limit=1e-9)(received)
    assert_finite(found)
    assert found.status == "time_limit"


def test_misuse_is_named():
    cell = Cell("both", sizes=(6, 10, 2))
    model, pilots, receiver = cell.model, cell.pilots, cell.receiver()
    block, active, ones = np.ones((10, 2)), np.ones(6, bool), np.ones(6, int)
    hollow, broken = pilots.copy(), pilots.copy()
    hollow[:, 4, 3], broken[0, 4, 3] = 0, np.nan
    for message, call in {
        r"pilots has shape \(10, 6\).*\(10, 6, 4\)": lambda: gf.Receiver(model, pilots[..., 0]),
        "transposed": lambda: gf.Receiver(model, pilots.T),
        "only zeros": lambda: gf.Receiver(model, hollow),
        "NaN": lambda: gf.Receiver(model, broken),
        "paths.*-0.1": lambda: model.replace(paths=[1, -0.1]),
        "paths": lambda: model.replace(paths=[0, 0]),
        "choices is 0": lambda: model.replace(choices=0),
        "choice has 0 values": lambda: receiver.known_activity(block, active),
        "choice holds 2": lambda: receiver.known_activity(block, active, 2 * ones),
        "choice holds fractions": lambda: receiver.known_activity(block, active, ones / 2),
        "4 choices; expected 2": lambda: receiver.update(model.replace(choices=4, paths=[1])),
        "1 paths; expected 2": lambda: receiver.update(model.replace(paths=[1])),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_one_choice_and_one_path_are_the_flat_model(algorithm):
    flat = gf.Model(gf.Group(80, 0.08, 50.0), 4, 24)
    pilots = gf.pilots.gaussian(24, 80, seed=1)
    received = gf.draw(flat, pilots, 2, slots=3).received
    expected = gf.Receiver(flat, pilots, algorithm)(received)
    found = gf.Receiver(flat.replace(choices=1, paths=[1.0]), pilots[..., None], algorithm)(
        received
    )
    for name, array in expected.arrays().items():
        assert np.array_equal(getattr(found, name), array), name
    halved = changed(flat, gain=lambda old: 2 * old).replace(paths=[0.5])
    assert_same(gf.Receiver(halved, pilots, algorithm)(received), expected)


@pytest.mark.parametrize("algorithm", ["auto", "ep"])
def test_offsets_between_the_points_of_a_grid_cost_little(algorithm):
    cell = Cell("fine", sizes=(60, 40, 8), snr_db=(8, 18))
    received, active, _, signal = cell.draw(15)
    columns, rng = cell.pilots.swapaxes(0, 1), np.random.default_rng(2)
    parts = columns @ signal
    turns = rng.uniform(-0.05, 0.05, (*active.shape, 1, 1)) * np.arange(40)[:, None] / 40
    moved = parts * np.exp(2j * np.pi * turns)
    receiver = cell.receiver(algorithm)
    on, off = receiver(received), receiver(received + (moved - parts).sum(axis=1))
    assert np.sum(off.active != active) <= np.sum(on.active != active) + 1
    assert nmse_db(columns @ off.posterior_mean, moved) < cell.error_db(on, signal) + 0.5


def test_random_problems_are_finite_and_better_than_zero():
    outcomes = {seed: outcome(seed, random_problem_with_columns) for seed in range(120)}
    assert not [seed for seed, end in outcomes.items() if end in ("not finite", "worse than zero")]
    assert list(outcomes.values()).count("converged") > 100
