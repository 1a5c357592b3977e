"""A kept trace gives the same results as a new one, and is never used for another job."""

import jax
import numpy as np
import pandas as pd
import pytest

import jaxveh as jv
from jaxveh.solve import trace_cache
from jaxveh.solve.trace_cache import keep_traces_in, remembered, traced


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(trace_cache, "_folder", None)
    keep_traces_in(tmp_path)
    return tmp_path


def launch(force=3000.0, duration=1.0):
    maneuver = jv.OpenLoop(force=force)
    return jv.Scenario(vehicle=jv.LongitudinalBody(), maneuver=maneuver, duration=duration)


@pytest.mark.exhaustive
def test_only_a_new_structure_or_precision_is_traced_again(cache):
    traces = []

    def run(scenario):
        traces.append(scenario.duration)
        return scenario.run()

    for scenario in launch(), launch(force=1000.0), launch(duration=0.5):
        kept, fresh = traced(run, scenario, "run")(scenario), scenario.run()
        np.testing.assert_allclose(kept.vx, fresh.vx, rtol=1e-12)
        assert kept.units == fresh.units
    assert traces == [1.0, 0.5]
    with jax.enable_x64(False):
        assert traced(run, launch(), "run")(launch()).vx.dtype == np.float32


def test_a_sweep_with_another_constant_gets_its_own_trace(cache):
    def table(force):
        study = jv.Study(launch(force), vary={"mass": [1000.0, 2000.0]}, metrics=["final_vx"])
        result = study.run(progress=False)
        assert result.summary["units"]["final_vx"] == "m/s"
        return result.table

    first, files = table(3000.0), set(cache.glob("*/*"))
    pd.testing.assert_frame_equal(table(3000.0), first)
    assert set(cache.glob("*/*")) == files != set()
    assert (table(6000.0).final_vx > 1.9 * first.final_vx).all()


def test_a_damaged_or_unwritable_cache_is_ignored(cache):
    assert (remembered(lambda: "first", 0), remembered(lambda: "second", 0)) == ("first", "first")
    (file,) = cache.glob("*/*")
    file.write_bytes(file.read_bytes()[:5])
    assert remembered(lambda: "third", 0) == "third"
    keep_traces_in(file)
    assert remembered(lambda: "fourth", 0) == "fourth"


def test_a_full_car_lowers_for_cuda_with_no_call_to_the_host(examples):
    scenario = jv.read_scenario(examples / "full_car_sweep.toml")
    peak_roll = jax.jit(jax.vmap(lambda mass: scenario.run({"mass": mass}).roll.max()))
    program = jax.export.export(peak_roll, platforms=["cuda"])(np.full(8, 1600.0)).mlir_module()
    assert "stablehlo.while" in program
    assert "callback" not in program
