"""Pairs of geoms: which can touch, and the explicit <pair> that gives one its own parameters."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import mujoco
import numpy as np

from carom.arrays import Floats

Pair = tuple[int, int]

_MIXED = ("condim", "priority", "friction", "solref", "solimp")


def explicit_pairs(model: mujoco.MjModel) -> dict[Pair, int]:
    """The index of each <pair>, by its geom ids, the lower first."""
    geoms = zip(model.pair_geom1.tolist(), model.pair_geom2.tolist(), strict=True)
    return {(min(a, b), max(a, b)): index for index, (a, b) in enumerate(geoms)}


def pair_name(model: mujoco.MjModel, pair: Pair) -> str:
    return "/".join(sorted(model.geom(geom).name for geom in pair))


def can_touch(model: mujoco.MjModel, pair: Pair) -> bool:
    """Whether MuJoCo's collision filters let the two geoms meet."""
    a, b = pair
    bodies = sorted(model.geom_bodyid[[a, b]].tolist())
    welds = model.body_weldid[bodies]
    parents = model.body_weldid[model.body_parentid[welds]]
    filters_parents = not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT
    contype, affinity = model.geom_contype, model.geom_conaffinity
    allowed = (
        (contype[a] & affinity[b] or contype[b] & affinity[a])
        and welds[0] != welds[1]
        and model.body_dofnum[welds].any()
        and not (filters_parents and welds.all() and (parents[::-1] == welds).any())
        and (bodies[0] << 16) + bodies[1] not in model.exclude_signature
    )
    return bool(allowed) or pair in explicit_pairs(model)


def pairs_between(model: mujoco.MjModel, first: int, second: int) -> list[Pair]:
    """The pairs that can touch, of the geoms that move with each of two bodies."""
    welds = model.body_weldid[model.geom_bodyid]
    mine, theirs = (np.flatnonzero(welds == model.body_weldid[body]).tolist() for body in (first, second))
    return [pair for a in mine for b in theirs if can_touch(model, pair := (min(a, b), max(a, b)))]


def contact_settings(model: mujoco.MjModel, pair: Pair) -> dict[str, Any]:
    """The attributes of a <pair> that would leave the contacts of these geoms as they are."""
    if (index := explicit_pairs(model).get(pair)) is not None:
        stored = ("friction", "solref", "solreffriction", "solimp", "margin", "gap", "adhesion")
        return {name: getattr(model, f"pair_{name}")[index] for name in stored} | {
            "condim": model.pair_dim[index]
        }
    names = (*_MIXED, "adhesion")
    sides = tuple(
        " ".join(
            f'{name}="{" ".join(map(str, getattr(model, f"geom_{name}")[[geom]].ravel().tolist()))}"'
            for name in names
        )
        for geom in pair
    )
    summed = {name: float(getattr(model, f"geom_{name}")[list(pair)].sum()) for name in ("margin", "gap")}
    return _mix(sides, int(model.opt.fricmix), int(model.opt.solmix)) | summed


@lru_cache(maxsize=256)
def _mix(sides: tuple[str, ...], fricmix: int, solmix: int) -> dict[str, Any]:
    # MuJoCo has several mixing rules, so let it apply them to two overlapping spheres.
    probe = mujoco.MjModel.from_xml_string(
        f'<mujoco><worldbody><geom size="1" {sides[0]}/>'
        f'<body pos="1 0 0"><freejoint/><geom size="1" {sides[1]}/></body></worldbody></mujoco>'
    )
    probe.opt.fricmix, probe.opt.solmix = fricmix, solmix
    data = mujoco.MjData(probe)
    mujoco.mj_kinematics(probe, data)
    mujoco.mj_collision(probe, data)
    contact = data.contact[0]
    arrays = ("friction", "solref", "solreffriction", "solimp")
    return {name: getattr(contact, name).tolist() for name in arrays} | {
        "condim": contact.dim,
        "adhesion": contact.adhesion,
    }


def nearest_points(
    model: mujoco.MjModel, data: mujoco.MjData, qpos: Floats, pairs: Sequence[Pair]
) -> tuple[float, Pair, Floats]:
    """The least distance over the pairs at `qpos`, that pair, and the nearest point on each of its geoms."""
    data.qpos[:] = qpos
    mujoco.mj_kinematics(model, data)
    points = np.zeros((len(pairs), 6))
    distances = [
        mujoco.mj_geomDistance(model, data, *pair, 10.0, row) for pair, row in zip(pairs, points, strict=True)
    ]
    index = int(np.argmin(distances))
    return float(distances[index]), pairs[index], points[index].reshape(2, 3)
