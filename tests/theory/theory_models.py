"""Models that the theory's tests share."""

import numpy as np

import grantfree as gf


def complex_normal(rng, *shape):
    return rng.standard_normal((*shape, 2)).view(complex)[..., 0] / np.sqrt(2)


def unitary(rng, size):
    return np.linalg.qr(complex_normal(rng, size, size))[0]


def random_model(seed, isotropic=False):
    """Unequal groups with overlapping, singular covariances, one with a gain per device."""
    rng = np.random.default_rng(seed)
    antennas = int(rng.integers(1 if isotropic else 2, 6))
    groups = []
    for index in range(3):
        factor = complex_normal(rng, antennas, rng.integers(1, antennas + 1))
        covariance = None if isotropic or rng.random() < 0.15 else factor @ factor.conj().T
        devices = int(rng.integers(200, 900))
        gain_db = rng.uniform(0, 45) + (rng.uniform(-5, 5, devices) if index == 0 else 0)
        groups.append(gf.Group(devices, rng.uniform(0.02, 0.2), 10 ** (gain_db / 10), covariance))
    active = sum(group.devices * group.activity for group in groups)
    return gf.Model(groups, antennas, int(active * rng.uniform(0.6, 1.5)))


def change_groups(model, **changes):
    """Each change is a function of the group."""
    groups = [g.replace(**{k: change(g) for k, change in changes.items()}) for g in model.groups]
    return model.replace(groups=groups)


def covariance_of(model, group):
    return np.eye(model.antennas) if group.covariance is None else group.covariance


def bistable(antennas=1, pilot_length=150, scale=1):
    """With one antenna, its thresholds are at 112.7, 136.4 and 169.3 times `scale`."""
    return gf.Model([gf.Group(1000 * scale, 0.1, 1e4)], antennas, pilot_length)


def beams(groups, pilot_length, leak=0.0):
    """Copies of `bistable` in directions that are orthogonal but for `leak`."""
    directions = unitary(np.random.default_rng(0), groups + 1)[:, :groups]
    directions = directions + leak * np.roll(directions, 1, 1) * np.arange(1, groups + 1)
    members = [gf.Group(1000, 0.1, 1e4, np.outer(d, d.conj())) for d in directions.T]
    return gf.Model(members, groups + 1, pilot_length)


def large(model, *arguments, **options):
    return gf.predict(model, *arguments, large_system=True, **options)
