"""Which body of a twin is struck, and which strikes."""

import mujoco

from carom.errors import InputError, nearest
from carom.twin import Twin
from carom.twin.pairs import pairs_between
from carom.twin.quantities import is_free


def _named(model: mujoco.MjModel, twin: str, name: str, allowed: list[int], role: str) -> int:
    names = {model.body(body).name: body for body in allowed}
    if name not in names:
        raise InputError(
            f"{twin}: {name!r} cannot be the {role}. The nearest that can: {nearest(name, names)}."
        )
    return names[name]


def roles(twin: Twin, body: str | None, striker: str | None) -> tuple[int, int]:
    """The struck body and the striker. Of several free bodies, the last is struck by the first that can."""
    model, slide = twin.model, int(mujoco.mjtJoint.mjJNT_SLIDE)
    free = [b for b in range(1, model.nbody) if is_free(model, b)]
    sliding = [b for b in range(1, model.nbody) if (model.jnt_type[model.jnt_bodyid == b] == slide).any()]
    driven = [model.body(name).id for name in twin._source.driven]
    targets = [b for b in free if model.body(b).name not in (striker, "striker")]
    if not targets:
        raise InputError(f"{twin.name}: has no free body to strike. Give the object a <freejoint/>.")
    struck = targets[-1] if body is None else _named(model, twin.name, body, free, "struck body")
    able = [b for b in (*driven, *sliding, *free) if b != struck and pairs_between(model, b, struck)]
    if not able:
        raise InputError(
            f"{twin.name}: has no striker that can touch {model.body(struck).name!r}. "
            "Add the tool as a body on an x and a y slide; for a robot, then pass its model as --arm."
        )
    if striker is None:
        return struck, next((b for b in able if model.body(b).name == "striker"), able[0])
    return struck, _named(model, twin.name, striker, able, "striker")
