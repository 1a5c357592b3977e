"""`jaxveh tire`."""

import sys
from pathlib import Path
from typing import Annotated

import equinox as eqx
import jax
import numpy as np
import typer

from jaxveh.cli.shared import Columns, TireName, pairs
from jaxveh.errors import InputError, located
from jaxveh.io.models import load
from jaxveh.tires.base import AbstractTire, Contact, warn_of_caveats


def evaluate(
    tire: TireName,
    points: Annotated[Path, typer.Argument(metavar="POINTS.csv")],
    columns: Columns = None,
) -> None:
    """Print the forces at each point, as CSV.

    The points have a column fz, and any of kappa, alpha, gamma, pressure and vx, in ISO-W signs.
    The tire is not mirrored.
    """
    from jaxveh.io.read_table import read_table
    from jaxveh.io.table import labeled
    from jaxveh.io.tire_columns import CHANNELS, CONTACT, tire_columns

    model, table = load(tire, AbstractTire), read_table(points)
    with located(points):
        contact = tire_columns(table, CONTACT, pairs(columns))
        for name, values in contact.items():
            if not (finite := np.isfinite(values)).all():
                raise InputError(
                    f"row {table.frame.index[finite.argmin()]}: {name} is not a number"
                )
        if contact["fz"].max() < 0:
            raise InputError(
                "the loads are negative, as in SAE signs; the points must be in ISO-W signs"
            )
    warn_of_caveats(model)
    with jax.enable_x64(True):
        forces = eqx.filter_jit(model)(Contact(**contact))
    found = {
        name: np.broadcast_to(value, len(table.frame)) + 0.0  # Adding zero turns −0 into 0.
        for name in ("fx", "fy", "mz", "mx", "my")
        if (value := getattr(forces, name)) is not None
    }
    units = {name: channel.unit for name, channel in CHANNELS.items()}
    labeled(contact | found, units).to_csv(sys.stdout, index=False, lineterminator="\n")
