"""Random values of parameters. A vehicle's values depend only on the seed and its index."""

import abc
import zlib
from collections.abc import Mapping
from typing import final

import numpy as np

from jaxveh.errors import InputError
from jaxveh.params import INHERITED, NONNEGATIVE, Model, Value, param


class AbstractDistribution(Model):
    """How a parameter varies over a sweep."""

    @abc.abstractmethod
    def quantile(self, share: np.ndarray) -> np.ndarray:
        """The values below which these shares of the vehicles lie."""


@final
class Uniform(AbstractDistribution):
    """Every value from `low` to `high` is as likely as any other."""

    low: Value = param(unit=INHERITED)
    high: Value = param(unit=INHERITED)

    def __check_init__(self) -> None:
        if self.low > self.high:
            raise InputError(f"low ({self.low:g}) must not exceed high ({self.high:g})")

    def quantile(self, share: np.ndarray) -> np.ndarray:
        return self.low + (self.high - self.low) * share


@final
class Normal(AbstractDistribution):
    """A normal distribution."""

    mean: Value = param(unit=INHERITED)
    deviation: Value = param(unit=INHERITED, within=NONNEGATIVE)

    def quantile(self, share: np.ndarray) -> np.ndarray:
        from scipy.special import ndtri

        return self.mean + self.deviation * ndtri(share)


def sample(
    vary: Mapping[str, AbstractDistribution], indices: range, seed: int = 0
) -> dict[str, np.ndarray]:
    """The parameter values of the vehicles with these indices."""
    cases = {}
    for name, distribution in vary.items():
        generator = np.random.Philox(key=[seed, zlib.crc32(name.encode())], counter=indices.start)
        bits = generator.random_raw(4 * len(indices))[::4]  # One turn of the counter gives four.
        cases[name] = distribution.quantile(((bits >> 12) + 0.5) / 2**52)
    return cases
