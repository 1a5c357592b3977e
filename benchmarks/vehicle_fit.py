"""The full car's suspension from a synthetic 30 s log: recovery, coverage, and SciPy beside it.

    python benchmarks/vehicle_fit.py recovery coverage scipy

Times include compilation, so leave JAX's persistent cache off.
"""

import argparse
import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from scipy.optimize import least_squares

import jaxveh as jv
import jaxveh_fitting as jvf
from jaxveh_fitting.vehicle.job import checked
from jaxveh_fitting.vehicle.problem import Problem
from jaxveh_fitting.vehicle.replay import replay
from jaxveh_fitting.vehicle.sensors import cubic
from jaxveh_fitting.vehicle.synthetic import COLUMNS
from jaxveh_fitting.vehicle.unknowns import filled

JOB = jvf.read_vehicle_job(Path(__file__).parents[1] / "examples" / "fit_suspension.toml")
TRUTH = {name: float(x) for name, x in jv.parameters(JOB["vehicle"]).items() if not x.ndim}
PER_AXLE = """spring.rate damper.rate anti_roll_bar.rate roll_center_height anti_dive_slope
    tire_rate unsprung_mass tire.stiffness_scale tire.relaxation_y tire.grip_scale camber_gain
    toe_gain""".split()  # noqa: SIM905
NAMES = [f"{axle}.{name}" for name in PER_AXLE for axle in ("front", "rear")]
NAMES += ["roll_inertia", "pitch_inertia", "yaw_inertia", "height", "mass", "brakes.front_share"]
RATES = NAMES[:6]


@contextlib.contextmanager
def timed(label: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{label}: {wall:.0f} s, {cpu:.0f} CPU-s", flush=True)


def recovery(_: argparse.Namespace) -> None:
    """The example job, from a factor of two away."""
    log = jvf.synthetic_log()
    with timed("Recovery"):
        fit = jvf.fit_vehicle(logs=log, progress=False, **JOB)
    for name in RATES:
        each = fit.estimates[name]
        value, low, high = np.array([each.value, each.low, each.high]) / TRUTH[name] - 1
        print(f"  {name}: {value:+.2%} ({low:+.2%} to {high:+.2%})", flush=True)


def coverage(options: argparse.Namespace) -> None:
    """How often the 95 % intervals hold the truth. To save time, each fit has one start, there."""
    free = JOB["free"] | {name: JOB["free"][name] | {"start": TRUTH[name]} for name in RATES}
    job, covered, worst = JOB | {"free": free, "starts": 1, "steps": 0}, [], 0.0
    for seed in range(1, options.repeats + 1):
        found = jvf.fit_vehicle(logs=jvf.synthetic_log(seed), progress=False, **job).estimates
        covered.append([found[name].low <= TRUTH[name] <= found[name].high for name in RATES])
        worst = max(worst, *(abs(found[name].value / TRUTH[name] - 1) for name in RATES))
        print(
            f"Coverage over {seed} logs: {np.mean(covered):.1%}; by parameter "
            f"{np.sum(covered, axis=0)}; largest error {worst:.2%}",
            flush=True,
        )


def scipy(_: argparse.Namespace) -> None:
    """Both from one start 20 % off, on the same windows, with the sensors known."""
    match = {
        name: {"column": header, "noise": f"{noise} {unit}", "offset": f"{offset} {unit}"}
        for header, (name, unit, noise, offset) in COLUMNS.items()
        if name in JOB["match"]
    }
    log = jvf.synthetic_log()
    for count in (5, 30):
        free = {n: {"start": TRUTH[n] * 1.2 ** (-1) ** i} for i, n in enumerate(NAMES[:count])}
        job = JOB | {"free": free, "match": match, "window_states": [], "starts": 1, "steps": 0}
        with timed(f"jaxveh, {count} parameters"):
            fit = jvf.fit_vehicle(logs=log, progress=False, **job)
        with jax.enable_x64(True):
            settings = checked(jvf.fit_vehicle.__kwdefaults__ | job)
            problem = Problem(job["vehicle"], job["road"], settings, log)
            with timed(f"SciPy, {count} parameters"):
                errors = errors_of(problem)
                theirs = least_squares(errors, np.zeros(count), bounds=problem.unknowns.box)
            ours = [
                each.coordinate(fit.estimates[each.name].value) for each in problem.unknowns.each
            ]
            print(
                f"  Half the sum of squares: {np.sum(errors(np.array(ours)) ** 2) / 2:.1f} and "
                f"{theirs.cost:.1f}; SciPy took {theirs.njev} Jacobians",
                flush=True,
            )


def errors_of(problem: Problem):
    """The errors as a function of a point, from a compiled simulation of all windows at once."""
    unknowns, shooting, layout = problem.unknowns, problem.shooting, problem.shooting.layout
    inputs = np.stack([window.inputs for window in shooting.windows])
    offsets = [unknowns.setup.match[name].offset for name in layout.outputs]

    @jax.jit
    def simulated(values):
        setup = filled(unknowns.setup, unknowns.slots, values)
        return jax.vmap(lambda *own: replay(setup, layout, *own)[0])(inputs, shooting.starts)

    def errors(point):
        runs, parts = np.asarray(simulated(unknowns.values(point))), []
        for window, run in zip(shooting.windows, runs, strict=True):
            for index, samples in enumerate(window.measured):
                read = cubic(run[:, [index]], (samples.t - window.begin) / layout.interval)[0]
                parts.append((read[:, 0] + offsets[index] - samples.values) / shooting.noise[index])
        return np.concatenate(parts)

    return errors


if __name__ == "__main__":
    parts = {part.__name__: part for part in (recovery, coverage, scipy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--repeats", type=int, default=20, help="logs, for the coverage")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments)
