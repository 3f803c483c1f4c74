"""What carries the simulated striker: damped slides, or a robot under impedance control."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from carom.arrays import Floats
from carom.standin.strike_blocks import STRIKER_MASS, Vectors

CONTROL_RATE = 960
"""Hz."""
SLIDE_DAMPING = 39.0
"""The slides' true damping, N s/m."""
TOOL_MASS = 2.5
"""The true effective mass of the robot's tool, kg."""
# With these, in rad/s and as a fraction of critical, a recoil has all but gone in 50 ms.
_TOOL_FREQUENCY = 90.0
_TOOL_DAMPING_RATIO = 0.8


@dataclass(frozen=True, eq=False)
class Drive:
    """A mass that a spring and a damper pull along a reference, with its acceleration fed forward.

    Attributes:
        mass: kg.
        stiffness: N/m.
        damping: N s/m.
        reference: Position, velocity and acceleration (cycles, 3) at the start of each control cycle, in the
            table's frame. The first is where the striker starts; the last is at rest, and is held.
        velocity: The striker's at the start, m/s.
    """

    mass: float
    stiffness: float
    damping: float
    reference: Vectors
    velocity: complex


def slides(position: complex, velocity: complex) -> Drive:
    """The striker, let go on its slides."""
    return Drive(STRIKER_MASS, 0.0, SLIDE_DAMPING, np.array([[position, 0, 0]], complex), velocity)


def tool(time: Floats, positions: Vectors, velocities: Vectors) -> Drive:
    """The robot's tool, sent along a cubic through waypoints at rising times (n ≥ 2,), then held at the last.

    A velocity that is NaN is taken from the neighbouring positions.
    """
    velocities = np.where(np.isnan(velocities), np.gradient(positions, time), velocities)
    path = CubicHermiteSpline(time - time[0], positions, velocities)
    cycles = np.arange(int((time[-1] - time[0]) * CONTROL_RATE) + 1) / CONTROL_RATE
    speeds = path(cycles, 1)
    moving = np.column_stack([path(cycles), speeds, np.diff(speeds, append=speeds[-1]) * CONTROL_RATE])
    return Drive(
        TOOL_MASS,
        TOOL_MASS * _TOOL_FREQUENCY**2,
        2 * TOOL_MASS * _TOOL_FREQUENCY * _TOOL_DAMPING_RATIO,
        np.vstack([moving, [positions[-1], 0, 0]]),
        velocities[0],
    )
