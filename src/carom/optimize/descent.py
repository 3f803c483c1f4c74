"""Local search: Gauss-Newton steps on wide finite differences, checked against the true cost."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from carom.arrays import Bools, Floats
from carom.optimize.linear import Linear, linearise
from carom.optimize.problem import Problem, Solution

_FIRST_WIDTH, _NEAR_WIDTH = 0.5, 0.08
_WIDTH_LIMITS = (0.003, 0.7)
_LONGEST_STEP = 2.0
_SMALL_GAIN = 0.1


@dataclass(frozen=True, eq=False)
class Descent(Solution):
    """A solution with its local variables, and difference steps that suit the cost around it."""

    local: Floats
    widths: Floats


def _trial_steps(linear: Linear, free: Bools) -> tuple[Floats, Floats]:
    steps = []
    for damping, shares in ((0.0, (1.0, 0.5, 0.2)), (0.1, (1.0, 0.4)), (2.0, (1.0,))):
        change, local = linear.step(free, damping, rounds=2 if damping else 5)
        limit = min(1.0, _LONGEST_STEP / max(np.abs(change).max(initial=0), 1e-12))
        steps += [(share * limit * change, share * limit * local) for share in shares]
    return np.array([change for change, _ in steps]), np.array([local for _, local in steps])


def descend(
    problem: Problem,
    start: Floats,
    free: Bools,
    *,
    more: Callable[[], bool],
    iterations: int,
    begun: Descent | None = None,
    near: bool = False,
) -> Descent:
    """Improve the `free` variables and all local ones, for at most `iterations` and while `more()` allows.

    `begun` is an earlier descent on the same problem, to go on from. `near` starts with narrow differences.
    """
    x, local = start, begun.local if begun else problem.no_locals(1)[0]
    widths, blur = (begun.widths, 0.0) if begun else (np.zeros(len(x)), _NEAR_WIDTH if near else _FIRST_WIDTH)
    cost, stalls = float(problem.cost_of(problem.residuals(x[None], local[None]), x[None], local[None])[0]), 0
    for _ in range(iterations):
        if stalls == 2 or not more():
            break
        # After a stall, differences of another width may see a way that the last ones missed.
        steps = np.maximum(widths, blur) / (3 if stalls else 1)
        linear = linearise(problem, x, local, free, steps)
        curvature = np.diag(linear.spread().curvature.sum(axis=0))
        widths = np.clip(2 / np.sqrt(1 + np.abs(curvature)), *_WIDTH_LIMITS)
        changes, local_changes = _trial_steps(linear, free)
        points, locals_ = x + changes, local + local_changes
        costs = problem.cost_of(problem.residuals(points, locals_), points, locals_)
        best = int(costs.argmin())
        blur *= 0.5
        stalls = stalls + 1 if cost - costs[best] < _SMALL_GAIN and blur < 0.1 else 0
        if costs[best] < cost:
            x, local, cost = points[best], locals_[best], float(costs[best])
    return Descent(x, cost, "converged" if stalls == 2 else "out of budget", local, np.maximum(widths, 0.003))
