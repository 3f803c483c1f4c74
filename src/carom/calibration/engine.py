"""The search for the best plain MuJoCo, whose contacts have many settings and a rough cost."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from carom.calibration.candidates import SOFTNESS, Candidate
from carom.calibration.fitting import Fit, Values, centre, costs, refine, search, spread_over
from carom.calibration.objective import Bench
from carom.calibration.units import Unit

_STEP, _CONE = "option.timestep", "option.elliptic"
# How long the contact takes to turn one radian of its oscillation, in steps.
_CONTACT_STEPS = (1.2, 2.5, 6.0)
_WIDE = {"searched": 0.3, "refined": 0.3, "impratio": 0.8} | dict.fromkeys(SOFTNESS, 0.5)
NEAR = {name: width / 2 for name, width in _WIDE.items()}


def _bouncy(law: Values, seconds: float, grip: float | None) -> dict[str, float]:
    """Soft contacts with the restitution of `law`, as a damped oscillator has it."""
    values = {}
    for name, restitution in law.items():
        pair, _, quantity = name.rpartition(".")
        if quantity == "restitution":
            decay = -np.log(np.clip(restitution, 0.02, 0.98))
            ratio = float(decay / np.hypot(np.pi, decay))
            values |= {f"{pair}.dampratio": ratio, f"{pair}.timeconst": seconds / ratio}
            values[f"{pair}.friction_timeconst"] = grip or seconds / ratio
    return values


def _setting(bench: Bench, candidate: Candidate, values: Values, name: str) -> float | None:
    """The value of an option that the search may change by trying another."""
    if name in candidate.held or any(name in v.names for v in candidate.variables):
        return None
    return values.get(name, bench.twin.value(name))


def _first_guesses(bench: Bench, candidate: Candidate, law: Values) -> Iterator[Fit]:
    step = candidate.settings.get(_STEP, bench.twin.value(_STEP))
    cone = {} if _setting(bench, candidate, {}, _CONE) is None else {_CONE: 1.0}
    bouncy = (_bouncy(law, steps * step, grip) for steps, grip in product(_CONTACT_STEPS, (None, 2 * step)))
    yield centre(candidate, {})
    for hints in ({}, *bouncy):
        fit = centre(candidate, {**law, **hints})
        yield Fit({**fit.values, **cone}, fit.freed)


def _other_options(bench: Bench, candidate: Candidate, fit: Fit) -> Iterator[Fit]:
    """The same values with the other cone, and with other steps from a quarter to twice the model's."""
    if (cone := _setting(bench, candidate, fit.values, _CONE)) is not None:
        yield Fit({**fit.values, _CONE: 1 - cone}, fit.freed)
    if (step := _setting(bench, candidate, fit.values, _STEP)) is not None:
        for other in bench.twin.value(_STEP) * np.array([0.25, 0.5, 1, 2]):
            if other != step:
                yield Fit({**fit.values, _STEP: float(other)}, fit.freed)


def try_options(bench: Bench, candidate: Candidate, fit: Fit, units: Sequence[Unit], seconds: float) -> Fit:
    """The best of the fit and its variants in cone and step, of which the likeliest are refitted first."""
    units, more = spread_over(units), bench.budget.allow(seconds)
    others = list(_other_options(bench, candidate, fit))
    scores = costs(bench, others, units)
    tried = [fit]
    for index in np.argsort(scores, kind="stable"):
        tried.append(refine(bench, others[index], units, seconds=seconds / 3) if more() else others[index])
    # A step that costs more time must earn it.
    steps = [each.values.get(_STEP, bench.twin.value(_STEP)) for each in tried]
    return tried[int(np.argmin(np.array(costs(bench, tried, units)) - np.log2(steps)))]


def fit_contacts(
    bench: Bench,
    candidate: Candidate,
    units: Sequence[Unit],
    law: Values,
    seconds: float,
    rng: np.random.Generator,
) -> Fit:
    """Fit plain MuJoCo, starting from what the fit of an impact law found."""
    guesses = list(_first_guesses(bench, candidate, law))
    fit = guesses[int(np.argmin(costs(bench, guesses, spread_over(units))))]
    fit = search(bench, fit, units, _WIDE, seconds=0.55 * seconds, rng=rng)
    return refine(bench, fit, units, seconds=0.35 * seconds)
