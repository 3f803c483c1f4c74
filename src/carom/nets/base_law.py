"""Distils the base law, which serves any shape: `python -m carom.nets.base_law OUT.safetensors`.

The networks learn what the teacher's impulse has over the compliant law's, so that leaving them out, far from
their data, leaves that law.
"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from carom.arrays import Floats
from carom.errors import InputError
from carom.files import check_writable, staged
from carom.nets import mlp
from carom.nets.teacher import teach
from carom.twin.laws import Impacts, impulses
from carom.twin.networks import BASE_SIZE, Member, Network, Weights

_MEMBERS, _WIDTH, _FEATURES = 3, 48, 4


@dataclass(frozen=True, eq=False)
class Lesson:
    """Impacts that close at 1 on a normal mass of 1 and slip along the first tangent, and their laws."""

    impacts: Impacts
    law: dict[str, Floats]

    def taught(self) -> Floats:
        names = ("restitution", "tangential_stiffness", "tangential_damping", "patch_radius")
        return teach(self.impacts, *(self.law[name] for name in names))

    def targets(self) -> Floats:
        """The teacher's impulse less the compliant law's, over the latter's normal part."""
        classical = impulses(self.impacts, self.law)
        targets = (self.taught() - classical) / classical[:, :1]
        targets[:, 3] /= self.law["patch_radius"] + 1e-30
        return targets

    def inputs(self) -> Floats:
        """As in native/learned.c."""
        impacts, law, mobility = self.impacts, self.law, self.impacts.inverse_mass
        classical = impulses(impacts, law)
        inputs: Floats = np.c_[
            np.arctan(impacts.velocity[:, 1]),
            mobility[:, 0, 1:],
            np.log(mobility[:, [1, 2], [1, 2]]),
            mobility[:, 1, 2],
            np.sqrt(impacts.friction),
            law["restitution"],
            np.log(law["tangential_stiffness"]),
            law["tangential_damping"],
            np.arcsinh(law["patch_radius"] * impacts.spin),
            law["patch_radius"] * np.sqrt(impacts.inverse_inertia),
            np.log(classical[:, 0]),
            classical[:, 1:3] / classical[:, :1],
        ]
        return inputs


def _mobility(count: int, rng: np.random.Generator) -> Floats:
    """Of two bodies with random arms and inertias. A third of the arms lie in the plane of the slip."""
    total = np.zeros((count, 3, 3))
    flat = rng.random(count) < 1 / 3
    for share in (1.0, rng.random((count, 1, 1)) * (rng.random((count, 1, 1)) < 0.5)):
        arm = rng.normal(size=(count, 3)) * [1, 0.7, 0.7]
        arm[flat, 2] = 0
        arm *= rng.uniform(0, 1, (count, 1)) ** 0.5 * 2.15 / np.linalg.norm(arm, axis=1, keepdims=True)
        lever = np.cross(arm[:, None], np.eye(3)) * np.exp(rng.normal(0, 0.15, (count, 1, 3)))
        total += share * (np.eye(3) + lever @ lever.transpose(0, 2, 1))
    return np.asarray(total / total[:, :1, :1])


def lesson(count: int, rng: np.random.Generator) -> Lesson:
    slip = np.tan(rng.uniform(0, 1.5, count))
    velocity = np.c_[-np.ones(count), slip, np.zeros(count)]
    friction, spin = rng.uniform(0.05, 1.3, count) ** 2, np.sinh(rng.uniform(-3, 3, count))
    law = {
        "restitution": rng.uniform(0.05, 1, count),
        "tangential_stiffness": np.exp(rng.uniform(np.log(0.1), np.log(5), count)),
        "tangential_damping": rng.uniform(0, 1, count),
        # Lengths are in radii of gyration. In half of the impacts the contact is a point.
        "patch_radius": rng.uniform(0, 0.4, count) * (rng.random(count) < 0.5),
    }
    return Lesson(Impacts(velocity, _mobility(count, rng), friction, spin, rng.uniform(0.2, 2, count)), law)


def _with_features(members: list[Member], inputs: Weights, others: Weights) -> tuple[Member, ...]:
    """Add outputs along the directions in which the last hidden layer varies most from impact to impact.

    `others` are other impacts under the same laws. Fine-tuning fits a few weights on these outputs.
    """
    hidden, moved = (np.hstack([mlp.activations(m, each)[-2] for m in members]) for each in (inputs, others))
    change = (hidden - moved).astype(float)
    directions = np.linalg.eigh(change.T @ change)[1][:, : -_FEATURES - 1 : -1]
    features = (hidden - hidden.mean(axis=0)) @ directions / (change @ directions).std(axis=0) * np.sqrt(2)
    extended = []
    for member, own in zip(members, np.hsplit(hidden, len(members)), strict=True):
        head = np.linalg.lstsq(np.c_[own, np.ones(len(own))], features, rcond=1e-3)[0].astype(np.float32)
        extended.append((*member[:-2], np.vstack([member[-2], head[:-1].T]), np.r_[member[-1], head[-1]]))
    return tuple(extended)


def distil(count: int = 200_000, steps: int = 60_000) -> Network:
    rng = np.random.default_rng(0)
    lessons = [lesson(min(count, 10_000), rng) for _ in range(max(count // 10_000, 1))]
    raw, targets = (
        np.vstack([each.inputs() for each in lessons]),
        np.vstack([each.targets() for each in lessons]),
    )
    centre, reach = mlp.span(raw)
    inputs, widths = ((raw - centre) / reach).astype(np.float32), (BASE_SIZE[0], _WIDTH, _WIDTH, 4)
    members = [
        mlp.train(mlp.initial(widths, rng), inputs, targets.astype(np.float32), steps, rng)
        for _ in range(_MEMBERS)
    ]
    first = lessons[0]
    other = replace(lesson(len(first.impacts.spin), rng).impacts, friction=first.impacts.friction)
    others = ((Lesson(other, first.law).inputs() - centre) / reach).astype(np.float32)
    return Network(centre, reach, _with_features(members, inputs[: len(others)], others))


def _main(arguments: list[str]) -> None:
    if len(arguments) != 1 or arguments[0].startswith("-"):
        raise InputError("Usage: python -m carom.nets.base_law OUT.safetensors")
    if (path := Path(arguments[0])).exists():
        raise InputError(f"{path}: already exists. Remove it, or choose another name.")
    check_writable(path, overwrite=False)
    with threadpool_limits(1):
        network = distil()
    with staged(path, overwrite=False) as new:
        new.write_bytes(network.to_bytes())


if __name__ == "__main__":
    try:
        _main(sys.argv[1:])
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
