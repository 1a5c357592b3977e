import numpy as np
import pytest
from matplotlib.figure import Figure

import jaxveh as jv
from jaxveh.tires.light import SimpleMagicFormula
from jaxveh.tires.plotting import plot_tires


def test_the_three_classic_figures_have_the_published_peaks():
    unshifted = jv.Pacejka89(**dict.fromkeys(["b9", "b10", "a8", "a9", "a10", "c12", "c13"], 0.0))
    figure = plot_tires(unshifted, panels=["fx", "fy", "mz"], signs="raw")
    peaks = [(5.16, 9966), (8.82, 7099), (-2.29, 114.1)]
    for panel, (slip, peak) in zip(figure.axes, peaks, strict=True):
        x, y = panel.lines[-1].get_data()
        assert (len(panel.lines), x[0], x[-1]) == pytest.approx((4, -20, 20))
        assert x[y.argmax()] == pytest.approx(slip, abs=0.06)
        assert y.max() == pytest.approx(peak, rel=5e-4)


def test_the_envelope_of_an_isotropic_tire_is_its_friction_circle():
    axes = Figure().subplots()
    tires = {"dry": SimpleMagicFormula(), "wet": SimpleMagicFormula(d=0.6)}
    assert plot_tires(tires, [2e3], panels=["envelope"], axes=axes) is axes.figure
    for line, radius in zip(axes.lines, (2000, 1200), strict=True):
        np.testing.assert_allclose(np.hypot(*line.get_data()), radius, rtol=2e-3)
        assert np.ptp(line.get_xydata(), axis=0) == pytest.approx(2 * radius, rel=2e-3)
    assert [text.get_text() for text in axes.get_legend().texts] == ["2,000 N", "dry", "wet"]


class _Inflated(jv.AbstractTire):
    def __call__(self, contact):
        return jv.TireForces(fx=contact.kappa, fy=-contact.pressure * contact.alpha)


def test_several_pressures_are_overlaid():
    tire, pressures = _Inflated(), [180e3, 260e3]
    (axes,) = plot_tires(tire, [4e3], panels=["fy"], pressure=pressures).axes
    for line, pressure in zip(axes.lines, pressures, strict=True):
        np.testing.assert_allclose(line.get_ydata(), -pressure * np.radians(line.get_xdata()))


@pytest.mark.parametrize(("tires", "message"), [([], "1 to 6 tires"), ("tire.tir", "not a tire")])
def test_refusals(tires, message):
    with pytest.raises(jv.InputError, match=message):
        plot_tires(tires)


def test_combined_slip_panels_vary_one_thing_and_every_envelope_has_fx_upward():
    tire, angles, ratios = jv.presets.touring(), np.array([0.02, 0.1]), np.array([-0.05, 0.2, 0.3])
    figure = jv.plot_combined_slip(tire, "3 kN", alpha=angles, kappa=ratios)
    for panel, output in zip(figure.axes, ("fx", "fy", None, "fy", "mz", None), strict=True):
        by_angle = panel.get_legend().get_title().get_text() == "slip angle"
        assert len(panel.get_legend().texts) == len(panel.lines) == (2 if by_angle else 3)
        for line, held in zip(panel.lines, angles if by_angle else ratios, strict=True):
            x, y = line.get_data()
            if output:
                kappa, alpha = (x / 100, held) if by_angle else (held, np.radians(x))
                forces = tire(jv.Contact(fz=3e3, kappa=kappa, alpha=alpha))
                np.testing.assert_allclose(y, getattr(forces, output), atol=1e-6)
    fx, fy, envelope = (panel.lines[1] for panel in figure.axes[:3])
    drawn = envelope.get_xydata()[: len(fx.get_ydata())].T
    np.testing.assert_array_equal(drawn, [fy.get_ydata(), fx.get_ydata()])
    envelopes = [*figure.axes[2::3], *plot_tires(tire, panels="envelope").axes]
    assert {(each.get_xlabel(), each.get_ylabel()) for each in envelopes} == {("Fy [N]", "Fx [N]")}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"load": [2e3, 4e3]}, "one load"), ({"kappa": 5}, "percentage"), ({"alpha": 4}, "in rad")],
)
def test_combined_slip_refusals(options, message):
    with pytest.raises(jv.InputError, match=message):
        jv.plot_combined_slip(jv.LinearTire(), **options)
