"""Position servos for a URDF, which describes no actuators."""

from collections.abc import Collection

import mujoco
import numpy as np

from carom.arrays import Floats

_BANDWIDTH = 30.0  # rad/s
_HINGE_SAG = 0.02  # rad under the largest load that gravity can put on the joint
_SLIDE_SAG = 0.002  # m
_PHASE_PER_STEP = 0.25  # rad; stiffness is integrated explicitly
_POSES = 16


def add_servos(spec: mujoco.MjSpec, notes: list[str], driven: Collection[str]) -> tuple[str, ...]:
    """Give each hinge and slide joint not in `driven` a critically damped servo, and return their names."""
    model = spec.compile()
    step = model.opt.timestep
    locked, loose, load = _inertias_and_loads(model)
    servos, steadied = [], []
    for joint in spec.joints:
        hinge = joint.type == mujoco.mjtJoint.mjJNT_HINGE
        if joint.name in driven or not (hinge or joint.type == mujoco.mjtJoint.mjJNT_SLIDE):
            continue
        index = model.joint(joint.name).id
        dof = model.jnt_dofadr[index]
        inertia = locked[dof]
        kp = max(inertia * _BANDWIDTH**2, load[index] / (_HINGE_SAG if hinge else _SLIDE_SAG))
        kp = _rounded(min(kp, inertia * (_PHASE_PER_STEP / step) ** 2))
        kv = _rounded(2 * np.sqrt(kp * inertia))
        servo = spec.add_actuator(name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=kp, kv=kv)
        servos.append(joint.name)
        if model.jnt_actfrclimited[index]:
            # The limit belongs to the servo, so that there is one to fit and not two.
            servo.forcerange = model.jnt_actfrcrange[index]
            joint.actfrcrange, joint.actfrclimited = [0, 0], mujoco.mjtLimited.mjLIMITED_AUTO
            # A saturated servo's damping is integrated explicitly, and chatters once kv·step nears twice
            # the inertia that the joint meets.
            if kv * step > loose[dof]:
                joint.armature += _rounded(kv * step)
                steadied.append(joint.name)
    if servos:
        notes.append(f"Added position servos with guessed gains to {', '.join(servos)}.")
    if steadied:
        notes.append(f"Added a little armature to {', '.join(steadied)}, to stay stable at the effort limit.")
    return tuple(servos)


def _inertias_and_loads(model: mujoco.MjModel) -> tuple[Floats, Floats, Floats]:
    """Over a spread of poses: each dof's mean inertia with the other joints locked, its least inertia
    with them loose, and the largest load that gravity could put on each joint."""
    data = mujoco.MjData(model)
    scalar = np.flatnonzero(model.jnt_type >= int(mujoco.mjtJoint.mjJNT_SLIDE))
    hinge = model.jnt_type == int(mujoco.mjtJoint.mjJNT_HINGE)
    ranges = np.where(model.jnt_limited[:, None], model.jnt_range, np.outer(hinge, [-np.pi, np.pi]))
    low, high = ranges[scalar].T
    locked, loose, load = np.zeros(model.nv), np.full(model.nv, np.inf), np.zeros(model.njnt)
    identity, inverse, column = np.eye(model.nv), np.empty((model.nv, model.nv)), np.empty(model.nv)
    for pose in range(_POSES if len(scalar) else 0):
        if pose:
            # Multiples of irrational numbers spread evenly, and need no seed.
            data.qpos[model.jnt_qposadr[scalar]] = low + (high - low) * (pose * np.sqrt(scalar + 1.618) % 1)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_makeM(model, data)
        mujoco.mj_factorM(model, data)
        mujoco.mj_solveM(model, data, inverse, identity)
        for dof in range(model.nv):
            mujoco.mj_mulM(model, data, column, identity[dof])
            locked[dof] += column[dof] / _POSES
        loose = np.minimum(loose, 1 / inverse.diagonal())
        lever = np.linalg.norm(
            np.cross(data.subtree_com[model.jnt_bodyid] - data.xanchor, data.xaxis), axis=1
        )
        weight = model.body_subtreemass[model.jnt_bodyid] * np.linalg.norm(model.opt.gravity)
        load = np.maximum(load, weight * np.where(hinge, lever, 1.0))
    return locked, loose, load


def _rounded(value: float) -> float:
    """Three digits: a guess should not look measured."""
    return float(f"{value:.3g}")
