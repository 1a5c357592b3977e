"""The one compiled function of a fit: a window's replay, with its derivative in one direction.

Windows, directions and starts are all cases of one batch.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxveh.batch.chunks import CPU_VECTOR, Compiled, bytes_of, chunk_size
from jaxveh_fitting.vehicle.replay import Layout, Setup, replay
from jaxveh_fitting.vehicle.unknowns import Slot, Unknowns, filled

LARGEST_CHUNKS = 112, 4096  # On a core and on a GPU. Many calls have few cases to fill them with.


class Case(NamedTuple):
    """A window's inputs and handover; its start and the unknowns' values, with their tangents."""

    inputs: np.ndarray
    handover: np.ndarray
    start: np.ndarray
    values: np.ndarray
    start_tangent: np.ndarray
    value_tangent: np.ndarray


class Sensed(NamedTuple):
    """A window's `Replayed`, with the tangents of its series and of its parts' states."""

    series: np.ndarray
    parts: np.ndarray
    tangent: np.ndarray
    parts_tangent: np.ndarray
    failure: np.ndarray


def _sensed(
    case: Case, setup: Setup, slots: tuple[tuple[Slot, ...], ...], layout: Layout
) -> Sensed:
    def run(start: Array, values: Array) -> tuple[tuple[Array, Array], Array]:
        found = replay(
            filled(setup, slots, values), layout, jnp.asarray(case.inputs), start, case.handover
        )
        return (found.series, found.parts), found.failure

    directions = case.start_tangent, case.value_tangent
    (series, parts), (tangent, parts_tangent), failure = jax.jvp(
        run, (case.start, case.values), directions, has_aux=True
    )
    return Sensed(series, parts, tangent, parts_tangent, failure)


class Tangents:
    """Runs cases in chunks of one size, which suits `usual` cases at a time."""

    def __init__(self, unknowns: Unknowns, layout: Layout, usual: int) -> None:
        self._shared, self._usual = (unknowns.setup, unknowns.slots, layout), usual
        self._result_bytes = 2 * 8 * (layout.samples + 1) * len(layout.outputs)
        self._compiled: Compiled | None = None

    def __call__(self, cases: Iterable[Case]) -> Iterator[Sensed]:
        """Each case's result, in order. The first call compiles."""
        cases = iter(cases)
        first = next(cases)
        if self._compiled is None:
            case_bytes = bytes_of(first) + self._result_bytes
            size = chunk_size(self._usual, None, case_bytes, LARGEST_CHUNKS)
            self._compiled = Compiled(_sensed, first, max(size, CPU_VECTOR), shared=self._shared)
        return self._compiled.each(itertools.chain([first], cases))
