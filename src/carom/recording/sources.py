"""From the files, folders and recordings that a user names to a list of recordings."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from carom.errors import InputError
from carom.files import PathLike
from carom.recording.recording import Recording

Recordings: TypeAlias = PathLike | Recording | Iterable[PathLike | Recording]

_SUFFIXES = (".csv", ".tsv")


def read_recordings(sources: Recordings) -> list[Recording]:
    """Read a file, a folder, a `Recording`, or any number of those, in the order given.

    A folder gives its own `.csv` and `.tsv` files, sorted by name, but no hidden ones. A file that is named
    twice is read once.
    """
    recordings = []
    seen = set()
    for source in _flatten(sources):
        if isinstance(source, Recording):
            recordings.append(source)
        elif (real := os.path.realpath(source)) not in seen:
            seen.add(real)
            recordings.append(Recording.load(source))
    if not recordings:
        raise InputError("No recordings were given. Name at least one CSV file, or a folder of them.")
    return recordings


def _flatten(sources: object) -> Iterator[str | Recording]:
    if isinstance(sources, Recording):
        yield sources
    elif isinstance(sources, str | bytes | os.PathLike):
        yield from _files(os.fsdecode(sources))
    elif isinstance(sources, Iterable) and not hasattr(sources, "keys") and not hasattr(sources, "read"):
        for source in sources:
            yield from _flatten(source)
    else:
        raise InputError(
            f"Expected a path or a Recording, but got {type(sources).__name__}. "
            "Wrap data in memory as Recording([Episode(time, columns)])."
        )


def _files(name: str) -> list[str]:
    # Path("") is the current folder, which an unset shell variable should not select.
    if not name:
        raise InputError("The path of a recording is empty. Name a CSV file, or a folder of them.")
    try:
        if not Path(name).is_dir():
            return [name]
        entries = _visible(Path(name))
    except OSError as error:
        raise InputError(
            f"{name}: cannot be read: {error.strerror}. Check the path and its rights."
        ) from error
    if files := [str(entry) for entry in entries if _is_recording(entry)]:
        return files
    holders = [str(entry) for entry in entries if _holds_recordings(entry)]
    if not holders:
        raise InputError(f"{name}: has no .csv or .tsv files. Name a folder that has some, or a file.")
    raise InputError(
        f"{name}: has no .csv or .tsv files of its own, and subfolders are not searched. "
        f"Name one that has some: {', '.join(holders[:8])}{', …' if len(holders) > 8 else '.'}"
    )


def _visible(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))


def _is_recording(path: Path) -> bool:
    # Not is_file(): a broken link should be reported, not skipped.
    return path.suffix.lower() in _SUFFIXES and not os.path.isdir(path)  # noqa: PTH112 (never raises)


def _holds_recordings(path: Path) -> bool:
    try:
        return any(map(_is_recording, _visible(path)))
    except OSError:
        return False
