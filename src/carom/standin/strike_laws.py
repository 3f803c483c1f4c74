"""The simulated strike rig's true forces: between striker and block, and between block and table.

They depart from the nominal model in ways that a twin can find (friction, bounce, inertia, centre of mass)
and in ways that one friction coefficient and one impact law for each pair cannot represent: the table's
friction varies with place and with direction, and the loss in an impact varies round the block's outline.
"""

from dataclasses import dataclass

import numpy as np

from carom.arrays import Floats
from carom.standin.strike_blocks import HEIGHT, Block, Vectors, cross, dot

GRAVITY = 9.81

# Two plane waves, in rad/m, make the table's smoother and rougher patches.
_WAVES = (13.0 + 8.0j, -9.0 + 19.0j)
_PHASES = (0.4, 2.6)
_GRAIN_HEADING = 0.6
# Tangential over normal stiffness at a Poisson's ratio of 1/3: Mindlin, J. Appl. Mech. 16, 1949.
_SHEAR_RATIO = 0.8
_SUPPORT_SPACING = 0.012


@dataclass(frozen=True)
class Truth:
    """The simulated rig's true values.

    Attributes:
        centre: The block's centre of mass in its own frame, m.
        inertia_ratio: The block's inertia over that of a uniform one.
        table_friction: The mean coefficient between block and table.
        striker_friction: The coefficient between striker and block.
        stiffness: Of the striker's contact, N/m^1.5.
        loss_time: The mean relaxation time of that contact, s.
        patchiness: The fraction by which each of two waves varies the table's friction with place.
        grain: The fraction by which friction is higher across the table's grain, and lower along it.
        loss_variation: The fraction by which `loss_time` varies round the outline.
    """

    centre: complex = 0.0008 - 0.0005j
    inertia_ratio: float = 1.06
    table_friction: float = 0.29
    striker_friction: float = 0.22
    stiffness: float = 8e6
    loss_time: float = 5.5e-4
    patchiness: float = 0.025
    grain: float = 0.02
    loss_variation: float = 0.06


def impact_force(
    truth: Truth, place: Vectors, depth: Floats, sliding: Vectors, stretch: Floats, step: Floats
) -> tuple[Vectors, Floats]:
    """The striker's force on the block at mid-step, and the tangential stretch after the step, in m.

    `place` is the contact point in the block's frame, and `sliding` is the striker's velocity relative to it.
    In `sliding` and the force, the real axis points into the block.
    """
    depth = np.maximum(depth, 0)
    loss_time = truth.loss_time * (1 + truth.loss_variation * np.sin(2 * np.angle(place) + 0.9))
    secant = truth.stiffness * np.sqrt(depth)
    # Viscoelastic Hertz contact: Kuwabara and Kono, Jpn. J. Appl. Phys. 26, 1987.
    normal = secant * np.maximum(depth + loss_time * sliding.real, 0)
    shear = 1.5 * _SHEAR_RATIO * secant
    limit = truth.striker_friction * normal / (shear + 1e-12)
    creep = step / 2 * sliding.imag
    midway = (stretch + creep).clip(-limit, limit)
    return np.asarray(normal + 1j * shear * midway, complex), midway + creep


@dataclass(frozen=True, eq=False)
class Underside:
    """A grid of equal springs under a block, whose loads therefore vary linearly across it.

    Attributes:
        points: From the centre of mass, in the block's frame, m.
        shares: Of the weight, on each point of a block at rest.
        shifts: The gradient of each share with respect to the centre of pressure, 1/m.
    """

    points: Vectors
    shares: Floats
    shifts: Vectors


def underside_of(block: Block, centre: complex) -> Underside:
    line = _SUPPORT_SPACING * np.arange(-5.5, 6)
    grid = (line[:, None] + 1j * line).ravel()
    points = grid[block.contains(grid)] - centre
    shares, x, y = np.linalg.pinv(np.column_stack([np.ones(len(points)), points.real, points.imag]))
    return Underside(points, shares, x + 1j * y)


def table_drag(
    truth: Truth,
    underside: Underside,
    position: Vectors,
    heading: Vectors,
    velocity: Vectors,
    spin: Floats,
    last_drag: Vectors,
    step: Floats,
) -> tuple[Vectors, Floats]:
    """The table's force on each block and its torque about the centre of mass, both over the block's weight.

    `position` and `velocity` are those of the centre of mass, and `heading` is exp(i yaw). Friction acts
    below the centre of mass, so `last_drag`, the force of the step before, loads the leading side.
    """
    arms = heading[:, None] * underside.points
    slip = velocity[:, None] + 1j * spin[:, None] * arms
    shares = underside.shares + dot(underside.shifts, (-HEIGHT / 2 * last_drag / heading)[:, None])
    places = position[:, None] + arms
    patches = sum(np.sin((places * w.conjugate()).real + p) for w, p in zip(_WAVES, _PHASES, strict=True))
    friction = truth.table_friction * (1 + truth.patchiness * patches)
    # Below the speed that one step takes away, friction is just enough to stop the point, not to reverse it.
    speed = np.maximum(np.abs(slip), friction * GRAVITY * step[:, None] + 1e-12)
    forces = (truth.grain * np.exp(2j * _GRAIN_HEADING) * slip.conj() - slip) * (friction * shares / speed)
    return forces.sum(axis=1), cross(arms, forces).sum(axis=1)
