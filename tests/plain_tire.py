"""The Magic Formula's forces as published, in NumPy, with no cap, floor or clamp.

It reads a `.tir` file's text itself and shares no code with jaxveh. Scaling factors must be 1.
"""

import collections
import re

import numpy as np
from numpy import arctan, cos, exp, sign, sin


def read(path):
    """The numbers of a `.tir` file, by their keys in lower case. An absent one is zero."""
    pairs = re.findall(r"(?m)^(\w+) *= *([-+.\deE]+)\s", path.read_text())
    numbers = collections.defaultdict(float, {key.lower(): float(value) for key, value in pairs})
    assert all(numbers[key] == 1 for key in ("lfzo", "lmux", "lmuy", "lkx", "lky", "lex", "ley"))
    return numbers


def angle(x, b, c, e):
    return c * arctan(b * x - e * (b * x - arctan(b * x)))


def forces(p, fz, kappa=0.0, alpha=0.0, gamma=0.0, pressure=None):
    """Fx, Fy, and the largest of the four curvature factors, for version 5.2 or 6.1."""
    is_old, dfz = p["fittyp"] < 60, fz / p["fnomin"] - 1
    dpi = 0.0 if is_old or pressure is None else pressure / p["nompres"] - 1
    slip, lean = np.tan(alpha), sin(gamma)

    mu = (p["pdx1"] + p["pdx2"] * dfz) * (1 + p["ppx3"] * dpi + p["ppx4"] * dpi**2)
    peak = mu * (1 - p["pdx3"] * gamma**2) * fz
    slope = fz * (p["pkx1"] + p["pkx2"] * dfz) * exp(p["pkx3"] * dfz)
    slope = slope * (1 + p["ppx1"] * dpi + p["ppx2"] * dpi**2)
    x = kappa + p["phx1"] + p["phx2"] * dfz
    e_x = (p["pex1"] + p["pex2"] * dfz + p["pex3"] * dfz**2) * (1 - p["pex4"] * sign(x))
    fx = peak * sin(angle(x, slope / (p["pcx1"] * peak), p["pcx1"], e_x))
    fx = fx + fz * (p["pvx1"] + p["pvx2"] * dfz)

    mu = (p["pdy1"] + p["pdy2"] * dfz) * (1 + p["ppy3"] * dpi + p["ppy4"] * dpi**2)
    peak = mu * (1 - p["pdy3"] * lean**2) * fz
    top = p["fnomin"] * (p["pky2"] + p["pky5"] * lean**2) * (1 + p["ppy2"] * dpi)
    slope = p["pky1"] * p["fnomin"] * (1 + p["ppy1"] * dpi) * (1 - p["pky3"] * abs(lean))
    slope = slope * sin((2 if is_old else p["pky4"]) * arctan(fz / top))
    thrust = fz * (p["pvy3"] + p["pvy4"] * dfz) * lean
    by_camber = fz * (p["pky6"] + p["pky7"] * dfz) * (1 + p["ppy5"] * dpi) * lean
    y = slip + p["phy1"] + p["phy2"] * dfz
    y = y + (p["phy3"] * lean if is_old else (by_camber - thrust) / slope)
    e_y = 1 + p["pey5"] * lean**2 - (p["pey3"] + p["pey4"] * lean) * sign(y)
    e_y = e_y * (p["pey1"] + p["pey2"] * dfz)
    fy = peak * sin(angle(y, slope / (p["pcy1"] * peak), p["pcy1"], e_y))
    fy = fy + fz * (p["pvy1"] + p["pvy2"] * dfz) + thrust

    def weight(x, shift, *factors):
        return cos(angle(x + shift, *factors)) / cos(angle(shift, *factors))

    e_on_x, e_on_y = p["rex1"] + p["rex2"] * dfz, p["rey1"] + p["rey2"] * dfz
    b = (p["rbx1"] + p["rbx3"] * lean**2) * cos(arctan(p["rbx2"] * kappa))
    fx = fx * weight(slip, p["rhx1"], b, p["rcx1"], e_on_x)
    b = (p["rby1"] + p["rby4"] * lean**2) * cos(arctan(p["rby2"] * (slip - p["rby3"])))
    fy = fy * weight(kappa, p["rhy1"] + p["rhy2"] * dfz, b, p["rcy1"], e_on_y)
    induced = (p["rvy1"] + p["rvy2"] * dfz + p["rvy3"] * lean) * cos(arctan(p["rvy4"] * slip))
    fy = fy + peak * induced * sin(p["rvy5"] * arctan(p["rvy6"] * kappa))
    return fx, fy, max(np.max(each) for each in (e_x, e_y, e_on_x, e_on_y))
