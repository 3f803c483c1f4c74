"""A robust fitting problem over a batched residual function."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from carom.arrays import Floats, Ints

# The residual that stands in for NaN, so that a failed evaluation is bad but comparable.
FAILED = 10.0


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise `strength * log(error + floor) + |x|² / 2` within bounds.

    The variables are scaled so that their prior is the standard normal. The error is a weighted sum of the
    lengths of short runs of residuals, the terms. With its unknown scale integrated out, a Laplace
    likelihood for `strength` independent observations has this form, so precise data outweigh the prior
    and noisy data do not.

    Terms belong to blocks. A block may have `local` variables of its own, also standard normal.

    Attributes:
        residuals: (sets, variables) and (sets, blocks, local) to (sets, residuals); NaN where it failed.
        term_starts: The first residual of each term.
        term_blocks: The block of each term, in rising order.
        block_groups: The group of each block. Groups, unlike blocks, are independent of each other.
    """

    residuals: Callable[[Floats, Floats], Floats]
    low: Floats
    high: Floats
    term_starts: Ints
    term_weights: Floats
    term_blocks: Ints
    block_groups: Ints
    strength: float
    floor: float
    local: int = 0

    @cached_property
    def block_starts(self) -> Ints:
        """The first term of each block."""
        return np.searchsorted(self.term_blocks, np.arange(len(self.block_groups)))

    def no_locals(self, sets: int) -> Floats:
        return np.zeros((sets, len(self.block_groups), self.local))

    def lengths(self, residuals: Floats) -> Floats:
        lengths = np.sqrt(np.add.reduceat(residuals * residuals, self.term_starts, axis=-1))
        return np.asarray(np.fmin(lengths, FAILED))

    def block_errors(self, residuals: Floats) -> Floats:
        return np.add.reduceat(self.lengths(residuals) * self.term_weights, self.block_starts, axis=-1)

    def cost_of(self, residuals: Floats, x: Floats, local: Floats) -> Floats:
        error = self.block_errors(residuals).sum(axis=-1)
        prior = (x * x).sum(axis=-1) + (local * local).sum(axis=(-2, -1))
        return np.asarray(self.strength * np.log(error + self.floor) + prior / 2)

    def cost(self, x: Floats) -> Floats:
        """The cost of each row of `x`, with the local variables at zero."""
        local = self.no_locals(len(x))
        return self.cost_of(self.residuals(x, local), x, local)


@dataclass(frozen=True, eq=False)
class Solution:
    """What every search returns."""

    x: Floats
    cost: float
    stopped: Literal["converged", "out of budget"]
