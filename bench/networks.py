"""Networks and priors per device, beside the NumPy baselines on the same slots.

python bench/networks.py {compare,published,scale,threads,priors} [NAME ...] [--slots COUNT]
"""

import time

import machine

# isort: split
import numpy as np

import grantfree as gf
import network_baselines as baselines
import network_workloads as workloads
from workloads import equal_error_rate


def ours(network, **options):
    receiver = gf.Receiver(network.model(), network.pilots, **options)

    def receive(received):
        found = receiver(received)
        return found.llr, found.posterior_mean

    return receive


def timed(function, *arguments, clock=time.process_time, **keywords):
    start = clock()
    result = function(*arguments, **keywords)
    return result, clock() - start


def measure(receivers, slots):
    """Prints each receiver's errors, its median CPU time, and its speed relative to the first."""
    first = None
    for label, receive in receivers.items():
        scores, errors, seconds = [], [], []
        for received, active, channels in slots:
            (score, mean), spent = timed(receive, received)
            mean[active] -= channels
            scores.append(score)
            errors.append(np.linalg.norm(mean) ** 2 / np.linalg.norm(channels) ** 2)
            seconds.append(spent)
        rate = equal_error_rate(np.concatenate(scores), np.concatenate([s[1] for s in slots]))
        median = np.median(seconds)
        first = first or median
        print(
            f"  {label:20} EER {rate:.2e}  NMSE {10 * np.log10(np.mean(errors)):6.2f} dB"
            f" {1e3 * median:9.2f} ms (mean {1e3 * np.mean(seconds):9.2f}) {first / median:5.1f}x",
            flush=True,
        )


def compare(names, slots):
    for name in names or workloads.NAMED:
        network = workloads.make(*workloads.NAMED[name])
        receivers = {
            "NumPy EP": baselines.expectation_propagation(network),
            "NumPy damped AMP": baselines.damped_amp(network),
            "NumPy covariance ML": baselines.covariance_ml(network),
        }
        for algorithm in ("auto", "ep", "amp", "covariance_ml"):
            receivers[algorithm] = ours(network, algorithm=algorithm)
        print(name)
        work = network.gain.size * len(network.pilots)
        measure(receivers, network.slots(slots or (3 if work > 2e6 else 50)))


