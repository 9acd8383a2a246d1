import numpy as np
import pytest
from uplinks import Uplink, plain_ep

import grantfree as gf


@pytest.mark.parametrize("kernels", gf.instruction_sets())
@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-8), ("single", 3e-3)])
@pytest.mark.parametrize(
    "uplink",
    [Uplink(97, 23, 1, 0.08, (5, 20)), Uplink(131, 19, 9, 0.1, (0, 20), [None, None])],
)
def test_iterates_agree_with_the_plain_statement(
    monkeypatch, kernels, precision, tolerance, uplink
):
    monkeypatch.setenv("GRANTFREE_ISA", kernels)
    received = uplink.draw(1)[0][0]
    plain = {"precision": precision, "damping": 0.3, "screening": False, "tolerance": 0}
    for sweeps in (1, 4):
        found = uplink.receiver("ep", max_iterations=sweeps, **plain)(received)
        llr, mean = plain_ep(uplink.model, uplink.pilots, received, sweeps, 0.3)
        assert (found.iterations, found.status) == (sweeps, "iteration_limit")
        np.testing.assert_allclose(found.llr, llr, rtol=tolerance, atol=10 * tolerance)
        np.testing.assert_allclose(found.posterior_mean, mean, atol=tolerance * abs(mean).max())
