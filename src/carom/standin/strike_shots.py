"""Planned shots, read from recordings and checked before the simulated rig plays them."""

import numpy as np

from carom.arrays import Floats
from carom.errors import InputError
from carom.recording import Episode, Recording
from carom.standin.strike_blocks import STRIKER_RADIUS, Block, Vectors
from carom.standin.strike_drives import Drive, slides, tool

MAX_SPEED = 5.0
"""Of the striker, m/s. Far above it, the striker would sink through the outline."""
# Leaves room for rounding in a shot that starts in touch, m.
_OVERLAP = 1e-5


def read_shot(shot: Recording, block: Block, shift: complex, turn: complex) -> tuple[Drive, complex, float]:
    """A shot's drive, and its block's origin and yaw, in the table's frame: `turn` × striker + `shift`."""
    if len(shot.episodes) != 1:
        raise InputError(f"{shot.name}: it has {len(shot.episodes)} episodes. Give each shot as a recording.")
    episode = shot.episodes[0]
    positions, velocities = turn * _striker(episode, "pos") + shift, turn * _striker(episode, "vel")
    if np.isnan(positions[0] + velocities[0]):
        raise InputError(
            f"{shot.name}: the striker's start is incomplete. "
            "Give striker_x.pos, striker_y.pos, striker_x.vel and striker_y.vel in the first row."
        )
    given = ~np.isnan(positions)
    time = episode.time[given]
    if (np.diff(time) == 0).any():
        raise InputError(f"{shot.name}: two striker positions share a time. Give each its own.")
    drive = (
        tool(time, positions[given], velocities[given])
        if len(time) > 1
        else slides(positions[0], velocities[0])
    )
    if (speed := max(abs(drive.velocity), np.abs(drive.reference[:, 1]).max())) > MAX_SPEED:
        raise InputError(
            f"{shot.name}: the striker reaches {speed:.3g} m/s. Keep it under {MAX_SPEED:g} m/s."
        )

    x, y, qw, qz = np.nan_to_num([_column(episode, f"block.{name}")[0] for name in ("x", "y", "qw", "qz")])
    origin, yaw = complex(x, y), float(2 * np.arctan2(qz, qw))
    start = (positions[:1] - origin) * np.exp(-1j * yaw)
    if block.contains(start)[0] or abs(start - block.closest(start))[0] < STRIKER_RADIUS - _OVERLAP:
        raise InputError(f"{shot.name}: the striker starts inside the block. Start it clear of the outline.")
    return drive, origin, yaw


def _column(episode: Episode, name: str) -> Floats:
    return episode.columns.get(name, np.full(len(episode.time), np.nan))


def _striker(episode: Episode, quantity: str) -> Vectors:
    return np.asarray(
        _column(episode, f"striker_x.{quantity}") + 1j * _column(episode, f"striker_y.{quantity}")
    )
