import math

import pytest

from carom.calibration.results import Fitted
from carom.report.digits import number, parameter


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (100, "100"), (12345.6, "12346"), (-0.012345, "−0.0123"), (3.2e-7, "3.2e−7"), (math.nan, "–")],
)
def test_numbers_have_about_three_figures(value, text):
    assert number(value) == text


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ((0.2213456, 0.2101, 0.2333), ("0.221", "0.210 to 0.233")),
        ((0.051312, 0.05112, 0.05151), ("0.05131", "0.05112 to 0.05151")),
        ((1.2345e-6, 1.1111e-6, 1.3579e-6), ("1.23e−6", "1.11e−6 to 1.36e−6")),
        ((1.0, 1 - 1e-13, 1 + 1e-13), ("1.00000", "1.00000 to 1.00000")),
        ((0.37, 0.037, 3.7), ("0.37", "0.037 to 3.7")),
        ((0.37, 0.37, 0.37), ("0.37", "–")),
        ((0.37, 0, math.inf), ("0.37", "0 to ∞")),
        ((math.nan, math.nan, math.nan), ("–", "–")),
    ],
)
def test_a_parameter_has_the_figures_that_its_interval_supports(values, texts):
    assert parameter(Fitted(*values, identified=True, given=None, unit="")) == texts
