"""Dimensioning, and the two commands."""

import json

import pytest
from theory_models import bistable, change_groups

import grantfree as gf
from grantfree.cli import main

TARGETS = {"missed_detection": 1e-2, "false_alarm": 1e-3}
CELL = gf.Model([gf.Group(600, 0.05, 300), gf.Group(400, 0.1, 20, name="edge")], 4, 120)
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
    groups = gf.predict(model, estimator).groups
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
    result = gf.dimension(CELL.replace(pilot_length=start), parameter, **TARGETS)
    assert worst_miss(result.model) <= 1e-2 < worst_miss(cheaper(result.model))
    assert (result.limiting_group, result.limiting_target) == (1, "missed_detection")
    assert "(edge)" in repr(result)


def test_amp_needs_its_own_threshold_and_the_optimum_less():
    (transition,) = gf.transitions(bistable())
    for estimator in ("amp", "bayes"):
        result = gf.dimension(bistable(), "pilot_length", channel_error=0.01, estimator=estimator)
        assert result.value == int(getattr(transition, estimator)) + 1


def test_power_per_symbol_grows_the_gains():
    result = gf.dimension(CELL, "pilot_length", symbol_power=True, **TARGETS)
    assert result.model.groups[1].gain == pytest.approx(20 * result.value / 120)
    assert worst_miss(result.model) <= 1e-2


def test_a_correlated_model_keeps_its_first_antennas():
    def ring(antennas):
        group = gf.Group(500, 0.05, 10, gf.covariance.one_ring(antennas, 10, 30))
        return gf.Model(group, antennas, 60)

    least = gf.dimension(ring(32), "antennas", **TARGETS).value
    assert worst_miss(ring(least)) <= 1e-2 < worst_miss(ring(least - 1))
    assert "no larger array" in gf.dimension(ring(least - 1), "antennas", **TARGETS).reason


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
    result = gf.dimension(model, parameter, channel_error=1e-3, missed_detection=1e-3)
    assert not result.feasible
    assert result.value is None
    assert reason in result.reason


@pytest.fixture
def scenario(tmp_path):
    (tmp_path / "cell.toml").write_text(SCENARIO)
    return str(tmp_path / "cell.toml")


def test_the_predict_command(scenario, capsys):
    assert main(["predict", scenario, "--transitions"]) == 0
    text = capsys.readouterr().out
    for part in ("AMP: NMSE -25.05 dB", "Bayes optimum: NMSE -37.26 dB", "-87.01 dBm", "1140.25"):
        assert part in text
    assert main(["predict", scenario, "--json", "--false-alarm", "1e-3"]) == 0
    groups = json.loads(capsys.readouterr().out)["bayes"]["groups"]
    assert [group["false_alarm"] for group in groups] == pytest.approx([1e-3] * 5)


def test_the_dimension_command_gives_a_key_of_the_scenario(scenario, capsys):
    targets = ["--missed-detection", "1e-2", "--false-alarm", "1e-3"]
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


def test_the_dimension_command_grows_a_linear_array(tmp_path, capsys):
    path = tmp_path / "ring.toml"
    path.write_text(
        "antennas = 2\npilot_length = 60\n[[groups]]\ndevices = 500\nactivity = 0.05\ngain = 3\n"
        'covariance = { kind = "one_ring", azimuth_deg = 10, half_width_deg = 30 }\n'
    )
    targets = ["--missed-detection", "1e-2", "--false-alarm", "1e-3"]
    assert main(["dimension", str(path), "antennas", *targets, "--json"]) == 0
    least = json.loads(capsys.readouterr().out)["amp"]["antennas"]
    enough, short = (gf.scenarios.read(path).replace(antennas=m).model for m in (least, least - 1))
    assert least > 2
    assert worst_miss(enough) <= 1e-2 < worst_miss(short)
