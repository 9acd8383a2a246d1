"""Dimensioning, and the two commands."""

import json
from functools import partial

import numpy as np
import pytest
from theory_models import bistable, change_groups, large

import grantfree as gf
from grantfree.cli import main

TARGETS = {"missed_detection": 1e-2, "false_alarm": 1e-3}
CELL = gf.Model([gf.Group(600, 0.05, 300), gf.Group(400, 0.1, 20, name="edge")], 4, 120)
in_the_limit = partial(gf.dimension, large_system=True)
SCENARIO = """
antennas = 2
pilot_length = 1130
[link]
power_dbm = 43
""" + "".join(
    f"[[groups]]\ndevices = 2000\nactivity = 0.1\ndistance_km = {km}\n"
    for km in (0.15, 0.3, 0.5, 0.7, 0.95)
)


def worst_miss(model, estimator="amp"):
    groups = large(model, estimator).groups
    return max(g.missed_detection(g.threshold_for(TARGETS["false_alarm"])) for g in groups)


@pytest.mark.parametrize(
    ("parameter", "cheaper"),
    [
        ("pilot_length", lambda m: m.replace(pilot_length=m.pilot_length - 1)),
        ("antennas", lambda m: m.replace(antennas=m.antennas - 1)),
        ("power", lambda m: change_groups(m, gain=lambda g: g.gain * (1 - 1e-5))),
        ("activity", lambda m: change_groups(m, activity=lambda g: g.activity * (1 + 1e-5))),
    ],
)
@pytest.mark.parametrize("start", [90, 300])
def test_the_answer_is_the_edge_of_what_is_feasible(parameter, cheaper, start):
    result = in_the_limit(CELL.replace(pilot_length=start), parameter, **TARGETS)
    assert worst_miss(result.model) <= 1e-2 < worst_miss(cheaper(result.model))
    assert (result.limiting_group, result.limiting_target) == (1, "missed_detection")
    assert "(edge)" in repr(result)


def test_amp_needs_its_own_threshold_and_the_optimum_less():
    (transition,) = gf.transitions(bistable())
    for estimator in ("amp", "bayes"):
        result = in_the_limit(bistable(), "pilot_length", channel_error=0.01, estimator=estimator)
        assert result.value == int(getattr(transition, estimator)) + 1


def test_power_per_symbol_grows_the_gains():
    result = in_the_limit(CELL, "pilot_length", symbol_power=True, **TARGETS)
    assert result.model.groups[1].gain == pytest.approx(20 * result.value / 120)
    assert worst_miss(result.model) <= 1e-2


def test_a_correlated_model_keeps_its_first_antennas():
    def ring(antennas):
        group = gf.Group(500, 0.05, 10, gf.covariance.one_ring(antennas, 10, 30))
        return gf.Model(group, antennas, 60)

    least = in_the_limit(ring(32), "antennas", **TARGETS).value
    assert worst_miss(ring(least)) <= 1e-2 < worst_miss(ring(least - 1))
    assert "no larger array" in in_the_limit(ring(least - 1), "antennas", **TARGETS).reason


@pytest.mark.parametrize(
    ("model", "parameter", "reason"),
    [
        (CELL, "pilot_length", "needs more power"),
        (CELL, "activity", "needs more power"),
        (CELL.replace(pilot_length=20), "power", "needs a longer pilot"),
        (change_groups(CELL, gain=lambda g: 0), "antennas", "no gain"),
    ],
)
def test_it_says_why_nothing_is_feasible(model, parameter, reason):
    result = in_the_limit(model, parameter, channel_error=1e-3, missed_detection=1e-3)
    assert not result.feasible
    assert result.value is None
    assert reason in result.reason


@pytest.fixture
def scenario(tmp_path):
    (tmp_path / "cell.toml").write_text(SCENARIO)
    return str(tmp_path / "cell.toml")


def test_the_predict_command(scenario, capsys):
    assert main(["predict", scenario, "--transitions", "--large-system"]) == 0
    text = capsys.readouterr().out
    assert "AMP, large-system limit: NMSE -25.05 dB" in text
    for part in ("optimum, large-system limit: NMSE -37.26 dB", "-87.01 dBm", "1140.25"):
        assert part in text
    assert main(["predict", scenario, "--json", "--false-alarm", "1e-3", "--large-system"]) == 0
    groups = json.loads(capsys.readouterr().out)["bayes"]["groups"]
    assert [group["false_alarm"] for group in groups] == pytest.approx([1e-3] * 5)
    assert main(["predict", scenario, "--active", "900"]) == 0
    nmse = gf.predict(gf.scenarios.load(scenario), active=900).nmse
    assert f"finite cell: NMSE {10 * np.log10(nmse):.2f} dB" in capsys.readouterr().out


