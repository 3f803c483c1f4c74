"""A simulated stand-in for hardware: a striker hits a block on a table. It records strikes and judges shots.

Nothing here is measured. A `base` is the pose (x, y, yaw) of the robot's base in the capture frame, in m and
rad: capture = R(yaw) @ robot + (x, y). The striker's columns are in the base's frame, the block's in the
capture frame.
"""

from collections.abc import Callable, Sequence

import numpy as np

from carom.arrays import Floats
from carom.errors import InputError
from carom.recording import Episode, Recording
from carom.standin.strike_blocks import HEIGHT, SHAPES, STRIKER_RADIUS, Block, block_of, strike_model
from carom.standin.strike_drives import CONTROL_RATE, TOOL_MASS, Drive, slides, tool
from carom.standin.strike_laws import Truth
from carom.standin.strike_rig import RATE, Motion, simulate
from carom.standin.strike_shots import read_shot

__all__ = ["SHAPES", "TOOL_MASS", "play_strikes", "record_robot_strikes", "record_strikes", "strike_model"]

TRUTH = Truth()
FRAMES = RATE + 1

# Standard deviations on each axis, in m, rad, m and m/s.
BLOCK_NOISE = 1e-4
YAW_NOISE = np.radians(0.15)
STRIKER_NOISE = 2e-5
STRIKER_VELOCITY_NOISE = 2e-3

_STANDOFF = 0.005
_MAX_OBLIQUITY = np.radians(35)
# The robot's approach, its follow-through at the same speed, and its braking, in s.
_APPROACH, _FOLLOW, _BRAKE = 0.1, 0.01, 0.06
# Long enough for a block to stop after the fastest strike allowed, s.
_SETTLING = 3.0

_Base = tuple[float, float, float]
_Setup = tuple[Drive, complex, float]


def record_strikes(shape: str, count: int, seed: int) -> list[Recording]:
    """Simulate `count` strikes by the striker on its slides, each 1 s at 240 Hz. None of it is real data.

    The block starts at the origin. The striker starts 5 mm off a random place on the outline, at 0.45 to
    1.1 m/s, within 35° of the normal. A larger `count` with the same seed begins with the same strikes.
    """
    return _record(shape, count, seed, (0, 0, 0), _release)


def record_robot_strikes(shape: str, count: int, seed: int, base: _Base) -> list[Recording]:
    """Simulate `count` strikes by a robot's tool, each 1 s at 240 Hz. None of it is real data.

    The block starts within 10 cm of the origin, at any heading. The tool approaches for 0.1 s at 0.4 to
    1 m/s, within 35° of the normal, then brakes. Its columns hold its own motion, recoil included.
    """
    return _record(shape, count, seed, base, _swing)


def play_strikes(shape: str, shots: Sequence[Recording], *, base: _Base = (0, 0, 0)) -> Floats:
    """Where each shot leaves the simulated block: x, y and yaw in (−π, π], shape (shots, 3), without noise.

    A shot's first row gives the striker's position and velocity, and may give the block's pose, which is
    otherwise the origin. The striker then coasts on its slides. But if later rows give its position, it is
    the robot's tool, which follows them, at their velocities where given, and is held at the last.
    """
    block, (shift, turn) = block_of(shape), _frame(base)
    setups = [read_shot(shot, block, shift, turn) for shot in shots]
    if not setups:
        return np.empty((0, 3))
    duration = max(len(drive.reference) for drive, _, _ in setups) / CONTROL_RATE + _SETTLING
    motion = _run(block, setups, int(duration * RATE))
    final = motion.block[:, -1]
    return np.column_stack([final.real, final.imag, np.angle(np.exp(1j * motion.yaw[:, -1]))])


def _frame(base: _Base) -> tuple[complex, complex]:
    if np.shape(base) != (3,) or not np.isfinite(base).all():
        raise InputError(f"The robot's base cannot be at {base}. Give a finite (x, y, yaw), in m and rad.")
    return complex(base[0], base[1]), np.exp(1j * base[2])


