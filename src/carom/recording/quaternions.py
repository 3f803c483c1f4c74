"""Recorded orientations: finding their columns, checking them, and removing sign flips."""

from collections.abc import Callable, Collection

import numpy as np

from carom.arrays import Bools, Floats
from carom.errors import InputError
from carom.recording.names import QUATERNION

# Rounding to two decimals moves a norm by at most 0.01; lost tracking and Euler angles move it far more.
NORM_TOLERANCE = 0.05


def quaternion_columns(columns: Collection[str], where: str) -> dict[str, list[str]]:
    """The four column names, w first, of each body that has an orientation."""
    split = (column.rpartition(".") for column in columns)
    bodies = {
        body: [f"{body}.{part}" for part in QUATERNION]
        for body, _, quantity in split
        if body and quantity in QUATERNION
    }
    for body, names in bodies.items():
        if missing := [name for name in names if name not in columns]:
            raise InputError(
                f"{where}: the orientation of {body!r} lacks {', '.join(map(repr, missing))}. "
                "Give all four quaternion columns, or none."
            )
    return bodies


def partial_rows(quaternions: Floats) -> Bools:
    """Which rows of (rows, 4) have some of their values but not all."""
    holes = np.isnan(quaternions)
    return np.asarray(holes.any(axis=1) & ~holes.all(axis=1))


def check_norms(quaternions: Floats, body: str, where: Callable[[int], str]) -> None:
    """Raise for the first row of (rows, 4) that is no rotation; `where` describes a row by its index."""
    with np.errstate(over="ignore"):
        norms = np.linalg.norm(quaternions, axis=1)
    wrong = np.abs(norms - 1) > NORM_TOLERANCE
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"{where(row)}: the quaternion of {body!r} has norm {norms[row]:.3g}, not 1. "
            "Give a unit quaternion, or leave its four cells empty where tracking was lost."
        )


def continuous(quaternions: Floats) -> Floats:
    """Unit quaternions (rows, 4), each signed to lie nearest the last one seen. Holes stay holes."""
    norms = np.linalg.norm(quaternions, axis=1)
    # Dividing again by a norm that is 1 up to rounding would change last digits on every save and load.
    unit: Floats = quaternions / np.where(np.abs(norms - 1) < 1e-14, 1.0, norms)[:, None]
    seen = np.flatnonzero(~np.isnan(norms))
    flips = (unit[seen[1:]] * unit[seen[:-1]]).sum(axis=1) < 0
    unit[seen[1:][np.logical_xor.accumulate(flips)]] *= -1
    return unit
