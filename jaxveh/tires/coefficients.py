"""The coefficients that Magic Formula 5.2, 6.1 and 6.2 share, named as in a `.tir` file."""

import math
from dataclasses import KW_ONLY

import equinox as eqx

from jaxveh.params import POSITIVE, OptionalParameter, Parameter, param
from jaxveh.plausible import NOMINAL_LOAD, PRESSURE, SPEED, Plausible, sized
from jaxveh.tires.base import AbstractTire

PEAK = Plausible(-4.5, 4.5)  # Friction. Some files give it the sign of their axes.
SCALING = Plausible(-20.0, 20.0)


class AbstractCoefficients(AbstractTire):
    """The defaults are a plain, symmetric car tire, on which camber and pressure have no effect.

    Attributes:
        inflpres: The pressure where a contact gives none, or `None` for `nompres`.
        extras: The keys and tables of a `.tir` file that the equations do not use, as its text.
    """

    _: KW_ONLY
    extras: str = eqx.field(default="", static=True, repr=False)

    fnomin: Parameter = param(4000.0, "N", POSITIVE, plausible=NOMINAL_LOAD)
    unloaded_radius: Parameter = param(0.32, "m", POSITIVE, plausible=(0.005, 2.5))
    vertical_stiffness: OptionalParameter = param(
        None, "N/m", POSITIVE, plausible=sized(5e3, math.inf)
    )
    longvl: Parameter = param(16.7, "m/s", POSITIVE, plausible=SPEED)
    nompres: Parameter = param(220e3, "Pa", POSITIVE, plausible=PRESSURE)
    inflpres: OptionalParameter = param(None, "Pa", POSITIVE, plausible=PRESSURE)

    # Scaling factors
    lfzo: Parameter = param(1.0, "", POSITIVE, plausible=SCALING)
    lcx: Parameter = param(1.0)
    lmux: Parameter = param(1.0, plausible=SCALING)
    lex: Parameter = param(1.0)
    lkx: Parameter = param(1.0, plausible=SCALING)
    lhx: Parameter = param(1.0)
    lvx: Parameter = param(1.0)
    lcy: Parameter = param(1.0)
    lmuy: Parameter = param(1.0, plausible=SCALING)
    ley: Parameter = param(1.0)
    lky: Parameter = param(1.0, plausible=SCALING)
    lhy: Parameter = param(1.0)
    lvy: Parameter = param(1.0)
    lkyc: Parameter = param(1.0)
    ltr: Parameter = param(1.0)
    lres: Parameter = param(1.0)
    lxal: Parameter = param(1.0)
    lyka: Parameter = param(1.0)
    lvyka: Parameter = param(1.0)
    ls: Parameter = param(1.0)
    lsgkp: Parameter = param(1.0)
    lsgal: Parameter = param(1.0)
    lmx: Parameter = param(1.0)
    lvmx: Parameter = param(1.0)
    lmy: Parameter = param(1.0)

    # Longitudinal force: pure slip, pressure, combined slip, relaxation
    pcx1: Parameter = param(1.6)
    pdx1: Parameter = param(1.1, plausible=PEAK)
    pdx2: Parameter = param(0.0)
    pdx3: Parameter = param(0.0)
    pex1: Parameter = param(0.0)
    pex2: Parameter = param(0.0)
    pex3: Parameter = param(0.0)
    pex4: Parameter = param(0.0)
    pkx1: Parameter = param(20.0)
    pkx2: Parameter = param(0.0)
    pkx3: Parameter = param(0.0)
    phx1: Parameter = param(0.0)
    phx2: Parameter = param(0.0)
    pvx1: Parameter = param(0.0)
    pvx2: Parameter = param(0.0)
    ppx1: Parameter = param(0.0)
    ppx2: Parameter = param(0.0)
    ppx3: Parameter = param(0.0)
    ppx4: Parameter = param(0.0)
    rbx1: Parameter = param(0.0)
    rbx2: Parameter = param(0.0)
    rcx1: Parameter = param(0.0)
    rex1: Parameter = param(0.0)
    rex2: Parameter = param(0.0)
    rhx1: Parameter = param(0.0)
    ptx1: Parameter = param(0.0)
    ptx2: Parameter = param(0.0)
    ptx3: Parameter = param(0.0)

    # Lateral force, in the same order
    pcy1: Parameter = param(1.3)
    pdy1: Parameter = param(1.0, plausible=PEAK)
    pdy2: Parameter = param(0.0)
    pdy3: Parameter = param(0.0)
    pey1: Parameter = param(0.0)
    pey2: Parameter = param(0.0)
    pey3: Parameter = param(0.0)
    pey4: Parameter = param(0.0)
    pky1: Parameter = param(-20.0)
    pky2: Parameter = param(2.0)
    pky3: Parameter = param(0.0)
    phy1: Parameter = param(0.0)
    phy2: Parameter = param(0.0)
    pvy1: Parameter = param(0.0)
    pvy2: Parameter = param(0.0)
    pvy3: Parameter = param(0.0)
    pvy4: Parameter = param(0.0)
    ppy1: Parameter = param(0.0)
    ppy2: Parameter = param(0.0)
    ppy3: Parameter = param(0.0)
    ppy4: Parameter = param(0.0)
    rby1: Parameter = param(0.0)
    rby2: Parameter = param(0.0)
    rby3: Parameter = param(0.0)
    rcy1: Parameter = param(0.0)
    rey1: Parameter = param(0.0)
    rey2: Parameter = param(0.0)
    rhy1: Parameter = param(0.0)
    rhy2: Parameter = param(0.0)
    rvy1: Parameter = param(0.0)
    rvy2: Parameter = param(0.0)
    rvy3: Parameter = param(0.0)
    rvy4: Parameter = param(0.0)
    rvy5: Parameter = param(0.0)
    rvy6: Parameter = param(0.0)
    pty1: Parameter = param(0.0)
    pty2: Parameter = param(0.0)

    # Aligning moment
    qbz1: Parameter = param(10.0)
    qbz2: Parameter = param(0.0)
    qbz3: Parameter = param(0.0)
    qbz4: Parameter = param(0.0)
    qbz5: Parameter = param(0.0)
    qbz9: Parameter = param(10.0)
    qbz10: Parameter = param(0.0)
    qcz1: Parameter = param(1.2)
    qdz1: Parameter = param(0.1)
    qdz2: Parameter = param(0.0)
    qdz3: Parameter = param(0.0)
    qdz4: Parameter = param(0.0)
    qdz6: Parameter = param(0.0)
    qdz7: Parameter = param(0.0)
    qdz8: Parameter = param(0.0)
    qdz9: Parameter = param(0.0)
    qez1: Parameter = param(0.0)
    qez2: Parameter = param(0.0)
    qez3: Parameter = param(0.0)
    qez4: Parameter = param(0.0)
    qez5: Parameter = param(0.0)
    qhz1: Parameter = param(0.0)
    qhz2: Parameter = param(0.0)
    qhz3: Parameter = param(0.0)
    qhz4: Parameter = param(0.0)
    ppz1: Parameter = param(0.0)
    ppz2: Parameter = param(0.0)
    ssz1: Parameter = param(0.0)
    ssz2: Parameter = param(0.0)
    ssz3: Parameter = param(0.0)
    ssz4: Parameter = param(0.0)

    # Overturning moment
    qsx1: Parameter = param(0.0)
    qsx2: Parameter = param(0.0)
    qsx3: Parameter = param(0.0)
    qsx4: Parameter = param(0.0)
    qsx5: Parameter = param(0.0)
    qsx6: Parameter = param(0.0)
    qsx7: Parameter = param(0.0)
    qsx8: Parameter = param(0.0)
    qsx9: Parameter = param(0.0)
    qsx10: Parameter = param(0.0)
    qsx11: Parameter = param(0.0)
    qsx12: Parameter = param(0.0)
    qsx13: Parameter = param(0.0)
    qsx14: Parameter = param(0.0)
    ppmx1: Parameter = param(0.0)

    # Rolling resistance moment
    qsy1: Parameter = param(0.01)
    qsy2: Parameter = param(0.0)
    qsy3: Parameter = param(0.0)
    qsy4: Parameter = param(0.0)
