"""Searches over any batched cost. Knows no robots."""

from carom.optimize.descent import Descent, descend
from carom.optimize.evolution import evolve
from carom.optimize.linear import linearise
from carom.optimize.problem import Problem, Solution
from carom.optimize.resampling import mean_interval

__all__ = ["Descent", "Problem", "Solution", "descend", "evolve", "linearise", "mean_interval"]
