"""A baseline of the CLASH paper: contact parameters identified by gradients through MJX.

The search is in the logarithms of friction, dampratio and timeconst × dampratio. The last alone sets the
contact's stiffness, so the three are nearly independent.
"""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import mujoco
import numpy as np

import carom
from carom.arrays import Floats
from carom.replay import states
from carom.replay.columns import Layout
from carom.replay.player import Player
from carom.replay.trials import Trial, posed_rows, prepare
from carom.twin.pairs import explicit_pairs
from carom.twin.quantities import is_free

# Friction, dampratio, and the model's steps in which the contact turns one radian of its oscillation.
_LOW, _HIGH = np.log([0.01, 0.01, 0.6]), np.log([2.0, 2.0, 15.0])
_GRID = np.log(list(product((0.1, 0.25, 0.6), (0.04, 0.08, 0.16, 0.32, 0.64), (0.8, 1.2, 1.8, 3.0, 6.0))))
# In each round, this many of the best descents take this many more steps.
_ROUNDS = ((4, 4), (2, 8))
_THREADS = 2
# Compilation takes most of the time even so, and about twice as long without these.
_QUICK_COMPILATION = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_backend_optimization_level": 1,
    "xla_llvm_disable_expensive_passes": True,
}

# From a point and a trial to qpos at the trial's rows, shape (rows, nq), and its slopes, (rows, nq, 3).
_Simulate = Callable[[Floats, Trial], tuple[Floats, Floats]]


@dataclass(frozen=True)
class _Visit:
    """A point of a descent: its mean distance in metres, Gauss-Newton model, and damping."""

    point: Floats
    cost: float
    gradient: Floats
    curvature: Floats
    damping: float


def identify(twin: carom.Twin, pair: str, clips: Sequence[carom.Recording]) -> carom.Twin:
    """The twin with the elliptic cone, and the pair's `friction`, `dampratio` and `timeconst` fitted.

    The cost is the mean distance between predicted and recorded poses, with rotation scaled by the radius
    of gyration. It is descended by Levenberg-Marquardt steps, on forward-mode derivatives through
    `mjx.step`, from the four points of a coarse grid that do best in ordinary MuJoCo. The number of steps
    is fixed, so a busy machine finds the same values.

    MJX keeps all contacts, those with the table too, but differs from MuJoCo in two ways. Its collider for
    two cylinders is an iterative approximation, so upright ones meet each other as spheres of the same
    radius. And it may rest a mesh or a box on other points of its face. So, of the points visited,
    the one returned is that with the least cost in ordinary MuJoCo, on the same clips.

    Args:
        twin: Plain MuJoCo with no actuators, and with its other parameters already right.
        pair: The geoms that strike each other, such as "block/striker".
        clips: Short episodes around one impact each, whose first rows hold positions and velocities.
    """
    twin = twin.with_parameters({"option.elliptic": 1, f"{pair}.friction": twin.value(f"{pair}.friction")})
    layout, trials, _ = prepare(twin, clips)
    timestep, simulate = twin.value("option.timestep"), _differentiable(twin, pair, trials)
    recorded = np.vstack([states.configurations(layout, trial.seen) for trial in trials])
    posed = np.concatenate([posed_rows(layout, trial.seen) for trial in trials])
    lengths = posed[:, None] * _lengths(layout)
    names = [f"{pair}.{quantity}" for quantity in ("friction", "timeconst", "dampratio")]

    def ranked_in_mujoco(points: Floats) -> Floats:
        values = dict(zip(names, _settings(points.T, timestep, np), strict=True))
        qpos = Player(twin, layout, _THREADS).play(trials, values)[..., : twin.model.nq]
        costs = np.linalg.norm(lengths * (qpos - recorded), axis=-1).mean(axis=-1)
        return points[np.argsort(costs, kind="stable")]  # NaN, from a divergence, sorts last.

    def visit(point: Floats, damping: float) -> _Visit:
        with ThreadPoolExecutor(_THREADS) as pool:
            runs = pool.map(lambda trial: simulate(point, trial), trials)
        qpos, slopes = map(np.concatenate, zip(*runs, strict=True))
        return _linearise(point, lengths * (qpos - recorded), lengths[..., None] * slopes, damping)

    best = ranked_in_mujoco(_descend(visit, ranked_in_mujoco(_GRID)[: _ROUNDS[0][0]]))[0]
    return twin.with_parameters(dict(zip(names, _settings(best, timestep, np).tolist(), strict=True)))


def _settings(point: Any, timestep: float, arrays: Any) -> Any:
    """(friction, timeconst, dampratio), in NumPy or JAX. MuJoCo allows no timeconst below two steps."""
    friction, dampratio, steps = arrays.exp(point)
    return arrays.stack([friction, timestep * arrays.maximum(steps / dampratio, 2), dampratio])


def _lengths(layout: Layout) -> Floats:
    """For each entry of qpos, the factor that turns its error into metres; 0 if it is not recorded."""
    model, lengths = layout.model, np.zeros(layout.model.nq)
    lengths[model.jnt_qposadr[list(layout.joints)]] = layout.levers
    for body, radius in zip(layout.bodies, layout.radii, strict=True):
        if is_free(model, body):
            first = model.jnt_qposadr[model.body_jntadr[body]]
            # Nearby unit quaternions differ by half of the angle between them.
            lengths[first : first + 7] = [1.0] * 3 + [2 * radius] * 4
    return lengths


