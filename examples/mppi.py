"""Model predictive path integral control laps a track on the light single track.

    python examples/mppi.py

Ten times a second, it tries 1,024 noisy versions of its plan for the next second, and moves the
plan toward those that went best.
"""

import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jaxveh as jv

ROLLOUTS, HORIZON, STEP = 1024, 50, 0.02
STEPS_PER_PLAN = 5
NOISE = np.array([0.02, 1.5])  # Steer [rad] and acceleration [m/s²].
LIMITS = np.array([0.5, 5.0])
TEMPERATURE = 0.1

axle = {"tire": jv.SimpleMagicFormula()}
car = jv.LightSingleTrack(front=jv.Axle(distance=1.2, **axle), rear=jv.Axle(distance=1.5, **axle))
track = jv.from_file(jv.Track, Path(__file__).with_name("circuit.csv"))


def drive(state, distance, plan):
    """Follow a plan. Gives the state and the distance at its end, and each step's two errors."""

    def one_step(carry, action):
        state, distance = carry
        controls = jv.Controls(steer=action[0], acceleration=action[1])
        state = jv.step(car, state, controls, interval=STEP, step=STEP)
        motion = car.motion(state.vehicle)
        ahead, aside = track.point(distance).offsets(motion.x, motion.y)
        limit, _ = track.speed_limit(distance, top=30.0, lateral=7.0, longitudinal=3.0)
        return (state, distance + ahead), (aside, motion.vx - limit)

    return jax.lax.scan(one_step, (state, distance), plan)


@jax.jit
def improve(plan, state, distance, key):
    """The plan after one round of rollouts."""
    knots = jax.random.normal(key, (ROLLOUTS, 6, 2)) * NOISE[None, None]
    noise = jax.image.resize(knots, (ROLLOUTS, HORIZON, 2), "linear")
    plans = jnp.clip(plan[None] + noise, -LIMITS[None, None], LIMITS[None, None])
    _, (aside, too_fast) = jax.vmap(drive, (None, None, 0))(state, distance, plans)
    roughness = jnp.diff(plans[..., 0]) ** 2
    costs = jnp.mean(4 * aside**2 + 0.5 * too_fast**2, axis=1) + 2e3 * roughness.mean(axis=1)
    return jnp.tensordot(jax.nn.softmax(-costs / TEMPERATURE), plans, axes=1)


def lap(most_seconds=60.0):
    """The lap time, the furthest from the line, and the median time to plan."""
    first = track.point(0.0)
    start = jv.Motion(x=first.x, y=first.y, yaw=jnp.arctan2(first.along_y, first.along_x), vx=12.0)
    state = jv.initial_state(car, jv.Controls(), start=start)
    distance, plan, length = jnp.zeros(()), np.zeros((HORIZON, 2)), float(track.length)
    follow, latencies, furthest = jax.jit(drive), [], 0.0
    for key in jax.random.split(jax.random.key(0), round(most_seconds / STEP / STEPS_PER_PLAN)):
        began = time.perf_counter()
        plan = np.asarray(improve(plan, state, distance, key))
        latencies.append(time.perf_counter() - began)
        (state, distance), (aside, _) = follow(state, distance, plan[:STEPS_PER_PLAN])
        plan = np.pad(plan[STEPS_PER_PLAN:], ((0, STEPS_PER_PLAN), (0, 0)), "edge")
        furthest = max(furthest, np.abs(np.asarray(aside)).max())
        if distance >= length:
            return len(latencies) * STEPS_PER_PLAN * STEP, furthest, np.median(latencies)
    raise RuntimeError(f"the car covered only {distance:.0f} m of {length:.0f} m")


if __name__ == "__main__":
    lap_time, furthest, latency = lap()
    print(f"Lap of {track.length:.0f} m in {lap_time:.1f} s, within {furthest:.2f} m of the line.")
    print(f"{ROLLOUTS:,} rollouts of {HORIZON} steps take {latency * 1e3:.1f} ms (median).")
