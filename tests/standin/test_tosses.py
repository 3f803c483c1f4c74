from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose

from carom.errors import InputError
from carom.standin import MODEL, record_tosses, tosses


@pytest.fixture(autouse=True)
def short_tosses(monkeypatch):
    monkeypatch.setattr(tosses, "FRAMES", 25)


def block(recording, *names):
    return np.column_stack([recording.episodes[0].columns[f"block.{name}"] for name in names])


def test_the_seed_decides_the_tosses():
    runs = record_tosses(2, 0), record_tosses(3, 0), record_tosses(2, 1)
    first, longer, other = (block(run[1], "x", "y", "z", "qw") for run in runs)
    assert_allclose(first, longer, atol=2e-6)
    assert np.abs(first - other).max() > 0.01


def test_the_first_row_has_the_velocity_of_the_recorded_frame():
    recordings = record_tosses(3, 0)
    assert [recording.name for recording in recordings] == ["toss_00.csv", "toss_01.csv", "toss_02.csv"]
    for recording in recordings:
        velocity = block(recording, "vx", "vy", "vz", "wx", "wy", "wz")
        assert np.isfinite(velocity[0]).all()
        assert np.isnan(velocity[1:]).all()
        time = recording.episodes[0].time[:8]
        level = block(recording, "x", "y", "z")[:8] + np.outer(time**2, [0, 0, 9.81 / 2])
        assert_allclose(np.polyfit(time, level, 1)[0], velocity[0, :3], atol=0.015)


def test_the_model_names_what_is_recorded():
    geoms = {geom.get("name"): geom.get("type") for geom in ElementTree.fromstring(MODEL).iter("geom")}
    assert geoms == {"table": "plane", "block": "box"}


@pytest.mark.parametrize(("count", "seed"), [(0, 0), (1, -1)])
def test_bad_arguments(count, seed):
    with pytest.raises(InputError, match="Cannot simulate"):
        record_tosses(count, seed)
