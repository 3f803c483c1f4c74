"""States of a model around a touch, as the rows that CLASH's network learns from."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from carom.arrays import Floats
from carom.nets.clash import Strikes
from carom.replay.columns import body_radius
from carom.twin.pairs import Pair, nearest_points

CLEARANCE = 2e-4


@dataclass(frozen=True, eq=False)
class Touch:
    """Where the struck body meets the other, in the world frame.

    Attributes:
        relative: Maps qvel to the body's velocity at the contact, less the other's; shape (3, nv).
        own: Maps qvel to the velocity of the body's centre of mass, and its spin; shape (6, nv).
    """

    qpos: Floats
    normal: Floats
    arm: Floats
    other_arm: Floats
    orientation: Floats
    relative: Floats
    own: Floats


def touch_at(
    model: mujoco.MjModel, data: mujoco.MjData, qpos: Floats, pairs: Sequence[Pair], body: int
) -> Touch:
    """The touch at `qpos`, after the body is moved along the normal until it is just clear."""
    qpos, address = qpos.copy(), model.jnt_qposadr[model.body_jntadr[body]]
    for _ in range(2):
        distance, pair, points = nearest_points(model, data, qpos, pairs)
        sides = model.body_weldid[model.geom_bodyid[list(pair)]]
        if sides[0] == body:
            sides, points = sides[::-1], points[::-1]
        normal = (points[1] - points[0]) / distance if abs(distance) > 1e-9 else data.xipos[body] - points[0]
        normal = normal / np.linalg.norm(normal)
        qpos[address : address + 3] += (CLEARANCE - distance) * normal
    mujoco.mj_comPos(model, data)
    point, centre, jacobians = points[1], data.subtree_com[body], np.zeros((4, 3, model.nv))
    mujoco.mj_jac(model, data, jacobians[0], None, point, sides[0])
    mujoco.mj_jac(model, data, jacobians[1], None, point, body)
    mujoco.mj_jac(model, data, jacobians[2], jacobians[3], centre, body)
    other_arm = (point - data.xipos[sides[0]]) * bool(model.body_dofnum[sides[0]])
    orientation, own = data.xmat[body].reshape(3, 3).copy(), jacobians[2:].reshape(6, -1)
    return Touch(qpos, normal, point - centre, other_arm, orientation, jacobians[1] - jacobians[0], own)


def tabulate(
    model: mujoco.MjModel, body: int, touches: Sequence[Touch], before: Floats, after: Floats
) -> Strikes:
    """`before` and `after` are qvel, one row for each touch."""
    normal, arm, other_arm, orientation, relative, own = (
        np.array([getattr(touch, name) for touch in touches])
        for name in ("normal", "arm", "other_arm", "orientation", "relative", "own")
    )
    velocity, twist, change = (
        np.einsum("nij,nj->ni", matrix, qvel)
        for matrix, qvel in ((relative, before), (own, before), (own, after - before))
    )
    change[:, 3:] *= body_radius(model, body)
    return Strikes(normal, velocity, arm, other_arm, twist[:, 3:], orientation, change)
