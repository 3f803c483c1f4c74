"""The recorded motion of driven bodies, as the table that a rollout follows."""

import numpy as np

from carom.arrays import Floats
from carom.replay import states
from carom.replay.columns import Layout
from carom.replay.rates import noise_level, start_rate

_LOOK_BACK, _FEWEST_ROWS = 0.03, 3


def _looking_back(time: Floats, values: Floats, degree: int) -> Floats:
    """Shape (rows, degree, columns): the derivatives at each row, from a fit to it and those before."""
    count = int(np.clip(_LOOK_BACK / np.median(np.diff(time)), _FEWEST_ROWS, 30))
    rows = np.maximum(np.arange(len(time))[:, None] - np.arange(count), 0)
    powers = ((time[rows] - time[:, None]) / _LOOK_BACK)[..., None] ** np.arange(degree + 1)
    coefficients = np.linalg.pinv(powers) @ (values[rows] - values[:, None])
    scales = (np.array([1, 2]) / _LOOK_BACK ** np.array([1, 2]))[:degree, None]
    return np.asarray(coefficients[:, 1:] * scales)


def drive_table(layout: Layout, time: Floats, table: Floats) -> Floats:
    """Rows of (time, qpos, qvel, qacc); none unless the driven bodies are recorded at two times or more.

    Each row looks only backward. The recording holds the recoil of the real impact, and a path that saw it
    coming would strike too slowly.
    """
    model, columns = layout.model, layout.driven_columns
    own = np.where(columns, table, np.nan)
    placed = np.hstack([layout.joint_positions(own), layout.of_bodies(own)[..., :7].reshape(len(own), -1)])
    rows = np.flatnonzero(np.isfinite(placed).any(axis=1))
    rows = rows[np.unique(time[rows], return_index=True)[1]]
    if len(rows) < 2:
        return np.zeros((0, 1 + model.nq + 2 * model.nv))
    time, own = time[rows], own[rows]
    qpos, travel = states.travel(layout, own)
    qvel, qacc = _looking_back(time, travel, 2).transpose(1, 0, 2)
    qvel[:2], qacc[:2] = start_rate(time, travel, noise_level(time, travel))[0], 0
    rates = np.hstack([layout.joint_velocities(own), layout.of_bodies(own)[..., 7:].reshape(len(own), -1)])
    logged = np.isfinite(rates).any(axis=1)
    for row in np.flatnonzero(logged):
        qvel[row] = states.velocity(layout, own[row], qpos[row])
    if logged.all():
        qacc = _looking_back(time, qvel, 1)[:, 0]
    return np.column_stack([time, qpos, qvel, qacc])
