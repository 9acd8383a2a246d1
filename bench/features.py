"""Times every public feature through Python, C++ and the command line, at three sizes.

python bench/features.py [small] [usual] [tenfold]

A cell is the median / 99th-percentile time, and the peak memory that the feature adds; for the
command, that of the whole process. It needs Linux, CMake and a C++ compiler.
"""

import ctypes
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from operator import attrgetter
from pathlib import Path

import machine

# isort: split
import numpy as np

import grantfree as gf
import workloads

SIZES = {"small": "tiny", "usual": "cell", "tenfold": "large"}
ALGORITHMS = ["auto", "amp", "ep", "covariance_ml"]
VARIANTS = {"columns": "choices and paths", "grid": "grid", "fourier": "Fourier pilots"}
HERE = Path(__file__).resolve().parent
COMMAND = """
import atexit, sys, machine
atexit.register(lambda: print(machine.peak_megabytes()))
from grantfree.cli import main
sys.exit(main(sys.argv[1:]))
"""


def variants(model):
    """A model, its pilots and a block for each other kind of cell, by the name of its files.

    Devices with four columns are a quarter as many, so that the pilots keep their size. Fourier
    pilots serve 50 times the devices, of which half as many are active.
    """
    [group], length = model.groups, model.pilot_length
    few = model.replace(groups=group.replace(devices=model.devices // 4, gain=model.gain[::4]))
    many = model.replace(
        groups=gf.Group(50 * model.devices, group.activity / 100, np.tile(model.gain, 50))
    )
    unrelated = gf.pilots.gaussian(length, model.devices, seed=1).reshape(length, -1, 4)
    ramps = np.exp(2j * np.pi * np.outer(np.arange(length), np.arange(4)) / (3 * length))
    cells = {
        "columns": (few.replace(choices=2, paths=[0.75, 0.25]), unrelated),
        "grid": (few.replace(choices=4, grid=True), unrelated[..., :1] * ramps[:, None]),
        "fourier": (many, gf.pilots.fourier(length, many.devices, seed=1)),
    }
    return {
        name: (
            cell,
            pilots if name == "fourier" else pilots.astype(np.complex64),
            gf.draw(cell, pilots, 1).received.astype(np.complex64),
        )
        for name, (cell, pilots) in cells.items()
    }


def python_features(problem, model, pilots, received, active, others):
    """For each feature, a function that prepares the call to time."""
    devices, length, antennas = model.devices, model.pilot_length, model.antennas
    batch = np.broadcast_to(received, (4, *received.shape))
    ring = gf.covariance.one_ring(antennas, 20, 10)
    correlated = model.replace(groups=[model.groups[0].replace(covariance=ring)])
    halves = gf.Model(
        [gf.Group(len(g), problem.activity, g) for g in np.split(model.gain, 2)], antennas, length
    )
    grid = {
        "pilot_length": np.linspace(length / 2, 2 * length, 50),
        "power": np.linspace(0.1, 10, 50),
    }
    channels = workloads.complex_normal(np.random.default_rng(0), devices, antennas)

    def call(function, *arguments, **options):
        return lambda: partial(function, *arguments, **options)

    def detect(block=received, model=model, pilots=pilots, **options):
        return lambda: partial(gf.Receiver(model, pilots, **options), block)

    def read(*fields):
        receiver = gf.Receiver(model, pilots)
        return lambda: attrgetter(*fields)(receiver(received))

    return {
        "model": call(problem.model),
        "receiver set-up": call(gf.Receiver, model, pilots),
        **{name: detect(algorithm=name) for name in ALGORITHMS},
        "batch of 4": detect(batch),
        "double precision": detect(precision="double"),
        "false_alarm": detect(false_alarm=1e-3),
        "learn": detect(learn=True),
        "per_group": detect(model=halves, per_group=True),
        "correlated": detect(gf.draw(correlated, pilots, seed=1).received, correlated),
        **{VARIANTS[name]: detect(y, cell, own) for name, (cell, own, y) in others.items()},
        "Fourier set-up": call(gf.Receiver, *others["fourier"][:2]),
        "dense results": partial(read, "channels", "posterior_mean"),
        "sparse results": partial(read, "devices", "active_channels"),
        "known activity": lambda: partial(
            gf.Receiver(model, pilots).known_activity, received, active
        ),
        "update": lambda: partial(gf.Receiver(model, pilots).update, model),
        "predict": call(gf.predict, model),
        "predict, correlated": call(gf.predict, correlated),
        "predict, columns": call(gf.predict, others["columns"][0]),
        "missed detection": lambda: gf.predict(model).groups[0].missed_detection,
        "state evolution": call(gf.state_evolution, model),
        "free entropy": call(gf.free_entropy, model, 2 * np.eye(antennas)),
        "fixed points": call(gf.fixed_points, model),
        "transitions": call(gf.transitions, model),
        "phase diagram": call(gf.phase_diagram, model, **grid),
        "dimension": call(
            gf.dimension, model, "pilot_length", missed_detection=1e-2, false_alarm=1e-2
        ),
        "chi-square tail": call(
            gf.GeneralizedChiSquare(np.linspace(1, 2, antennas)).logsf, 10.0 * antennas
        ),
        "cell builder": call(gf.scenarios.isotropic_cell, devices=devices, ring_km=(0.1, 1)),
        "one-ring covariance": call(gf.covariance.one_ring, antennas, 20, 10),
        "grouping": call(gf.covariance.group_by_subspace, channels, 4),
        "Gaussian pilots": call(gf.pilots.gaussian, length, devices),
        "Zadoff-Chu pilots": call(gf.pilots.zadoff_chu, length, devices),
        "draw": call(gf.draw, model, pilots, seed=1),
        "load scenario": call(gf.scenarios.load, "cell.toml"),
        "load .npy": call(gf.files.read, "pilots.npy"),
        "load .mat": call(gf.files.read, "pilots.mat"),
        "simulate 10 slots": call(gf.simulate, model, 10),
    }


def measure(prepare):
    ctypes.CDLL(None).malloc_trim(0)
    before = machine.peak_megabytes(reset=True)
    seconds = machine.times(prepare(), 0.4)
    return *np.quantile(seconds, [0.5, 0.99]), machine.peak_megabytes() - before


def command_rows():
    detect = "detect cell.toml --pilots pilots.npy --received received.npy --output found.npz"
    commands = {
        "start-up": "--version",
        **{name: f"{detect} --set algorithm={name}" for name in ALGORITHMS},
        **{
            title: f"detect {name}.toml --received {name}_received.npy --output found.npz --sparse"
            for name, title in VARIANTS.items()
        },
        "dense results": detect,
        "sparse results": f"{detect} --sparse",
        "predict": "predict cell.toml",
        "predict, columns": "predict columns.toml",
        "dimension": "dimension cell.toml pilot_length --missed-detection 1e-2 --false-alarm 1e-2",
        "simulate 10 slots": "simulate cell.toml --trials 10",
    }
    return {name: run_command(words.split()) for name, words in commands.items()}


def run_command(words):
    outputs = []
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(HERE)!r}){COMMAND}", *words]
    seconds = machine.times(lambda: outputs.append(subprocess.check_output(command)), 1)
    return *np.quantile(seconds, [0.5, 0.99]), float(outputs[-1].split()[-1])