def _run(block: Block, setups: Sequence[_Setup], frames: int) -> Motion:
    drives, origins, yaws = zip(*setups, strict=True)
    return simulate(block, TRUTH, drives, np.array(origins, complex), np.array(yaws, float), frames)


def _record(
    shape: str, count: int, seed: int, base: _Base, draw: Callable[[Block, np.random.Generator], _Setup]
) -> list[Recording]:
    block, (shift, turn) = block_of(shape), _frame(base)
    if count < 1 or seed < 0:
        raise InputError(
            f"Cannot simulate {count} strikes with seed {seed}. Give a count ≥ 1 and a seed ≥ 0."
        )
    generators = np.random.default_rng(seed).spawn(count)
    motion = _run(block, [draw(block, generator) for generator in generators], FRAMES)
    digits = max(2, len(str(count - 1)))
    return [
        Recording([_capture(motion, strike, shift, turn, generator)], f"strike_{strike:0{digits}}.csv")
        for strike, generator in enumerate(generators)
    ]


def _aim(block: Block, standoff: float, generator: np.random.Generator) -> tuple[complex, complex]:
    """A place for the striker's centre and a unit direction towards the block, in the block's frame."""
    point, normal = block.along(generator.uniform())
    direction = -normal * np.exp(1j * generator.uniform(-_MAX_OBLIQUITY, _MAX_OBLIQUITY))
    return point + (STRIKER_RADIUS + standoff) * normal, direction


def _release(block: Block, generator: np.random.Generator) -> _Setup:
    start, direction = _aim(block, _STANDOFF, generator)
    return slides(start, generator.uniform(0.45, 1.1) * direction), 0j, 0.0


def _swing(block: Block, generator: np.random.Generator) -> _Setup:
    bearing, yaw = generator.uniform(-np.pi, np.pi, 2)
    origin = 0.1 * np.sqrt(generator.uniform()) * np.exp(1j * bearing)
    touch, direction = np.exp(1j * yaw) * np.array(_aim(block, 0, generator))
    velocity = generator.uniform(0.4, 1.0) * direction
    time = np.cumsum([0, _APPROACH + _FOLLOW, _BRAKE])
    positions = origin + touch + velocity * np.array([-_APPROACH, _FOLLOW, _FOLLOW + _BRAKE / 2])
    return tool(time, positions, velocity * np.array([1, 1, 0])), origin, yaw


def _capture(
    motion: Motion, strike: int, shift: complex, turn: complex, generator: np.random.Generator
) -> Episode:
    noise = generator.normal(size=(3, FRAMES)) + 1j * generator.normal(size=(3, FRAMES))
    striker = (motion.striker[strike] - shift) / turn + STRIKER_NOISE * noise[0]
    velocity = motion.striker_velocity[strike] / turn + STRIKER_VELOCITY_NOISE * noise[1]
    block = motion.block[strike] + BLOCK_NOISE * noise[2]
    yaw = generator.normal(motion.yaw[strike], YAW_NOISE)
    zero = np.zeros(FRAMES)
    first_only = np.where(np.arange(FRAMES) == 0, 0, np.nan)
    columns = {
        "striker_x.pos": striker.real,
        "striker_y.pos": striker.imag,
        "striker_x.vel": velocity.real,
        "striker_y.vel": velocity.imag,
        "block.x": block.real,
        "block.y": block.imag,
        "block.z": zero + HEIGHT / 2,
        "block.qw": np.cos(yaw / 2),
        "block.qx": zero,
        "block.qy": zero,
        "block.qz": np.sin(yaw / 2),
    } | {f"block.{name}": first_only for name in ("vx", "vy", "vz", "wx", "wy", "wz")}
    return Episode(np.arange(FRAMES) / RATE, {name: values.round(6) for name, values in columns.items()})
