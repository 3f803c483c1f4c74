"""Gathers the files that a model refers to, so that MuJoCo compiles it from memory."""

import hashlib
import os
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from carom.errors import InputError
from carom.twin.document import read_bytes, read_tree, render, where

MAX_ASSET_BYTES = 256 * 2**20
MAX_TOTAL_BYTES = 1024 * 2**20
MAX_NESTING = 32

_FILE_ATTRIBUTES = ("file", "fileright", "fileleft", "fileup", "filedown", "filefront", "fileback")
_FOLDER_SETTING = {
    "mesh": "meshdir",
    "hfield": "meshdir",
    "skin": "meshdir",
    "flexcomp": "meshdir",
    "texture": "texturedir",
}


@dataclass
class Bundle:
    """What has been read so far for one model and its scene.

    Attributes:
        files: The contents of assets, by keys that start with "assets/".
        notes: What was assumed or left out.
        origins: The user's file and line behind each line of XML that was given to MuJoCo.
    """

    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    origins: list[str] = field(default_factory=list)
    _paths: dict[str, Path] = field(default_factory=dict)
    _texts: dict[str, bytes] = field(default_factory=dict)
    _submodels: dict[Path, str] = field(default_factory=dict)

    def add(self, path: Path) -> str:
        """Take in an asset file and return its key."""
        data = read_bytes(path, MAX_ASSET_BYTES)
        if not data:
            raise InputError(f"{path}: is empty. Export the asset again.")
        if path.suffix.lower() == ".stl":
            data = _binary_stl(data, path)
        # MuJoCo's cache and virtual files go by name, ignoring case, so the name must follow the contents.
        stem, suffix = (
            re.sub(r"[^a-z0-9_]+", "_", part.lower())[:60] for part in (path.stem, path.suffix[1:])
        )
        key = f"assets/{stem}-{hashlib.sha256(data).hexdigest()[:10]}.{suffix or 'bin'}"
        self.files[key], self._paths[key] = data, path
        if sum(map(len, self.files.values())) > MAX_TOTAL_BYTES:
            raise InputError(
                f"{path}: takes the model's assets over the limit of {MAX_TOTAL_BYTES // 2**20} MiB. "
                "Simplify its meshes and textures."
            )
        return key

    def spec(self, root: Element) -> mujoco.MjSpec:
        """Parse a tree that refers to files by their keys."""
        # The parser, which reads sub-models and flexcomp files, sees only `include`.
        include = self._texts | self.files
        return mujoco.MjSpec.from_string(self._text(root), include=include, assets=dict(self.files))

    @contextmanager
    def blaming(self, path: Path) -> Iterator[None]:
        """Turn MuJoCo's errors into an InputError that names the user's own file and line, or else `path`."""
        try:
            yield
        except InputError:
            raise
        except (ValueError, mujoco.FatalError) as error:
            place, cause = self.explain(str(error))
            if str(path) not in place:
                place = f"{path}: {place}" if place else str(path)
            raise InputError(f"{place}: does not compile: {cause}. Correct the model there.") from error

    def explain(self, message: str) -> tuple[str, str]:
        """The place (empty if unknown) and the cause in a message of MuJoCo's."""
        line = re.search(r"\bline (\d+)", message)
        place = self.origins[int(line[1]) - 1] if line and 0 < int(line[1]) <= len(self.origins) else ""
        message = re.sub(r",? *\bline \d+|\b(XML )?(Write e|E)rror: ", "", message)
        for key, path in self._paths.items():
            message = message.replace(key, str(path))
        return place, "; ".join(part.strip(" .") for part in message.splitlines() if part.strip())

    def flatten(self, root: Element, path: Path, parents: tuple[Path, ...] = ()) -> None:
        """Inline the includes of the MJCF tree read from `path`, and refer to its files by their keys."""
        homes: dict[Element, Path] = {}
        parents = (*parents, path.resolve())
        _inline(root, path, path.parent, parents, set(), homes)
        folders = take_folders(root)
        for element in root.iter():
            home = homes.get(element, path.parent)
            if element.tag == "model" and "file" in element.attrib:
                file = _find(element, "file", [path.parent, home])
                element.set("file", self._submodel(element, file, parents))
            elif element.tag in _FOLDER_SETTING:
                folder = folders.get(_FOLDER_SETTING[element.tag], "")
                for attribute in filter(element.get, _FILE_ATTRIBUTES):
                    written = PurePosixPath(element.attrib[attribute].replace("\\", "/"))
                    if folders.get("strippath") == "true":
                        element.set(attribute, written.name)
                    if attribute == "file" and element.tag != "flexcomp" and not element.get("name"):
                        element.set("name", written.stem)
                    inner = os.path.relpath(home, path.parent)
                    places = [path.parent / folder, path.parent / folder / inner, home, home / folder]
                    element.set(attribute, self.add(_find(element, attribute, places)))

    def _submodel(self, element: Element, path: Path, parents: tuple[Path, ...]) -> str:
        _check_nesting(element, path, parents)
        if path.resolve() not in self._submodels:
            root = read_tree(path)
            if root.tag != "mujoco":
                raise InputError(f"{where(element)}: {path} is not MJCF. Attach only MJCF models.")
            self.flatten(root, path, parents)
            # With no folder in its key, the sub-model finds "assets/" where the main model does.
            key = self._submodels[path.resolve()] = f"submodel{len(self._submodels)}.xml"
            self._texts[key] = self._text(root).encode()
        return self._submodels[path.resolve()]

    def _text(self, root: Element) -> str:
        # MuJoCo reports a line but no file, so each text starts on the line after the one before ended.
        padding = "\n" * len(self.origins)
        return padding + render(root, self.origins)


