"""The base law's teacher: one compliant contact, finely integrated.

The normal force is Hertz's with Hunt and Crossley's damping. Sliding and twisting have springs that stiffen
with the depth, as in Mindlin's theory, and share one ellipsoidal friction limit. So slip can stop and
reverse, and a twist takes friction from a slide.
"""

from functools import cache

import numpy as np
from scipy.optimize import brentq

from carom.arrays import Floats
from carom.twin.laws import Impacts

_STEP, _MOST_STEPS = 0.02, 6000


@cache
def _loss_table() -> tuple[Floats, Floats]:
    """Restitutions, and the damping a that gives each: a - ln(1 + a) = -a e - ln(1 - a e)."""
    losses = np.geomspace(30, 1e-3, 400)

    def balance(e: float, a: float) -> float:
        return float(a - np.log1p(a) + a * e + np.log1p(-a * e))

    restitutions = [brentq(balance, 0, (1 - 1e-15) / a, args=(a,)) for a in losses]
    return np.r_[restitutions, 1.0], np.r_[losses, 0.0]


def teach(
    impacts: Impacts, restitution: Floats, stiffness: Floats, damping: Floats, radius: Floats
) -> Floats:
    """Impulses of shape (n, 4), the last about the normal, for impacts that close at 1 on a normal mass of 1.

    Args:
        restitution: What the contact would have without friction.
        stiffness, damping: Of the tangential spring: its ratio to the normal one, and its damping ratio.
        radius: The lever of torsional friction.
    """
    count, loss = len(radius), np.interp(restitution, *_loss_table())
    # The twist is treated as a third tangent, through the speed and force at the rim of the patch.
    mobility = np.zeros((count, 4, 4))
    mobility[:, :3, :3], mobility[:, 3, 3] = impacts.inverse_mass, radius**2 * impacts.inverse_inertia
    lightest = np.linalg.eigvalsh(mobility[:, 1:, 1:])[:, -1]
    step = _STEP / np.sqrt(np.maximum(1, stiffness * lightest / 4))
    fixed = np.c_[loss, stiffness, 2 * damping / np.sqrt(lightest), impacts.friction, step]
    # Columns: the four velocities, then the depth and the three stretches, then the four impulses.
    state = np.c_[impacts.velocity, radius * impacts.spin, np.zeros((count, 8))]
    rows, found = np.arange(count), np.zeros((count, 4))
    for _ in range(_MOST_STEPS):
        loss, ratio, drag, friction, step = fixed.T[:, :, None]
        velocity, depth, stretch = state[:, :4], state[:, 4:5], state[:, 5:8]
        depth -= step * velocity[:, :1]
        stretch += step * velocity[:, 1:]
        root = np.sqrt(np.maximum(depth, 0))
        normal = root**3 * np.maximum(1 - loss * velocity[:, :1], 0)
        spring, limit = 1.5 * ratio * root, friction * normal + 1e-30
        stretch *= limit / np.maximum(spring * np.linalg.norm(stretch, axis=1, keepdims=True), limit)
        grip = -spring * stretch - drag * np.sqrt(spring) * velocity[:, 1:]
        grip *= limit / np.maximum(np.linalg.norm(grip, axis=1, keepdims=True), limit)
        impulse = step * np.c_[normal, grip]
        velocity += np.einsum("nij,nj->ni", mobility, impulse)
        state[:, 8:] += impulse
        found[rows] = state[:, 8:]
        going = (depth[:, 0] > 0) & ((normal[:, 0] > 1e-5) | (velocity[:, 0] < 0))
        if going.mean() < 0.8:
            rows, state, fixed, mobility = rows[going], state[going], fixed[going], mobility[going]
        if not rows.size:
            break
    found[:, 3] *= radius
    return found
