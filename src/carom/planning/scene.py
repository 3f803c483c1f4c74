"""A twin as a striker and a body to strike, and shots as states of it."""

from dataclasses import dataclass
from functools import cached_property

import mujoco
import numpy as np

from carom.arrays import Floats, Ints
from carom.errors import InputError, nearest
from carom.twin import Twin, rotations
from carom.twin.driving import driven_dofs
from carom.twin.pairs import Pair, nearest_points, pairs_between
from carom.twin.quantities import is_free

# How far behind the touch the striker starts, in metres.
RUN_UP = 0.005
# A driven striker keeps its speed this long after the touch, and then brakes at this rate.
FOLLOW_THROUGH, BRAKING = 0.005, 5.0
_BEARINGS = np.linspace(-np.pi, np.pi, 181)


def heading(orientation: Floats, given: Floats) -> Floats:
    """The turn about z, from the orientation in the model as given."""
    turn = rotations.multiply(orientation, rotations.inverse(given))
    return np.asarray(2 * np.arctan2(turn[..., 3], turn[..., 0]))


def wrap(angle: Floats) -> Floats:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def _named(model: mujoco.MjModel, twin: str, name: str, allowed: list[int], role: str) -> int:
    names = {model.body(body).name: body for body in allowed}
    if name not in names:
        raise InputError(
            f"{twin}: {name!r} cannot be the {role}. The nearest that can: {nearest(name, names)}."
        )
    return names[name]


def roles(twin: Twin, body: str | None, striker: str | None) -> tuple[int, int]:
    """The struck body and the striker. Of several free bodies, the last is struck by the first that can."""
    model, slide = twin.model, int(mujoco.mjtJoint.mjJNT_SLIDE)
    free = [b for b in range(1, model.nbody) if is_free(model, b)]
    sliding = [b for b in range(1, model.nbody) if (model.jnt_type[model.jnt_bodyid == b] == slide).any()]
    driven = [model.body(name).id for name in twin._source.driven]
    targets = [b for b in free if model.body(b).name not in (striker, "striker")]
    if not targets:
        raise InputError(f"{twin.name}: has no free body to strike. Give the object a <freejoint/>.")
    struck = targets[-1] if body is None else _named(model, twin.name, body, free, "struck body")
    able = [b for b in (*driven, *sliding, *free) if b != struck and pairs_between(model, b, struck)]
    if not able:
        raise InputError(
            f"{twin.name}: has no striker that can touch {model.body(struck).name!r}. "
            "Add the tool as a body on an x and a y slide; for a robot, then pass its model as --arm."
        )
    if striker is None:
        return struck, next((b for b in able if model.body(b).name == "striker"), able[0])
    return struck, _named(model, twin.name, striker, able, "striker")


