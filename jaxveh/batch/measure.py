"""What a sweep keeps of one vehicle's run."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from jaxveh.doubts import judged
from jaxveh.metrics.running import Metric, run_and_measure
from jaxveh.params import matching, replace
from jaxveh.solve.run import Status
from jaxveh.solve.scenario import Scenario


class Measured(NamedTuple):
    """One vehicle's results. `gradients[metric][parameter]` is a derivative."""

    metrics: dict[str, Array]
    reasons: dict[str, Array]
    gradients: dict[str, dict[str, Array]]
    ok: Array
    status: Status
    series: dict[str, Array]
    duration: Array


def measure(
    scenario: Scenario,
    values: Mapping[str, ArrayLike],
    metrics: Mapping[str, Metric],
    series: Sequence[str] = (),
    gradients: Sequence[str] = (),
) -> tuple[Measured, dict[str, str]]:
    """Run the scenario with these values. Returns the results, and the units of what was asked."""
    scenario, units = replace(scenario, values), {}
    # New functions, since JAX would keep an old trace after a global has changed.
    metrics = {
        name: jax.tree.map(lambda leaf: functools.partial(leaf) if callable(leaf) else leaf, each)
        for name, each in metrics.items()
    }

    def nudged(nudges: dict[str, Array]) -> tuple[dict[str, Array], Measured]:
        changes = {
            name: jnp.asarray(entry.value, float) + nudge
            for pattern, nudge in nudges.items()
            for name, entry in matching(scenario, pattern).items()
        }
        changed = replace(scenario, changes)
        with judged():  # By the design, which knows the values that are traced here.
            run, found = run_and_measure(changed, metrics)
        figures = {name: jnp.asarray(each.value, float) for name, each in found.items()}
        reasons = {name: each.reason for name, each in found.items()}
        kept = {name: run[name] for name in series}
        units.update({name: each.unit for name, each in found.items()})
        units.update({name: dict(run.units)[name] for name in series})
        return figures, Measured(figures, reasons, {}, run.ok, run.status, kept, run.t[-1])

    if not gradients:
        return nudged({})[1], units
    # Forward mode takes no more memory for a longer run, and serves every metric at once.
    slopes, result = jax.jacfwd(nudged, has_aux=True)(dict.fromkeys(gradients, jnp.zeros(())))
    return result._replace(gradients=slopes), units
