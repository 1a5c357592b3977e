"""Whether a Magic Formula relies on the cap of its curvature factors, which some programs lack."""

import numpy as np

from jaxveh.tires.magic_formula import AbstractMagicFormula
from jaxveh.tires.soundness import LEAST_LOAD, Domain

MARGIN = 1e-4  # Above 1, which rounding may pass.


def capped_curves(tire: AbstractMagicFormula, *, within_ranges: bool) -> dict[str, float]:
    """The largest E of each curve in which it passes 1, wherever a car can take the tire.

    With `within_ranges`, loads and cambers stop at the tire's own, as where a program clamps them.
    The factors of `tire.shapes` are restated in NumPy, so that saving a tire compiles nothing.
    """
    domain, known = Domain.of(tire), tire.valid_ranges() if within_ranges else {}
    loads = np.linspace(LEAST_LOAD * domain.nominal_load, domain.most_load, 25)
    cambers = np.linspace(-domain.most_camber, domain.most_camber, 5)
    dfz, camber, side = np.meshgrid(
        np.clip(loads, *known.get("fz", (0, np.inf))) / float(tire.fnomin * tire.lfzo) - 1,
        np.sin(np.clip(cambers, *known.get("gamma", (-1, 1)))),
        [-1, 1],
    )
    lean = tire.lgay * camber
    along = (tire.pex1 + (tire.pex2 + tire.pex3 * dfz) * dfz) * tire.lex
    across = (tire.pey1 + tire.pey2 * dfz) * tire.ley
    trail = tire.qez1 + (tire.qez2 + tire.qez3 * dfz) * dfz
    factors = {
        "Fx": along * (1 - tire.pex4 * side),
        "Fy": across * (1 + tire.pey5 * lean**2 - (tire.pey3 + tire.pey4 * lean) * side),
        "the trail": trail * (1 + (tire.qez4 + tire.qez5 * tire.lgaz * camber) * side),
        "the weight on Fx": (tire.rex1 + tire.rex2 * dfz) * bool(tire.rbx1 * tire.rcx1),
        "the weight on Fy": (tire.rey1 + tire.rey2 * dfz) * bool(tire.rby1 * tire.rcy1),
    }
    return {name: float(each.max()) for name, each in factors.items() if each.max() > 1 + MARGIN}
