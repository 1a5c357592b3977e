"""Tire fits: beside SciPy, the coverage of their bands, and their cost against the row count.

python benchmarks/tire_fit.py scipy FOLDER_WITH_cornering.mat_AND_drivebrake.mat [--model mf61]
python benchmarks/tire_fit.py coverage
python benchmarks/tire_fit.py rows 600000
"""

import resource
import time
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
import typer
from scipy.optimize import least_squares

import jaxveh as jv
import jaxveh_fitting as jvf
from jaxveh.tires.evaluation import INPUTS, Layout, evaluate
from jaxveh_fitting.tire.conditions import subset
from jaxveh_fitting.tire.stage import Context
from jaxveh_fitting.tire.survey import survey

app = typer.Typer(add_completion=False)
BEST_WITHIN = 1.01  # A seed has reached the best fit if its error is within this factor of it.


def scipy_fits(fit: jvf.TireFit, name: str, seeds: int) -> tuple[list[float], float]:
    """One `least_squares` search for each seed: the errors, and the mean time.

    It gets the same compiled model, rows, bounds and first estimates, but no other limits.
    """
    outcome = fit._outcomes[name]
    columns = subset(fit.rig.columns, outcome.rows)
    terms = outcome.stage.terms(Context(survey(fit.rig.columns), jvf.Limits(), fit.tire, ()))
    guess, spread, _, low, high = map(np.array, zip(*terms.values(), strict=True))
    layout = Layout.of(fit.tire, terms)
    vector, contact = layout.vectors(fit.tire)[0], {key: columns[key] for key in INPUTS}

    @eqx.filter_jit
    def errors(values, contact, targets):
        return outcome.stage.predict(layout.tire(vector, values), jv.Contact(**contact)) - targets

    rows = jax.device_put((contact, columns[name]))
    errors(guess, *rows)
    found, began = [], time.perf_counter()
    for seed in range(seeds):
        start = guess + 0.65 * spread * np.random.default_rng(seed).normal(size=len(guess))
        result = least_squares(
            lambda values: np.asarray(errors(values, *rows)),
            start.clip(low, high),
            bounds=(low, high),
            x_scale=spread,
            ftol=1e-6,
            max_nfev=200,
        )
        found.append(float(np.sqrt(np.mean(result.fun**2))))
    return found, (time.perf_counter() - began) / seeds


@app.command()
def scipy(folder: Path, model: str = "pac89", seeds: int = 10) -> None:
    """For each curve and method: the range of errors, the time, and the seeds at the best."""
    jax.config.update("jax_enable_x64", True)
    for file in ("cornering", "drivebrake"):
        rig, fits, times = jvf.read_rig(folder / f"{file}.mat"), [], []
        for seed in range(seeds):
            began = time.perf_counter()
            fits.append(jvf.fit_tire(rig, model, seed=seed, resamples=0, progress=False))
            times.append(time.perf_counter() - began)
        print(f"{file} {model}: {np.median(times):.1f} s for {', '.join(fits[0].rmse)}", flush=True)
        for name in sorted(fits[0].rmse.keys() & {"fx", "fy", "mz"}):
            theirs, seconds = scipy_fits(fits[0], name, seeds)
            for method, errors in {"jaxveh": [f.rmse[name] for f in fits], "SciPy": theirs}.items():
                best = np.mean(np.array(errors) < BEST_WITHIN * min(errors))
                spread = f"{min(errors):.4g} to {max(errors):.4g}"
                print(f"  {name} {method}: {spread}, {best:.0%} at its best")
            print(f"  {name} SciPy: {seconds:.1f} s a start", flush=True)


@app.command()
def coverage(model: str = "pac89", repeats: int = 30) -> None:
    """How often the 95 % bands hold the true curve, under noise that is correlated along sweeps."""
    truth = jv.presets.touring()
    if model != "pac89":
        truth = jv.MagicFormula61(pdy2=-0.08, pey1=-0.5, pky6=-0.9, pdx2=-0.05, pex1=0.3, qez1=-1.5)
    loads, slips = np.linspace(1500, 6000, 5), np.linspace(-0.24, 0.24, 51)
    covered: dict[str, list[float]] = {"fx": [], "fy": [], "mz": []}
    for seed in range(repeats):
        data = jvf.synthetic_rig(truth, loads=loads, pressures=[2e5, 2.4e5], noise=0.02, seed=seed)
        fit = jvf.fit_tire(data.filter(regex="^(?!mx)"), model, seed=seed, progress=False)
        for name, shares in covered.items():
            contact = {
                "fz": loads[:, None],
                "pressure": 2e5,
                "kappa" if name == "fx" else "alpha": slips,
            }
            (low, high), true = fit.band(name, **contact), evaluate(truth, contact)[name]
            shares.append(np.mean((low <= true) & (true <= high)))
    for name, shares in covered.items():
        print(f"{name}: {np.mean(shares):.1%} ± {np.std(shares) / np.sqrt(repeats):.1%}")


@app.command()
def rows(count: int) -> None:
    """The time and peak memory of a Pacejka '89 fit to this many rows, compilation included."""
    data = jvf.synthetic_rig(jv.presets.touring(), held_alphas=(), points=count // 12)
    began = time.perf_counter()
    jvf.fit_tire(data, "pac89", progress=False)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{len(data):,} rows: {time.perf_counter() - began:.1f} s, {memory:.2f} GB")


if __name__ == "__main__":
    app()
