"""The three stages of CLASH (He, Guo, Shi, Liu and Lian, arXiv 2602.18707), on tables of strikes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from carom.arrays import Floats, Ints
from carom.nets import mlp
from carom.twin.networks import CLASH_SIZE, Member, Network, Weights

WIDTHS = (CLASH_SIZE[0], 128, 128, CLASH_SIZE[1])
FINE_TUNING_STEPS = 12
_FINE_TUNING_RATE = 3e-4
_WIDTH = 0.03


@dataclass(frozen=True, eq=False)
class Strikes:
    """Impacts of one free body, one a row, in the world frame. The first six are `Strike` in native/carom.h.

    Attributes:
        normal: Toward the body.
        velocity: Of its point of contact, relative to the other body's.
        arm, other_arm: From each centre of mass to the contact; the second is zero for a fixed body.
        orientation: Shape (n, 3, 3).
        change: Of the body's velocity, then of its spin times its radius of gyration, shape (n, 6).
    """

    normal: Floats
    velocity: Floats
    arm: Floats
    other_arm: Floats
    spin: Floats
    orientation: Floats
    change: Floats

    def __len__(self) -> int:
        return len(self.normal)

    def __getitem__(self, rows: Ints) -> "Strikes":
        return Strikes(*(column[rows] for column in vars(self).values()))

    def table(self, contact: Floats) -> tuple[Floats, Weights]:
        """The network's inputs and targets, as in native/learned.c, for (friction, damping ratio)s.

        Vectors are along the normal, the slip and their cross product, and targets per unit of approach.
        """
        approach = -(self.velocity * self.normal).sum(axis=1, keepdims=True)
        slip = self.velocity + approach * self.normal
        size, speed = (np.linalg.norm(each, axis=1, keepdims=True) for each in (slip, self.velocity))
        spare = np.cross(self.normal, np.where(np.abs(self.normal[:, 2:]) < 0.9, [0, 0, 1], [1, 0, 0]))
        tangent = np.where(size < 1e-9 * speed, spare, slip)
        tangent /= np.linalg.norm(tangent, axis=1, keepdims=True)
        frame = np.stack([self.normal, tangent, np.cross(self.normal, tangent)], axis=1)

        def turned(*vectors: Floats) -> Floats:
            return np.hstack([np.einsum("nij,nj->ni", frame, vector) for vector in vectors])

        inputs = np.c_[
            np.arctan2(size, approach),
            speed,
            turned(self.arm, self.other_arm, self.spin),
            np.einsum("nji,nj->ni", self.orientation, self.normal),
            np.broadcast_to(np.log(contact), (len(self), 2)),
        ]
        return inputs, (turned(*np.hsplit(self.change, 2)) / approach).astype(np.float32)


def _table(network: Network, strikes: Strikes, contact: Floats) -> tuple[Weights, Weights]:
    inputs, targets = strikes.table(contact)
    return np.clip((inputs - network.centre) / network.reach, -1, 1).astype(np.float32), targets


def _errors(member: Member, inputs: Weights, targets: Weights) -> Weights:
    return np.asarray(np.linalg.norm(mlp.activations(member, inputs)[-1] - targets, axis=1))


def distil(
    strikes: Strikes,
    contact: Floats,
    steps: int,
    rng: np.random.Generator,
    progress: Callable[[float], None] = lambda share: None,
) -> Network:
    """Stage 1: a 3-layer MLP learns the strikes, each with its own friction and damping ratio."""
    blank = Network(*mlp.span(strikes.table(contact)[0]), ())
    member = mlp.train(mlp.initial(WIDTHS, rng), *_table(blank, strikes, contact), steps, rng, progress)
    return replace(blank, members=(member,))


def identify(network: Network, strikes: Strikes) -> Floats:
    """Stage 2: the friction and damping ratio, by gradient descent through the frozen network."""
    (member,), (inputs, targets) = network.members, _table(network, strikes, np.ones(2))
    # The loss is flat where friction sticks, so the descent starts from a grid of points at once.
    grid = np.stack(np.meshgrid(*[np.linspace(-0.7, 0.7, 3)] * 2), axis=-1).reshape(-1, 2)
    inputs, targets = np.tile(inputs, (len(grid), 1)), np.tile(targets, (len(grid), 1))
    adam = mlp.Adam([grid.astype(np.float32)])
    for rate in np.geomspace(0.05, 0.002, 150):
        inputs[:, -2:] = np.repeat(np.clip(adam.arrays[0], -1, 1, out=adam.arrays[0]), len(strikes), axis=0)
        slopes = mlp.gradients(member, inputs, targets, _WIDTH)[1][:, -2:]
        adam.step([slopes.reshape(len(grid), -1, 2).sum(axis=1)], rate)
    best = _errors(member, inputs, targets).reshape(len(grid), -1).mean(axis=1).argmin()
    return np.asarray(
        np.exp(inputs[best * len(strikes), -2:] * network.reach[-2:] + network.centre[-2:]), dtype=float
    )


def _descent(member: Member, inputs: Weights, targets: Weights) -> list[Member]:
    adam, path = mlp.Adam(member), [member]
    for _ in range(FINE_TUNING_STEPS):
        adam.step(mlp.gradients(adam.arrays, inputs, targets, _WIDTH)[0], _FINE_TUNING_RATE)
        path.append(tuple(array.copy() for array in adam.arrays))
    return path


def fine_tune(network: Network, strikes: Strikes, contact: Floats) -> tuple[Network, int]:
    """Stage 3: a few small steps on the weights, stopped where held-out strikes do best, and their number."""
    (member,), (inputs, targets) = network.members, _table(network, strikes, contact)
    fold, held_out = np.arange(len(strikes)) % 10, np.zeros(FINE_TUNING_STEPS + 1)
    for held in (fold == number for number in np.unique(fold) if len(strikes) > 1):
        path = _descent(member, inputs[~held], targets[~held])
        held_out += [_errors(each, inputs[held], targets[held]).sum() for each in path]
    steps = int(held_out.argmin())
    return replace(network, members=(_descent(member, inputs, targets)[steps],)), steps
