"""A robot's tool as the striker, on the simulated rig."""

import re
from dataclasses import replace

import numpy as np
import pytest

import carom
from carom import Episode, InputError, Recording, Twin
from carom.calibration import driven
from carom.replay.trials import prepare
from carom.standin.strikes import TOOL_MASS, play_strikes, record_robot_strikes, strike_model

BASE = (0.4, -0.2, 2.0)


@pytest.fixture(scope="module")
def recordings():
    return record_robot_strikes("square", 16, 0, BASE)


@pytest.fixture(scope="module")
def twin(rig_model, calibrate, recordings, tmp_path_factory):
    twin, found = calibrate(rig_model("square")._driving("striker"), recordings[:10], seconds=12)
    replace(twin, _calibration=found.to_dict()).save(path := tmp_path_factory.mktemp("driven") / "a.twin")
    return Twin.load(path)


def test_the_base_and_the_effective_mass_are_found(twin):
    assert [twin.value(f"striker.base_{axis}") for axis in "xy"] == pytest.approx(BASE[:2], abs=0.003)
    assert twin.value("striker.base_yaw") == pytest.approx(BASE[2], abs=0.01)
    assert twin.value("striker.mass") == pytest.approx(TOOL_MASS, rel=0.3)


def test_the_saved_twin_follows_the_tool_and_predicts_only_the_block(twin, recordings):
    errors = carom.gap(twin, recordings[10:]).overall
    assert "slide" not in errors
    assert errors["final_position"].mean < 0.015
    real, predicted = recordings[10].episodes[0], carom.simulate(twin, recordings[10])[0].episodes[0]
    assert predicted.columns["striker_x.pos"].tolist() == real.columns["striker_x.pos"].tolist()


def test_a_shot_is_a_path_in_the_robot_s_frame(twin):
    shot = carom.plan_strike(twin, (-0.08, 0.1), max_speed=1.1)
    assert play_strikes("square", [shot.recording], base=BASE)[0, :2] == pytest.approx(
        [-0.08, 0.1], abs=0.015
    )


def test_a_free_tool_may_be_recorded_by_its_pose(recordings, tmp_path):
    xml = re.sub(
        r"<keyframe>.*</keyframe>|<joint [^>]*striker_y[^>]*>", "", strike_model("square"), flags=re.S
    )
    (tmp_path / "free.xml").write_text(re.sub(r"<joint [^>]*striker_x[^>]*>", "<freejoint/>", xml))
    names = {"striker_x.pos": "striker.x", "striker_y.pos": "striker.y"}
    episodes = (recording.episodes[0] for recording in recordings)
    posed = [
        Episode(e.time, {names.get(k, k): v for k, v in e.columns.items() if not k.endswith(".vel")})
        for e in episodes
    ]
    twin = Twin.load(tmp_path / "free.xml")._driving("striker")
    bases, _ = driven.estimate(twin, *prepare(twin, [Recording(episode) for episode in posed])[:2], 0)
    assert [bases[f"striker.base_{axis}"] for axis in ("x", "y", "yaw")] == pytest.approx(BASE, abs=0.015)


def test_a_link_of_an_arm_follows_its_joints_whatever_its_servos_want(twin_of):
    arm = """<body name="arm"><joint name="j" axis="0 0 1"/>
        <geom name="bat" size=".02" pos=".3 0 0" mass="50"/></body>
        <body name="ball" pos="0 .3 0"><freejoint/><geom name="ball" size=".02"/></body>"""
    sections = '<option gravity="0 0 0"/><actuator><position name="j" joint="j" kp="500"/></actuator>'
    twin, time = (
        twin_of(arm, sections, {"ball/bat.restitution": 0.5, "ball/bat.friction": 0})._driving("arm"),
        np.arange(90) / 100,
    )
    columns = carom.simulate(twin, Recording(Episode(time, {"j.pos": 2 * time})))[0].episodes[0].columns
    assert np.hypot(columns["ball.vx"][-1], columns["ball.vy"][-1]) == pytest.approx(1.5 * 0.6, rel=0.02)


def test_a_driven_body_needs_its_motion(rig_model, calibrate, recordings):
    episode = recordings[0].episodes[0]
    block = Episode(
        episode.time, {name: values for name, values in episode.columns.items() if "block" in name}
    )
    with pytest.raises(InputError, match="no motion for 'striker'"):
        calibrate(rig_model("square")._driving("striker"), [Recording(block)])
