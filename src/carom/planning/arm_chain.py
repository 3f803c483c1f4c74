"""The joints between the world and an arm's tool, and their kinematics."""

import mujoco
import numpy as np

from carom.arrays import Floats
from carom.errors import InputError, nearest

_UP = np.array([0.0, 0.0, 1.0])


def _joints(model: mujoco.MjModel, body: int) -> list[int]:
    """The hinge and slide joints from the world to a body."""
    if body == 0:
        return []
    own = range(model.body_jntadr[body], model.body_jntadr[body] + model.body_jntnum[body])
    kinds = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)
    return _joints(model, model.body_parentid[body]) + [j for j in own if model.jnt_type[j] in kinds]


def _tool(model: mujoco.MjModel, data: mujoco.MjData, name: str, tool: str | None) -> tuple[int, Floats]:
    """The tool's body, and the view of `data` that holds its position."""
    bodies = {model.body(i).name: (i, data.xpos[i]) for i in range(1, model.nbody)}
    geoms = {model.geom(i).name: (int(b), data.geom_xpos[i]) for i, b in enumerate(model.geom_bodyid)}
    sites = {model.site(i).name: (int(b), data.site_xpos[i]) for i, b in enumerate(model.site_bodyid)}
    if tool is None:
        last = max(range(model.nbody), key=lambda body: (len(_joints(model, body)), body))
        return sites.get("tool", (last, data.xpos[last]))
    named = bodies | geoms | sites
    named.pop("", None)
    if tool not in named:
        raise InputError(
            f"{name}: no site, geom or body is called {tool!r}. "
            f"Name one of them as the tool; the nearest are {nearest(tool, named)}."
        )
    return named[tool]


class Chain:
    """Configurations `q` have one entry for each of `joints`. All other joints stay as the model starts."""

    def __init__(self, model: mujoco.MjModel, name: str, tool: str | None) -> None:
        self._model, self._data = model, mujoco.MjData(model)
        if model.nkey:
            mujoco.mj_resetDataKeyframe(model, self._data, 0)
        self._body, self._tool = _tool(model, self._data, name, tool)
        ids = _joints(model, self._body)
        if not ids:
            raise InputError(
                f"{name}: no hinge or slide joint moves the tool. "
                "Give the model of an arm, and name a site, geom or body at its end as the tool."
            )
        self.joints = tuple(model.joint(j).name or f"joint{j}" for j in ids)
        self._addresses, self._dofs = model.jnt_qposadr[ids], model.jnt_dofadr[ids]
        self._qpos, self._rows = self._data.qpos, np.zeros((6, model.nv))
        limited = model.jnt_limited[ids].astype(bool)
        self.lower: Floats = np.where(limited, model.jnt_range[ids, 0], -np.inf)
        self.upper: Floats = np.where(limited, model.jnt_range[ids, 1], np.inf)
        # A URDF has no keyframe, and its zero may lie outside a joint's range.
        self.home: Floats = np.clip(self._qpos[self._addresses], self.lower, self.upper)
        self.position(self.home)
        self._rotation = self._data.xmat[self._body].reshape(3, 3)
        self._upright = self._rotation.T @ _UP

    def position(self, q: Floats) -> Floats:
        """The tool's centre in the world frame."""
        self._qpos[self._addresses] = q
        mujoco.mj_kinematics(self._model, self._data)
        return self._tool.copy()

    def linearise(self, q: Floats) -> tuple[Floats, Floats]:
        """The tool's centre, and its Jacobian of shape (3, joints)."""
        position = self.position(q)
        mujoco.mj_comPos(self._model, self._data)
        mujoco.mj_jac(self._model, self._data, self._rows[:3], self._rows[3:], position, self._body)
        return position, self._rows[:3].take(self._dofs, axis=1)

    def tilt(self, q: Floats) -> tuple[Floats, Floats]:
        """How far the direction in the tool that was up at home is from up, and the Jacobian of that."""
        self.linearise(q)
        x, y, z = up = self._rotation @ self._upright
        return up - _UP, np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]]) @ self._rows[3:, self._dofs]

    def project(self, q: Floats, point: Floats, weights: Floats) -> Floats | None:
        """A configuration close to `q` with the tool at `point`. Joints of large weight move the most."""
        for _ in range(12):
            position, jacobian = self.linearise(q)
            miss = point - position
            if miss @ miss < 1e-18:
                return q if np.all((self.lower <= q) & (q <= self.upper)) else None
            weighted = jacobian * weights**2
            q = q + np.linalg.solve(weighted @ jacobian.T + 1e-10 * np.eye(3), miss) @ weighted
        return None

    def reach(self, q: Floats, point: Floats) -> Floats | None:
        """Starting from `q`, put the tool at `point`, as near to its tilt at home as the joints allow."""
        # The margin leaves room to move through the configuration.
        margin = np.minimum(0.1, 0.05 * (self.upper - self.lower))
        lower, upper, free = self.lower + margin, self.upper - margin, np.ones(len(q))
        for step in range(40):
            position, jacobian = self.linearise(q)
            lean, turn = self.tilt(q)
            # Tilt first counts enough to choose the posture, and then yields to position.
            lever = 0.2 if step < 12 else 0.02
            miss, rows = np.hstack([point - position, -lever * lean]), np.vstack([jacobian, lever * turn])
            downhill = miss @ rows
            free = 1.0 - (((q <= lower) & (downhill < 0)) | ((q >= upper) & (downhill > 0)))
            rows *= free
            # Damping by the squared miss: Sugihara (2011), IEEE Transactions on Robotics 27(5).
            damping = (1e-5 + 0.5 * miss @ miss) * np.eye(len(q))
            change = np.linalg.solve(rows.T @ rows + damping, miss @ rows)
            q = np.clip(q + change, lower, upper)
            if np.abs(change).max() < 1e-4:
                break
        return self.project(q, point, free)
