"""NumPy receivers for networks. Each maps a block to the devices' scores and posterior means.

Their arrays have a leading axis of access points, so that every step is one batched product.
"""

import numpy as np
from scipy.special import expit


def _by_point(network, received, dtype):
    blocks = received.reshape(len(received), -1, network.antennas).swapaxes(0, 1)
    return np.ascontiguousarray(blocks, dtype)


def _by_device(mean):
    return mean.swapaxes(0, 1).reshape(mean.shape[1], -1)


def _adjoint(matrix):
    return np.ascontiguousarray(matrix.conj().T)


def _denoise(network, gain, seen, noise):
    """Each device's ratio; each link's mean, variance, and variance given activity."""
    parts, wiener = seen.view(gain.dtype), gain / (gain + noise)
    energy = np.einsum("lna,lna->ln", parts, parts)
    llr = (wiener / noise * energy - network.antennas * np.log1p(gain / noise)).sum(axis=0)
    p = np.maximum(expit(llr + float(np.log(network.activity / (1 - network.activity)))), 1e-13)
    variance = p * wiener * (noise + (1 - p) * wiener * energy / network.antennas)
    return llr, (p * wiener)[..., None] * seen, variance, wiener * noise


def _settled(new, old):
    return np.linalg.norm(new - old) < 1e-3 * np.linalg.norm(new)


def damped_amp(network, damping=0.3, limit=100):
    """In single precision, with an effective noise for each point."""
    pilots, gain = network.pilots.astype(np.complex64), network.gain.T.astype(np.float32, "C")
    adjoint = _adjoint(pilots)

    def receive(received):
        blocks = _by_point(network, received, np.complex64)
        mean = centre = np.zeros((*gain.shape, network.antennas), np.complex64)
        variance, score, load, keep = network.activity * gain, 0, 0, 0
        for _ in range(limit):
            load = keep * load + (1 - keep) * variance.sum(axis=1)[:, None, None] / len(pilots)
            centre = keep * centre + (1 - keep) * mean
            score = keep * score + (1 - keep) * (blocks - pilots @ mean + load * score) / (1 + load)
            seen = centre + adjoint @ ((1 + load) * score)
            last, keep = mean, damping
            llr, mean, variance, _ = _denoise(network, gain, seen, 1 + load[:, 0])
            if _settled(mean, last):
                break
        return llr, _by_device(mean)

    return receive


def expectation_propagation(network, damping=0.6, limit=60):
    """With a site for each device at each point, all updated at once."""
    pilots, gain = network.pilots, np.ascontiguousarray(network.gain.T)
    adjoint = _adjoint(pilots)

    def receive(received):
        blocks, site = _by_point(network, received, complex), network.activity * gain
        mean = centre = np.zeros((*gain.shape, network.antennas), complex)
        for _ in range(limit):
            covariance = (pilots * site[:, None]) @ adjoint + np.eye(len(pilots))
            whitener = np.linalg.inv(np.linalg.cholesky(covariance))
            whitened = whitener @ pilots
            precision = (whitened.real**2 + whitened.imag**2).sum(axis=1)
            noise = np.maximum(1 / precision - site, 1e-12 / precision)
            score = whitener.conj().swapaxes(1, 2) @ (whitener @ (blocks - pilots @ centre))
            seen, last = centre + adjoint @ score / precision[..., None], mean
            llr, mean, variance, cap = _denoise(network, gain, seen, noise)
            variance = np.minimum(variance, cap)
            pull = variance / (noise - variance)
            site = damping * site + (1 - damping) * pull * noise
            centre = damping * centre + (1 - damping) * (mean + pull[..., None] * (mean - seen))
            if _settled(mean, last):
                break
        return llr, _by_device(mean)

    return receive


def covariance_ml(network, sweeps=8, cluster=3):
    """Coordinate descent on each device's level, which is judged at its strongest points."""
    pilots, gain = network.pilots, np.ascontiguousarray(network.gain.T)
    adjoint, strongest = _adjoint(pilots), np.argsort(-gain, axis=0)[:cluster]
    grid = np.r_[0, np.geomspace(0.02, 1, 30)]

    def receive(received):
        blocks, level = _by_point(network, received, complex), np.zeros(len(adjoint))
        inverse = np.tile(np.eye(len(pilots), dtype=complex), (len(blocks), 1, 1))
        rng = np.random.default_rng(0)
        for n in np.concatenate([rng.permutation(len(level)) for _ in range(sweeps)]):
            near, steps = strongest[:, n], grid - level[n]
            filters, added = inverse[near] @ pilots[:, n], gain[near, n, None] * steps
            growth = np.maximum(1 + added * (filters @ adjoint[n]).real[:, None], 1e-12)
            energy = np.mean(abs(filters.conj()[:, None] @ blocks[near]) ** 2, axis=2)
            if step := steps[np.argmin((np.log(growth) - added * energy / growth).sum(axis=0))]:
                level[n] += step
                filters, added = inverse @ pilots[:, n], step * gain[:, n]
                scaled = (added / (1 + added * (filters @ adjoint[n]).real))[:, None] * filters
                inverse -= scaled[..., None] * filters.conj()[:, None]
        return level, _by_device((level * gain)[..., None] * (adjoint @ (inverse @ blocks)))

    return receive


def others_known(network, received, active):
    """Each device's exact ratio if the activity of all others were known. No receiver is better."""
    pilots, gain = network.pilots, network.gain.T
    senders = pilots[:, active]
    covariance = (senders * gain[:, None, active]) @ senders.conj().T + np.eye(len(pilots))
    whitener = np.linalg.inv(np.linalg.cholesky(covariance))
    whitened = whitener @ pilots
    precision = (abs(whitened) ** 2).sum(axis=1)
    outputs = whitened.conj().swapaxes(1, 2) @ (whitener @ _by_point(network, received, complex))
    # The log-likelihood changes by this when a silent device is added, or an active one removed.
    sign = np.where(active, -1, 1)
    growth = np.maximum(1 + sign * gain * precision, 1e-14)
    change = sign * gain * (abs(outputs) ** 2).sum(axis=2) / growth
    return sign * (change - network.antennas * np.log(growth)).sum(axis=0)
