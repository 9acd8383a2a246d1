"""Networks from layouts, files and samples, and their way through draws, simulations and plots."""

import numpy as np
import pytest

import grantfree as gf
from grantfree.cli import main
from grantfree.scenarios import layout, network


@pytest.mark.parametrize(
    ("placement", "points"), [("random", 5), ("grid", 6), ("hexagonal", 7), ("hexagonal", 12)]
)
def test_wrapped_distances_are_to_the_nearest_copy(placement, points):
    placed = layout(300, points, placement=placement, side_km=2, height_km=0.03)
    assert abs(np.linalg.det(placed.periods_km)) == pytest.approx(4)
    shifts = np.mgrid[-3:4, -3:4].reshape(2, -1).T @ placed.periods_km
    offsets = placed.devices_km[:, None, None] - placed.points_km[:, None] - shifts
    assert placed.distance_km() == pytest.approx(np.sqrt((offsets**2).sum(3).min(2) + 0.03**2))


@pytest.mark.parametrize("points", [1, 3, 4, 19])
def test_hexagonal_cells_are_filled_evenly(points):
    placed = layout(20_000, points, placement="hexagonal", spacing_km=0.5, height_km=1e-6)
    distance = placed.distance_km()
    assert distance.min(axis=1).max() == pytest.approx(0.5 / np.sqrt(3), rel=0.01)
    assert np.mean(distance.min(axis=1) ** 2) == pytest.approx(5 / 36 * 0.5**2, rel=0.02)
    assert np.bincount(distance.argmin(axis=1)) == pytest.approx(20_000 / points, rel=0.12)


def test_own_coordinates_and_power_control():
    placed = layout([[0, 0.1], [5, 0]], [[0, 0], [1, 0]], height_km=1e-6)
    sizes = {"antennas": [1, 3], "pilot_length": 10, "symbol_power_dbm": 20}
    distance = np.array([[0.1, np.hypot(1, 0.1)], [5, 4]])
    full_db = 20 + 10 - 128.1 - 36.7 * np.log10(distance)
    model = network(placed, **sizes)
    assert model.access_points == (1, 3)
    assert 10 * np.log10(model.gain) == pytest.approx(full_db)
    controlled = network(placed, **sizes, target_snr_db=5)
    assert controlled.gain[0, 0] / model.noise_variance == pytest.approx(10 * 10**0.5)
    assert controlled.gain[0] / controlled.gain[0, 0] == pytest.approx(
        model.gain[0] / model.gain[0, 0]
    )
    assert np.array_equal(controlled.gain[1], model.gain[1])  # It is at full power already.


def test_shadowing_differs_from_link_to_link():
    placed, sizes = layout(2000, 3, side_km=1), {"antennas": 3, "pilot_length": 10}
    ratio = network(placed, **sizes, shadowing_db=6).gain / network(placed, **sizes).gain
    assert np.cov(10 * np.log10(ratio).T) == pytest.approx(36 * np.eye(3), abs=3)


@pytest.mark.parametrize(
    ("arguments", "keywords", "words"),
    [
        ((10, 5), {"placement": "hexagonal", "side_km": 1}, "such as 4 or 7"),
        ((10, 5), {}, "one of side_km and spacing_km"),
        ((np.ones((2, 9)), 5), {"side_km": 1}, "transposed"),
        ((10, np.ones((3, 2))), {"placement": "grid", "side_km": 1}, "own coordinates"),
    ],
)
def test_bad_layouts_name_the_cause(arguments, keywords, words):
    with pytest.raises(ValueError, match=words):
        layout(*arguments, **keywords)


def test_draws_and_samples_have_the_models_moments():
    gain, noise = np.array([[1.0, 9], [4, 0.5], [0, 2]]), [0.1, 3]
    model = gf.Model(gf.Group(3, [1, 0.5, 0.2], gain), 3, 2, noise, [1, 2])
    pilots = gf.pilots.qpsk(2, 3)
    slots = gf.draw(model, pilots, 0, slots=8000)
    assert slots.active.mean(axis=0) == pytest.approx([1, 0.5, 0.2], abs=0.02)
    left = slots.received - pilots @ slots.signal
    assert np.mean(abs(left) ** 2, axis=(0, 1)) == pytest.approx([0.1, 3, 3], rel=0.05)

    samples = gf.draw(model, pilots, 0, slots=8000, active=3).signal
    built, _, order = gf.scenarios.from_channels(
        samples,
        axes="snapshots, devices, antennas",
        activity=model.activity,
        pilot_length=2,
        groups=["b", "a", "b"],
        access_points=[1, 2],
        noise_variance=noise,
    )
    assert built.gain == pytest.approx(gain[order], rel=0.05)
    assert np.array_equal(built.activity, model.activity[order])


