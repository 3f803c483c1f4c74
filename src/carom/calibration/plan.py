"""Which searches each candidate gets, in which order, and for how long."""

from collections.abc import Mapping, Sequence

import numpy as np

from carom.calibration import engine
from carom.calibration.candidates import ENGINE, NEWTON, VISCOELASTIC, Candidate
from carom.calibration.fitting import Fit, centre, costs, refine, search
from carom.calibration.objective import Bench
from carom.calibration.units import Unit

_WIDE = {"searched": 0.7, "refined": 0.5}
_NEAR = {"searched": 0.15, "refined": 0.25}
_NEW_IN_LAW = {"restitution": 0.4, "restitution_exponent": 1.0, "tangential_restitution": 1.0}
_COARSE_STEP = 0.005


def _coarse_step(bench: Bench, candidate: Candidate) -> float | None:
    """Impact laws need no small step, but motors, springs and MuJoCo's own contacts may."""
    model = bench.twin.model
    passive = not (model.nu or model.neq or model.ntendon or model.jnt_stiffness.any())
    chosen = "option.timestep" in {*candidate.settings, *(v.names[0] for v in candidate.variables)}
    coarser = candidate.name != ENGINE and passive and not chosen and model.opt.timestep < _COARSE_STEP
    return _COARSE_STEP if coarser else None


def first_fit(
    bench: Bench,
    candidate: Candidate,
    units: Sequence[Unit],
    earlier: Mapping[str, Fit],
    seconds: float,
    rng: np.random.Generator,
) -> Fit:
    """Fit a candidate from nothing but the `earlier` fits of others to the same units."""
    hints = list(earlier.values())[-1].values if earlier else {}
    if candidate.name == ENGINE and earlier:
        return engine.fit_contacts(bench, candidate, units, hints, seconds, rng)
    widths = _NEAR | _NEW_IN_LAW if candidate.name == VISCOELASTIC and NEWTON in earlier else _WIDE
    # Joints alone have a smooth cost, on which a descent is much the quicker.
    share = 0.6 if bench.contacts else 0.25
    fit, step = centre(candidate, hints), _coarse_step(bench, candidate)
    fit = search(bench, fit, units, widths, seconds=share * seconds, rng=rng, timestep=step)
    return refine(
        bench, fit, units, seconds=(1 - share) * seconds, offers=() if bench.contacts else candidate.variables
    )


def last_fit(
    bench: Bench,
    candidate: Candidate,
    units: Sequence[Unit],
    fits: Sequence[Fit],
    seconds: float,
    rng: np.random.Generator,
) -> Fit:
    """Fit a candidate to all units, from the best of its `fits` to parts of them."""
    end = bench.budget.spent + seconds
    fit = fits[int(np.argmin(costs(bench, fits, units)))]
    if bench.contacts:
        if candidate.name == ENGINE:
            fit = engine.try_options(bench, candidate, fit, units, 0.3 * seconds)
        widths = engine.NEAR if candidate.name == ENGINE else _NEAR
        left = end - bench.budget.spent
        fit = search(
            bench, fit, units, widths, seconds=0.5 * left, rng=rng, timestep=_coarse_step(bench, candidate)
        )
    return refine(
        bench, fit, units, seconds=end - bench.budget.spent, offers=candidate.variables, starts=True
    )