def cpp_rows(program, model):
    sizes = model.devices, model.pilot_length, model.antennas, model.groups[0].activity
    lines = subprocess.check_output([program, *map(str, sizes)], text=True).splitlines()
    return {name: tuple(map(float, rest)) for name, *rest in (line.split("\t") for line in lines)}


def write_arrays(**arrays):
    for name, array in arrays.items():
        array.tofile(f"{name}.raw")
        np.save(name, array)


def write_scenario(name, model, pilots='"gaussian"'):
    write_arrays(**{f"{name}_gain": model.gain})
    Path(f"{name}.toml").write_text(
        f"antennas = {model.antennas}\npilot_length = {model.pilot_length}\npilots = {pilots}\n"
        f"choices = {model.choices}\npaths = {list(model.paths)}\n"
        f"grid = {str(model.grid).lower()}\n"
        f"[[groups]]\ndevices = {model.devices}\nactivity = {model.groups[0].activity}\n"
        f"gain = '{name}_gain.npy'\n"
    )


def write_inputs(model, others, **arrays):
    write_arrays(**arrays)
    gf.files.write("pilots.mat", {"F": arrays["pilots"]})
    write_scenario("cell", model)
    for name, (cell, pilots, received) in others.items():
        file, fourier = f"'{name}_pilots.npy'", name == "fourier"
        write_arrays(
            **{f"{name}_pilots": pilots.rows if fourier else pilots, f"{name}_received": received}
        )
        write_scenario(name, cell, f"{{ kind = 'fourier', rows = {file} }}" if fourier else file)


def cell(row):
    if row is None:
        return ""
    scale, unit = (1e6, "µs") if row[0] < 1e-3 else (1e3, "ms") if row[0] < 1 else (1, "s")
    return f"{scale * row[0]:.1f} / {scale * row[1]:.1f} {unit}, {row[2]:.0f} MiB"


def report(size, program):
    problem = workloads.make(*workloads.SPEED[SIZES[size]])
    model, (received, active, _) = problem.model(), problem.slots(1)[0]
    pilots, received = problem.pilots.astype(np.complex64), received.astype(np.complex64)
    others = variants(model)
    write_inputs(model, others, pilots=pilots, received=received, active=active)
    features = python_features(problem, model, pilots, received, active, others)
    columns = (
        {name: measure(f) for name, f in features.items()},
        cpp_rows(program, model),
        command_rows(),
    )

    print(f"\n{size}: N = {model.devices}, T = {model.pilot_length}, M = {model.antennas}")
    print(f"{'':22}{'Python':>32}{'C++':>32}{'command':>32}")
    for name in [*features, "start-up"]:
        print(f"{name:22}" + "".join(f"{cell(column.get(name)):>32}" for column in columns))

    # Without screening, an iteration is two dense products and the denoiser.
    dense = gf.Receiver(model, pilots, "amp", screening=False, max_iterations=10, tolerance=0)
    flops = (
        160 * pilots.size * model.antennas / np.median(machine.times(partial(dense, received), 0.4))
    )
    peak = columns[1]["peak"][0]
    print(
        f"dense AMP: {flops / 1e9:.0f} GFLOP/s, {flops / peak:.0%} of the peak of {peak / 1e9:.0f}"
    )


def main():
    print(machine.describe())
    with tempfile.TemporaryDirectory() as folder:
        config = Path(gf.__file__).parent / "lib" / "cmake" / "grantfree"
        for step in (
            ["-S", HERE / "cpp", "-B", folder, f"-Dgrantfree_DIR={config}"],
            ["--build", folder],
        ):
            subprocess.run(["cmake", *step], check=True, stdout=subprocess.DEVNULL)
        for size in sys.argv[1:] or SIZES:
            with tempfile.TemporaryDirectory() as inputs, chdir(inputs):
                report(size, Path(folder) / "features")


if __name__ == "__main__":
    main()
