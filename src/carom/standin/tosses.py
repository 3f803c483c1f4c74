"""Simulated tosses, as a motion-capture system would record them."""

import numpy as np

from carom.arrays import Floats
from carom.errors import InputError
from carom.recording import Episode, Recording
from carom.standin.model import HALF_SIZE
from carom.standin.rig import CENTRE, State, simulate
from carom.standin.rotations import cross, matrix, turn

RATE = 120.0
FRAMES = 103

# Standard deviations on each axis, in m, rad, m/s and rad/s.
POSITION_NOISE = 1.5e-4
ANGLE_NOISE = 2e-3
VELOCITY_NOISE = 2e-3
SPIN_NOISE = 2e-2

_COLUMNS = ("x", "y", "z", "qw", "qx", "qy", "qz", "vx", "vy", "vz", "wx", "wy", "wz")


def record_tosses(count: int, seed: int) -> list[Recording]:
    """Simulate `count` tosses of the block in `MODEL`, each 0.85 s at 120 Hz. None of it is real data.

    Each has the block's noisy pose in every row, and its velocities in the first row only. A larger `count`
    with the same seed begins with the same tosses.
    """
    if count < 1 or seed < 0:
        raise InputError(f"Cannot simulate {count} tosses with seed {seed}. Give a count ≥ 1 and a seed ≥ 0.")
    generators = np.random.default_rng(seed).spawn(count)
    motion = simulate(throw(generators), FRAMES, RATE)
    digits = max(2, len(str(count - 1)))
    return [
        Recording([_capture(motion, toss, generator)], f"toss_{toss:0{digits}}.csv")
        for toss, generator in enumerate(generators)
    ]


def throw(generators: list[np.random.Generator]) -> State:
    """One simulated release for each generator: a few cm above the table, heading across its middle."""
    return State(*(np.stack(parts) for parts in zip(*map(_release, generators), strict=True)))


def _release(generator: np.random.Generator) -> tuple[Floats, Floats, Floats, Floats]:
    heading, lean, yaw = generator.uniform(0, 2 * np.pi, 3)
    forward = np.array([np.cos(heading), np.sin(heading), 0])
    quaternion = np.array([np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)])
    # A flat landing would leave the order in which the corners strike to chance.
    quaternion = turn(quaternion, generator.uniform(0.25, 0.55) * np.array([np.cos(lean), np.sin(lean), 0]))
    rotation = matrix(quaternion)
    height = np.abs(rotation[2]) @ HALF_SIZE + generator.uniform(0.045, 0.08)
    origin = -0.15 * forward + [*generator.uniform(-0.04, 0.04, 2), height]
    velocity = generator.uniform(0.7, 1.05) * forward + [0, 0, generator.uniform(-0.3, 0.1)]
    spin = generator.uniform(-1, 1, 3) * [2, 2, 5]
    return origin + rotation @ CENTRE, quaternion, velocity, spin


def _capture(motion: State, toss: int, generator: np.random.Generator) -> Episode:
    """The markers give the motion of the block's own frame, not of its centre of mass."""
    quaternion, spin = motion.quaternion[toss], motion.spin[toss, 0]
    offset = matrix(quaternion) @ CENTRE
    table = np.full((FRAMES, len(_COLUMNS)), np.nan)
    table[:, :3] = generator.normal(motion.position[toss] - offset, POSITION_NOISE)
    table[:, 3:7] = turn(quaternion, generator.normal(0, ANGLE_NOISE, (FRAMES, 3)))
    table[0, 7:10] = generator.normal(motion.velocity[toss, 0] - cross(spin, offset[0]), VELOCITY_NOISE)
    table[0, 10:] = generator.normal(spin, SPIN_NOISE)
    columns = {f"block.{name}": values for name, values in zip(_COLUMNS, table.round(6).T, strict=True)}
    return Episode(np.arange(FRAMES) / RATE, columns)
