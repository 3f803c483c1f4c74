"""Motions along given joint paths, within limits.

A motion has shape (3, rows, joints): position, velocity and acceleration, with rows `STEP` apart.
`bounds` has shape (3, joints): the greatest speed, acceleration and jerk.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil

import numpy as np
from scipy.interpolate import BSpline

from carom.arrays import Floats

STEP = 1e-3


def within(motion: Floats, bounds: Floats) -> bool:
    rates = motion[1], motion[2], np.diff(motion[2], axis=0) / STEP
    return all(np.all(np.abs(rate) <= bound) for rate, bound in zip(rates, bounds, strict=True))


def _integrate(speed: float, acceleration: Floats) -> tuple[Floats, Floats]:
    """Distance and speed, exact for an acceleration that is linear between rows."""
    before, after = acceleration[:-1], acceleration[1:]
    speeds = speed + np.cumsum(np.r_[0.0, (before + after) * STEP / 2])
    return np.cumsum(np.r_[0.0, speeds[:-1] * STEP + (2 * before + after) * STEP**2 / 6]), speeds


def _hardest(tangent: Floats, bias: Floats, bound: Floats) -> float:
    """The largest x with |bias − x tangent| ≤ bound for every joint."""
    return float(np.min((bound + bias * np.sign(tangent)) / np.maximum(np.abs(tangent), 1e-12)))


def coast_and_brake(path: BSpline, speed: float, coast: int, least: float, bounds: Floats) -> Floats | None:
    """From 0 along `path` (m to joints): keep `speed` for `coast` rows, then stop as soon as possible.

    The stop is no nearer than `least`. The deceleration ramps up, changes linearly from what the joints
    allow at the start to what they allow at the end, and ramps down. It is eased until all limits hold.
    """
    start, end = speed * coast * STEP, float(path.t[-1])
    tangent, bend = path(start, 1), path(start, 2)
    first = _hardest(tangent, bend * speed**2, bounds[1])
    if first <= 0 or max(start, least) >= end:
        return None
    final_tangent = path(min(start + 0.6 * speed**2 / first, end), 1)
    last = _hardest(final_tangent, np.zeros_like(bend), bounds[1])
    jerk = 0.9 * min(_hardest(t, np.zeros_like(bend), bounds[2]) for t in (tangent, final_tangent))
    ceiling = np.sqrt(speed * jerk)
    if least > start:
        ceiling = min(ceiling, speed**2 / (2 * (least - start)))

    for effort in 0.94 ** np.arange(16):
        high, low = effort * min(first, ceiling), effort * min(last, ceiling)
        rise, fall = high / (effort * jerk), low / (effort * jerk)
        hold = (2 * speed - high * rise - low * fall) / (high + low)
        knots = coast + np.cumsum([0, *(max(ceil(span / STEP), 1) for span in (rise, hold, fall))])
        acceleration = np.interp(np.arange(knots[-1] + 1), knots, [0.0, high, low, 0.0])
        acceleration *= -speed / (acceleration.sum() * STEP)
        distance, speeds = _integrate(speed, acceleration)
        if distance[-1] > end:
            return None
        speeds[-1] = 0.0
        tangents, along = path(distance, 1), speeds[:, None]
        curving = path(distance, 2) * along**2
        motion = np.stack([path(distance), tangents * along, tangents * acceleration[:, None] + curving])
        if within(motion, bounds):
            return motion
    return None


def backwards(motion: Floats) -> Floats:
    position, velocity, acceleration = motion[:, ::-1]
    return np.array([position, -velocity, acceleration])


def _move(change: Floats, bounds: Floats) -> Floats:
    """From rest at zero to rest at `change`, by the quintic of least jerk (Flash and Hogan, 1985)."""
    peaks = np.array([[15 / 8], [10 / np.sqrt(3)], [60.0]])
    durations = (peaks * np.abs(change) / bounds).max(axis=1) ** (1 / np.arange(1, 4))
    steps = int(durations.max() / STEP) + 1
    x, duration = np.linspace(0.0, 1.0, steps + 1), steps * STEP
    shape = [
        x**3 * (10 - 15 * x + 6 * x**2),
        30 * (x * (1 - x)) ** 2 / duration,
        60 * x * (1 - x) * (1 - 2 * x) / duration**2,
    ]
    return np.multiply.outer(np.array(shape), change)


def travel(waypoints: Sequence[Floats], overlap: float, bounds: Floats) -> Floats:
    """From rest to rest by straight moves in joint space, each within `bounds` by itself.

    Consecutive moves run together for the share `overlap` of the shorter one, which rounds the corner.
    """
    moves = [_move(b - a, bounds) for a, b in pairwise(waypoints)]
    steps = [move.shape[1] - 1 for move in moves]
    starts = np.cumsum([0, *(a - int(overlap * min(a, b)) for a, b in pairwise(steps))])
    motion = np.zeros((3, starts[-1] + steps[-1] + 1, len(waypoints[0])))
    motion[0] = waypoints[0]
    for start, move in zip(starts, moves, strict=True):
        stop = start + move.shape[1]
        motion[:, start:stop] += move
        motion[0, stop:] += move[0, -1]
    return motion
