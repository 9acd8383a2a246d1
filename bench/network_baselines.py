"""NumPy receivers for networks, and for devices with choices and paths.

Each maps a block to the devices' scores and posterior means. With `by_choice`, a device has a score
for each of its choices. Arrays have a leading axis of access points, so that every step is one
batched product.
"""

import numpy as np
from scipy.special import expit, logsumexp


def _by_point(network, received, dtype):
    blocks = received.reshape(len(received), -1, network.antennas).swapaxes(0, 1)
    return np.ascontiguousarray(blocks, dtype)


class _Columns:
    """All columns side by side, with the power of each at each point if it is in use."""

    def __init__(self, network, dtype):
        self.network, self.paths = network, np.asarray(network.paths)
        self.pilots = network.pilots.reshape(len(network.pilots), -1).astype(dtype)
        self.adjoint = np.ascontiguousarray(self.pilots.conj().T)
        self.shape = (len(network.gain), network.choices, len(self.paths))
        gain = network.gain.T[..., None] * np.tile(self.paths, network.choices)
        self.gain = gain.reshape(len(gain), -1).astype(self.pilots.real.dtype, "C")
        self.mean_power = self.gain * (network.activity / network.choices)

    def by_device(self, mean):
        return mean.swapaxes(0, 1).reshape(*self.network.pilots.shape[1:], -1)

    def denoise(self, seen, noise):
        """The ratio of each device, and the probability of each choice; each link's mean, variance,
        and variance given that its column is in use."""
        gain, antennas, activity = self.gain, self.network.antennas, self.network.activity
        parts, wiener = seen.view(gain.dtype), gain / (gain + noise)
        energy = np.einsum("lna,lna->ln", parts, parts)
        ratios = (wiener / noise * energy - antennas * np.log1p(gain / noise)).sum(axis=0)
        ratios, (_, choices, paths) = ratios.reshape(self.shape).sum(axis=2), self.shape
        total = logsumexp(ratios, axis=1, keepdims=True) if choices > 1 else ratios
        llr = total - float(np.log(choices))
        chosen = expit(llr + float(np.log(activity / (1 - activity)))) * np.exp(ratios - total)
        p = np.maximum(chosen, 1e-13).repeat(paths)
        variance = p * wiener * (noise + (1 - p) * wiener * energy / antennas)
        return llr[:, 0], chosen, (p * wiener)[..., None] * seen, variance, wiener * noise


def _settled(new, old):
    return np.linalg.norm(new - old) < 1e-3 * np.linalg.norm(new)


def damped_amp(network, damping=0.3, limit=100, by_choice=False):
    """In single precision, with an effective noise for each point."""
    columns = _Columns(network, np.complex64)
    pilots, adjoint = columns.pilots, columns.adjoint

    def receive(received):
        blocks = _by_point(network, received, np.complex64)
        mean = centre = np.zeros((*columns.gain.shape, network.antennas), np.complex64)
        variance, score, load, keep = columns.mean_power, 0, 0, 0
        for _ in range(limit):
            load = keep * load + (1 - keep) * variance.sum(axis=1)[:, None, None] / len(pilots)
            centre = keep * centre + (1 - keep) * mean
            score = keep * score + (1 - keep) * (blocks - pilots @ mean + load * score) / (1 + load)
            seen = centre + adjoint @ ((1 + load) * score)
            last, keep = mean, damping
            llr, chosen, mean, variance, _ = columns.denoise(seen, 1 + load[:, 0])
            if _settled(mean, last):
                break
        return chosen if by_choice else llr, columns.by_device(mean)

    return receive


def expectation_propagation(network, damping=0.6, limit=60, by_choice=False):
    """With a site for each column at each point, all updated at once."""
    columns = _Columns(network, complex)
    pilots, adjoint = columns.pilots, columns.adjoint

    def receive(received):
        blocks, site = _by_point(network, received, complex), columns.mean_power
        mean = centre = np.zeros((*site.shape, network.antennas), complex)
        for _ in range(limit):
            covariance = (pilots * site[:, None]) @ adjoint + np.eye(len(pilots))
            whitener = np.linalg.inv(np.linalg.cholesky(covariance))
            whitened = whitener @ pilots
            precision = (whitened.real**2 + whitened.imag**2).sum(axis=1)
            noise = np.maximum(1 / precision - site, 1e-12 / precision)
            score = whitener.conj().swapaxes(1, 2) @ (whitener @ (blocks - pilots @ centre))
            seen, last = centre + adjoint @ score / precision[..., None], mean
            llr, chosen, mean, variance, cap = columns.denoise(seen, noise)
            variance = np.minimum(variance, cap)
            pull = variance / (noise - variance)
            site = damping * site + (1 - damping) * pull * noise
            centre = damping * centre + (1 - damping) * (mean + pull[..., None] * (mean - seen))
            if _settled(mean, last):
                break
        return chosen if by_choice else llr, columns.by_device(mean)

    return receive


def covariance_ml(network, sweeps=8, cluster=3, by_choice=False):
    """Coordinate descent on each column's level, which is judged at its strongest points."""
    columns = _Columns(network, complex)
    pilots, adjoint, gain = columns.pilots, columns.adjoint, columns.gain
    strongest, grid = np.argsort(-gain, axis=0)[:cluster], np.r_[0, np.geomspace(0.02, 1, 30)]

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
        fitted = level.reshape(columns.shape) @ columns.paths
        mean = (level * gain)[..., None] * (adjoint @ (inverse @ blocks))
        return fitted if by_choice else fitted.sum(axis=1), columns.by_device(mean)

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
