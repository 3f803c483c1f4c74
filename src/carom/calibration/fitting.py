"""Fitting one candidate to some units: a global search, a descent, then the corrections that show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from carom.arrays import Bools, Floats
from carom.calibration.candidates import Candidate
from carom.calibration.objective import Bench
from carom.calibration.units import Unit
from carom.calibration.variables import Variable, z_of
from carom.optimize import descend, evolve, linearise

_SEARCH_UNITS = 10
# A change of two prior deviations must move some run by this much, in metres, to count as seen.
_VISIBLE = 3e-5
# How many standard errors from its given value an offered variable must lie to be freed.
_EVIDENCE = 3.0

Values = Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Fit:
    """Values for a candidate: its `settings`, and those of the variables that were `freed`."""

    settings: Values
    freed: tuple[Variable, ...]
    z: Floats
    cost: float

    @property
    def values(self) -> dict[str, float]:
        fitted = {name: float(v.value(z)) for v, z in zip(self.freed, self.z, strict=True) for name in v.names}
        return {**self.settings, **fitted}


def spread_over(units: Sequence[Unit], count: int = _SEARCH_UNITS) -> list[Unit]:
    return [units[i] for i in np.unique(np.linspace(0, len(units) - 1, count).round().astype(int))]


def screen(bench: Bench, candidate: Candidate, units: Sequence[Unit], at: Values) -> tuple[Candidate, list[Variable]]:
    """The candidate without the variables that change no prediction, and those variables."""
    variables = [v for v in candidate.variables if v.role != "offered"]
    problem = bench.problem(candidate.settings, variables, spread_over(units, 24))
    x = z_of(variables, at)
    points = np.clip(x + 2 * np.vstack([np.eye(len(x)), -np.eye(len(x)), np.zeros(len(x))]), problem.low, problem.high)
    residuals = problem.residuals(points, problem.no_locals(len(points)))
    effects = problem.block_errors(residuals[:-1] - residuals[-1]).max(axis=1) * len(np.unique(problem.block_groups))
    effect = effects.reshape(2, -1).max(axis=0)
    unseen = [v for v, size in zip(variables, effect, strict=True) if size < _VISIBLE and v.quantity != "restitution"]
    return replace(candidate, variables=tuple(v for v in candidate.variables if v not in unseen)), unseen


def search(
    bench: Bench,
    candidate: Candidate,
    units: Sequence[Unit],
    start: Values,
    widths: Mapping[str, float],
    *,
    seconds: float,
    rng: np.random.Generator,
    share: float = 1.0,
) -> dict[str, float]:
    """`start`, improved by a global search over the variables whose role has a width."""
    variables = [v for v in candidate.variables if v.role in widths or v.quantity in widths]
    problem = bench.problem({**candidate.settings, **start}, variables, spread_over(units), share=share)
    steps = np.array([widths.get(v.quantity, widths.get(v.role)) for v in variables], dtype=float)
    bounds, more = (problem.low, problem.high), bench.budget.allow(seconds)
    found = evolve(problem.cost, z_of(variables, start), steps, bounds, rng=rng, more=more, tolerance=0.5)
    return Fit(start, tuple(variables), found.x, found.cost).values


def _free(variables: Sequence[Variable]) -> Bools:
    return np.array([v.role != "offered" for v in variables], dtype=bool)


def refine(
    bench: Bench,
    candidate: Candidate,
    units: Sequence[Unit],
    start: Values,
    *,
    seconds: float,
    shares: Sequence[float] = (),
    offers: bool = True,
) -> Fit:
    """Descend from `start`, first on the early `shares` of each run, then on all of it."""
    variables = [v for v in candidate.variables if offers or v.role != "offered"]
    free, budget, widths = _free(variables), bench.budget, None
    x = np.where(free, z_of(variables, start), 0.0)
    for share in shares:
        problem = bench.problem(candidate.settings, variables, spread_over(units, 20), share=share)
        x = descend(problem, x, free, more=budget.allow(0.15 * seconds), iterations=6).x

    problem = bench.problem(candidate.settings, variables, units)
    found = descend(problem, x, free, more=budget.allow(0.5 * seconds), iterations=15, widths=widths)
    more = budget.allow(0.3 * seconds)
    while not free.all() and more():
        linear = linearise(problem, found.x, found.local, np.ones_like(free), np.where(free, found.widths, 0.4))
        chosen = linear.spread().select(free, ~free, _EVIDENCE)
        if (chosen == free).all():
            break
        free = chosen
        found = descend(problem, found.x, free, more=budget.allow(0.2 * seconds), iterations=8, widths=found.widths)
    freed = tuple(v for v, is_free in zip(variables, free, strict=True) if is_free)
    return Fit(candidate.settings, freed, found.x[free], found.cost)
