import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from carom.standin import rig, tosses
from carom.standin.model import HALF_SIZE, MASS
from carom.standin.rotations import matrix, turn


@pytest.fixture(scope="module")
def motion():
    return rig.simulate(tosses.throw(np.random.default_rng(0).spawn(12)), tosses.FRAMES, tosses.RATE)


def level_block(clearance, velocity, spin=(0, 0, 0)):
    position = rig.CENTRE + np.array([0, 0, HALF_SIZE[2] + clearance])
    return rig.State(*(np.array([part], float) for part in (position, [1, 0, 0, 0], velocity, spin)))


def body_spin(motion):
    return np.einsum("...ij,...i->...j", matrix(motion.quaternion), motion.spin)


def energy(motion):
    turning = (rig.INERTIA * body_spin(motion) ** 2).sum(-1) / 2
    return turning + MASS * ((motion.velocity**2).sum(-1) / 2 + rig.GRAVITY * motion.position[..., 2])


def clearance(motion):
    up = matrix(motion.quaternion)[..., 2, :]
    return motion.position[..., 2] - up @ rig.CENTRE - np.abs(up) @ HALF_SIZE


def test_rotations_agree_with_scipy():
    first, second = Rotation.from_rotvec([0.3, -1.2, 2.0]), Rotation.from_rotvec([1.0, 0.4, -0.7])
    turned = turn(first.as_quat(scalar_first=True), second.as_rotvec())
    assert_allclose(matrix(turned), (second * first).as_matrix(), atol=1e-12)


def test_flight_is_a_parabola_that_keeps_angular_momentum_and_energy():
    start = level_block(1.0, [1, -2, 0.5], [3, 5, -4])
    flight = rig.simulate(start, 11, 100)
    time = np.arange(11)[:, None] / 100
    expected = start.position + start.velocity * time - [0, 0, rig.GRAVITY / 2] * time**2
    assert_allclose(flight.position[0], expected, atol=1e-10)
    momentum = np.einsum("...ij,...j->...i", matrix(flight.quaternion), rig.INERTIA * body_spin(flight))
    assert_allclose(momentum[0], np.tile(rig.INERTIA * start.spin, (11, 1)), rtol=1e-9)
    assert_allclose(energy(flight), energy(flight)[0, 0], rtol=1e-6)


def test_a_slide_slows_at_the_stated_friction():
    slide = rig.simulate(level_block(0, [1, 0, 0]), 3, 10)
    assert (1 - slide.velocity[0, -1, 0]) / 0.2 / rig.GRAVITY == pytest.approx(0.3, abs=0.02)


def test_restitution_is_moderate_and_falls_with_speed():
    slow, usual = (
        rig.simulate(level_block(3e-4, [0, 0, -v]), 12, 2000).velocity.max() / v for v in (0.6, 1.25)
    )
    assert 0.4 < usual < 0.5 < slow < 0.7


def test_energy_never_rises(motion):
    # In contact some energy lies in the corners' springs, so frames are compared with the last one in flight.
    for joules, flying in zip(energy(motion), clearance(motion) > 2e-4, strict=True):
        ceiling = np.minimum.accumulate(np.where(flying, joules, np.inf))
        assert (joules <= ceiling + 1e-4 * joules[0]).all()


def test_tosses_bounce_slide_and_come_to_rest_on_a_face(motion):
    assert (clearance(motion)[:, 0] > 0.03).all()
    assert ((np.diff(motion.velocity[..., 2]) > 0.1).sum(axis=1) >= 3).all()
    assert (np.linalg.norm(motion.position[:, -1, :2] - motion.position[:, 0, :2], axis=1) > 0.08).all()
    assert clearance(motion).min() > -1.5e-3
    assert np.abs(clearance(motion)[:, -1]).max() < 5e-4
    assert np.abs(motion.velocity[:, -1]).max() < 5e-3
    assert (np.abs(matrix(motion.quaternion[:, -1])[:, 2]).max(axis=1) > 0.999).all()
