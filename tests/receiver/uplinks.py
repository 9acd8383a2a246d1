"""Small seeded problems, and plain double-precision statements of what the receivers compute."""

import itertools

import numpy as np
from scipy.special import expit

import grantfree as gf


class Uplink:
    def __init__(self, devices, length, antennas, activity, snr_db, covariances=(None,), seed=0):
        rng = np.random.default_rng(seed)
        groups = [
            gf.Group(len(part), activity, 10 ** (part / 10), covariance)
            for part, covariance in zip(
                np.array_split(rng.uniform(*snr_db, devices), len(covariances)),
                covariances,
                strict=True,
            )
        ]
        self.model = gf.Model(groups, antennas, length)
        self.pilots = gf.pilots.gaussian(length, devices, seed=seed + 1)

    def receiver(self, *arguments, **options):
        return gf.Receiver(self.model, self.pilots, *arguments, **options)

    def draw(self, slots, seed=2):
        """Received blocks (B, T, M), activity (B, N) and signals (B, N, M)."""
        drawn = [gf.draw(self.model, self.pilots, seed=1000 * seed + i) for i in range(slots)]
        return tuple(
            np.array([getattr(s, name) for s in drawn]) for name in ("received", "active", "signal")
        )


def rings(antennas, azimuths, half_width):
    return [gf.covariance.one_ring(antennas, azimuth, half_width) for azimuth in azimuths]


def nmse_db(estimate, signal, axis=None):
    return 10 * np.log10(np.sum(abs(estimate - signal) ** 2, axis) / np.sum(abs(signal) ** 2, axis))


def equal_error_rate(scores, active):
    active = active.ravel()[np.argsort(-scores.ravel(), kind="stable")]
    return np.maximum(
        1 - np.cumsum(active) / active.sum(), np.cumsum(~active) / (~active).sum()
    ).min()


def device_priors(model):
    """Each device's activity (N,) and channel covariance (N, M, M)."""
    shapes = [
        np.eye(model.antennas) if g.covariance is None else g.covariance for g in model.groups
    ]
    counts = [g.devices for g in model.groups]
    activity = np.repeat([g.activity for g in model.groups], counts)
    return activity, model.gain[:, None, None] * np.repeat(shapes, counts, axis=0)


def denoise(r, noise, activity, covariance):
    """LLR, posterior mean and posterior covariance of s from r = s + CN(0, noise), per device."""
    total = covariance + noise
    wiener = covariance @ np.linalg.inv(total)
    quadratic = np.einsum(
        "nm,nmk,nk->n", r.conj(), np.linalg.inv(noise) - np.linalg.inv(total), r
    ).real
    llr = quadratic - np.linalg.slogdet(total)[1] + np.linalg.slogdet(noise)[1]
    p = expit(llr + np.log(activity / (1 - activity)))[:, None]
    mean = np.einsum("nmk,nk->nm", wiener, r)
    spread = (p * (1 - p) * mean)[:, :, None] * mean.conj()[:, None, :]
    return llr, p * mean, p[:, :, None] * (wiener @ noise) + spread


def plain_amp(model, pilots, received, iterations, damping):
    """The LLRs and the posterior mean after so many iterations."""
    norms = np.linalg.norm(pilots, axis=0)
    pilots, (activity, covariance) = pilots / norms, device_priors(model)
    covariance = covariance * norms[:, None, None] ** 2
    identity, length = np.eye(model.antennas), model.pilot_length
    x = centre = np.zeros((model.devices, model.antennas))
    score, spread, fresh = 0 * received, 0, np.tensordot(activity, covariance, 1) / length
    for iteration in range(iterations):
        keep = damping if iteration else 0
        if all(group.covariance is None for group in model.groups):
            fresh = np.trace(fresh).real / model.antennas * identity
        spread, centre = (1 - keep) * fresh + keep * spread, (1 - keep) * x + keep * centre
        noise = model.noise_variance * identity + spread
        residual = received - pilots @ x + score @ spread.T
        score = (1 - keep) * residual @ np.linalg.inv(noise).T + keep * score
        llr, x, errors = denoise(
            centre + pilots.conj().T @ score @ noise.T, noise, activity, covariance
        )
        fresh = errors.sum(0) / length
    return llr, x / norms[:, None]


def _signatures(model, pilots):
    """The covariance that each device adds to the flattened block, (N, TM, TM)."""
    return np.array(
        [
            np.kron(np.outer(f, f.conj()), c)
            for f, c in zip(pilots.T, device_priors(model)[1], strict=True)
        ]
    )


def exact_probability(model, pilots, received):
    """P(active | Y), (B, N), by enumerating all supports."""
    activity, _ = device_priors(model)
    supports = np.array(list(itertools.product([0, 1], repeat=model.devices)))
    flat = received.reshape(len(received), -1)
    total = np.tensordot(supports, _signatures(model, pilots), 1) + model.noise_variance * np.eye(
        flat.shape[1]
    )
    weights = supports @ np.log(activity / (1 - activity)) - np.linalg.slogdet(total)[1]
    weights = weights[:, None] - ((np.linalg.inv(total) @ flat.T) * flat.T.conj()).sum(1).real
    weights = np.exp(weights - weights.max(0))
    return (weights / weights.sum(0)).T @ supports


def linear_mmse(model, pilots, received, active):
    total = _signatures(model, pilots)[active].sum(0) + model.noise_variance * np.eye(received.size)
    score = np.linalg.solve(total, received.ravel()).reshape(received.shape)
    return active[:, None] * np.einsum(
        "nmk,nk->nm", device_priors(model)[1], pilots.conj().T @ score
    )