def _linearise(point: Floats, misses: Floats, slopes: Floats, damping: float) -> _Visit:
    """Weights of one over each row's distance make least squares descend the mean distance."""
    distances = np.linalg.norm(misses, axis=1)
    if not np.isfinite(distances).all():
        return _Visit(point, np.inf, np.zeros(3), np.eye(3), damping)
    slopes, weights = np.where(np.isfinite(slopes), slopes, 0), 1 / np.maximum(distances, 1e-5)
    gradient = np.einsum("r,rq,rqi->i", weights, misses, slopes)
    curvature = np.einsum("r,rqi,rqj->ij", weights, slopes, slopes)
    return _Visit(point, float(distances.mean()), gradient, curvature, damping)


def _step(here: _Visit) -> Floats:
    """The next point, with coordinates that press on a bound held there."""
    free = ~np.where(here.gradient > 0, here.point <= _LOW, here.point >= _HIGH)
    curvature = here.curvature * np.outer(free, free)
    ridge = here.damping * (np.trace(curvature) / 3 + 1e-12) * np.eye(3)
    step = -np.linalg.solve(curvature + ridge, here.gradient * free)
    return np.asarray(np.clip(here.point + step / max(1.0, np.abs(step).max()), _LOW, _HIGH))


def _descend(visit: Callable[[Floats, float], _Visit], starts: Floats) -> Floats:
    """Every point visited on the way down from the starts, shape (points, 3)."""
    descents, points = [visit(start, 0.01) for start in starts], list(starts)
    for kept, steps in _ROUNDS:
        descents = sorted(descents, key=lambda descent: descent.cost)[:kept]
        for _, index in product(range(steps), range(kept)):
            here = descents[index]
            there = visit(_step(here), here.damping / 5)
            points.append(there.point)
            descents[index] = there if there.cost < here.cost else replace(here, damping=here.damping * 10)
    return np.array(points)


def _for_mjx(twin: carom.Twin, pair: str) -> tuple[mujoco.MjModel, int]:
    """The model that MJX steps, and the index of the pair in it."""
    model, names = twin.model.__copy__(), pair.split("/")
    if all(model.geom(name).type[0] == mujoco.mjtGeom.mjGEOM_CYLINDER for name in names):
        spec = mujoco.MjSpec.from_string(twin.to_mjcf())
        struck = next(p for p in spec.pairs if {p.geomname1, p.geomname2} == set(names))
        geoms = [spec.geom(name) for name in names]
        spec.add_exclude(bodyname1=geoms[0].parent.name, bodyname2=geoms[1].parent.name)
        struck.geomname1, struck.geomname2 = names = [f"{name}_rim" for name in names]
        for geom, name in zip(geoms, names, strict=True):
            geom.parent.add_geom(name=name, size=geom.size, pos=geom.pos, mass=0, contype=0, conaffinity=0)
        model = spec.compile()
    # MJX pays for every iteration of the line search, needed or not.
    model.opt.ls_iterations = min(model.opt.ls_iterations, 15)
    first, second = sorted(model.geom(name).id for name in names)
    return model, explicit_pairs(model)[first, second]


def _differentiable(twin: carom.Twin, pair: str, trials: Sequence[Trial]) -> _Simulate:
    """Compile one rollout, as long as the longest trial, with its derivatives."""
    try:
        import jax
        from mujoco import mjx
    except ImportError as error:
        raise ImportError("This baseline needs JAX and MJX. Run: pip install '.[mjx]'") from error

    model, index = _for_mjx(twin, pair)
    timestep = model.opt.timestep
    steps = int(max(trial.schedule.times[-1] for trial in trials) / timestep) + 1

    with jax.enable_x64(True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Mesh .* has a coplanar face")
        given, blank = mjx.put_model(model, impl="jax"), mjx.make_data(model, impl="jax")

        def roll_out(point: Any, qpos: Any, qvel: Any) -> tuple[Any, Any]:
            settings = _settings(point, timestep, jax.numpy)
            varied = given.replace(
                pair_friction=given.pair_friction.at[index, :2].set(settings[0]),
                pair_solref=given.pair_solref.at[index].set(settings[1:]),
            )

            def step(state: dict[str, Any], _: None) -> tuple[dict[str, Any], Any]:
                data = mjx.step(varied, blank.replace(**state))
                return {name: getattr(data, name) for name in state}, state["qpos"]

            start = {"qpos": qpos, "qvel": qvel, "qacc_warmstart": blank.qacc_warmstart}
            path = jax.lax.scan(step, start, length=steps + 1)[1]
            return path, path

        traced = jax.jit(jax.jacfwd(roll_out, has_aux=True)).lower(_GRID[0], trials[0].qpos, trials[0].qvel)
        compiled = traced.compile(compiler_options=_QUICK_COMPILATION)

    def simulate(point: Floats, trial: Trial) -> tuple[Floats, Floats]:
        with jax.enable_x64(True):  # The setting belongs to a thread.
            slopes, path = map(np.asarray, compiled(point, trial.qpos, trial.qvel))
        # Linear interpolation between steps, of shape (rows, steps + 1).
        shares = np.maximum(1 - np.abs(trial.schedule.times[:, None] / timestep - np.arange(steps + 1)), 0)
        return np.einsum("rs,sq->rq", shares, path), np.einsum("rs,sqi->rqi", shares, slopes)

    return simulate
