"""Scenarios that differ in whole parts, such as tires, grouped to share compiled programs."""

from collections.abc import Hashable, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxveh.errors import InputError
from jaxveh.params import Value
from jaxveh.solve.scenario import Scenario
from jaxveh.tires.wrapper import without_caveats

MAX_VARIANTS = 32  # Each is compiled on its own.


class Variant:
    """Scenarios that differ only in their numbers.

    Attributes:
        members: Their positions in the list of all scenarios, in rising order.
        first: The first of them.
    """

    def __init__(self, members: list[int], scenarios: Sequence[Scenario]) -> None:
        self.members, self.first = np.array(members), scenarios[members[0]]
        self._leaves = list(zip(*(jax.tree.leaves(scenarios[i]) for i in members), strict=True))

    def __getitem__(self, member: Value) -> Scenario:
        """One of the scenarios, by a position within `members`, which may be traced."""

        def pick(leaves: tuple) -> object:
            if not eqx.is_array(leaves[0]) or all(np.array_equal(leaves[0], x) for x in leaves[1:]):
                return leaves[0]
            return jnp.asarray(np.stack(leaves))[member]

        return jax.tree.unflatten(jax.tree.structure(self.first), map(pick, self._leaves))


def variants_of(scenarios: Sequence[Scenario]) -> list[Variant]:
    """The scenarios, grouped by all that a compiled program depends on."""
    scenarios = [without_caveats(scenario) for scenario in scenarios]
    groups: dict[Hashable, list[int]] = {}
    for index, scenario in enumerate(scenarios):
        leaves, structure = jax.tree.flatten(scenario)
        kinds = tuple((x.shape, x.dtype) if eqx.is_array(x) else x for x in leaves)
        groups.setdefault((structure, kinds), []).append(index)
    if len(groups) > MAX_VARIANTS:
        raise InputError(
            f"the lists of parts and settings need {len(groups)} compilations; the limit is "
            f"{MAX_VARIANTS}, so split the sweep"
        )
    return [Variant(members, scenarios) for members in groups.values()]