def published(names, slots):
    """Ten slots on each of many layouts, with one threshold for all."""
    for name in names or ("bai", "ganesan"):
        scores, bounds, truth = [], [], []
        for seed in range((slots or 2000) // 10):
            network = workloads.make(*workloads.NAMED[name], seed=seed, capped=True)
            receive = ours(network)
            for received, active, _ in network.slots(10, seed=10**6 + seed):
                scores.append(receive(received)[0])
                bounds.append(baselines.others_known(network, received, active))
                truth.append(active)
        active = np.concatenate(truth)
        rate, bound = (equal_error_rate(np.concatenate(s), active) for s in (scores, bounds))
        print(f"{name}: EER {rate:.2e}; with all others known {bound:.2e}; {active.sum()} active")


def area(points):
    """Fifty devices for each point of 4 antennas, and four points to the square kilometre."""
    return workloads.make(50 * points, 48, points, 4, 0.1, (points / 4) ** 0.5)


def scale(names, slots):
    for points in map(int, names or (40, 400)):
        network = area(points)
        drawn, model = network.slots(slots or 3), network.model()
        before = machine.peak_megabytes(reset=True)
        receiver, set_up = timed(gf.Receiver, model, network.pilots)
        found, seconds, wrong = receiver(drawn[0][0]), [], 0
        for received, active, _ in drawn:
            seconds.append(timed(receiver, received, out=found)[1])
            wrong += np.count_nonzero(found.active != active)
        result = (found.channels.nbytes + found.posterior_mean.nbytes) / 2**20
        peak = machine.peak_megabytes()
        del found
        fresh = [timed(receiver, received)[1] for received, _, _ in drawn]
        print(
            f"{model.devices} devices, {points} points: set-up {set_up:.2f} s, a slot "
            f"{1e3 * np.median(seconds):.0f} ms with out= and {1e3 * np.median(fresh):.0f} ms "
            f"without, {wrong / len(drawn):.1f} wrong decisions; peak {peak:.0f} MB, of which the "
            f"result has {result:.0f} and the receiver {peak - before - result:.0f}"
        )


def threads(names, slots):
    """By the clock on the wall, so it needs two idle cores."""
    for name in names or ("bai", "city", "400"):
        network = area(int(name)) if name.isdigit() else workloads.make(*workloads.NAMED[name])
        blocks = [slot[0] for slot in network.slots(slots or (5 if name != "bai" else 200))]
        receivers = [gf.Receiver(network.model(), network.pilots, threads=n) for n in (1, 2)]
        found = receivers[0](blocks[0])
        one, two = (
            np.median([timed(r, block, out=found, clock=time.perf_counter)[1] for block in blocks])
            for r in receivers
        )
        print(f"{name}: {1e3 * one:.2f} ms, with two threads {1e3 * two:.2f} ms: {one / two:.2f}x")


def own_covariances(devices, length, antennas, activity, spread_deg):
    rng = np.random.default_rng(0)
    shapes = gf.covariance.gaussian(antennas, rng.uniform(-60, 60, devices), spread_deg)
    gain = 10 ** rng.uniform(0, 1.5, devices)
    return gf.Model(gf.Group(devices, activity, gain, shapes), antennas, length)


def one_group_each(model):
    (group,) = model.groups
    shapes = group.covariance
    if model.points > 1:
        shapes = [np.diag(gains.repeat(model.point_antennas)) for gains in group.gain]
    gains = np.ones(model.devices) if model.points > 1 else group.gain
    groups = [gf.Group(1, group.activity, *own) for own in zip(gains, shapes, strict=True)]
    return gf.Model(groups, model.antennas, model.pilot_length)


def priors(names, slots):
    """A covariance per device with each algorithm, and the cost of a new activity per device."""
    cell, bai = (
        own_covariances(400, 20, 32, 0.1, 5),
        workloads.make(*workloads.NAMED["bai"]).model(),
    )
    models = {
        "covariances": cell,
        "covariances-as-groups": one_group_each(cell),
        "long-pilots": own_covariances(1000, 100, 16, 0.05, 10),
        "bai-as-groups": one_group_each(bai),
        "bai": bai,
        "city": workloads.make(*workloads.NAMED["city"]).model(),
    }
    rng = np.random.default_rng(0)
    for name in names or models:
        model = models[name]
        pilots = gf.pilots.gaussian(model.pilot_length, model.devices)
        drawn = [gf.draw(model, pilots, seed) for seed in range(slots or 10)]
        print(name)
        for algorithm in ("amp", "covariance_ml", "ep", "auto")[3 * (model.points > 1) :]:
            receiver = gf.Receiver(model, pilots, algorithm)
            results, seconds = zip(*(timed(receiver, s.received) for s in drawn), strict=True)
            pairs = list(zip(results, drawn, strict=True))
            wrong = sum(np.count_nonzero(f.active != s.active) for f, s in pairs)
            error = np.mean([np.mean(abs(f.posterior_mean - s.signal) ** 2) for f, s in pairs])
            nmse_db = 10 * np.log10(error / np.mean([np.mean(abs(s.signal) ** 2) for s in drawn]))
            print(
                f"  {algorithm:14} {wrong:4} wrong  NMSE {nmse_db:6.2f} dB"
                f"  {1e3 * np.median(seconds):8.2f} ms"
            )
        if len(model.groups) == 1:
            news = model.activity * rng.uniform(0.5, 1.5, (20, model.devices))
            seconds = [timed(receiver.update, activity=activity)[1] for activity in news]
            print(f"  a new activity per device takes {1e3 * np.median(seconds):.3f} ms")


if __name__ == "__main__":
    machine.run_task(__doc__, compare, published, scale, threads, priors)
