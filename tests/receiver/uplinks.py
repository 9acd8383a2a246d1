"""Small seeded problems, and plain double-precision statements of what the receivers compute."""

import itertools

import numpy as np
from scipy.special import expit

import grantfree as gf
import workloads


class Uplink:
    """A cell of the benchmarks with pilots of unit norm, which a test may replace."""

    def __init__(self, devices, length, antennas, activity, snr_db, covariances=None):
        self.problem = workloads.make(devices, length, antennas, activity, snr_db)
        self.problem.pilots = gf.pilots.gaussian(length, devices, seed=1)
        self.problem.covariances = None if covariances is None else list(covariances)
        self.model = self.problem.model()

    @property
    def pilots(self):
        return self.problem.pilots

    @pilots.setter
    def pilots(self, pilots):
        self.problem.pilots = pilots

    def receiver(self, *arguments, **options):
        return gf.Receiver(self.model, self.pilots, *arguments, **options)

    def draw(self, slots, seed=2):
        """Received blocks (B, T, M), activity (B, N) and signals (B, N, M)."""
        return tuple(map(np.array, zip(*self.problem.slots(slots, seed), strict=True)))


def rings(antennas, azimuths, half_width):
    return [gf.covariance.one_ring(antennas, azimuth, half_width) for azimuth in azimuths]


def nmse_db(estimate, signal, axis=None):
    return 10 * np.log10(np.sum(abs(estimate - signal) ** 2, axis) / np.sum(abs(signal) ** 2, axis))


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


def plain_ep(model, pilots, received, sweeps, damping):
    """The LLRs and the posterior mean of isotropic EP, as docs/algorithms.md states it."""
    (length, devices), antennas, gain = pilots.shape, model.antennas, model.gain
    activity, _ = device_priors(model)
    blocks = np.clip(3 * devices // length, 4, 8) * (2 if antennas < 8 else 1)
    site, site_mean = activity * gain, np.zeros((devices, antennas), complex)
    llr, x, excess, noise = np.zeros(devices), site_mean.copy(), np.zeros(devices), 1.0
    for _ in range(sweeps):
        for n in (np.arange(b, devices, blocks) for b in range(blocks)):
            covariance = (pilots * site) @ pilots.conj().T + noise * np.eye(length)
            filters = np.linalg.solve(covariance, pilots[:, n]).conj().T
            q = np.einsum("nt,tn->n", filters, pilots[:, n]).real
            tau = 1 / q - site[n] - excess[n]
            r = site_mean[n] + filters @ (received - pilots @ site_mean) / q[:, None]
            identity = np.eye(antennas)
            llr[n], x[n], errors = denoise(
                r, tau[:, None, None] * identity, activity[n], gain[n, None, None] * identity
            )
            wanted = np.einsum("nmm->n", errors).real / antennas
            capped = np.minimum(wanted, 1 / (1 / gain[n] + 1 / tau))
            excess[n] = (wanted - capped) / length
            old = 1 / (1 / site[n] + 1 / tau)
            old_mean = old[:, None] * (site_mean[n] / site[n, None] + r / tau[:, None])
            variance = damping * old + (1 - damping) * capped
            mean = damping * old_mean + (1 - damping) * x[n]
            site[n] = 1 / (1 / variance - 1 / tau)
            site_mean[n] = site[n, None] * (mean / variance[:, None] - r / tau[:, None])
        noise = 1 + excess.sum()
    return llr, x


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
