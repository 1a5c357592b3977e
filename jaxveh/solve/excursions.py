"""The tires' excursions beyond their measured ranges, over a whole run."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxveh.part import Outputs

BRIEF = 0.1  # s. A quantity that spends less than this outside its range in all does not count.


class Excursions(NamedTuple):
    """For each quantity of each tire: when it first left its range, for how long, and how far."""

    began: Array
    lasted: Array
    greatest: Array

    @classmethod
    def none(cls, amounts: Outputs) -> "Excursions":
        """Before a run that will have amounts by these names."""
        zero = jnp.zeros(len(amounts))
        return cls(zero + jnp.inf, zero, zero)

    def after(self, t: Array, tick: float, amounts: Outputs, ended: Array) -> "Excursions":
        """After the tick from `t`. It does not count if the run had `ended`."""
        now = jnp.where(ended, 0, jax.lax.stop_gradient(jnp.array([*amounts.values()], float)))
        return Excursions(
            began=jnp.minimum(self.began, jnp.where(now != 0, t, jnp.inf)),
            lasted=self.lasted + jnp.where(now != 0, tick, 0),
            greatest=jnp.where(jnp.abs(now) > jnp.abs(self.greatest), now, self.greatest),
        )

    def counted(self, before: Array) -> tuple[Array, Array]:
        """When the first that counts began, and each amount: zero unless it began `before`."""
        counts = (self.lasted > 0.999 * BRIEF) & (self.began < before)
        return jnp.where(counts, self.began, jnp.inf).min(), jnp.where(counts, self.greatest, 0)
