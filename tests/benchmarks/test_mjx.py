import runpy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import carom

BASELINE = Path(__file__).resolve().parents[2] / "benchmarks" / "mjx.py"
WORLD = """
<geom name="table" type="plane" size="1 1 0.01"/>
<body name="ball"><freejoint/><geom name="ball" size="0.02" mass="0.1"/></body>
"""
TRUTH = {"ball/table.friction": 0.2, "ball/table.dampratio": 0.15, "ball/table.timeconst": 0.03}


def throw(forward, down):
    """An episode with only a start state, 1 cm above the table."""
    start = dict.fromkeys(("x", "y", "qx", "qy", "qz", "vy", "wx", "wy", "wz"), 0.0)
    start |= {"z": 0.03, "qw": 1.0, "vx": forward, "vz": -down}
    columns = {f"ball.{name}": np.full(20, value) for name, value in start.items()}
    return carom.Episode(np.arange(20) * 0.004, columns)


@pytest.mark.skipif(find_spec("mujoco.mjx") is None, reason="MJX is absent: pip install '.[mjx]'")
def test_recovers_the_contact_of_a_ball_bounced_in_mujoco(twin_of):
    twin = twin_of(WORLD)
    throws = carom.Recording([throw(2.0, 0.7), throw(1.5, 1.0), throw(0.3, 1.3)])
    clips = carom.simulate(twin.with_parameters(TRUTH | {"option.elliptic": 1}), [throws])

    found = runpy.run_path(str(BASELINE))["identify"](twin, "ball/table", clips)

    assert {name: found.value(name) for name in TRUTH} == pytest.approx(TRUTH, rel=0.02)