@pytest.mark.parametrize("kind", ["one_ring", "gaussian", "laplacian"])
def test_each_device_gets_its_own_covariance(kind):
    build = getattr(gf.covariance, kind)
    shapes = build(4, [-30, 50], [5, 20])
    assert np.array_equal(shapes, [build(4, -30, 5), build(4, 50, 20)])
    model = gf.Model([gf.Group(1, 1), gf.Group(2, 1, [1, 3], shapes)], 4, 1)
    signal = gf.draw(model, np.ones((1, 3)), 0, slots=4000).signal[:, 1:]
    seen = np.einsum("kna,knb->nab", signal, signal.conj()) / 4000
    assert seen / [[[1]], [[3]]] == pytest.approx(shapes, abs=0.06)


def test_a_scenario_file_gives_the_builders_network(tmp_path):
    activity = np.linspace(0.01, 0.2, 60)
    np.save(tmp_path / "activity.npy", activity)
    (tmp_path / "net.toml").write_text(
        'antennas = 7\naccess_points = [1, 2, 4]\npilot_length = 12\npilots = "qpsk"\n'
        "[area]\nside_km = 1\npoints_km = [[0, 0], [1, 0], [0.5, 1]]\n"
        "[link]\nshadowing_db = 4\ntarget_snr_db = 8\nseed = 3\n"
        '[[groups]]\ndevices = 60\nactivity = "activity.npy"\n'
    )
    placed = layout(60, [[0, 0], [1, 0], [0.5, 1]], side_km=1, seed=3)
    link = {"shadowing_db": 4, "target_snr_db": 8, "seed": 3}
    model = network(placed, antennas=[1, 2, 4], pilot_length=12, activity=activity, **link)
    assert gf.scenarios.load(tmp_path / "net.toml") == model

    pilots = gf.pilots.qpsk(12, 60)
    slot = gf.draw(model, pilots, 0)
    np.save(tmp_path / "y.npy", slot.received)
    files = [str(tmp_path / name) for name in ("net.toml", "y.npy", "found.npz")]
    assert main(["detect", files[0], "--received", files[1], "-o", files[2]]) == 0
    found = gf.Receiver(model, pilots)(slot.received)
    assert np.array_equal(np.load(files[2])["active"], found.active)


def test_simulations_save_and_resume(tmp_path):
    gain = 10 ** np.random.default_rng(0).uniform(0, 2, (40, 2))
    model = gf.Model(gf.Group(40, np.linspace(0, 0.2, 40), gain), 5, 12, [1, 2], [2, 3])
    settings = {"receivers": ["auto", "known_activity"]}
    gf.simulate(model, 40, **settings, output=tmp_path / "run.json")
    result = gf.simulate(model, 40, **settings, output=tmp_path / "run.json")
    assert gf.load_results(tmp_path / "run.json")[0].model == model
    bound = result["known_activity"].nmse.value
    assert bound <= result["auto"].nmse.value < 1.2 * bound


def test_the_map_marks_the_errors():
    from matplotlib.figure import Figure

    placed = layout(50, 4, side_km=1)
    model = network(placed, antennas=8, pilot_length=20, target_snr_db=10)
    pilots = gf.pilots.qpsk(20, 50)
    found = gf.Receiver(model, pilots)(gf.draw(model, pilots, 0).received)
    claimed = found.active.copy()
    missed = np.flatnonzero(~claimed)[3]
    claimed[missed] = True
    ax = gf.plot.network(placed, found, claimed, ax=Figure().subplots())
    drawn = {line.get_label(): line.get_xydata() for line in ax.lines}
    assert np.array_equal(drawn["missed (1)"], placed.devices_km[[missed]])
    assert np.array_equal(drawn["access points (4)"], placed.points_km)


def test_the_map_shows_that_far_devices_are_missed():
    from matplotlib.figure import Figure

    placed = layout(200, [[1, 1], [1.1, 1]], side_km=2)
    model = network(placed, antennas=8, pilot_length=30, activity=0.05, power_dbm=30)
    (dots,) = gf.plot.network(placed, model, ax=Figure().subplots()).collections
    distance = np.linalg.norm(dots.get_offsets() - [1.05, 1], axis=1)
    assert dots.get_array()[distance > 0.9].min() > dots.get_array()[distance < 0.5].max()
