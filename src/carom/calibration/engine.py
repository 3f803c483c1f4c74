"""The search for the best plain MuJoCo, whose contacts have many settings and a rough cost."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from carom.calibration.candidates import Candidate
from carom.calibration.fitting import best, centre, costs, refine, search, spread_over
from carom.calibration.objective import Bench, Fit, Values
from carom.calibration.units import Unit

_STEP, _CONE = "option.timestep", "option.elliptic"
# How long a contact takes to turn one radian of its oscillation, in the model's steps.
_CONTACT_STEPS = (1.2, 2.5, 5.0)
_WIDE = {"searched": 0.35, "friction": 0.15, "impratio": 0.6, "inertia_scale": 0.3, "margin": 0.3}
NEAR = {name: width / 2 for name, width in _WIDE.items()} | {"refined": 0.1}


def _bouncy(law: Values, seconds: float, grip: float | None) -> dict[str, float]:
    """Soft contacts with the restitution of `law`, as a damped oscillator has it."""
    values: dict[str, float] = {}
    for name, restitution in law.items():
        pair, _, quantity = name.rpartition(".")
        if quantity == "restitution":
            decay = -np.log(np.clip(restitution, 0.02, 0.98))
            ratio = float(decay / np.hypot(np.pi, decay))
            values |= {f"{pair}.dampratio": ratio, f"{pair}.timeconst": seconds / ratio}
            values[f"{pair}.friction_timeconst"] = grip or seconds / ratio
    return values


def _may_try(candidate: Candidate, option: str) -> bool:
    return option not in candidate.held and not any(option in v.names for v in candidate.variables)


def _step(bench: Bench, values: Values) -> float:
    return values.get(_STEP, bench.twin.value(_STEP))


def _first_guesses(bench: Bench, candidate: Candidate, law: Values) -> Iterator[Fit]:
    step = _step(bench, candidate.settings)
    cone = {_CONE: 1.0} if _may_try(candidate, _CONE) else {}
    bouncy = (_bouncy(law, steps * step, grip) for steps, grip in product(_CONTACT_STEPS, (None, 2 * step)))
    yield centre(candidate, {})
    for hints in ({}, *bouncy):
        yield centre(candidate, {**law, **hints}).with_values(cone)


def try_options(bench: Bench, candidate: Candidate, fit: Fit, units: Sequence[Unit], seconds: float) -> Fit:
    """The best of the fit and its variants: the other cone, and steps from a quarter to twice the model's.

    The likeliest variants are refitted first, while the time lasts.
    """
    units, more, others = spread_over(units), bench.budget.allow(seconds), []
    if _may_try(candidate, _CONE):
        others.append(fit.with_values({_CONE: 1 - fit.values.get(_CONE, bench.twin.value(_CONE))}))
    if _may_try(candidate, _STEP):
        steps = {share * bench.twin.value(_STEP) for share in (0.25, 0.5, 1, 2)} - {_step(bench, fit.values)}
        others += [fit.with_values({_STEP: step}) for step in sorted(steps)]

    def scores(fits: Sequence[Fit]) -> list[float]:
        # A step that costs more time must earn it.
        return [
            c - np.log2(_step(bench, f.values)) for c, f in zip(costs(bench, fits, units), fits, strict=True)
        ]

    tried = [fit]
    for other in (others[index] for index in np.argsort(scores(others), kind="stable")):
        tried.append(refine(bench, other, units, seconds=seconds / 2, near=True) if more() else other)
    return tried[int(np.argmin(scores(tried)))]


def fit_contacts(
    bench: Bench,
    candidate: Candidate,
    units: Sequence[Unit],
    law: Values,
    seconds: float,
    rng: np.random.Generator,
) -> Fit:
    """Fit plain MuJoCo, starting from what the fit of an impact law found."""
    end, few = bench.budget.spent + seconds, spread_over(units)
    fit = best(bench, list(_first_guesses(bench, candidate, law)), few)
    fit = search(bench, fit, few, _WIDE, seconds=0.55 * seconds, rng=rng)
    return refine(bench, fit, spread_over(units, 20), seconds=end - bench.budget.spent, near=True)
