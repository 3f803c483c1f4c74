"""Surroundings for a model that describes only a robot or an object."""

from collections.abc import Collection
from pathlib import Path

import mujoco
import numpy as np

from carom.arrays import Bools, Floats
from carom.errors import InputError
from carom.files import PathLike
from carom.twin.bundle import Bundle
from carom.twin.compiler import INERTIA_SETTINGS
from carom.twin.document import read_tree
from carom.twin.naming import name_elements

_BUILT_IN = {
    "floor": '<geom name="floor" type="plane" size="0 0 0.05" rgba="0.8 0.8 0.8 1"/>',
    "table": '<geom name="table" type="box" size="1.5 1.5 0.05" pos="0 0 -0.05" rgba="0.76 0.64 0.48 1"/>'
    '<geom name="floor" type="plane" size="0 0 0.05" pos="0 0 -0.75" rgba="0.8 0.8 0.8 1"/>',
}
_NAMED_KINDS = (
    *("bodies", "geoms", "joints", "sites", "cameras", "lights", "frames", "actuators", "sensors", "tendons"),
    *("equalities", "pairs", "excludes", "meshes", "hfields", "skins", "textures", "materials", "flexes"),
    *("keys", "numerics", "texts", "tuples"),
)
_TOUCH = 1e-9  # m; shallower contact is rounding
_MAX_LIFT = 100.0  # m


def add_scene(spec: mujoco.MjSpec, scene: PathLike, bundle: Bundle, freed: Collection[str] = ()) -> None:
    """Merge "floor", "table" or an MJCF file into `spec`, and stand the model on it.

    The free bodies in `freed` have no height of their own, so they are lowered as well as raised.
    """
    before = spec.compile()
    if isinstance(scene, str) and scene in _BUILT_IN:
        if _has_ground(before):
            bundle.notes.append(f"Added no {scene}: the model already has a plane at z = 0.")
            return
        addition = _built_in(scene, spec, before)
    else:
        addition = _from_file(Path(scene), bundle)
    _check_names(spec, addition, scene)
    # The model is named first, so that a scene changes its names only by taking one.
    name_elements(spec, reserved=addition)
    own = {geom.name for geom in spec.geoms}
    # Attaching keeps each side's defaults to itself.
    spec.attach(addition, prefix="", frame=spec.worldbody.add_frame())
    name_elements(spec)
    model = spec.compile()
    ours = np.array([model.geom(index).name in own for index in range(model.ngeom)], dtype=bool)
    surface = ~ours & (model.body_weldid[model.geom_bodyid] == 0)
    for tree in np.unique(model.body_rootid[model.geom_bodyid[ours]]):
        geoms = ours & (model.body_rootid[model.geom_bodyid] == tree)
        body = model.body(tree)
        if body.jntnum[0] and model.jnt_type[body.jntadr[0]] == mujoco.mjtJoint.mjJNT_FREE:
            if lift := _resting_lift(model, tree, geoms, surface, lower=body.name in freed):
                _raise(spec.body(body.name), lift)
                bundle.notes.append(f"Moved {body.name!r} by {lift:+.4g} m in z, to rest on the scene.")
        else:
            _spare_base(spec, model, geoms, surface, bundle.notes)


def _has_ground(model: mujoco.MjModel) -> bool:
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    level = np.isclose(data.geom_xmat[:, 8], 1) & np.isclose(data.geom_xpos[:, 2], 0)
    return bool((solid & level & (model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE))).any())


def _built_in(scene: str, spec: mujoco.MjSpec, model: mujoco.MjModel) -> mujoco.MjSpec:
    addition = mujoco.MjSpec.from_string(f"<mujoco><worldbody>{_BUILT_IN[scene]}</worldbody></mujoco>")
    for setting in INERTIA_SETTINGS:
        setattr(addition.compiler, setting, getattr(spec.compiler, setting))
    # Whatever collision bits the model uses, nothing solid may fall through.
    bits = int(np.bitwise_or.reduce(model.geom_contype | model.geom_conaffinity, initial=1))
    for geom in addition.geoms:
        geom.contype = geom.conaffinity = bits
    return addition