def take_folders(root: Element) -> dict[str, str]:
    """Remove and return the `meshdir`, `texturedir` and `strippath` that a model's compiler elements set."""
    settings: dict[str, str] = {}
    for compiler in root.findall("compiler"):
        if "assetdir" in compiler.attrib:
            settings["meshdir"] = settings["texturedir"] = compiler.attrib.pop("assetdir")
        for name in ("meshdir", "texturedir", "strippath"):
            if name in compiler.attrib:
                settings[name] = compiler.attrib.pop(name)
    return {name: value.replace("\\", "/") for name, value in settings.items()}


def is_file(path: Path) -> bool:
    """Like `Path.is_file`, but a path that is too long or out of reach is simply no file."""
    return os.path.isfile(path)  # noqa: PTH113


def listing(paths: Iterable[Path]) -> str:
    """Paths joined for a message, each once."""
    return ", ".join(dict.fromkeys(os.path.normpath(path) for path in paths))


def _inline(
    element: Element,
    path: Path,
    top: Path,
    parents: tuple[Path, ...],
    seen: set[Path],
    homes: dict[Element, Path],
) -> None:
    """Replace the includes under `element`, and record in `homes` the folder of each element's file."""
    children: list[Element] = []
    for child in element:
        if child.tag != "include":
            homes[child] = path.parent
            _inline(child, path, top, parents, seen, homes)
            children.append(child)
            continue
        file = _find(child, "file", [top, path.parent])
        _check_nesting(child, file, parents)
        if file.resolve() in seen:
            raise InputError(f"{where(child)}: {file} is already included. Include it once, or use <attach>.")
        seen.add(file.resolve())
        included = read_tree(file)
        _inline(included, file, top, (*parents, file.resolve()), seen, homes)
        children.extend(included)
    element[:] = children


def _check_nesting(element: Element, file: Path, parents: tuple[Path, ...]) -> None:
    if file.resolve() in parents:
        cycle = " -> ".join(path.name for path in (*parents[parents.index(file.resolve()) :], file))
        raise InputError(f"{where(element)}: files include each other in a cycle ({cycle}). Remove one link.")
    if len(parents) > MAX_NESTING:
        raise InputError(f"{where(element)}: files nest deeper than the limit of {MAX_NESTING}. Merge some.")


def _find(element: Element, attribute: str, folders: list[Path]) -> Path:
    name = element.get(attribute, "").replace("\\", "/")
    candidates = [folder / name for folder in folders]
    for candidate in filter(is_file, candidates):
        return candidate
    raise InputError(
        f"{where(element)}: the {element.tag} file {name!r} is missing; looked for {listing(candidates)}. "
        "Put it there, or correct the path."
    )


def _binary_stl(data: bytes, path: Path) -> bytes:
    """An STL file in the binary form, which is the only one that MuJoCo reads."""
    # Binary files may start with "solid" too; their length gives them away.
    if len(data) == 84 + 50 * int.from_bytes(data[80:84], "little") or data.lstrip()[:5].lower() != b"solid":
        return data
    try:
        corners = re.findall(rb"^\s*vertex\s+(\S+)\s+(\S+)\s+(\S+)", data, re.IGNORECASE | re.MULTILINE)
        triangles = np.array([[float(x) for x in corner] for corner in corners]).reshape(-1, 3, 3)
    except ValueError:
        triangles = np.empty((0, 3, 3))
    if not len(triangles):
        raise InputError(f"{path}: is a damaged STL file. Export it again.")
    records = np.zeros(len(triangles), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
    records["corners"] = triangles
    return bytes(80) + struct.pack("<I", len(records)) + records.tobytes()
