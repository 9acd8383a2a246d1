"""Results are never stale and never lost: edits, rival runs, failing workers and old files."""

import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import grantfree as gf
from grantfree.simulation import experiment

DATA = Path(__file__).parent / "data"
MODEL = gf.Model(gf.Group(40, 0.1, 8.0), 2, 24)
run = partial(gf.sweep, MODEL, pilot_length=[16, 24], trials=20, workers=1)


@pytest.mark.parametrize("edited", ["decisions", "scores", "estimate", "source"])
def test_any_edit_that_changes_an_output_is_refused(tmp_path, edited):
    factor = dict.fromkeys(["decisions", "scores", "estimate", "source"], 1.0)

    def source(model, pilots, rng):
        slot = gf.draw(model, pilots, rng)
        return factor["source"] * slot.received, slot.active, None

    def deciding(received, pilots, model):
        return abs(pilots.conj().T @ received)[:, 0] > 2 * factor["decisions"], None

    def scoring(received, pilots, model):
        matched = pilots.conj().T @ received
        return abs(matched[:, 0]) ** factor["scores"], factor["estimate"] * matched

    output = tmp_path / "a.json"
    again = partial(run, source=source, receivers=["amp", deciding, scoring], output=output)
    first, content = again(), output.read_bytes()
    factor[edited] += 1e-9  # Another machine's rounding.
    assert again()[0].tally.seconds == first[0].tally.seconds
    factor[edited] += 0.05
    suspect = {"source": "slots are drawn", "decisions": "'deciding'"}.get(edited, "'scoring'")
    with pytest.raises(ValueError, match=f"{suspect}.* differently at pilot_length=16"):
        again()
    assert output.read_bytes() == content


def test_another_random_stream_is_refused(tmp_path, monkeypatch):
    output = tmp_path / "a.json"
    assert run(output=output)[0].versions["numpy"] == np.__version__
    output.write_text(output.read_text().replace(f'"numpy": "{np.__version__}"', '"numpy": "1.0"'))
    monkeypatch.setattr(np.random, "default_rng", lambda s: np.random.Generator(np.random.SFC64(s)))
    with pytest.raises(ValueError, match=r"slots are drawn differently.*numpy is no longer 1\.0"):
        run(output=output)


