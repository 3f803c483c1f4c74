"""A problem's linear model about a point: its best step, and how sure that is."""

from dataclasses import dataclass

import numpy as np

from carom.arrays import Bools, Floats
from carom.optimize.problem import Problem


@dataclass(frozen=True, eq=False)
class Linear:
    """Residuals and their slopes at `x`, `local`. The slopes have shape (residuals, variables + local)."""

    problem: Problem
    x: Floats
    local: Floats
    residuals: Floats
    slopes: Floats

    def _blocks(self) -> list[slice]:
        edges = np.r_[self.problem.term_starts[self.problem.block_starts], len(self.residuals)]
        return [slice(*edges[block : block + 2]) for block in range(len(edges) - 1)]

    def _equations(self, expected: Floats, *, smooth: bool = False) -> tuple[Floats, Floats, Floats]:
        """Each block's curvature and gradient, reweighted for residuals of the `expected` size.

        Local variables are eliminated. The third result maps (step, 1) to the block's own step.

        Reweighting bounds the cost from above, which makes steps safe, but terms near zero make its
        curvature about three times that of the expected cost. With `smooth`, no term counts as shorter than
        the mean of its block.
        """
        problem, count = self.problem, len(self.x)
        lengths = problem.lengths(expected)
        error = float(lengths @ problem.term_weights) + problem.floor
        weights = problem.term_weights / np.maximum(lengths, 0.1 * error / problem.term_weights.sum())
        sizes = np.diff(np.r_[problem.term_starts, len(expected)])
        table = np.c_[self.slopes, self.residuals]

        def products(weights: Floats, columns: Floats) -> Floats:
            weighted = table * np.repeat(weights * problem.strength / error, sizes)[:, None]
            return np.array([weighted[rows].T @ columns[rows] for rows in self._blocks()])

        if smooth:
            means = np.bincount(problem.term_blocks, lengths) / np.bincount(problem.term_blocks)
            gentle = problem.term_weights / np.maximum(lengths, means[problem.term_blocks] + problem.floor)
            normal = products(np.minimum(weights, gentle), table)
            normal[:, :, -1] = normal[:, -1] = products(weights, self.residuals)
        else:
            normal = products(weights, table)

        own, shared = slice(count, -1), np.r_[np.arange(count), -1]
        coupling = normal[:, own][:, :, shared]
        coupling[:, :, -1] += self.local
        follow = -np.linalg.solve(normal[:, own, own] + np.eye(problem.local), coupling)
        reduced = normal[:, shared][:, :, shared] + coupling.transpose(0, 2, 1) @ follow
        return reduced[:, :-1, :-1], reduced[:, :-1, -1], np.asarray(follow, dtype=float)

    def step(self, free: Bools, damping: float = 0.0, rounds: int = 4) -> tuple[Floats, Floats]:
        """The changes of `x` and `local` that are best in the linear model, by reweighted least squares."""
        expected = self.residuals
        for _ in range(rounds):
            curvature, gradient, follow = self._equations(expected)
            hessian = curvature.sum(axis=0) + np.eye(len(self.x))
            hessian += damping * np.diag(np.diag(hessian))
            change = self._bounded(hessian, gradient.sum(axis=0) + self.x, free)
            local = follow @ np.r_[change, 1.0]
            moves = (
                self.slopes[rows] @ np.r_[change, own]
                for rows, own in zip(self._blocks(), local, strict=True)
            )
            expected = self.residuals + np.concatenate(list(moves))
        return change, local

    def _bounded(self, hessian: Floats, gradient: Floats, free: Bools) -> Floats:
        low, high = self.problem.low - self.x, self.problem.high - self.x
        change, free = np.zeros(len(self.x)), free.copy()
        while True:
            pull = gradient[free] + hessian[np.ix_(free, ~free)] @ change[~free]
            change[free] = -np.linalg.solve(hessian[np.ix_(free, free)], pull)
            beyond = np.where(free, np.maximum(low - change, change - high), 0) * np.sqrt(np.diag(hessian))
            if not (beyond > 0).any():
                return change
            worst = beyond.argmax()
            change[worst], free[worst] = np.clip(change[worst], low[worst], high[worst]), False

    def spread(self) -> "Spread":
        curvature, gradient, _ = self._equations(self.residuals, smooth=True)
        groups = self.problem.block_groups
        member = (np.unique(groups)[:, None] == groups).astype(float)
        return Spread(self.x, np.tensordot(member, curvature, 1), member @ gradient)