def _from_file(path: Path, bundle: Bundle) -> mujoco.MjSpec:
    try:
        root = read_tree(path)
    except InputError as error:
        raise InputError(f"{error} A scene is 'floor', 'table' or an MJCF file.") from error
    if root.tag != "mujoco":
        raise InputError(f"{path}: is not MJCF. A scene is 'floor', 'table' or an MJCF file.")
    with bundle.blaming(path):
        bundle.flatten(root, path)
        # Both files may well have a class "visual", and nothing outside a file refers to its classes.
        for element in root.iter():
            for attribute in ("class", "childclass"):
                if element.get(attribute, "main") not in ("", "main"):
                    element.set(attribute, f"scene/{element.get(attribute)}")
        if root.find("option") is not None:
            root[:] = [section for section in root if section.tag != "option"]
            bundle.notes.append(f"Ignored the <option> of {path.name}: the model's own applies.")
        addition = bundle.spec(root)
        addition.compile()
    return addition


def _check_names(spec: mujoco.MjSpec, addition: mujoco.MjSpec, scene: PathLike) -> None:
    clashes = []
    for kind in _NAMED_KINDS:
        ours, theirs = ({element.name for element in getattr(each, kind)} for each in (spec, addition))
        if shared := sorted(ours & theirs - {"", "world" if kind == "bodies" else ""}):
            clashes.append(f"{kind} {', '.join(map(repr, shared))}")
    if clashes:
        raise InputError(
            f"{scene}: this scene uses names that the model uses too: {'; '.join(clashes)}. "
            "Rename them in one of the two, or leave the scene out."
        )


def _sunk(model: mujoco.MjModel, data: mujoco.MjData, geoms: Bools, surface: Bools) -> set[tuple[int, int]]:
    """The pairs (body of `geoms`, body of `surface`) that penetrate at `data.qpos`."""
    mujoco.mj_fwdPosition(model, data)
    return {
        (model.geom_bodyid[one], model.geom_bodyid[other])
        for contact in data.contact
        for one, other in (contact.geom, contact.geom[::-1])
        if contact.dist < -_TOUCH and min(one, other) >= 0 and geoms[one] and surface[other]
    }


def _resting_lift(model: mujoco.MjModel, body: int, geoms: Bools, surface: Bools, *, lower: bool) -> float:
    """The rise in metres that brings a free body out of the surface and leaves it touching."""
    data = mujoco.MjData(model)
    height = model.jnt_qposadr[model.body_jntadr[body]] + 2

    def sunk(lift: float) -> bool:
        data.qpos[height] = model.qpos0[height] + lift
        return bool(_sunk(model, data, geoms, surface))

    low = 0.0
    if not sunk(low):
        solid = geoms & ((model.geom_contype | model.geom_conaffinity) != 0)
        if not (lower and solid.any()):
            return 0.0
        low = -float(data.geom_xpos[solid, 2].min())
        if not sunk(low):
            return 0.0
    stride = 1e-3
    while sunk(low + stride):
        low, stride = low + stride, stride * 1.5
        if low > _MAX_LIFT:
            return 0.0
    high = low + stride
    while high - low > _TOUCH:
        middle = (low + high) / 2
        low, high = (middle, high) if sunk(middle) else (low, middle)
    return round(high, 7)


def _raise(body: mujoco.MjsBody, lift: float) -> None:
    """Move a child of the world up, through whatever frames it is written in."""
    frames, frame = [], body.frame
    while frame is not None:
        frames.append(frame)
        frame = frame.frame
    shift: Floats = np.array([0.0, 0.0, lift])
    for frame in reversed(frames):
        quat, rotation = np.array(frame.quat), np.empty(9)
        if frame.alt.type != mujoco.mjtOrientation.mjORIENTATION_QUAT:
            settings = frame.compiler
            quat = np.array(mujoco.MjSpec.resolve_orientation(settings.degree, settings.eulerseq, frame.alt))
        mujoco.mju_quat2Mat(rotation, quat / np.linalg.norm(quat))
        shift = shift @ rotation.reshape(3, 3) / frame.scale
    body.pos = body.pos + shift


def _spare_base(
    spec: mujoco.MjSpec, model: mujoco.MjModel, geoms: Bools, surface: Bools, notes: list[str]
) -> None:
    """Keep a fixed robot's first moving links, which cannot leave the surface, from colliding with it."""
    weld = model.body_weldid
    for link, support in sorted(_sunk(model, mujoco.MjData(model), geoms, surface)):
        name = model.body(link).name
        if weld[model.body_parentid[weld[link]]] == 0:
            spec.add_exclude(bodyname1=model.body(support).name, bodyname2=name)
            notes.append(f"{name!r} is mounted partly inside the scene, so it does not collide with it.")
        else:
            notes.append(f"{name!r} is partly inside the scene in the model's default pose.")
