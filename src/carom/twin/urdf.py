"""A URDF as a specification that can be driven, with what the format leaves open filled in."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from carom.errors import InputError
from carom.twin.bundle import Bundle, take_folders
from carom.twin.document import parse, where
from carom.twin.source import to_xml
from carom.twin.urdf_meshes import gather_meshes
from carom.twin.urdf_servos import add_servos

_TOKEN_MASS = 1e-3  # kg, for a moving link that states none and has no shape
_TOKEN_RADIUS = 0.01  # m, of gyration
_OVERLAP = 1e-4  # m; less is two faces that were drawn to touch
_HIDDEN_GROUP = 3
_INERTIA = ("ixx", "ixy", "ixz", "ixy", "iyy", "iyz", "ixz", "iyz", "izz")


@dataclass(frozen=True)
class Robot:
    """A converted URDF, the servos that it was given, and its root link if that was given a free joint."""

    spec: mujoco.MjSpec
    servos: tuple[str, ...]
    freed: tuple[str, ...]


def read_urdf(root: Element, path: Path, bundle: Bundle, free: Collection[str]) -> Robot:
    """Convert the URDF tree read from `path`; its root link is freed if it, or a part of it, is in `free`."""
    notes = bundle.notes
    _refuse_xacro(root, path)
    extension = _extension(root)
    extras = [child for child in extension if child.tag not in ("compiler", "option", "size")]
    folders = take_folders(extension)
    gather_meshes(root, path, folders.get("meshdir", ""), bundle)
    _declare_world(root, notes)
    for link in root.findall("link"):
        _repair_inertial(link, notes)
    _drop_repeated_names(root)
    spec = bundle.spec(root)
    _tidy_geoms(spec)
    freed = _mount(spec, root, free, notes)
    _fill_masses(spec, notes)
    if extras:
        # MuJoCo's URDF parser skips these elements, so they join the model once that is MJCF.
        additions = Element("mujoco")
        additions.extend([Element("compiler", folders), *extras])
        bundle.flatten(additions, path)
        converted = parse(to_xml(spec), path, numbered=False)
        converted.extend(additions)
        spec = bundle.spec(converted)
    _exclude_overlaps(spec, notes)
    mimics = {joint.get("name", "") for joint in root.findall("joint[mimic]")}
    # MuJoCo splits a planar joint into three, for which no recording has commands.
    driven = {joint.name for joint in spec.joints} - {joint.get("name") for joint in root.findall("joint")}
    driven |= mimics & {equality.name1 for equality in spec.equalities}
    driven |= {actuator.target for actuator in spec.actuators} | {
        actuator.name for actuator in spec.actuators
    }
    return Robot(spec, add_servos(spec, notes, driven), freed)


def _refuse_xacro(root: Element, path: Path) -> None:
    # An expanded file often keeps the namespace, and "$(find ...)" in settings for Gazebo.
    used = [element for part in root if part.tag in ("link", "joint") for element in part.iter()]
    macros = [element for element in root.iter() if element.tag.startswith("xacro:")]
    macros += [element for element in used if any(re.search(r"\$[{(]", v) for v in element.attrib.values())]
    if macros:
        stem = path.name.removesuffix(".xacro").removesuffix(".urdf")
        target = f"{stem}.urdf" if path.suffix != ".urdf" else f"{stem}_expanded.urdf"
        raise InputError(
            f"{where(macros[0])}: holds xacro macros. Expand them with `xacro {path.name} > {target}` "
            "(from ROS, or `pip install xacro`), and give the result."
        )


def _extension(root: Element) -> Element:
    """The one <mujoco> element, with carom's defaults wherever it is silent."""
    extension = Element("mujoco")
    for written in root.findall("mujoco"):
        extension.extend(written)
        root.remove(written)
    root.append(extension)
    defaults = {
        "compiler": {"discardvisual": "false", "fusestatic": "false"},
        "option": {"integrator": "implicitfast"},
    }
    for tag, settings in defaults.items():
        element = extension.find(tag)
        if element is None:
            element = SubElement(extension, tag)
        element.attrib = settings | element.attrib
    return extension


def _declare_world(root: Element, notes: list[str]) -> None:
    """Make the world a link named "world", which is how MuJoCo knows it."""
    links = {link.get("name"): link for link in root.findall("link")}
    if not links:
        raise InputError(f"{where(root)}: the robot has no links. Give a URDF with at least one <link>.")
    for link in root.findall("link"):
        if links[link.get("name")] is not link:
            raise InputError(f"{where(link)}: two links are named {link.get('name')!r}. Rename one.")
    if "world" in links:
        return
    parents = root.findall("joint/parent")
    if any(parent.get("link") == "world" for parent in parents):
        SubElement(root, "link", name="world")
        return
    children = {child.get("link") for child in root.findall("joint/child")}
    for parent in root.findall("joint[@type='floating']/parent"):
        name = parent.get("link")
        # MuJoCo lets a body float only relative to the world.
        if name in links and name not in children:
            links[name].set("name", "world")
            for each in parents:
                if each.get("link") == name:
                    each.set("link", "world")
            notes.append(f"Took the link {name!r}, from which the robot floats, to be the world.")
            return


