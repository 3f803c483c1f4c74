"""Any MJCF or URDF file as a self-contained Source."""

from collections.abc import Collection
from pathlib import Path
from xml.etree.ElementTree import Element

import mujoco

from carom.errors import InputError
from carom.files import PathLike
from carom.twin.bundle import Bundle
from carom.twin.document import read_tree
from carom.twin.naming import name_elements
from carom.twin.scene import add_scene
from carom.twin.source import Source, mujoco_warnings, to_xml
from carom.twin.urdf import read_urdf

_INERTIA_SETTINGS = ("boundmass", "boundinertia", "balanceinertia", "inertiafromgeom", "inertiagrouprange")


def read_model(path: PathLike, scene: PathLike | None = None, *, free: Collection[str] = ()) -> Source:
    """Read an MJCF or URDF model with everything that it refers to.

    Args:
        path: The model; its content tells the format.
        scene: "floor", "table", or an MJCF file to merge in.
        free: Bodies known to move. If a URDF's root link is among them, it gets a free joint.

    Raises:
        InputError: A file is missing, damaged or too large, or the model does not compile.
    """
    path, bundle = Path(path), Bundle()
    root = _read_root(path)
    with mujoco_warnings() as warned, bundle.blaming(path):
        if root.tag == "robot":
            robot = read_urdf(root, path, bundle, free)
            spec, servos, freed = robot.spec, robot.servos, robot.freed
        else:
            bundle.flatten(root, path)
            spec, servos, freed = bundle.spec(root), (), ()
        # Compiling first applies fusestatic and discardvisual, and reports errors in the user's own names.
        spec.compile()
        if scene is not None:
            add_scene(spec, scene, bundle, freed)
        name_elements(spec)
        xml = _save(spec)
    notes = [*bundle.notes, *(f"MuJoCo warns: {bundle.explain(message)[1]}." for message in warned)]
    assets = {key: data for key, data in sorted(bundle.files.items()) if f'"{key}"' in xml}
    return Source(xml, assets, path.name, servos, tuple(dict.fromkeys(notes)))


def _read_root(path: Path) -> Element:
    root = read_tree(path)
    if root.tag not in ("mujoco", "robot"):
        raise InputError(
            f"{path}: starts with <{root.tag}>, so it is neither MJCF (<mujoco>) nor URDF (<robot>). "
            "Give the model's main file, in one of those formats."
        )
    return root


def _save(spec: mujoco.MjSpec) -> str:
    try:
        return to_xml(spec)
    except mujoco.FatalError:
        pass
    # One file has one compiler element, but attached models bring their own. Once every inertia is
    # written out, the settings that infer them no longer matter and can be made equal.
    model, neutral = spec.compile(), mujoco.MjSpec()
    for body in spec.bodies[1:]:
        compiled = model.body(body.name)
        body.explicitinertial = True
        body.fullinertia[0] = float("nan")
        body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        body.mass, body.inertia = compiled.mass[0], compiled.inertia
        body.ipos, body.iquat = compiled.ipos, compiled.iquat
    for compiler in (spec.compiler, *(element.compiler for element in (*spec.bodies, *spec.geoms))):
        for setting in (*_INERTIA_SETTINGS, "autolimits"):
            setattr(compiler, setting, getattr(neutral.compiler, setting))
    return to_xml(spec)