@dataclass(frozen=True, eq=False)
class Scene:
    """A shot is a row of: the bearing of the touch from the body, the angle to the normal, and the speed."""

    twin: Twin
    body: int
    striker: int
    qpos: Floats

    @cached_property
    def pairs(self) -> list[Pair]:
        return pairs_between(self.twin.model, self.striker, self.body)

    @cached_property
    def is_driven(self) -> bool:
        return self.twin.model.body(self.striker).name in self.twin._source.driven

    @cached_property
    def data(self) -> mujoco.MjData:
        """At the start."""
        data = mujoco.MjData(self.twin.model)
        data.qpos[:] = self.qpos
        mujoco.mj_kinematics(self.twin.model, data)
        mujoco.mj_comPos(self.twin.model, data)
        return data

    @cached_property
    def _slides(self) -> tuple[Ints, Ints, Floats]:
        """The striker's translations: their addresses in qvel and qpos, and how to move it in the world."""
        model, jacobian = self.twin.model, np.zeros((2, 3, self.twin.model.nv))
        mujoco.mj_jacBody(model, self.data, jacobian[0], jacobian[1], self.striker)
        chain = driven_dofs(model, (model.body(self.striker).name,))
        dofs = np.flatnonzero(chain & ~jacobian[1].any(axis=0))
        inverse = np.linalg.pinv(jacobian[0][:, dofs])
        if not np.allclose(jacobian[0][:2, dofs] @ inverse, np.eye(3)[:2], atol=1e-6):
            raise InputError(
                f"{self.twin.name}: the striker {model.body(self.striker).name!r} cannot slide in "
                "x and y. Model the tool as a body on two slides; for a robot, then pass its model as --arm."
            )
        joints = model.dof_jntid[dofs]
        return dofs, model.jnt_qposadr[joints] + dofs - model.jnt_dofadr[joints], inverse

    @cached_property
    def height(self) -> float:
        """Of the striker: its own, unless it can rise and sink and is not level with the body."""
        own, centre = float(self.data.xpos[self.striker, 2]), float(self.data.subtree_com[self.body, 2])
        lifts = np.abs(self._slides[2][:, 2]).max() > 0.1 and not is_free(self.twin.model, self.striker)
        return centre if lifts and not 0.3 * centre < own < 1.7 * centre else own

    def states(self, place: Floats, velocity: Floats) -> tuple[Floats, Floats]:
        """qpos and qvel with the striker at each place and velocity, shape (n, 2), and all else at rest."""
        (dofs, addresses, inverse), count = self._slides, len(place)
        qpos, qvel = np.tile(self.qpos, (count, 1)), np.zeros((count, self.twin.model.nv))
        qpos[:, addresses] += (
            np.c_[place, np.full(count, self.height)] - self.data.xpos[self.striker]
        ) @ inverse.T
        qvel[:, dofs] = velocity @ inverse[:, :2].T
        return qpos, qvel

    @cached_property
    def touches(self) -> Floats:
        """For each bearing: the striker's place as it touches, the normal into the body, and the contact."""
        model, data, rows = self.twin.model, mujoco.MjData(self.twin.model), []
        centre = self.data.subtree_com[self.body, :2]
        geoms = np.unique(self.pairs)
        reach = (model.geom_rbound[geoms] + np.linalg.norm(model.geom_pos[geoms], axis=1)).sum() + 0.01
        ways = np.c_[np.cos(_BEARINGS), np.sin(_BEARINGS)]
        (base, *units), radius = self.states(centre + np.eye(3)[:, 1:], np.zeros((3, 2)))[0], reach
        for way, along in zip(ways, ways @ (units - base), strict=True):
            radius = min(1.1 * radius, reach)
            for _ in range(30):
                gap, pair, points = nearest_points(model, data, base + radius * along, self.pairs)
                points = (
                    points if model.body_weldid[model.geom_bodyid[pair[1]]] == self.body else points[::-1]
                )
                normal = (points[1] - points[0])[:2] / (gap or 1e-12)
                # Stopping just short of the touch keeps the normal defined.
                radius -= (gap - 1e-4) / max(-normal @ way, 0.3)
                if abs(gap - 1e-4) < 1e-5:
                    break
            else:
                raise InputError(
                    f"{self.twin.name}: the striker cannot touch {model.body(self.body).name!r} "
                    "from every side. Place it at the height of that body."
                )
            rows.append(np.r_[centre + radius * way, normal, points[1, :2]])
        return np.array(rows)

    def aim(self, shots: Floats) -> tuple[Floats, Floats]:
        """The striker's place at the touch, and its velocity, each of shape (n, 2)."""
        x, y, nx, ny = (np.interp(wrap(shots[:, 0]), _BEARINGS, column) for column in self.touches.T[:4])
        direction = np.arctan2(ny, nx) + shots[:, 1]
        return np.c_[x, y], shots[:, 2:] * np.c_[np.cos(direction), np.sin(direction)]


def start_of(touch: Floats, velocity: Floats) -> Floats:
    return np.asarray(touch - RUN_UP * velocity / np.linalg.norm(velocity, axis=-1, keepdims=True))


def driven_path(velocity: Floats) -> Floats:
    """Rows of (time, shift from the start, velocity, acceleration) of a driven striker, in the plane."""
    speed = float(np.linalg.norm(velocity))
    steady, stopping = RUN_UP / speed + FOLLOW_THROUGH, speed / BRAKING
    braked = np.r_[0, np.linspace(0, stopping, int(stopping / 0.02) + 2)]
    time = np.r_[0, steady + braked[1:]]
    slowing = -BRAKING * ((time > 0) & (braked < stopping))
    along = np.c_[speed * time - BRAKING * braked**2 / 2, speed - BRAKING * braked, slowing]
    return np.column_stack([time, np.kron(along, velocity / speed)])
