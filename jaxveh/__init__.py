"""Differentiable vehicle dynamics in JAX."""

from jaxveh import presets
from jaxveh.driving.drivers import AbstractDriver, OpenLoop, Sampled, SpeedControl, SpeedHold, View
from jaxveh.driving.maneuvers import StepSteer
from jaxveh.driving.signals import Ramp, Series, Sine, Step
from jaxveh.errors import InputError, TrustWarning
from jaxveh.io.models import load, save
from jaxveh.params import AbstractSignal, param, parameters, replace
from jaxveh.parts.aerodynamics import Drag
from jaxveh.parts.axle import Axle
from jaxveh.parts.controls import ActuatorLag, Controls
from jaxveh.parts.driveline import Brakes, Driveline
from jaxveh.parts.road import Road
from jaxveh.parts.steering import Steering
from jaxveh.parts.wheel import Wheel
from jaxveh.solve.run import Run, Status
from jaxveh.solve.scenario import Scenario
from jaxveh.solve.simulate import simulate
from jaxveh.tires.base import AbstractTire, Contact, TireForces
from jaxveh.tires.pacejka89 import Pacejka89
from jaxveh.vehicles.base import AbstractVehicle, Motion
from jaxveh.vehicles.planar import PlanarVehicle
from jaxveh.version import __version__

__all__ = [
    "AbstractDriver",
    "AbstractSignal",
    "AbstractTire",
    "AbstractVehicle",
    "ActuatorLag",
    "Axle",
    "Brakes",
    "Contact",
    "Controls",
    "Drag",
    "Driveline",
    "InputError",
    "Motion",
    "OpenLoop",
    "Pacejka89",
    "PlanarVehicle",
    "Ramp",
    "Road",
    "Run",
    "Sampled",
    "Scenario",
    "Series",
    "Sine",
    "SpeedControl",
    "SpeedHold",
    "Status",
    "Steering",
    "Step",
    "StepSteer",
    "TireForces",
    "TrustWarning",
    "View",
    "Wheel",
    "__version__",
    "load",
    "param",
    "parameters",
    "presets",
    "replace",
    "save",
    "simulate",
]
