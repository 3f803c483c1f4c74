"""Which searches each candidate gets, in which order, and for how long."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from carom.calibration import engine
from carom.calibration.candidates import CLASH, ENGINE, LEARNED, Candidate
from carom.calibration.clash.stages import Student, adapt
from carom.calibration.fitting import best, centre, refine, scan, search, spread_over
from carom.calibration.objective import Bench, Fit
from carom.calibration.units import Unit

# Widths of the global search by role or quantity, in prior deviations. Corrections to friction wait for the
# descent, or they would make up for a wrong friction before it is found.
_LATER = dict.fromkeys(("impact_friction_ratio", "friction_slope", "face_spread"), 0.0)
_LATER |= dict.fromkeys(("base_x", "base_y"), 0.05)
_WIDE = {"searched": 0.7, "refined": 0.25, "inertia_scale": 0.7, **_LATER}
_FROM_A_LAW = {"searched": 0.25, "tangential_restitution": 0.8}
_NEAR = {"searched": 0.1, "refined": 0.2, "base_x": 0.03, "base_y": 0.03}
_STEP, _COARSE_STEP = "option.timestep", 0.005


def _coarse(bench: Bench, candidate: Candidate) -> dict[str, float]:
    """A longer step to search at. Impact laws need no small one, but motors and springs may."""
    model = bench.twin.model
    passive = not (model.nu or model.neq or model.ntendon or model.jnt_stiffness.any())
    chosen = _STEP in {*candidate.settings, *candidate.held, *(v.names[0] for v in candidate.variables)}
    coarser = candidate.name != ENGINE and passive and not chosen and model.opt.timestep < _COARSE_STEP
    return {_STEP: _COARSE_STEP} if coarser else {}


def first_fit(
    bench: Bench,
    candidate: Candidate,
    units: Sequence[Unit],
    earlier: Sequence[Fit],
    students: Sequence[Student],
    seconds: float,
    rng: np.random.Generator,
) -> Fit:
    """Fit a candidate from nothing but the `earlier` fits of others to the same units."""
    end, few = bench.budget.spent + seconds, spread_over(units)
    hints = best(bench, earlier, few).values if earlier else {}
    if candidate.name == ENGINE and earlier:
        return engine.fit_contacts(bench, candidate, units, hints, seconds, rng)
    fit = (
        adapt(bench, candidate, students, units, hints)
        if candidate.name == CLASH
        else centre(candidate, hints)
    )
    fit = fit.with_values(_coarse(bench, candidate))
    if not bench.contacts:
        # Joints alone have a smooth cost, on which a descent is much the quicker.
        fit = search(bench, fit, few, _WIDE, seconds=0.2 * seconds, rng=rng)
        return refine(bench, fit, units, seconds=end - bench.budget.spent, offers=candidate.variables)
    learned = candidate.name in (LEARNED, CLASH)
    if not learned:
        fit = fit if earlier else scan(bench, fit, few)
        fit = search(bench, fit, few, _FROM_A_LAW if earlier else _WIDE, seconds=0.5 * seconds, rng=rng)
    return refine(bench, fit, spread_over(units, 20), seconds=end - bench.budget.spent, near=learned)


def last_fit(
    bench: Bench,
    candidate: Candidate,
    units: Sequence[Unit],
    fits: Sequence[Fit],
    students: Sequence[Student],
    seconds: float,
    rng: np.random.Generator,
) -> Fit:
    """Fit a candidate to all units, at the model's own step, from the best of its `fits` to parts of them."""
    budget, fit = bench.budget, best(bench, fits, units)
    end = budget.spent + seconds
    if candidate.name == CLASH:
        fit = adapt(bench, candidate, students, units, fit.values).with_values(_coarse(bench, candidate))
    elif bench.contacts:
        if candidate.name == ENGINE:
            fit = engine.try_options(bench, candidate, fit, units, 0.3 * seconds)
        widths = engine.NEAR if candidate.name == ENGINE else _NEAR
        fit = search(bench, fit, spread_over(units, 20), widths, seconds=0.3 * (end - budget.spent), rng=rng)
    coarse = _coarse(bench, candidate)
    share = 0.55 if coarse else 1.0
    fit = refine(
        bench, fit, units, seconds=share * (end - budget.spent), offers=candidate.variables, starts=True
    )
    if not coarse:
        return fit
    fit = replace(fit, values={name: value for name, value in fit.values.items() if name not in coarse})
    # Start states double the cost of a step, and have been fitted.
    return refine(bench, fit, units, seconds=end - budget.spent, near=True)
