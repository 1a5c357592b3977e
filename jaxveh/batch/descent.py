"""Projected gradient descent in the unit box, under limits, with any optax optimizer."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxveh.errors import InputError
from jaxveh.metrics.reasons import WORDINGS, sentences

if TYPE_CHECKING:
    import optax

STRIDE = 0.1  # Of each parameter's range.
LONGEST_MOVE = 0.3  # The limits are taken as linear, which holds only so far.
MARGIN = 3e-4  # The search aims this far inside a limit, so as to end on the right side of it.
MAX_PLANES = 64  # Only the limits that are nearest to being broken are held.
GIVE = 1e-4  # Of the planes, so that a projection exists even when they contradict each other.


class Trial(NamedTuple):
    """One place, with a row for each condition.

    Column 0 of `terms` is the objective. The others are excesses over limits: at most 0 if kept.
    `reasons` has the code of why each metric is NaN, where that is known.
    """

    terms: Float[np.ndarray, "conditions terms"]
    slopes: Float[np.ndarray, "conditions terms parameters"]
    metrics: dict[str, Float[np.ndarray, " conditions"]]
    ok: Bool[np.ndarray, " conditions"]
    reasons: dict[str, Int[np.ndarray, " conditions"]]


def descend(
    attempt: Callable[[np.ndarray], Trial],
    place: np.ndarray,
    optimizer: "optax.GradientTransformation",
    steps: int,
) -> Iterator[tuple[np.ndarray, Trial]]:
    """Each place that is tried, and its trial."""
    trial = attempt(place)
    if not trial.ok.all():
        row = np.argmin(trial.ok)
        why = sentences(
            {k: WORDINGS[codes[row]] for k, codes in trial.reasons.items() if codes[row]}
        )
        raise InputError(
            f"at the start, condition {row} fails or has an undefined metric"
            f"{''.join(f' ({each})' for each in why)}; simulate it alone, or give another `start`"
        )
    yield place, trial
    state, trusted, scale = optimizer.init(jnp.asarray(place)), place, 1e-30
    for _ in range(steps - 1):
        if trial.ok.all():
            slope = trial.slopes[:, 0].mean(axis=0)
            scale = max(scale, float(np.linalg.norm(slope)))
            # The optimizer sees only the part of the slope that the limits leave open.
            open_slope = -_allowed(-STRIDE * slope / scale, place, trial) / STRIDE
            move, state = optimizer.update(jnp.asarray(open_slope), state, jnp.asarray(place))
            move = _allowed(np.asarray(move, float), place, trial)
            move *= LONGEST_MOVE / np.abs(move).max(initial=LONGEST_MOVE)
            trusted, place = place, np.clip(place + move, 0, 1)
        else:  # Leaving failed runs out of the mean would reward a setup for failing.
            place = (place + trusted) / 2
        trial = attempt(place)
        yield place, trial


def _allowed(move: np.ndarray, place: np.ndarray, trial: Trial) -> np.ndarray:
    """The nearest move that stays in the box and keeps to the limits, taken as planes."""
    from scipy.optimize import nnls

    normals = trial.slopes[:, 1:].reshape(-1, len(place)).astype(float)
    lengths = np.linalg.norm(normals, axis=1)
    active = lengths > 0
    normals = normals[active] / lengths[active, None]
    room = -(trial.terms[:, 1:].ravel()[active] + MARGIN) / lengths[active]
    nearest = np.argsort(room - normals @ move)[:MAX_PLANES]
    walls = np.eye(len(place))
    normals = np.vstack([normals[nearest], walls, -walls])
    room = np.concatenate([np.maximum(room[nearest], -1), 1 - place, place])
    # The dual of the projection: how hard each plane pushes back.
    system = np.vstack([normals.T, GIVE * np.eye(len(room))])
    pushes, _ = nnls(system, np.concatenate([0 * move, (normals @ move - room) / GIVE]))
    return np.clip(move - pushes @ normals, -place, 1 - place)
