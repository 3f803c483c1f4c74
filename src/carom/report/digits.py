"""Numbers as text, with as many figures as they deserve."""

import math

from carom.calibration.results import Fitted
from carom.replay.results import Estimate

MISSING = "–"
DIVERGED = "diverged"


def number(value: float, figures: int = 3) -> str:
    """A value to about `figures` significant figures, in powers of ten only when very large or small."""
    if math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e6:
        mantissa, exponent = f"{value:.{figures - 1}e}".split("e")
        return f"{float(mantissa):g}e{int(exponent)}".replace("-", "−")
    text = to_place(value, _leading_place(value) - figures + 1)
    return text.rstrip("0").rstrip(".") if "." in text else text


def to_place(value: float, place: int) -> str:
    """A value written down to the digit worth 10**place, or to the units if that is coarser."""
    return f"{value:z.{max(-place, 0)}f}".replace("-", "−")


def quantity(value: float, factor: float, unit: str = "") -> str:
    """An error in its display unit. One that is not finite comes from a simulation that diverged."""
    scaled = float(value) * factor
    if not math.isfinite(scaled):
        return DIVERGED
    return number(scaled) + (unit if unit in ("", "°") else f" {unit}")


def interval(estimate: Estimate, factor: float) -> str:
    """An estimate's interval in its display unit, or "" if it has none to show."""
    if estimate.low is None or estimate.high is None or not math.isfinite(estimate.mean):
        return ""
    if not estimate.low < estimate.high:
        return ""
    return f"{number(float(estimate.low) * factor)} to {number(float(estimate.high) * factor)}"


def parameter(fitted: Fitted) -> tuple[str, str]:
    """A parameter's value and interval, both ending at the second figure of the interval's width."""
    values = (float(fitted.value), float(fitted.low), float(fitted.high))
    width = values[2] - values[1]
    if not width > 0:
        return number(fitted.value, 4), MISSING
    if not all(map(math.isfinite, (*values, width))) or width > abs(fitted.value) > 0:
        # Rounding to so wide an interval would leave little of the value.
        value, low, high = (number(each, 3) for each in values)
        return value, f"{low} to {high}"
    largest = max(map(abs, values))
    leading = _leading_place(largest)
    place = max(_leading_place(width) - 1, leading - 5)
    if 1e-4 <= largest < 1e6:
        value, low, high = (to_place(each, place) for each in values)
    else:
        value, low, high = (number(each, max(leading - place + 1, 2)) for each in values)
    return value, f"{low} to {high}"


def _leading_place(value: float) -> int:
    return math.floor(math.log10(abs(value)))
