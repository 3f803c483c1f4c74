"""Global search by CMA-ES, with the settings of Hansen's tutorial (arXiv 1604.00772) and positive weights.

The packages for it import scipy.stats, which takes longer than planning a whole strike.
"""

from collections.abc import Callable

import numpy as np

from carom.arrays import Floats
from carom.optimize.problem import Solution


class _Strategy:
    """A normal distribution that starts as the standard one, and adapts to how its samples rank."""

    def __init__(self, size: int) -> None:
        parents = int(3 + 1.5 * np.log(max(size, 2)))
        weights = np.log(parents + 0.5) - np.log(np.arange(1, parents + 1))
        self.weights, self.generation = weights / weights.sum(), 0
        self.mean, self.sigma, self.covariance = np.zeros(size), 1.0, np.eye(size)
        self.sigma_path, self.path = np.zeros(size), np.zeros(size)

    def ask(self, rng: np.random.Generator) -> Floats:
        values, self.axes = np.linalg.eigh(self.covariance)
        self.lengths = np.sqrt(np.maximum(values, 1e-20))
        normal = rng.standard_normal((2 * len(self.weights), len(self.mean)))
        return np.asarray(self.mean + self.sigma * (normal * self.lengths) @ self.axes.T)

    def tell(self, samples: Floats, costs: Floats) -> None:
        n, mu = len(self.mean), 1 / float(self.weights @ self.weights)
        c_sigma, c_c = (mu + 2) / (n + mu + 5), (4 + mu / n) / (n + 4 + 2 * mu / n)
        c_1 = 2 / ((n + 1.3) ** 2 + mu)
        c_mu = min(1 - c_1, 2 * (mu - 1.75 + 1 / mu) / ((n + 2) ** 2 + mu))
        damping = 1 + c_sigma + 2 * max(0, np.sqrt((mu - 1) / (n + 1)) - 1)
        expected = np.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))

        steps = (samples[np.argsort(costs, kind="stable")[: len(self.weights)]] - self.mean) / self.sigma
        step, self.generation = self.weights @ steps, self.generation + 1
        self.mean = self.mean + self.sigma * step
        whitened = self.axes @ (step @ self.axes / self.lengths)
        self.sigma_path = (1 - c_sigma) * self.sigma_path + np.sqrt(c_sigma * (2 - c_sigma) * mu) * whitened
        length = np.linalg.norm(self.sigma_path) / expected
        steady = length / np.sqrt(1 - (1 - c_sigma) ** (2 * self.generation)) < 1.4 + 2 / (n + 1)
        self.path = (1 - c_c) * self.path + steady * np.sqrt(c_c * (2 - c_c) * mu) * step
        self.covariance *= 1 - c_1 - c_mu + (not steady) * c_1 * c_c * (2 - c_c)
        self.covariance += c_1 * np.outer(self.path, self.path) + c_mu * steps.T * self.weights @ steps
        self.sigma *= float(np.exp(min(c_sigma / damping * (length - 1), 1)))


def evolve(
    cost: Callable[[Floats], Floats],
    start: Floats,
    widths: Floats,
    bounds: tuple[Floats, Floats],
    *,
    rng: np.random.Generator,
    more: Callable[[], bool] = lambda: True,
    generations: int = 1000,
    tolerance: float = 0.0,
) -> Solution:
    """Minimise a batched cost, (sets, variables) to (sets,), for `generations` and while `more()` allows.

    It has converged once a generation's better half lies within `tolerance`. The result is the mean of the
    search, or the start if that is better. On a rough cost the best sample is mostly luck.
    """
    if not len(start):
        return Solution(start, float(cost(start[None])[0]), "converged")
    search, converged = _Strategy(len(start)), False
    while not converged and search.generation < generations and more():
        samples = search.ask(rng)
        wanted = start + samples * widths
        points = np.clip(wanted, *bounds)
        costs = cost(points)
        search.tell(samples, costs + (((wanted - points) / widths) ** 2).sum(axis=1))
        converged = bool(np.median(costs) - costs.min() < tolerance and search.generation > 5)
    finalists = np.vstack([np.clip(start + search.mean * widths, *bounds), start])
    costs = cost(finalists)
    return Solution(
        finalists[costs.argmin()], float(costs.min()), "converged" if converged else "out of budget"
    )
