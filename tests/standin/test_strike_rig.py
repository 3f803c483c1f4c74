from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from carom.standin import strike_rig
from carom.standin.strike_blocks import STRIKER_MASS, STRIKER_RADIUS, block_of, cross
from carom.standin.strike_drives import SLIDE_DAMPING, slides, tool
from carom.standin.strike_laws import GRAVITY, Truth
from carom.standin.strike_rig import RATE

SQUARE = block_of("square")
TOUCH = -(SQUARE.corners[0].real + STRIKER_RADIUS)
TRUE = Truth()
EVEN = Truth(centre=0j, patchiness=0, grain=0, loss_variation=0)
ICE = replace(EVEN, table_friction=0)


def run(truth, drives, frames):
    zeros = np.zeros(len(drives))
    return strike_rig.simulate(SQUARE, truth, drives, zeros + 0j, zeros, frames)


def free(position, velocity):
    return replace(slides(position, velocity), damping=0.0)


def last_rate(series):
    return (series[:, -1] - series[:, -2]) * RATE


def four_faces():
    return [slides(turn * (TOUCH - 0.005 + 0.004j), turn * (0.8 + 0.1j)) for turn in 1j ** np.arange(4)]


def test_the_square_has_its_textbook_inertia():
    assert SQUARE.uniform_inertia() == pytest.approx(SQUARE.mass * abs(SQUARE.edges[0]) ** 2 / 6)


def test_a_striker_that_misses_coasts_exponentially_and_leaves_the_block_alone():
    motion = run(TRUE, [slides(-0.1, 1j)], 61)
    decay = SLIDE_DAMPING / STRIKER_MASS
    assert_allclose(motion.striker[0].imag, -np.expm1(-decay * np.arange(61) / RATE) / decay, atol=1e-5)
    assert_allclose(motion.block, 0, atol=1e-12)


@pytest.mark.parametrize("elastic", [False, True])
def test_an_oblique_impact_keeps_momentum_and_loses_energy_unless_elastic(elastic):
    start, launch = TOUCH - 0.001 + 0.012j, 0.8 - 0.3j
    truth = replace(ICE, loss_time=0, striker_friction=0) if elastic else ICE
    motion = run(truth, [free(start, launch)], 6)
    striker, velocity, spin = motion.striker_velocity[:, -1], last_rate(motion.block), last_rate(motion.yaw)
    inertia = truth.inertia_ratio * SQUARE.uniform_inertia()
    assert_allclose(SQUARE.mass * velocity, STRIKER_MASS * (launch - striker), rtol=1e-9)
    # The slides keep the striker from turning, so they take the moment of the friction on its surface.
    turning = STRIKER_MASS * (cross(np.array(start), launch) - cross(motion.striker[:, -1], striker))
    turning += STRIKER_RADIUS * SQUARE.mass * velocity.imag * (not elastic)
    assert_allclose(inertia * spin + SQUARE.mass * cross(motion.block[:, -1], velocity), turning, atol=3e-5)
    gained = SQUARE.mass * abs(velocity) ** 2 + inertia * spin**2
    ratio = gained[0] / (STRIKER_MASS * (abs(launch) ** 2 - abs(striker[0]) ** 2))
    assert ratio == pytest.approx(1, abs=1e-3) if elastic else 0.5 < ratio < 0.9


def test_restitution_is_moderate_and_falls_with_speed():
    speeds = np.array([0.45, 1.1])
    motion = run(ICE, [free(TOUCH, speed) for speed in speeds], 4)
    slow, fast = (last_rate(motion.block) - motion.striker_velocity[:, -1]).real / speeds
    assert 0.4 < fast < slow < 0.6


def test_a_slide_ends_where_coulomb_friction_says():
    path = run(EVEN, [slides(TOUCH, 0.8)], 121).block[0].real
    deceleration = EVEN.table_friction * GRAVITY
    speed = (path[6] - path[4]) * RATE / 2
    assert path[-1] - path[5] == pytest.approx(speed**2 / (2 * deceleration), abs=5e-5)


@pytest.mark.parametrize("effect", ["patchiness", "grain", "loss_variation"])
def test_each_uneven_effect_makes_like_strikes_differ_by_millimetres(effect):
    travel = np.abs(run(replace(EVEN, **{effect: getattr(TRUE, effect)}), four_faces(), 121).block[:, -1])
    assert 0.001 < np.ptp(travel) < 0.01


def test_a_finer_step_changes_little(monkeypatch):
    usual = run(TRUE, four_faces(), 121).block
    monkeypatch.setattr(strike_rig, "TICKS_PER_CYCLE", 144)
    assert_allclose(run(TRUE, four_faces(), 121).block, usual, atol=3e-4)


def test_the_tool_tracks_its_path_recoils_and_recovers():
    time, velocities = np.array([0, 0.06, 0.12]), np.array([0.8, 0.8, 0]) + 0j
    path = TOUCH + 0.8 * np.array([-0.05, 0.01, 0.04]) + 0j
    hit, miss = run(TRUE, [tool(time, path + side, velocities) for side in (0, 0.1j)], 61).striker
    assert_allclose(miss[:15].real, path[0].real + 0.8 * np.arange(15) / RATE, atol=1e-6)
    assert_allclose(miss[29:], path[-1] + 0.1j, atol=2e-5)
    recoil = (miss - hit).real
    assert 1e-4 < recoil.max() < 1e-3
    assert np.abs(recoil[25:]).max() < 0.1 * recoil.max()