def test_one_run_holds_a_file_until_it_ends_or_is_killed(tmp_path):
    program = f"""
import grantfree as gf
def waiting(received, pilots, model):
    print(flush=True)
    input()
model = gf.Model(gf.Group(4, 0.1), 1, 4)
gf.simulate(model, receivers=waiting, output={str(tmp_path / "a.json")!r})
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(ValueError, match="in use by another simulation"):
            run(output=tmp_path / "a.json")
        holder.kill()
    assert run(output=tmp_path / "a.json")[1].stopped
    assert [path.name for path in tmp_path.iterdir()] == ["a.json"]
    with pytest.raises(FileNotFoundError):
        run(output=tmp_path / "mistyped" / "a.json")


class FailingExecutor:
    """Runs the first task, and does `fail` to the futures of the others."""

    def __init__(self, fail):
        self._fail, self._started = fail, False

    def submit(self, function, *arguments):
        future = Future()
        if self._started:
            self._fail(future)
        else:
            future.set_result(function(*arguments))
        self._started = True
        return future


@pytest.mark.parametrize("failure", ["killed", "cancelled"])
def test_lost_tasks_leave_the_results_so_far(tmp_path, failure):
    from dask.distributed import KilledWorker

    def kill(future):
        future.set_exception(KilledWorker("task", None, 3))

    executor = FailingExecutor(kill if failure == "killed" else Future.cancel)
    with pytest.raises(gf.simulation.Unfinished, match="1 of 2 points") as caught:
        run(executor=executor, output=tmp_path / "a.json")
    assert (
        caught.value.results[0].nmse
        == gf.load_results(tmp_path / "a.json")[0].nmse
        == run()[0].nmse
    )


def test_a_closed_executor_is_unfinished_too():
    with ThreadPoolExecutor(1) as executor:
        lock = threading.Lock()  # Threads need nothing to be pickled.
        run(executor=executor, receivers=lambda *_: (np.full(40, lock.locked()), None))
    with pytest.raises(gf.simulation.Unfinished, match="take no more tasks"):
        run(executor=executor)


def test_a_task_that_a_worker_cannot_load_shows_why():
    class Detector:
        def __call__(self, received, pilots, model):
            return np.zeros(40, bool), None

        def __reduce__(self):
            return __import__, ("absent_detectors",)

    with pytest.raises(ValueError, match=r"cannot load.*No module named 'absent_detectors'"):
        run(receivers=Detector(), workers=2)
    lock = threading.Lock()
    with pytest.raises(ValueError, match=r"cannot pickle .*lock"):
        run(receivers=lambda *_: (np.full(40, lock.locked()), None), workers=2)


def test_a_slow_receiver_stops_near_its_time(monkeypatch):
    clock = [0.0]

    def slow(received, pilots, model):
        clock[0] += 1 / 16
        return np.zeros(40, bool), None

    monkeypatch.setattr(experiment.time, "perf_counter", lambda: clock[0])
    for seconds in (0.5, 9, 100):
        assert (
            16 * seconds
            <= gf.simulate(MODEL, seconds=seconds, receivers=slow).slots
            <= 20 * seconds
        )


def test_a_time_limit_changes_no_slot(tmp_path):
    timed = partial(run, trials=1000, seconds=1000, algorithm="amp", output=tmp_path / "a.json")
    plain = run(trials=1000, algorithm="amp")[0]
    for result in (timed()[0], timed()[0]):
        assert (result.slots, result.missed_detection) == (1000, plain.missed_detection)
        assert_allclose(result.nmse.value, plain.nmse.value, rtol=1e-6)


def test_a_sweep_keeps_the_channels_once(tmp_path):
    channels = np.random.default_rng(0).standard_normal((50, 40, 2, 2)).view(complex)[..., 0]
    output, offsets = tmp_path / "a.json", [0, 10, 20]
    results = gf.sweep(
        MODEL, channels=channels, gain_offset_db=offsets, trials=5, workers=1, output=output
    )
    assert len(json.loads(output.read_text())["arrays"]) == 1
    assert all(result.settings["channels"] is channels for result in results)
    loaded = gf.load_results(output)[2]
    by_hand = gf.simulate(loaded.model, 5, channels=10 * channels)
    assert loaded.nmse == by_hand.nmse == gf.simulate(loaded.model, **loaded.settings).nmse


def strongest(received, pilots, model):
    return abs(pilots.conj().T @ received)[:, 0] > 3, None


def test_format_1_is_upgraded_whole(tmp_path):
    for name in ("results_format_1.json", "results_format_1_function.json"):
        gf.load_results(DATA / name).save(tmp_path / name)
        old, new = (json.loads((folder / name).read_text()) for folder in (DATA, tmp_path))
        assert (old["format"], new["format"]) == (1, 3)
        assert [*old["arrays"].values()] == [*new["arrays"].values()]
        for before, after in zip(old["points"], new["points"], strict=True):
            for receiver, figures in before["receivers"].items():
                assert figures.items() <= after["receivers"][receiver].items()
        loaded = gf.load_results(tmp_path / name)
        assert loaded[-1].model == gf.load_results(DATA / name)[-1].model
        assert "channel error" not in str(loaded) + str(loaded[0])
        assert np.isnan(loaded[0].equal_error_rate.value)


def test_format_1_resumes_unless_it_ran_a_function(tmp_path):
    document = json.loads((DATA / "results_format_1.json").read_text())
    document["version"], document["points"][1]["stopped"] = gf.__version__, None
    (tmp_path / "a.json").write_text(json.dumps(document))
    kept, redone = gf.sweep(DATA / "scenario_format_1.toml", workers=1, output=tmp_path / "a.json")
    assert (kept.tally.seconds, kept.channel_error.total) == (document["points"][0]["seconds"], 0)
    assert (redone.slots, redone.missed_detection.total) == (40, 117)
    assert redone.channel_error.total == redone.nmse.total

    output = shutil.copy(DATA / "results_format_1_function.json", tmp_path)
    settings = {"pilot_length": [6], "trials": 4, "receivers": ["amp", strongest]}
    with pytest.raises(ValueError, match="cannot show whether your functions have changed"):
        gf.sweep(gf.load_results(output)[0].model, **settings, output=output)


def test_format_2_keeps_its_meaning():
    [old], [new] = (gf.load_results(DATA / f"results_format_{n}.json") for n in ("1_function", 2))
    for receiver in ("amp", "strongest"):  # The same run, written by two releases.
        assert old[receiver].missed_detection.count == new[receiver].missed_detection.count
    assert new.settings["receivers"]["strongest"] == {"function": "strongest"}
    assert new.equal_error_rate.total == new.missed_detection.total
    assert_allclose([new.equal_error_rate.value, new.channel_error.value], [0.13043478, 0.10524409])
