"""The simulated strike rig's blocks, and its nominal model: what a ruler and a scale would give.

Throughout the rig a vector in the table's plane is a complex number, x + iy, so that a product turns it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from carom.arrays import Floats
from carom.errors import InputError

Vectors = NDArray[np.complex128]

HEIGHT = 0.03
STRIKER_RADIUS = 0.01
STRIKER_MASS = 2.0
NOMINAL_DAMPING = 36.0
NOMINAL_FRICTION = 0.4


def dot(a: Vectors, b: Vectors) -> Floats:
    return (a.conj() * b).real


def cross(a: Vectors, b: Vectors) -> Floats:
    return (a.conj() * b).imag


@dataclass(frozen=True, eq=False)
class Block:
    """A convex prism.

    Attributes:
        corners: Of its outline, anticlockwise about the centroid, m.
        edges: From each corner to the next, m.
        mass: kg.
    """

    corners: Vectors
    edges: Vectors
    mass: float

    def uniform_inertia(self) -> float:
        """About the upright through the centroid, kg m², summed over a fan of triangles."""
        a, b = self.corners, self.corners + self.edges
        return self.mass / 6 * float(np.average(dot(a, a) + dot(a, b) + dot(b, b), weights=cross(a, b)))

    def contains(self, points: Vectors) -> NDArray[np.bool_]:
        """Whether each of `points` (n,), in the block's frame, is inside the outline."""
        return np.asarray((cross(self.edges, points[:, None] - self.corners) > 0).all(axis=1))

    def closest(self, points: Vectors) -> Vectors:
        """The point of the outline closest to each of `points` (n,), in the block's frame."""
        offsets = points[:, None] - self.corners
        offsets -= (offsets * (1 / self.edges)).real.clip(0, 1) * self.edges
        nearest: Vectors = offsets[np.arange(len(points)), dot(offsets, offsets).argmin(axis=1)]
        return points - nearest

    def along(self, fraction: float) -> tuple[complex, complex]:
        """The point at `fraction`, in [0, 1), of the way round the outline, and the outward normal there."""
        lengths = np.abs(self.edges)
        ends = lengths.cumsum()
        edge = np.searchsorted(ends, fraction * ends[-1])
        tangent = self.edges[edge] / lengths[edge]
        return self.corners[edge] + (
            fraction * ends[-1] - ends[edge] + lengths[edge]
        ) * tangent, -1j * tangent


def _prism(corners: Vectors, mass: float) -> Block:
    following = np.roll(corners, -1)
    centroid = np.average(corners + following, weights=cross(corners, following)) / 3
    return Block(corners - centroid, following - corners, mass)


_BLOCKS = {
    "semi-cylinder": _prism(0.048 * np.exp(1j * np.linspace(0, np.pi, 41)), 0.11),
    "square": _prism(0.036 * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]), 0.145),
    "triangle": _prism(0.096 / np.sqrt(3) * 1j * np.exp(2j * np.pi / 3 * np.arange(3)), 0.115),
}
SHAPES: tuple[str, ...] = tuple(_BLOCKS)


def block_of(shape: str) -> Block:
    if shape not in SHAPES:
        raise InputError(f"There is no simulated block {shape!r}. Use one of {', '.join(map(repr, SHAPES))}.")
    return _BLOCKS[shape]


def strike_model(shape: str) -> str:
    """The nominal MJCF: the right geometry and masses, default contact, and guessed friction and damping."""
    block, half = block_of(shape), HEIGHT / 2
    vertices = " ".join(f"{c.real:.7f} {c.imag:.7f} {z}" for z in (-half, half) for c in block.corners)
    return f"""\
<mujoco model="simulated strike, {shape}">
  <asset><mesh name="block" vertex="{vertices}"/></asset>
  <worldbody>
    <light pos="0 0 2" directional="true"/>
    <geom name="table" type="plane" size="0.6 0.6 0.01" friction="{NOMINAL_FRICTION}" rgba="0.87 0.85 0.8 1"/>
    <body name="striker" pos="0 0 {half}">
      <joint name="striker_x" type="slide" axis="1 0 0" damping="{NOMINAL_DAMPING}"/>
      <joint name="striker_y" type="slide" axis="0 1 0" damping="{NOMINAL_DAMPING}"/>
      <geom name="striker" type="sphere" size="{STRIKER_RADIUS}" mass="{STRIKER_MASS}"
            friction="{NOMINAL_FRICTION}" rgba="0.3 0.35 0.4 1"/>
    </body>
    <body name="block" pos="0 0 {half}">
      <freejoint name="block"/>
      <geom name="block" type="mesh" mesh="block" mass="{block.mass}"
            friction="{NOMINAL_FRICTION}" rgba="0.9 0.5 0.2 1"/>
    </body>
  </worldbody>
  <keyframe><key name="ready" qpos="-0.1 0 0 0 {half} 1 0 0 0"/></keyframe>
</mujoco>
"""
