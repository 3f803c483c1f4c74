"""The verb that plans a strike."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from carom.api.inputs import check_options
from carom.arrays import Floats
from carom.errors import InputError
from carom.files import PathLike, check_writable, staged
from carom.planning.results import Rollouts, Shot
from carom.planning.robot import Robot
from carom.planning.rollouts import DURATION
from carom.planning.scene import Scene, roles
from carom.planning.search import Cost, Search
from carom.planning.strike import PATH_TIMES, distance_to, plan
from carom.recording import Recording, read_recordings
from carom.replay.columns import match
from carom.replay.trials import from_first_row
from carom.report.shot import draw
from carom.twin import Twin, open_twin


def _numbers(name: str, value: ArrayLike, form: str, *, low: float = -1e6, high: float = 1e6) -> Floats:
    """`form` shows what is wanted, with a comma between numbers."""
    try:
        numbers = np.asarray(value, dtype=float).reshape(form.count(",") + 1)
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if not ((numbers >= low) & (numbers <= high)).all():
        raise InputError(f"The {name} is {value!r}. Give {form}.")
    return numbers


def _start(twin: Twin, start: PathLike | Recording | None) -> Floats:
    if start is None:
        return np.array(twin.model.qpos0)
    recording, *others = read_recordings(start)
    layout = match(twin, [recording])[0]
    trial = from_first_row(layout, recording, recording.episodes[0])
    if others or not np.isfinite(trial.seen[0]).any():
        raise InputError(f"{recording.name}: is no start state. Give one file with a pose in row one.")
    return trial.qpos


def _robot(
    scene: Scene,
    path: PathLike,
    tool: str | None,
    base: ArrayLike | None,
    limits: Sequence[float | Sequence[float]],
) -> Robot:
    from carom.planning.arm import Arm, Limits  # It needs parts of SciPy that take a while to load.

    model, arm = scene.twin.model, open_twin(path)
    root = model.body(model.body_rootid[scene.striker]).name
    place = np.array([scene.twin.value(f"{root}.base_{axis}") for axis in ("x", "y", "z", "yaw")])
    if base is not None:
        place[[0, 1, 3]] = _numbers("arm's base", base, "X,Y,YAW in metres and radians")
    return Robot(Arm(arm.model, arm.name, tool, Limits(*limits)), place)


def _checked(cost: Callable[[Rollouts], ArrayLike]) -> Cost:
    def checked(rollouts: Rollouts) -> Floats:
        costs = np.asarray(cost(rollouts), dtype=float)
        if costs.shape != rollouts.speed.shape:
            raise InputError(f"The cost has shape {costs.shape}. Return one number for each shot.")
        return costs

    return checked


def plan_strike(
    twin: Twin | PathLike,
    target: ArrayLike | None = None,
    *,
    yaw: float | None = None,
    cost: Callable[[Rollouts], ArrayLike] | None = None,
    out: PathLike | None = None,
    start: PathLike | Recording | None = None,
    body: str | None = None,
    striker: str | None = None,
    max_speed: float = 1.5,
    noise: ArrayLike = (0.0005, 0.01, 0.01),
    tolerance: float = 0.02,
    arm: PathLike | None = None,
    tool: str | None = None,
    arm_base: ArrayLike | None = None,
    joint_speed: float | Sequence[float] = 2.0,
    joint_acceleration: float | Sequence[float] = 12.0,
    joint_jerk: float | Sequence[float] = 500.0,
    seed: int = 0,
    threads: int | None = None,
    overwrite: bool = False,
) -> Shot:
    """Find where, in which direction and how fast to strike a body, so that it comes to rest at a target.

    Args:
        twin: A twin, its folder, or a plain model.
        target: The x and y at which the body's origin is to rest.
        yaw: The heading at which it is to rest, from that in the model.
        cost: In place of a target: a function from `Rollouts` to one number for each, to make small.
        out: A CSV file for the shot. A drawing goes beside it, as .svg.
        start: A recording whose first row is the start state; by default the model's.
        body: The free body to strike, if there are several.
        striker: The body that strikes, if several could.
        max_speed: Of the striker, in m/s.
        noise: Standard deviations of execution: sideways in m, direction in rad, and speed as a share.
        tolerance: If the best shot would rest further than this from the target, it is out of reach.
        arm: A robot's MJCF or URDF. The shot is then a trajectory of its joints.
        tool: The arm's site, geom or body that is the striker; by default "tool", or its last link.
        arm_base: The x, y and yaw of the arm's model in the twin; by default as calibrated with `driven`.
        joint_speed, joint_acceleration, joint_jerk: The arm's limits; one value, or one for each joint.
        seed: The same seed gives the same shot.
        threads: All cores by default. The shot does not depend on it.
        overwrite: Whether `out` and its drawing may be replaced.

    Raises:
        InputError: Also if the target is out of reach.
    """
    check_options(seed, threads)
    if (target is None) == (cost is None) or (target is None and yaw is not None):
        raise InputError("Give either a target, with or without a yaw, or a cost function.")
    goal = [] if target is None else _numbers("target", target, "X,Y in metres").tolist()
    goal += [] if yaw is None else _numbers("yaw", yaw, "an angle in radians").tolist()
    fastest = float(_numbers("top speed", max_speed, "a speed from 0.01 to 100 m/s", low=0.01, high=100)[0])
    sideways, angle, share = _numbers("noise", noise, "METRES,RADIANS,SHARE from 0 to 0.25", low=0, high=0.25)
    _numbers("tolerance", tolerance, "a distance in metres", low=0, high=np.inf)
    if out is not None and Path(out).suffix.lower() == ".svg":
        raise InputError(f"{out}: is the name of the drawing. Name a .csv file.")
    for path in () if out is None else (Path(out), Path(f"{Path(out).parent / Path(out).stem}.svg")):
        check_writable(path, overwrite=overwrite)

    twin = open_twin(twin)
    struck, striking = roles(twin, body, striker)
    if arm is not None:
        twin = replace(twin._driving(twin.model.body(striking).name), _calibration=twin.calibration)
    scene = Scene(twin, struck, striking, _start(twin, start))
    robot = (
        None
        if arm is None
        else _robot(scene, arm, tool, arm_base, (joint_speed, joint_acceleration, joint_jerk))
    )
    measure, time = (_checked(cost), PATH_TIMES) if cost else (distance_to(scene, goal), np.array([DURATION]))
    search = Search(
        scene, measure, time, fastest, (sideways, angle, share), threads, np.array(goal[:2]) if goal else None
    )
    shot = replace(plan(search, 3 if len(goal) == 2 else 6, robot, seed), target=tuple(goal) or None)

    if (
        goal
        and not (miss := measure(Rollouts(time, shot.predicted[None, None], np.zeros(1)))[0]) <= tolerance
    ):
        x, y, heading = shot.predicted
        raise InputError(
            f"{twin.name}: the target is out of reach. The best shot rests {1e3 * miss:.0f} mm from it, at "
            f"({x:.3f}, {y:.3f}) with heading {heading:.2f}. "
            "Raise --max-speed or --tolerance, or move the target."
        )
    if not (twin.calibration or {}).get("samples"):
        shot = replace(
            shot, notes=("The twin has no calibration, so the miss counts only the execution noise.",)
        )
    if out is not None:
        with staged(Path(out).with_suffix(".svg"), overwrite=overwrite) as drawing:
            drawing.write_text(draw(shot), encoding="utf-8")
            shot.recording.save(out, overwrite=overwrite)
    return shot
