"""The simulated rig's true physics: a rigid block whose corners press into a compliant table.

It departs from the nominal model in ways that a twin can find (friction, bounce, inertia, centre of mass) and
in ways that no twin can represent: the table is wavy, its friction varies from place to place, the corners
differ in hardness and loss, and impacts take time.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from carom.arrays import Floats
from carom.standin.model import HALF_SIZE, MASS
from carom.standin.rotations import cross, matrix, turn

GRAVITY = 9.81
# An impact lasts about 2 ms, so it takes some thirty steps.
MAX_STEP = 6e-5

CENTRE = np.array([0.002, -0.0012, 0.0008])
"""The centre of mass in the block's frame, m."""
_SQUARES = np.square(HALF_SIZE)
INERTIA = MASS / 3 * (_SQUARES.sum() - _SQUARES) * [1.12, 1.06, 1.09]
"""Principal moments about the centre of mass, kg m²."""
_CORNERS = np.array(list(product((-1, 1), repeat=3))) * HALF_SIZE - CENTRE

# Normal force = stiffness × depth^1.5 × (1 + loss × depth rate): Hunt and Crossley, J. Appl. Mech. 42, 1975.
_STIFFNESS = 4e6 * np.array([1.0, 0.8, 1.2, 0.9, 1.15, 1.0, 0.85, 1.1])
_LOSS = 1.25 * np.array([1.0, 1.06, 0.95, 1.03, 0.96, 0.98, 1.05, 0.97])

FRICTION = 0.3
_FRICTION_VARIATION = 0.05
# A corner drags a spring that slips once it is stretched this far, so a block at rest does not creep.
_STRETCH = 3e-5
_STRETCH_DAMPING_TIME = 3e-4

# Plane waves in rad/m along x and y: two shape the table, and the third its friction.
_WAVES = np.array([[21.0, 9.0], [-12.0, 27.0], [11.0, -14.0]])
_PHASES = np.array([0.7, 2.1, 1.0])
_WAVE_HEIGHTS = np.array([1.2e-4, 0.7e-4, 0.0])
_WAVE_SLOPES = np.column_stack([_WAVE_HEIGHTS[:, None] * _WAVES, np.zeros(3)])
_UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True, eq=False)
class State:
    """Simulated blocks, on the leading axes. All vectors are in the world frame.

    Attributes:
        position: Of the centre of mass, m.
        quaternion: Body to world, w first.
        velocity: Of the centre of mass, m/s.
        spin: Angular velocity, rad/s.
    """

    position: Floats
    quaternion: Floats
    velocity: Floats
    spin: Floats


def simulate(start: State, frames: int, rate: float) -> State:
    """The states (blocks, frames, ...) at `rate` Hz from `start` (blocks, ...), which is the first frame."""
    substeps = int(np.ceil(1 / (rate * MAX_STEP)))
    step = 1 / (rate * substeps)
    position, quaternion, velocity, spin = start.position, start.quaternion, start.velocity, start.spin
    rotation = matrix(quaternion)
    momentum = _apply(rotation, INERTIA, spin)
    stretch = np.zeros((len(position), len(_CORNERS), 3))
    force, torque = np.zeros_like(position) - MASS * GRAVITY * _UP, np.zeros_like(position)
    states = [(position, quaternion, velocity, spin)]
    for _ in range(frames - 1):
        # Velocity Verlet, which is exact for the centre of mass in flight.
        for _ in range(substeps):
            velocity = velocity + step / (2 * MASS) * force
            momentum = momentum + step / 2 * torque
            spin = _apply(rotation, 1 / INERTIA, momentum)
            position = position + step * velocity
            quaternion = turn(quaternion, step * spin)
            rotation = matrix(quaternion)
            force, torque, stretch = _loads(position, rotation, velocity, spin, stretch, step)
            velocity = velocity + step / (2 * MASS) * force
            momentum = momentum + step / 2 * torque
        states.append((position, quaternion, velocity, _apply(rotation, 1 / INERTIA, momentum)))
    return State(*(np.stack(series, axis=1) for series in zip(*states, strict=True)))


def _apply(rotation: Floats, diagonal: Floats, vector: Floats) -> Floats:
    """A tensor that is diagonal in the body's frame, times a world vector."""
    in_body = vector[:, None] @ rotation
    return ((in_body * diagonal) @ rotation.mT)[:, 0]


def _dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.vecdot(a, b))


def _loads(
    position: Floats, rotation: Floats, velocity: Floats, spin: Floats, stretch: Floats, step: float
) -> tuple[Floats, Floats, Floats]:
    """Each block's total force and torque, and its corners' new stretch (blocks, 8, 3)."""
    arms = _CORNERS @ rotation.mT
    corners = position[:, None] + arms
    corner_velocity = velocity[:, None] + cross(spin[:, None], arms)

    phases = corners[..., :2] @ _WAVES.T + _PHASES
    sines = np.sin(phases)
    depth = np.maximum(sines @ _WAVE_HEIGHTS - corners[..., 2], 0)
    # Slopes stay under 0.005, so this is a unit vector to one part in 80,000.
    normal = _UP - np.cos(phases) @ _WAVE_SLOPES
    approach = -_dot(corner_velocity, normal)
    pressure = _STIFFNESS * depth * np.sqrt(depth) * np.maximum(1 + _LOSS * approach, 0)

    slip = corner_velocity + approach[..., None] * normal
    stretch = _clip(stretch + step * slip) * (depth > 0)[..., None]
    drag = _clip(stretch + _STRETCH_DAMPING_TIME * slip) / _STRETCH
    friction = FRICTION * (1 + _FRICTION_VARIATION * sines[..., 2:])

    forces = pressure[..., None] * (normal - friction * drag)
    return forces.sum(axis=1) - MASS * GRAVITY * _UP, cross(arms, forces).sum(axis=1), stretch


def _clip(stretch: Floats) -> Floats:
    length = np.sqrt(_dot(stretch, stretch))
    return stretch * (_STRETCH / np.maximum(length, _STRETCH))[..., None]