@dataclass(frozen=True, eq=False)
class Spread:
    """The curvature and gradient that each independent group contributes at `x`."""

    x: Floats
    curvature: Floats
    gradient: Floats

    def estimate(self, free: Bools) -> tuple[Floats, Floats]:
        """The best values of the free variables, and their standard errors."""
        best, covariance = self.covariance(free)
        return best, np.sqrt(np.diag(covariance))

    def covariance(self, free: Bools) -> tuple[Floats, Floats]:
        """The best values of the free variables, and their covariance.

        That is the jackknife's over groups, which sees what the model gets wrong in each, plus the
        inverse curvature, which keeps the prior's width where the data say nothing.
        """
        curvature, gradient = self.curvature[:, free][:, :, free], self.gradient[:, free]
        hessian, total = curvature.sum(axis=0) + np.eye(free.sum()), gradient.sum(axis=0) + self.x[free]
        without = np.linalg.solve(hessian - curvature, (total - gradient)[..., None])[..., 0]
        without -= without.mean(axis=0)
        covariance = (1 - 1 / len(without)) * without.T @ without + np.linalg.inv(hessian)
        return self.x[free] - np.linalg.solve(hessian, total), covariance

    def select(self, free: Bools, offered: Bools, threshold: float) -> Bools:
        """Free more variables, one at a time, while one lies `threshold` standard errors from its prior."""
        free = free.copy()
        while (waiting := np.flatnonzero(offered & ~free)).size:
            evidence = []
            for index in waiting:
                value, error = self.estimate(free | (np.arange(len(free)) == index))
                place = free[:index].sum()
                evidence.append(abs(value[place]) / error[place])
            if max(evidence) < threshold:
                break
            free[waiting[np.argmax(evidence)]] = True
        return free


def linearise(problem: Problem, x: Floats, local: Floats, which: Bools, widths: Floats) -> Linear:
    """Central differences along the variables `which`, and along all local ones.

    Wide steps see the trend of a rough function, not its ripples. Blocks do not share local variables, so
    one evaluation moves the same one in every block.
    """
    moved = np.flatnonzero(which)
    count = len(moved) + problem.local
    shifts = np.zeros((count, len(x)))
    shifts[np.arange(len(moved)), moved] = widths[moved]
    points = np.clip(x + np.vstack([shifts, -shifts, np.zeros(len(x))]), problem.low, problem.high)
    nudges = problem.no_locals(count)
    nudges[len(moved) :] = np.eye(problem.local)[:, None]
    results = problem.residuals(points, local + np.concatenate([nudges, -nudges, problem.no_locals(1)]))

    spans = np.abs(points[:-1] - x).sum(axis=1).reshape(2, count)
    spans[:, len(moved) :] = 1
    changes = (results[:-1] - results[-1]).reshape(2, count, results.shape[1])
    changes[1] *= -1
    slopes = np.zeros((results.shape[1], len(x) + problem.local))
    slopes[:, np.r_[moved, len(x) + np.arange(problem.local)]] = _blend(problem, changes, spans).T
    return Linear(problem, x, local, np.nan_to_num(results[-1]), slopes)


def _blend(problem: Problem, changes: Floats, spans: Floats) -> Floats:
    """One slope from a forward and a backward change, each (variables, residuals), over their spans.

    Where they are alike this is their mean. Where one is much the steeper, a block has jumped to another
    outcome or failed, which says nothing of the trend, and the gentler one counts.
    """
    sides = np.nan_to_num(changes) / np.maximum(spans, 1e-12)[..., None]
    firsts = problem.term_starts[problem.block_starts]
    steepness = np.add.reduceat(sides * sides, firsts, axis=-1)
    usable = (spans > 1e-9)[..., None] & np.isfinite(np.add.reduceat(changes, firsts, axis=-1))
    # The floor keeps a flat side, such as that of friction that already sticks, from hiding the other.
    weights = usable / (steepness + 0.01 * steepness.sum(axis=0) + 1e-100)
    weights /= np.maximum(weights.sum(axis=0), 1e-200)
    return np.asarray(
        (sides * np.repeat(weights, np.diff(np.r_[firsts, sides.shape[-1]]), axis=-1)).sum(axis=0)
    )
