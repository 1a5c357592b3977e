"""Choose the sedan's springs, dampers and bars for comfort, under a limit on roll.

The car turns in at about 0.4 g on a class B road. Comfort is averaged over loads and roads, and
the limit holds in each of them. It takes a few minutes on two cores.
"""

import numpy as np

import jaxveh as jv

scenario = jv.Scenario(
    vehicle=jv.presets.sedan(),
    maneuver=jv.StepSteer(speed=22.0, angle=0.028),
    road=jv.Road(surface=jv.RandomRoad(road_class="B")),
    duration=4.0,
)
best = jv.optimize_setup(
    scenario,
    free={
        "front.spring.rate": (20e3, 60e3),
        "rear.spring.rate": (20e3, 60e3),
        "front.damper.rate": (1000.0, 5000.0),
        "rear.damper.rate": (1000.0, 5000.0),
        "front.anti_roll_bar.rate": (5e3, 80e3),
        "rear.anti_roll_bar.rate": (2e3, 30e3),
    },
    minimize="weighted_acceleration",
    limits={"peak_roll": np.radians(2.0)},
    conditions={"mass": [1550.0, 1550.0, 1850.0, 1850.0], "road.surface.seed": [0, 1, 2, 3]},
    steps=40,
)

for name, value in best.setup.items():
    print(f"{name}: {best.history[name][0]:,.0f} -> {value:,.0f}")
before, after = best.history["objective"][0], best.metrics["weighted_acceleration"].mean()
print(f"weighted acceleration: {before:.3f} -> {after:.3f} m/s^2")
print(f"peak roll in each condition: {np.degrees(best.metrics['peak_roll']).round(3)} deg")
best.plot().savefig("comfort_setup.png")
