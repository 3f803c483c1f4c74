"""Outputs that appear whole or not at all, and replace nothing unless told to."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from carom.errors import InputError

PathLike = str | os.PathLike[str]


def check_writable(path: Path, *, overwrite: bool) -> None:
    """Raise now what writing `path` would raise later, so that no long job is wasted."""
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path}: already exists. Choose another name, or replace it with --overwrite.")
    parent = next(folder for folder in path.absolute().parents if os.path.lexists(folder))
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise InputError(f"{path}: cannot be written, as {parent} is no writable folder. Choose another.")


@contextmanager
def staged(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path to fill as a file or a folder; it becomes `path` if the block ends normally."""
    check_writable(path, overwrite=overwrite)
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".carom-", dir=target.parent) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            yield new
            if target.exists() and target.is_dir() != new.is_dir():
                kind = "folder" if target.is_dir() else "file"
                raise InputError(f"{path}: is a {kind}, which this output is not. Choose another name.")
            try:
                if target.is_dir():
                    target.rename(old)
                new.replace(target)
            except BaseException:
                if old.exists() and not target.exists():
                    shutil.move(old, target)
                raise
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}. Choose another place.") from error
