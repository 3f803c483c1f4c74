"""Shares the error of the model as given among its causes."""

from collections.abc import Collection, Sequence
from functools import cache
from itertools import combinations
from math import comb

from carom.calibration.fitting import spread_over
from carom.calibration.objective import Bench, Fit
from carom.calibration.results import Cause
from carom.calibration.units import Unit

_QUANTITIES = {
    "inertia": ("mass", "inertia_scale", "stretch", "com", "armature"),
    "friction": ("friction", "face_spread", "friction_slope", "damping", "frictionloss", "elliptic"),
    "spring": ("stiffness",),
    "actuator": ("kp", "kv", "gain"),
    "frame": ("shift", "turn", "tilt", "offset", "gravity", "base", "base_yaw"),
}
_CAUSES = {quantity: cause for cause, quantities in _QUANTITIES.items() for quantity in quantities}
_SMALLEST_SHARE = 0.005
_MOST_PLACES = 16


def _cause(name: str) -> str:
    quantity = name.rpartition(".")[2]
    return _CAUSES.get(quantity[:-2] if quantity[-2:] in ("_x", "_y", "_z") else quantity, "contact")


def _place(name: str) -> str:
    element, _, quantity = name.rpartition(".")
    return "gravity" if quantity.startswith("gravity") else element


def diagnose(bench: Bench, given: Fit, fit: Fit, units: Sequence[Unit], left: float) -> list[Cause]:
    """Each cause's Shapley value in the error that the fit removed, and the share `left` unexplained.

    Causes interact: the right restitution helps little while the friction is wrong. A Shapley value is what
    mending one cause gains, averaged over all orders of mending them.
    """
    units = spread_over(units, 12)
    old, new = given.values, fit.values
    changed = sorted(name for name in {*old, *new} if old.get(name) != new.get(name))
    causes = sorted({_cause(name) for name in changed})

    @cache
    def error(mended: frozenset[str]) -> float:
        values = {name: value for name, value in old.items() if name not in mended}
        values |= {name: new[name] for name in mended if name in new}
        return float(bench.errors(Fit(values, networks={**given.networks, **fit.networks}), units).mean())

    def names(some: Collection[str]) -> frozenset[str]:
        return frozenset(name for name in changed if _cause(name) in some)

    def gain(cause: str) -> float:
        rest = [other for other in causes if other != cause]
        return sum(
            (error(names(some)) - error(names([*some, cause]))) / (len(causes) * comb(len(rest), size))
            for size in range(len(causes))
            for some in combinations(rest, size)
        )

    def where(cause: str) -> str:
        """The element whose correction would be missed most."""
        own = names([cause])
        places = sorted({_place(name) for name in own} - {"option"})[:_MOST_PLACES] or ["option"]
        undone = {place: names(causes) - {name for name in own if _place(name) == place} for place in places}
        return places[0] if len(places) == 1 else max(places, key=lambda place: error(undone[place]))

    gains = {cause: max(gain(cause), 0.0) for cause in causes}
    total, explained = sum(gains.values()), max(1 - left, 0.0)
    shares = {cause: explained * size / total for cause, size in gains.items() if total > 0}
    found = [Cause(cause, where(cause), share) for cause, share in shares.items() if share >= _SMALLEST_SHARE]
    found.append(Cause("unexplained", "", 1 - sum(cause.share for cause in found)))
    return sorted(found, key=lambda cause: -cause.share)
