"""The compliant and the base law on their own, outside any simulation."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from carom.arrays import Floats
from carom.twin import _native
from carom.twin.networks import Network
from carom.twin.quantities import LAW


@dataclass(frozen=True, eq=False)
class Impacts:
    """Impacts in the contact frame, one a row, as `Impact` in native/carom.h.

    Attributes:
        velocity: Relative, shape (n, 3): normal (negative when closing), then two tangents.
        inverse_mass: J M⁻¹ Jᵀ, shape (n, 3, 3).
        spin, inverse_inertia: About the normal.
    """

    velocity: Floats
    inverse_mass: Floats
    friction: Floats
    spin: Floats
    inverse_inertia: Floats


def impulses(impacts: Impacts, law: Mapping[str, Floats | float], base: Network | None = None) -> Floats:
    """Shape (n, 4): the impulse, then that about the normal. `law` holds quantities of `LAW`."""
    count = len(impacts.velocity)
    laws = np.column_stack([np.full(count, law.get(name, default)) for name, default in LAW.items()])
    rows = np.column_stack([np.reshape(part, (count, -1)) for part in vars(impacts).values()])
    found = np.empty((count, 4))
    weights = base.flat() if base else np.zeros(0)
    _native.contact_laws(weights, np.ascontiguousarray(laws, float), np.ascontiguousarray(rows, float), found)
    return found
