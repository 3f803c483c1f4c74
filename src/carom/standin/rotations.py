"""Rotations for the simulated rig. Quaternions are (w, x, y, z), on the last axis."""

import numpy as np

from carom.arrays import Floats

# The Levi-Civita symbol and Hamilton's product as tables: on a few tosses, one contraction with a table is
# several times faster than the same sum written out term by term.
_EPSILON = np.cross(np.eye(3)[:, None], np.eye(3))
_HAMILTON = np.zeros((4, 4, 4))
_HAMILTON[0] = _HAMILTON[:, 0] = np.eye(4)
_HAMILTON[1:, 1:, 0] = -np.eye(3)
_HAMILTON[1:, 1:, 1:] = _EPSILON
# q v q*, as a quadratic form in q.
_SANDWICH = np.einsum("ajk,kbi,b->abij", _HAMILTON, _HAMILTON, [1, -1, -1, -1])[:, :, 1:, 1:]


def _outer(a: Floats, b: Floats) -> Floats:
    products: Floats = a[..., :, None] * b[..., None, :]
    return products.reshape(*products.shape[:-2], -1)


def cross(a: Floats, b: Floats) -> Floats:
    return _outer(a, b) @ _EPSILON.reshape(9, 3)


def matrix(quaternion: Floats) -> Floats:
    """The matrices (..., 3, 3) that take body vectors to the world."""
    flat: Floats = _outer(quaternion, quaternion) @ _SANDWICH.reshape(16, 9)
    return flat.reshape(*quaternion.shape[:-1], 3, 3)


def turn(quaternion: Floats, rotation: Floats) -> Floats:
    """`quaternion` followed by a rotation vector (..., 3), in radians about the world's axes."""
    angle = np.sqrt((rotation * rotation).sum(axis=-1, keepdims=True) + 1e-300)
    step = np.concatenate([np.cos(angle / 2), np.sin(angle / 2) / angle * rotation], axis=-1)
    return _outer(step, quaternion) @ _HAMILTON.reshape(16, 4)
