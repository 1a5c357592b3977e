"""How far a fit can be trusted, when its errors are correlated within groups of rows.

A group is a sweep of a rig or a stretch of a log. Groups are taken to be independent.
"""

from collections.abc import Sequence

import numpy as np

LEVEL = 0.95
# A combination of parameters is undetermined if its effect is this share of its members' effects.
LEAST_EFFECT = 0.02


def resample(groups: int, count: int, seed: int) -> np.ndarray:
    """For each of `count` draws with replacement, how often each group is taken."""
    return np.random.default_rng(seed).multinomial(groups, np.full(groups, 1 / groups), count)


def resample_within(strata: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The same as weights, with every stratum in every draw, if each has two groups or more.

    One group fewer is drawn than a stratum has, which keeps the variance (Rao and Wu, 1988).
    """
    if np.unique(strata, return_counts=True)[1].min() < 2:
        strata = np.zeros_like(strata)
    generator, weights = np.random.default_rng(seed), np.empty((count, len(strata)))
    for stratum in np.unique(strata):
        size = np.sum(strata == stratum)
        taken = generator.multinomial(size - 1, np.full(size, 1 / size), count)
        weights[:, strata == stratum] = taken * size / (size - 1)
    return weights


def interval(samples: np.ndarray, groups: int, estimate: np.ndarray | None = None) -> np.ndarray:
    """The low and high ends of the 95 % interval, over the first axis of bootstrap samples.

    Plain percentiles are too narrow for few groups; these are moved out as Student's t would be.
    An `estimate` that rests against a limit may have all its samples on one side, and is taken in.
    """
    from scipy import special

    freedom = max(groups - 1, 1)
    tail = special.ndtr(-np.sqrt(groups / freedom) * special.stdtrit(freedom, 0.5 + LEVEL / 2))
    ends = np.quantile(samples, [tail, 1 - tail], axis=0, method="weibull")
    return (
        ends
        if estimate is None
        else np.stack([np.fmin(ends[0], estimate), np.fmax(ends[1], estimate)])
    )


def confounded(curvature: np.ndarray, names: Sequence[str]) -> list[tuple[str, ...]]:
    """Sets of parameters that can change together with next to no effect on the residuals.

    `curvature` is JᵀJ. A set of one is a parameter that has no effect at all.
    """
    size = np.sqrt(np.diag(curvature))
    size = np.maximum(size, 1e-7 * size.max() + 1e-150)
    effects, directions = np.linalg.eigh(curvature / np.outer(size, size))
    found = []
    for direction in np.abs(directions.T[effects < LEAST_EFFECT**2]):
        found.append(tuple(np.array(names)[direction > 0.3 * direction.max()].tolist()))
    return [each for each in dict.fromkeys(found) if not any(set(each) < set(o) for o in found)]
