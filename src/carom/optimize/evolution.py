"""Global search by CMA-ES (Hansen and Ostermeier, 2001), from the `cma` package."""

import warnings
from collections.abc import Callable

import numpy as np

from carom.arrays import Floats
from carom.optimize.problem import Solution


def evolve(
    cost: Callable[[Floats], Floats],
    start: Floats,
    widths: Floats,
    bounds: tuple[Floats, Floats],
    *,
    rng: np.random.Generator,
    more: Callable[[], bool],
    tolerance: float,
) -> Solution:
    """Minimise a batched cost, (sets, variables) to (sets,), while `more()` allows.

    It has converged once a generation's better half lies within `tolerance`. The result is the mean of the
    search, or the start if that is better. On a rough cost the best sample is mostly luck.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Could not import matplotlib")
        import cma  # It takes half a second, which only a search should pay.

    count = len(start)
    if not count:
        return Solution(start, float(cost(start[None])[0]), "converged")
    # cma needs two variables; a spare one, which nothing reads, does no harm.
    scale = np.r_[widths, 1.0][: max(count, 2)]
    options = {
        "popsize": 2 * int(3 + 1.5 * np.log(len(scale))),
        "randn": lambda *shape: rng.standard_normal(shape),
        "seed": np.nan,
        "verbose": -9,
        "signals_filename": "",
    }
    search = cma.CMAEvolutionStrategy(np.zeros(len(scale)), 1.0, options)

    def place(samples: Floats) -> tuple[Floats, Floats]:
        wanted = start + (samples * scale)[:, :count]
        allowed = np.clip(wanted, *bounds)
        return allowed, (((wanted - allowed) / widths) ** 2).sum(axis=1)

    converged = False
    while not converged and more():
        samples = search.ask()
        points, beyond = place(np.array(samples))
        costs = cost(points)
        search.tell(samples, (costs + beyond).tolist())
        converged = bool(np.median(costs) - costs.min() < tolerance and search.countiter > 5)
    finalists = np.vstack([place(search.mean[None])[0], start])
    costs = cost(finalists)
    return Solution(
        finalists[costs.argmin()], float(costs.min()), "converged" if converged else "out of budget"
    )
