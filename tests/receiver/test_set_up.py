"""Models that share their factors, many groups taken one by one, and the interpreter's exit."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from uplinks import rings

import grantfree as gf


def test_replace_gives_the_model_that_the_constructor_gives():
    first, second, third = (gf.Group(5, 0.5, 9.0, shape) for shape in rings(6, (-40, 0, 40), 10))
    model, pilots = gf.Model([first, second], 6, 8), gf.pilots.gaussian(10, 20)
    changes = {"groups": [second, third, first, third], "pilot_length": 10, "noise_variance": 2}
    built, replaced = gf.Model(antennas=6, **changes), model.replace(**changes)
    assert_array_equal(*(gf.draw(each, pilots, 0).received for each in (built, replaced)))
    with pytest.raises(ValueError, match=r"covariance has shape \(6, 6\)"):
        model.replace(antennas=4)


@pytest.mark.parametrize("count", [2, 3, 11])
def test_each_of_many_groups_sees_the_mean_power_of_the_others(count):
    shapes = [np.eye(4), *(0.1 * np.eye(4) + c for c in rings(4, range(count - 1), 30))]
    gains = np.geomspace(1, 100, count)
    groups = [gf.Group(1, 1.0, gain, shape) for gain, shape in zip(gains, shapes, strict=True)]
    model = gf.Model([groups[0].replace(covariance=None), *groups[1:]], 4, 16)
    pilots = gf.pilots.gaussian(16, count)
    received = gf.draw(model, pilots, 0).received
    exact = {"algorithm": "ep", "precision": "double", "tolerance": 1e-9}
    found = gf.Receiver(model, pilots, per_group=True, **exact)(received)
    powers = gains[:, None, None] * shapes
    for device, own in enumerate(powers):
        noise = np.eye(4) + (powers.sum(axis=0) - own) / 16
        wiener = own @ np.linalg.inv(own + noise)
        assert_allclose(found.channels[device], wiener @ (pilots[:, device].conj() @ received))
        assert_allclose(found.error_variance[device], np.trace(wiener @ noise).real / 4)


def test_an_algorithm_may_be_named_in_any_case():
    model, pilots = gf.Model(gf.Group(20, 0.1, 9.0), 2, 16), gf.pilots.gaussian(16, 20)
    found = gf.Receiver(model, pilots, "Covariance_ML")(np.zeros((16, 2)))
    assert found.algorithm == "covariance_ml"


@pytest.mark.parametrize("work", ["receiver(y[0])", "receiver(y)", "gf.Receiver(model, pilots)"])
def test_a_daemon_thread_does_not_abort_the_exit(work):
    program = f"""
import threading, grantfree as gf
model, pilots = gf.Model(gf.Group(200, 0.05, 100.0), 8, 60), gf.pilots.gaussian(60, 200)
receiver, y = gf.Receiver(model, pilots), gf.draw(model, pilots, 0, slots=4).received
started = threading.Event()
def run():
    while True:
        {work}
        started.set()
threading.Thread(target=run, daemon=True).start()
started.wait()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
