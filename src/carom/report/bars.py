"""Estimates as table cells: a number over its interval, or a bar with a whisker."""

import math

from carom.replay.results import Estimate
from carom.report.digits import interval, quantity
from carom.report.markup import Html, tag


def estimate_cell(estimate: Estimate | None, factor: float, unit: str, class_: str = "") -> Html:
    """The mean, with the interval in small print under it."""
    if estimate is None:
        return tag("td", "–", class_="number")
    mean = tag("span", quantity(estimate.mean, factor, unit), class_=class_)
    return tag("td", mean, tag("small", interval(estimate, factor)), class_="number")


def reach(estimate: Estimate) -> float:
    """How far the estimate's bar and whisker go, leaving out what is not finite."""
    ends = (estimate.mean, estimate.high)
    return max((end for end in ends if end is not None and math.isfinite(end)), default=0.0)


def bar(estimate: Estimate, scale: float, series: str) -> Html:
    """A bar that is full at `scale`, in the colour of `series`. A longer one fades out at the end."""

    def percent(value: float) -> float:
        return 100 * max(value, 0) / scale if value < scale else 100.0

    beyond = not estimate.mean <= scale
    parts = [
        tag("i", class_="fill beyond" if beyond else "fill", style=f"width:{percent(estimate.mean):.1f}%")
    ]
    if estimate.low is not None and estimate.high is not None and estimate.low < estimate.high and not beyond:
        low, high = percent(estimate.low), percent(estimate.high)
        parts.append(tag("i", class_="whisker", style=f"left:{low:.1f}%;width:{high - low:.1f}%"))
    return tag("div", *parts, class_=f"bar {series}", aria_hidden="true")
