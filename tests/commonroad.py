"""Vehicle 2 of `commonroad-vehicle-models`: its multi-body model, and the equivalent full car."""

from scipy.integrate import solve_ivp
from vehiclemodels.init_mb import init_mb
from vehiclemodels.parameters_vehicle2 import parameters_vehicle2
from vehiclemodels.vehicle_dynamics_mb import vehicle_dynamics_mb

import jaxveh as jv
from jaxveh.tires.light import SimpleMagicFormula
from jaxveh.vehicles.full_car import FullCar

# Offsets, and camber terms that have the wrong sign and jump at zero.
QUIRKS = ("p_hy1", "p_hy3", "p_vy1", "p_vy3", "p_dy3", "r_vy1", "r_vy3", "p_hx1", "p_vx1")
SETTLING = 3.0  # s. Its initial state is not in equilibrium.


def vehicle_2():
    """Its parameters, without the tire's quirks."""
    p = parameters_vehicle2()
    for name in QUIRKS:
        setattr(p.tire, name, 0.0)
    return p


def multi_body(p, t, speed, steer_rate=lambda t: 0.0, acceleration=lambda t: 0.0):
    """Its outputs at the times `t`, in ISO signs, after settling in straight running."""

    def rate(time, state):
        inputs = [steer_rate(time), acceleration(time)] if time > 0 else [0.0, 0.0]
        return vehicle_dynamics_mb(list(state), inputs, p)

    start = init_mb([0, 0, 0, speed, 0, 0, 0], p)
    options = {"method": "LSODA", "rtol": 1e-7, "atol": 1e-9, "max_step": 0.01}
    x = solve_ivp(rate, (-SETTLING, t[-1]), start, t_eval=t, **options).y
    return {"steer": x[2], "vx": x[3], "yaw_rate": x[5], "roll": -x[6], "pitch": -x[8]}


def equivalent_full_car(p):
    """The full car with these parameters. Nothing in it is tuned."""
    # The whole car's center: its own is the body's, and `I_z` is the whole car's.
    ahead = (p.m_uf * p.a - p.m_ur * p.b) / p.m
    height = (p.m_s * p.h_s + (p.m_uf + p.m_ur) * p.R_w) / p.m
    spread = p.m_uf * (p.a**2 + p.T_f**2 / 4) + p.m_ur * (p.b**2 + p.T_r**2 / 4) - p.m * ahead**2
    tire = SimpleMagicFormula(
        b=-p.tire.p_ky1 / (p.tire.p_cy1 * p.tire.p_dy1),
        c=p.tire.p_cy1,
        d=p.tire.p_dy1,
        e=p.tire.p_ey1,
        relaxation_y=0.01,  # It has none, so ours is the least that the wheel allows.
    )
    values = {
        "mass": p.m,
        "height": height,
        "roll_inertia": p.I_Phi_s,
        "pitch_inertia": p.I_y_s,
        "yaw_inertia": p.I_z - spread,
        "aerodynamics.frontal_area": 0.0,
        "steering.ackermann": 0.0,
        "driveline.front_share": p.T_se,
        "brakes.front_share": p.T_sb,
        "*.tire": tire,
        "*.tire_rate": p.K_zt,
        "*.tire_damping": 0.0,
        "*.bump_stop": None,
        "*.wheel.radius": p.R_w,
        "*.wheel.inertia": p.I_y_w,
        "*.wheel.rolling_resistance": None,
    }
    # Its axles are beams, whose own overturning moment goes straight to the tires. Our wheels lean
    # with the body, so the roll centers rise by as much as takes that moment off the springs.
    on_front, on_rear = p.m_s * p.b / (p.a + p.b), p.m_s * p.a / (p.a + p.b)
    roll_centers = (
        (on_front * p.h_raf + p.m_uf * p.R_w) / (on_front + p.m_uf),
        (on_rear * p.h_rar + p.m_ur * p.R_w) / (on_rear + p.m_ur),
    )
    axles = {
        "distance": (p.a - ahead, p.b + ahead),
        "track": (p.T_f, p.T_r),
        "unsprung_mass": (p.m_uf / 2, p.m_ur / 2),
        "spring.rate": (p.K_sf, p.K_sr),
        "damper.rate": (p.K_sdf, p.K_sdr),
        "anti_roll_bar.rate": (-p.K_tsf, -p.K_tsr),
        "roll_center_height": roll_centers,
    }
    for name, (front, rear) in axles.items():
        values |= {f"front.{name}": front, f"rear.{name}": rear}
    return jv.replace(FullCar(), values)
