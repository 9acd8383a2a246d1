"""A signature's paths follow the pilot length and the SNR, also while the theory varies those."""

import numpy as np
import pytest

import grantfree as gf
from grantfree.signatures import Bits, Ofdm, SingleCarrier
from grantfree.simulation.prediction import Theory

TARGETS = {"missed_detection": 1e-3, "false_alarm": 1e-3}


def cell(length, signature, gain=100.0):
    return gf.Model(gf.Group(400, 0.05, gain), 4, length, signature=signature)


def missed(model):
    return gf.predict(model, large_system=True).groups[0].missed_detection_at(1e-3)


@pytest.mark.parametrize("start", [12, 300])
@pytest.mark.parametrize(("symbols", "symbol_power"), [(1, False), (3, False), (2, True)])
def test_the_least_length_is_that_of_its_own_paths(start, symbols, symbol_power):
    signature = Ofdm(30, symbols=symbols, delay_spread_ns=300)

    def at(length):
        return cell(length, signature, length if symbol_power else 100.0)

    found = gf.dimension(
        at(start), "pilot_length", **TARGETS, symbol_power=symbol_power, large_system=True
    )
    expected = at(found.value)
    assert found.model.paths == expected.paths != at(start).paths
    assert found.model.gain == pytest.approx(expected.gain)
    assert missed(expected) <= 1e-3 < missed(at(found.value - symbols))
    assert found.prediction.groups[0].false_alarm(found.thresholds[0]) == pytest.approx(1e-3)
    assert f"pilot_length = {found.value - symbols}," in found.reason


def test_a_longer_pilot_may_bring_the_diversity_that_was_missing():
    model = gf.Model(gf.Group(100, 0.02, 100.0), 1, 4, signature=Ofdm(30, delay_spread_ns=300))
    fixed = model.replace(signature=None, paths=model.paths)
    assert not gf.dimension(fixed, "pilot_length", **TARGETS, large_system=True).feasible
    found = gf.dimension(model, "pilot_length", **TARGETS, large_system=True)
    assert missed(found.model) <= 1e-3 < missed(model.replace(pilot_length=found.value - 1))


def test_no_length_serves_a_faint_device():
    model = cell(24, Ofdm(profile="TDLA30"), gain=1.0)
    found = gf.dimension(model, "pilot_length", **TARGETS, large_system=True)
    assert not found.feasible
    assert "even at pilot_length = 4096" in found.reason
    assert found.model == model.replace(pilot_length=4096)


@pytest.mark.parametrize("start", [1.0, 1e6])
def test_the_least_power_is_that_of_its_own_paths(start):
    signature = Ofdm(30, delay_spread_ns=300)
    found = gf.dimension(cell(120, signature, start), "power", **TARGETS, large_system=True)
    gain = start * found.value
    assert found.model.signature == signature
    assert found.model.paths == cell(120, signature, gain).paths
    assert found.model.paths != cell(120, signature, start).paths
    assert missed(cell(120, signature, gain)) <= 1e-3 < missed(cell(120, signature, 0.999 * gain))


def test_a_simulation_confirms_the_length():
    model = gf.Model(gf.Group(20, 0.1, 100.0), 2, 8, signature=Ofdm(120, delay_spread_ns=100))
    targets = {"missed_detection": 0.05, "false_alarm": 0.05}
    found = gf.dimension(model, "pilot_length", **targets)
    assert found.confirmed
    assert found.value >= gf.dimension(model, "pilot_length", **targets, confirm=False).value
    assert found.model == model.replace(pilot_length=found.value)


def test_a_diagram_over_power_has_the_paths_of_each_power():
    signature, powers = Ofdm(30, delay_spread_ns=300), [1, 1e2, 1e4]
    diagram = gf.phase_diagram(cell(240, signature, 10.0), power=powers, antennas=[4], threads=1)
    expected = [gf.predict(cell(240, signature, 10 * p), large_system=True).nmse for p in powers]
    assert diagram.amp_nmse[:, 0] == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: gf.transitions(model)[0].amp,
        lambda model: gf.phase_diagram(model, pilot_length=[20], power=[1]).amp_nmse.item(),
    ],
)
def test_only_paths_that_stay_allow_every_length_at_once(ask):
    for signature in (Ofdm(delay_spread_ns=300), SingleCarrier(1, frequency_offset_hz=10)):
        with pytest.raises(ValueError, match="change with the pilot length"):
            ask(cell(24, signature))
    assert ask(cell(24, Bits(2))) == pytest.approx(ask(cell(24, None).replace(choices=4)))


def test_a_search_says_what_is_not_covered():
    with pytest.raises(ValueError, match="fixes pilot_length at 24"):
        gf.dimension(cell(24, Ofdm(subcarriers=24)), "pilot_length", **TARGETS)
    model = cell(4, SingleCarrier(1, frequency_offset_hz=5000))
    assert gf.theory.covers(model)
    with pytest.raises(ValueError, match="points of a grid"):
        gf.dimension(model, "pilot_length", **TARGETS, large_system=True)


def test_simulation_and_theory_count_wrong_choices_alike():
    """Many of these devices go undetected, and the groups' shares of the active ones are unlike."""
    groups = [gf.Group(50, np.linspace(0.3, 0, 50), np.linspace(1, 6, 50)), gf.Group(150, 0.02, 3)]
    result = gf.simulate(gf.Model(groups, 4, 100, choices=4), 2000, seed=1)
    assert result.missed_detection.value > 0.3
    for part in (result, *result.groups):
        assert part.wrong_choice.predicted == pytest.approx(part.wrong_choice.value, rel=0.1)
    assert np.isnan(Theory(gf.Model(groups, 4, 100), {}).figures("wrong_choice", {})).all()
