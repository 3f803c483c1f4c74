"""The simulated strike rig's motion: a striker and a block in the table's plane, finely integrated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from carom.arrays import Floats
from carom.standin.strike_blocks import STRIKER_RADIUS, Block, Vectors, cross
from carom.standin.strike_drives import CONTROL_RATE, Drive
from carom.standin.strike_laws import GRAVITY, Truth, impact_force, table_drag, underside_of

RATE = 240
"""Frames a second."""
# A step lasts from one tick, near contact, to one control cycle. An impact takes over a hundred ticks.
TICKS_PER_CYCLE = 48
_REST_SPEED = 1e-4


@dataclass(frozen=True, eq=False)
class Motion:
    """Simulated strikes, (strikes, frames), in the table's frame.

    Attributes:
        striker: Its centre, m.
        striker_velocity: m/s.
        block: The origin of the block's own frame, m.
        yaw: The block's, unwrapped, rad.
    """

    striker: Vectors
    striker_velocity: Vectors
    block: Vectors
    yaw: Floats


def simulate(
    block: Block, truth: Truth, drives: Sequence[Drive], origin: Vectors, yaw: Floats, frames: int
) -> Motion:
    """One strike for each drive, on a block at rest at `origin` and `yaw` (strikes,) in the first frame.

    Each strike keeps its own clock, so one strike's impact neither slows the others nor changes them.
    """
    count = len(drives)
    tick = 1 / (CONTROL_RATE * TICKS_PER_CYCLE)
    ticks_per_frame = TICKS_PER_CYCLE * CONTROL_RATE // RATE
    end = (frames - 1) * ticks_per_frame
    underside = underside_of(block, truth.centre)
    inertia = truth.inertia_ratio * block.uniform_inertia()
    reach = np.abs(block.corners - truth.centre).max()
    mass, stiffness, damping = np.array([(d.mass, d.stiffness, d.damping) for d in drives]).T
    references = np.concatenate([drive.reference for drive in drives])
    last_cycle = np.array([len(drive.reference) - 1 for drive in drives])
    first_row = np.cumsum(last_cycle + 1) - last_cycle - 1

    striker, striker_velocity = references[first_row, 0], np.array([d.velocity for d in drives], complex)
    position = origin + np.exp(1j * yaw) * truth.centre
    velocity, drag, push = np.zeros((3, count), complex)
    spin, stretch, gap = np.zeros((3, count))
    clock = np.zeros(count, int)
    log = np.empty((count, frames, 4), complex)
    log[:, 0] = np.column_stack([striker, striker_velocity, position, yaw])

    while True:
        cycle, phase = np.divmod(clock, TICKS_PER_CYCLE)
        block_speed = np.abs(velocity) + reach * np.abs(spin)
        resting = (cycle > last_cycle) & (block_speed + np.abs(striker_velocity) < _REST_SPEED)
        running = (clock < end) & ~resting
        if not running.any():
            break
        # The gap dates from the middle of the last step, hence the margins.
        closing = np.abs(striker_velocity - velocity) + reach * np.abs(spin) + 0.05
        ticks = (gap / (3 * closing * tick)).clip(1, TICKS_PER_CYCLE - phase).astype(int) * running
        step = ticks * tick
        half = step / 2

        # Position Verlet: drift, kick, drift.
        striker, position, yaw = (
            striker + half * striker_velocity,
            position + half * velocity,
            yaw + half * spin,
        )
        heading = np.exp(1j * yaw)
        place = block.closest((striker - position) / heading + truth.centre)
        arm = heading * (place - truth.centre)
        inward = position + arm - striker
        gap = np.abs(inward) - STRIKER_RADIUS
        inward = inward / np.abs(inward)
        # The contact's loss needs the velocity at mid-step, which the last step's force predicts.
        relief = push * (1 / mass + 1 / block.mass) + 1j * arm * cross(arm, push) / inertia
        sliding = (striker_velocity - velocity - 1j * spin * arm - half * relief) / inward
        push, stretch = impact_force(truth, place, -gap, sliding, stretch, step)
        push = push * inward
        drag, twist = table_drag(truth, underside, position, heading, velocity, spin, drag, step)

        target, pace, acceleration = references[first_row + np.minimum(cycle, last_cycle)].T
        since = phase * tick + half
        target, pace = target + since * (pace + since / 2 * acceleration), pace + since * acceleration
        pull = mass * acceleration + stiffness * (target - striker) + damping * (pace - striker_velocity)

        # The larger divisor takes the damping at the step's mean velocity.
        striker_velocity = striker_velocity + step * (pull - push) / (mass + half * damping)
        velocity = velocity + step * (push / block.mass + GRAVITY * drag)
        spin = spin + step / inertia * (cross(arm, push) + block.mass * GRAVITY * twist)
        striker, position, yaw = (
            striker + half * striker_velocity,
            position + half * velocity,
            yaw + half * spin,
        )

        clock = clock + ticks
        # A frame's last entry is the one made at its own time.
        log[np.arange(count), -(-clock // ticks_per_frame)] = np.column_stack(
            [striker, striker_velocity, position, yaw]
        )

    held = np.minimum(np.arange(frames), -(-clock // ticks_per_frame)[:, None])
    strikers, velocities, centres, yaws = np.moveaxis(log[np.arange(count)[:, None], held], -1, 0)
    return Motion(strikers, velocities, centres - np.exp(1j * yaws) * truth.centre, yaws.real)