def test_the_dimension_command_gives_a_key_of_the_scenario(scenario, capsys):
    targets = ["--missed-detection", "1e-2", "--false-alarm", "1e-3", "--large-system"]
    assert main(["dimension", scenario, "power", *targets, "--json"]) == 0
    answers = json.loads(capsys.readouterr().out)
    power = answers["bayes"]["power_dbm"]
    assert answers["amp"]["power_dbm"] > power
    enough, short = (
        worst_miss(gf.scenarios.read(scenario).replace(power_dbm=dbm).model, "bayes")
        for dbm in (power, power - 0.01)
    )
    assert enough <= 1e-2 < short
    assert main(["dimension", scenario, "power", *targets, "--set", "pilot_length=500"]) == 1
    assert "longer pilot" in capsys.readouterr().out


def test_the_dimension_command_allows_for_a_target_snr(tmp_path, capsys):
    path = tmp_path / "controlled.toml"
    path.write_text(
        "antennas = 8\npilot_length = 30\n[link]\nsymbol_power_dbm = 23\ntarget_snr_db = -12\n"
        "[[groups]]\ndevices = 200\nactivity = 0.05\ndistance_km = 0.3\n"
    )
    command = ["dimension", str(path), "--channel-error", "0.1", "--large-system", "--json"]
    answers = [("power", "gain_offset_db", 0.01), ("pilot_length", "pilot_length", 1)]
    for parameter, key, step in answers:
        assert main([*command, parameter]) == 0
        least = json.loads(capsys.readouterr().out)["amp"][key]
        models = (gf.scenarios.read(path).replace({key: x}).model for x in (least, least - step))
        enough, short = (gf.predict(m, large_system=True).groups[0].channel_nmse for m in models)
        assert enough <= 0.1 < short
    assert main([*command, "pilot_length", "--set", "power_dbm=40"]) == 1
    assert "give the limit as symbol_power_dbm" in capsys.readouterr().err


def test_the_dimension_command_grows_a_linear_array(tmp_path, capsys):
    path = tmp_path / "ring.toml"
    path.write_text(
        "antennas = 2\npilot_length = 60\n[[groups]]\ndevices = 500\nactivity = 0.05\ngain = 3\n"
        'covariance = { kind = "one_ring", azimuth_deg = 10, half_width_deg = 30 }\n'
    )
    targets = ["--missed-detection", "1e-2", "--false-alarm", "1e-3", "--large-system"]
    assert main(["dimension", str(path), "antennas", *targets, "--json"]) == 0
    least = json.loads(capsys.readouterr().out)["amp"]["antennas"]
    enough, short = (gf.scenarios.read(path).replace(antennas=m).model for m in (least, least - 1))
    assert least > 2
    assert worst_miss(enough) <= 1e-2 < worst_miss(short)


def simulated_misses(model, trials, **options):
    result = gf.simulate(model, trials=trials, workers=1, predict=False, **options)
    return result.missed_detection.value, result.false_alarm.value


@pytest.mark.parametrize("parameter", ["pilot_length", "antennas", "power", "activity"])
def test_a_design_for_a_finite_cell_holds_in_simulation(parameter):
    model = gf.Model(gf.Group(400, 0.06, np.geomspace(15, 150, 400)), 8, 40)
    found = gf.dimension(model, parameter, missed_detection=2e-2, false_alarm=2e-3)
    for rule in ({"threshold": found.thresholds}, {"false_alarm": 2e-3}):
        missed, alarms = simulated_misses(found.model, 600, **rule)
        assert missed < 1.5 * 2e-2
        assert alarms < 1.5 * 2e-3
    shorter = found.model.replace(pilot_length=found.model.pilot_length * 5 // 6)
    assert simulated_misses(shorter, 200, false_alarm=2e-3)[0] > 2e-2


def test_a_simulation_corrects_the_design_of_a_tiny_cell():
    model = gf.Model(gf.Group(200, 0.04, 100), 64, 20)
    targets = {"missed_detection": 1e-2, "false_alarm": 1e-2}
    unsure = gf.dimension(model, "pilot_length", confirm=False, **targets)
    assert "Pilots this short" in repr(unsure)
    assert simulated_misses(unsure.model, 600, false_alarm=1e-2)[0] > 1.5e-2
    found = gf.dimension(model, "pilot_length", **targets)
    assert found.confirmed
    assert "in simulation" in found.reason
    assert simulated_misses(found.model, 1500, false_alarm=1e-2)[0] < 1.5e-2