def _repair_inertial(link: Element, notes: list[str]) -> None:
    """Make a link's inertial one that a rigid body can have, or remove it if it states no mass."""
    inertial = link.find("inertial")
    if inertial is None:
        return
    stated, inertia = inertial.find("mass"), inertial.find("inertia")
    if inertia is None:
        inertia = SubElement(inertial, "inertia")
    try:
        mass = 0.0 if stated is None else float(stated.get("value", "0"))
        tensor = np.array([float(inertia.get(key, "0")) for key in _INERTIA]).reshape(3, 3)
        valid = 0 <= mass < np.inf and np.isfinite(tensor).all()
    except ValueError:
        valid = False
    if not valid:
        raise InputError(
            f"{where(inertial)}: the link {link.get('name')!r} has a negative mass, or a mass or inertia "
            "that is no finite number. Correct it."
        )
    if mass == 0:
        link.remove(inertial)
        return
    moments, axes = np.linalg.eigh(tensor)
    if moments[0] <= mujoco.mjMINVAL * 10 or moments[0] + moments[1] < moments[2]:
        floor = moments[2] * 1e-3 if moments[2] > 1e-12 else mass * _TOKEN_RADIUS**2
        moments = np.maximum(moments, floor)
        moments[2] = min(moments[2], (moments[0] + moments[1]) * (1 - 1e-6))
        tensor = axes * moments @ axes.T
        notes.append(f"No rigid body has the inertia stated for {link.get('name')!r}; used a nearby one.")
    inertia.attrib.update({key: repr(float(value)) for key, value in zip(_INERTIA, tensor.flat, strict=True)})


def _drop_repeated_names(root: Element) -> None:
    """URDF lets shapes share a name. MuJoCo does not, and says so on the console, past any handler."""
    seen = set()
    for part in (*root.findall("link/collision[@name]"), *root.findall("link/visual[@name]")):
        if part.attrib["name"] in seen:
            del part.attrib["name"]
        else:
            seen.add(part.attrib["name"])


def _collides(geom: mujoco.MjsGeom) -> bool:
    return bool(geom.contype or geom.conaffinity)


def _tidy_geoms(spec: mujoco.MjSpec) -> None:
    solid = {geom.meshname for geom in spec.geoms if _collides(geom)}
    for mesh in spec.meshes:
        if mesh.name not in solid:
            # Visual meshes are often flat or open, and MuJoCo refuses a mesh without volume otherwise.
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
    low, high = spec.compiler.inertiagrouprange
    if spec.compiler.discardvisual or not (low <= 0 and high >= _HIDDEN_GROUP):
        return
    for body in spec.bodies:
        if not all(map(_collides, body.geoms)):
            for geom in filter(_collides, body.geoms):
                geom.group = _HIDDEN_GROUP


def _rigid_part(body: mujoco.MjsBody) -> list[mujoco.MjsBody]:
    """A body and the descendants that are fixed to it."""
    return [body, *(part for child in body.bodies if not child.joints for part in _rigid_part(child))]


def _mount(spec: mujoco.MjSpec, root: Element, free: Collection[str], notes: list[str]) -> tuple[str, ...]:
    """Leave the root link fixed, or free it and return its name."""
    if root.find("link[@name='world']") is not None:
        return ()
    freed = []
    jointless = not spec.joints
    for base in spec.worldbody.bodies:
        if jointless or any(part.name in free for part in _rigid_part(base)):
            base.add_freejoint()
            freed.append(base.name)
            reason = "the model has no movable joint" if jointless else "it moves"
            notes.append(f"Gave the root link {base.name!r} a free joint, as {reason}.")
        else:
            notes.append(f"Fixed the root link {base.name!r} to the world.")
    return tuple(freed)


def _fill_masses(spec: mujoco.MjSpec, notes: list[str]) -> None:
    """A link without an inertial is massless in URDF, but MuJoCo needs mass in each rigid part that moves."""
    for body in spec.bodies:
        if not body.joints:
            continue
        parts = _rigid_part(body)
        if any(part.mass > 0 for part in parts):
            if spec.compiler.inertiafromgeom != mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE:
                for geom in (geom for part in parts if part.mass == 0 for geom in part.geoms):
                    geom.density = 0
        elif spec.compiler.inertiafromgeom and any(_collides(geom) for part in parts for geom in part.geoms):
            notes.append(f"{body.name!r} states no mass; filled its collision shapes at 1000 kg/m³.")
        elif not spec.compiler.boundmass:
            body.explicitinertial, body.ipos = True, [0, 0, 0]
            body.mass, body.inertia = _TOKEN_MASS, [_TOKEN_MASS * _TOKEN_RADIUS**2] * 3
            notes.append(f"{body.name!r} moves but has neither mass nor shape; gave it {_TOKEN_MASS} kg.")


def _exclude_overlaps(spec: mujoco.MjSpec, notes: list[str]) -> None:
    """Keep links from colliding across a joint to the fixed base, or where they were drawn overlapping."""
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_fwdPosition(model, data)
    weld, tree = model.body_weldid, model.body_rootid
    solid = np.unique(model.geom_bodyid[(model.geom_contype | model.geom_conaffinity) != 0])
    # MuJoCo spares a body from colliding with its parent, unless the parent is welded to the world.
    fixed = [body for body in solid if body and not weld[body]]
    first = [body for body in solid if weld[body] and not weld[model.body_parentid[weld[body]]]]
    pairs = {(base, link) for base, link in product(fixed, first) if tree[base] == tree[link]}
    for contact in data.contact:
        one, other = sorted(model.geom_bodyid[contact.geom])
        if contact.dist < -_OVERLAP and tree[one] == tree[other] and not {(one, other), (other, one)} & pairs:
            pairs.add((one, other))
            names = f"{model.body(one).name!r} and {model.body(other).name!r}"
            notes.append(f"{names} overlap at rest, so they do not collide with each other.")
    existing = {frozenset((exclude.bodyname1, exclude.bodyname2)) for exclude in spec.excludes}
    for one, other in sorted(pairs):
        if frozenset((model.body(one).name, model.body(other).name)) not in existing:
            spec.add_exclude(bodyname1=model.body(one).name, bodyname2=model.body(other).name)
