import pytest

from carom.calibration import run
from carom.calibration.budget import Budget
from carom.calibration.wishes import read_wishes


@pytest.fixture(scope="session")
def calibrate():
    """Calibrate with a small amount of work that, unlike a time budget, no clock can cut short."""

    def calibrate(
        twin, recordings, seconds=4, method="auto", fix=(), free=(), bounds=None, seed=0, threads=None
    ):
        wishes = read_wishes(twin, fix, free, bounds or {})
        return run.calibrate(twin, recordings, method, wishes, Budget(seconds), seed, threads)

    return calibrate
