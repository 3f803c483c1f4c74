"""Finds the mesh files that a URDF names."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import mujoco

from carom.errors import InputError
from carom.twin.bundle import Bundle, is_file, listing
from carom.twin.document import where

_READABLE = (".stl", ".obj", ".msh")
_SUBSTITUTES = (".stl", ".STL", ".obj", ".OBJ")


def gather_meshes(robot: Element, path: Path, meshdir: str, bundle: Bundle) -> None:
    """Refer to each link's meshes by their keys in `bundle`, and drop the visuals whose mesh is unusable."""
    folder = Path(os.path.abspath(path)).parent  # noqa: PTH100 (a linked URDF's meshes may lie beside the link)
    for link in robot.findall("link"):
        for part in (*link.findall("collision"), *link.findall("visual")):
            mesh = part.find("geometry/mesh")
            if mesh is None:
                continue
            name = mesh.get("filename", "").replace("\\", "/")
            candidates = list(dict.fromkeys(_candidates(name, [folder, path.resolve().parent], meshdir)))
            file = _choose(candidates)
            if part.tag == "collision":
                if file is None:
                    raise InputError(_missing(mesh, name, candidates))
                key = bundle.add(file)
            elif file is None or not (key := _add_visual(file, bundle)):
                cause = "is not readable by MuJoCo" if file or any(map(is_file, candidates)) else "is missing"
                bundle.notes.append(f"Left out a visual of {link.get('name')!r}: {Path(name).name} {cause}.")
                link.remove(part)
                continue
            if file not in candidates:
                bundle.notes.append(f"Used {file.name} in place of {Path(name).name}.")
            mesh.set("filename", key)


def _add_visual(file: Path, bundle: Bundle) -> str:
    """The key of a mesh that is only drawn, or "" if it does not compile."""
    try:
        key = bundle.add(file)
        xml = f'<mujoco><asset><mesh file="{key}" inertia="shell"/></asset></mujoco>'
        mujoco.MjSpec.from_string(xml, assets={key: bundle.files[key]}).compile()
    except ValueError:
        return ""
    return key


def _choose(candidates: list[Path]) -> Path | None:
    """The first file that MuJoCo reads: one as named, or else one with the same stem."""
    named = [file for file in candidates if file.suffix.lower() in _READABLE]
    others = [
        file.with_name(file.stem + suffix) for file in candidates if file.name for suffix in _SUBSTITUTES
    ]
    return next(filter(is_file, named + others), None)


def _missing(mesh: Element, name: str, candidates: list[Path]) -> str:
    for file in filter(is_file, candidates):
        return (
            f"{where(mesh)}: the collision mesh {file} is in a format that MuJoCo cannot read. "
            f"Convert it to {file.stem}.stl or {file.stem}.obj in the same folder."
        )
    remedy = (
        "add the package's parent folder to ROS_PACKAGE_PATH" if "package:" in name else "correct the path"
    )
    return (
        f"{where(mesh)}: the collision mesh {name!r} is missing; looked for {listing(candidates)}. "
        f"Put it there, or {remedy}."
    )


def _candidates(name: str, folders: list[Path], meshdir: str) -> Iterator[Path]:
    """Where a mesh may be, the likeliest place first."""
    here = folders[0]
    if match := re.fullmatch(r"(?:package|model)://([^/]+)/+(.+)", name):
        package, name = match.groups()
        for folder in dict.fromkeys(folders):
            yield from (home / name for home in _package_folders(package, folder))
        # Exporters write "package://meshes/a.stl" too, and a copied package often loses its name.
        yield here / meshdir / package / name
    elif name.startswith("file://"):
        name = name.removeprefix("file://").removeprefix("localhost")
        yield here / unquote(name)
    for folder in folders:
        yield from (folder / meshdir / name, folder / name, folder.parent / name)
    if meshdir or match:
        yield here / meshdir / PurePosixPath(name).name


def _package_folders(package: str, folder: Path) -> Iterator[Path]:
    """The folders that may be a ROS package, as seen from a URDF in `folder`."""
    ancestors = [folder, *folder.parents]
    yield from (each for each in ancestors if each.name == package or _declares(each, package))
    for ancestor in ancestors:
        if os.path.isdir(ancestor / package):  # noqa: PTH112 (never raises)
            yield ancestor / package
    for ancestor in ancestors[:3]:
        yield from _packages_in(ancestor, package, depth=1)
    for entry in filter(None, os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep)):
        root = Path(entry)
        yield root if root.name == package or _declares(root, package) else root / package
        yield from _packages_in(root, package, depth=3)
    for entry in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        yield Path(entry, "share", package)


def _packages_in(folder: Path, package: str, depth: int) -> Iterator[Path]:
    try:
        children = sorted(child for child in folder.iterdir() if not child.name.startswith("."))
    except OSError:
        return
    for child in children:
        if _declares(child, package):
            yield child
        elif depth > 1 and not is_file(child / "package.xml"):
            yield from _packages_in(child, package, depth - 1)


def _declares(folder: Path, package: str) -> bool:
    manifest = folder / "package.xml"
    try:
        text = manifest.read_text(encoding="utf-8", errors="replace") if is_file(manifest) else ""
    except OSError:
        return False
    return re.search(rf"<name>\s*{re.escape(package)}\s*</name>", text) is not None
