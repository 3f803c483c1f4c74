import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest

import carom
from carom import Episode, InputError, Recording
from carom.cli import main
from carom.planning.planar import planar_kernel
from carom.planning.roles import roles
from carom.planning.rollouts import DURATION, FullTwin
from carom.planning.scene import Scene, start_of, wrap
from carom.standin.strikes import SHAPES, play_strikes, record_strikes

ARM = Path(__file__).parents[2] / "examples" / "arm7.xml"
TABLE = {"block/table.friction": 0.28, "block/table.face_spread": 1, "block/table.friction_slope": 0.1}
NEWTON = {"block/striker.restitution": 0.5, "block/striker.friction": 0.2}
LEARNED = NEWTON | {
    "block/striker.tangential_stiffness": 0.7,
    "block/striker.learned": 1,
    "block.com_x": 0.003,
}


@pytest.fixture(scope="module")
def twin(rig_model):
    return rig_model("square").with_parameters(TABLE | NEWTON)


def rest(twin, shot, body="block"):
    """Where `simulate` leaves the body, from the shot's one row."""
    (row,) = shot.episodes
    columns = {name: [values[0], None] for name, values in row.columns.items()}
    found = carom.simulate(twin, Recording(Episode([0, 3], columns)))[0].episodes[0].columns
    x, y, w, z = (found[f"{body}.{name}"][-1] for name in ("x", "y", "qw", "qz"))
    return np.array([x, y, wrap(2 * np.arctan2(z, w))])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("law", "driven"), [(NEWTON, False), (LEARNED, False), (LEARNED, True)])
def test_the_planar_kernel_agrees_with_the_full_twin(rig_model, shape, law, driven):
    twin = rig_model(shape).with_parameters(TABLE | law)
    twin = twin._driving("striker") if driven else twin
    scene = Scene(twin, *roles(twin, None, None), twin.model.qpos0.copy())
    touch, velocity = scene.aim(np.random.default_rng(0).uniform([-3, -0.6, 0.3], [3, 0.6, 1.1], (40, 3)))
    simulators = planar_kernel(scene, [{}]), FullTwin(scene, [{}], np.array([DURATION]), None)
    planar, full = (each.run(start_of(touch, velocity), velocity).pose[:, 0] for each in simulators)
    assert np.linalg.norm(full[:, :2], axis=1).mean() > 0.05
    assert np.quantile(np.linalg.norm((planar - full)[:, :2], axis=1), 0.8) < 0.002
    assert np.quantile(np.abs(wrap(planar - full)[:, 2]), 0.8) < 0.04


def test_the_command_writes_one_row_that_lands_and_a_drawing(twin, tmp_path, capsys):
    twin.save(tmp_path / "a")
    main(f"plan strike {tmp_path}/a --target=-.1,-.07 --max-speed .8 --out {tmp_path}/s.csv --json".split())
    found, shot = json.loads(capsys.readouterr().out), Recording.load(tmp_path / "s.csv")
    assert found["screened_by"] == "planar kernel"
    assert np.hypot(*(shot.episodes[0].columns[f"striker_{axis}.vel"] for axis in "xy")) <= 0.8 + 1e-9
    assert rest(twin, shot) == pytest.approx(found["predicted"], abs=1e-3)
    assert found["predicted"][:2] == pytest.approx([-0.1, -0.07], abs=0.002)
    assert "Predicted miss" in "".join(ElementTree.parse(tmp_path / "s.svg").getroot().itertext())


def test_a_heading_from_another_start(twin):
    pose = {"x": 0.5, "y": -0.3, "qw": np.cos(0.2), "qx": 0, "qy": 0, "qz": np.sin(0.2)}
    start = Recording(Episode([0], {f"block.{name}": [value] for name, value in pose.items()}))
    shot = carom.plan_strike(twin, (0.62, -0.26), yaw=-0.8, start=start)
    assert (rest(twin, shot.recording) - [0.62, -0.26, -0.8]) * [1, 1, 0.03] == pytest.approx(0, abs=0.003)


def test_a_target_out_of_reach_is_refused_with_nothing_written(twin, tmp_path):
    with pytest.raises(InputError, match=r"out of reach.*--max-speed"):
        carom.plan_strike(twin, (3, 0), out=tmp_path / "s.csv")
    assert not list(tmp_path.iterdir())


def test_the_predicted_miss_grows_with_noise_and_with_the_twin_s_uncertainty(twin):
    unsure = replace(twin, _calibration={"samples": {"block/table.friction": [0.25, 0.31]}})
    exact, noisy, doubted = (
        carom.plan_strike(each, (0.15, 0), noise=(0, 0, share)).miss
        for each, share in ((twin, 0), (twin, 0.05), (unsure, 0))
    )
    assert exact < 0.0015
    assert min(noisy, doubted) > 0.007


def test_the_search_prefers_shots_that_survive_the_noise(twin):
    def scatter(planned_for):
        shot, ends = carom.plan_strike(twin, (0.1, 0.09), noise=(planned_for, 0, 0)), []
        columns = shot.recording.episodes[0].columns
        for shift in np.outer([-0.003, 0.003], shot.velocity[::-1] * [-1, 1] / np.hypot(*shot.velocity)):
            moved = {
                f"striker_{a}.pos": columns[f"striker_{a}.pos"] + s for a, s in zip("xy", shift, strict=True)
            }
            ends.append(rest(twin, Recording(Episode([0], {**columns, **moved})))[:2])
        return np.linalg.norm(np.array(ends) - [0.1, 0.09], axis=1).mean()

    assert scatter(0.003) < 0.8 * scatter(0)


def test_any_cost_over_a_rollout(twin, monkeypatch):
    monkeypatch.setattr("carom.planning.search._GENERATIONS", 8)

    def spin_in_place(rollouts):
        return np.abs(rollouts.pose[:, -1, 2] - 2) * 0.05 + np.abs(rollouts.pose[:, :, 1]).max(axis=1)

    shot = carom.plan_strike(twin, cost=spin_in_place)
    assert shot.screened_by == "full twin"
    assert rest(twin, shot.recording)[1:] == pytest.approx([0, 2], abs=0.15)
    with pytest.raises(InputError, match="one number for each"):
        carom.plan_strike(twin, cost=lambda rollouts: 1.0)


def test_a_free_striker_and_a_plain_model_use_the_full_twin(twin_of, monkeypatch):
    monkeypatch.setattr("carom.planning.search._GENERATIONS", 12)
    puck = '<body name="{0}" pos="{1} 0 .01"><freejoint/><geom type="cylinder" size=".03 .01"/></body>'
    world = (
        '<geom name="table" type="plane" size="1 1 .1" friction=".2" priority="1"/>'
        + puck.format("a", 1)
        + puck.format("b", 0)
    )
    twin = twin_of(world, '<option cone="elliptic" timestep=".004"/>')
    shot = carom.plan_strike(twin, (-0.03, 0.05))
    assert shot.screened_by == "full twin"
    assert rest(twin, shot.recording, "b")[:2] == pytest.approx([-0.03, 0.05], abs=0.006)


def test_the_same_seed_gives_the_same_shot_at_any_thread_count(twin):
    one, other = (carom.plan_strike(twin, (0, 0.1), threads=threads).to_dict() for threads in (1, 3))
    assert one == other


def test_an_arm_s_stroke_keeps_its_limits_and_strikes_from_where_its_base_is(twin):
    shot = carom.plan_strike(twin, (0.1, 0.05), arm=ARM, arm_base=(0, -0.45, np.pi / 2), joint_speed=1.5)
    (stroke,), arm = shot.recording.episodes, carom.Twin.load(ARM).model
    angles = np.column_stack([stroke.columns[f"{arm.joint(joint).name}.pos"] for joint in range(7)])
    for order, limit in enumerate((1.5, 12, 500), 1):
        assert np.abs(np.diff(angles, order, axis=0)).max() / 0.001**order <= limit
    data, nearest = mujoco.MjData(arm), 1.0
    for data.qpos[:] in angles:
        mujoco.mj_kinematics(arm, data)
        x, y, z = data.site("tool").xpos
        nearest = min(nearest, np.linalg.norm(np.array([-y, x - 0.45, z]) - [*shot.touch, 0.015]))
    assert nearest < 2e-4
    assert shot.predicted[:2] == pytest.approx([0.1, 0.05], abs=0.006)
    with pytest.raises(InputError, match="out of the arm's reach"):
        carom.plan_strike(twin, (0.1, 0.05), arm=ARM, arm_base=(3, 0, 0))


def test_shots_planned_on_a_calibrated_twin_land_on_the_simulated_rig(rig_model, calibrate):
    recordings = record_strikes("semi-cylinder", 10, 1)
    twin, found = calibrate(rig_model("semi-cylinder"), recordings, seconds=15)
    twin = replace(twin, _calibration=found.to_dict())
    targets = [(0.1, 0), (-0.07, 0.06), (0, -0.12), (0.05, 0.1)]
    shots = [carom.plan_strike(twin, target, max_speed=1.2).recording for target in targets]
    assert np.linalg.norm(play_strikes("semi-cylinder", shots)[:, :2] - targets, axis=1).mean() < 0.012


def yard(twin_of, extra="", slides="", tool='size=".01"', z=0.015):
    world = f"""<geom name="table" type="plane" size="1 1 .1"/>{extra}
        <body name="striker" pos="-.3 0 {z}"><joint name="x" type="slide" axis="1 0 0" damping="40" {slides}/>
          <joint name="y" type="slide" axis="0 1 0" damping="40"/>
          <geom name="striker" {tool} mass="2"/></body>
        <body name="block" pos="0 0 .015"><freejoint/><geom type="box" size=".03 .03 .015"/></body>"""
    return twin_of(world, '<option timestep=".004"/>', TABLE | NEWTON)


@pytest.mark.parametrize(
    "scene",
    [{"extra": '<geom type="box" size=".005 .03 .02" pos="-.05 0 .02"/>'}, {"slides": 'range=".265 .6"'}],
)
def test_the_striker_does_not_start_where_it_cannot_be(twin_of, scene, monkeypatch):
    monkeypatch.setattr("carom.planning.search._GENERATIONS", 4)
    shot = carom.plan_strike(yard(twin_of, **scene), (0.1, 0), tolerance=1)
    x, y = (shot.recording.episodes[0].columns[f"{axis}.pos"][0] for axis in "xy")
    assert x - 0.3 >= -0.0356 or ("extra" in scene and abs(y) > 0.03)


def test_a_tool_may_lie_off_its_body_s_origin(twin_of):
    twin = yard(twin_of, tool='size=".01" pos=".06 0 -.1"', z=0.115)
    assert rest(twin, carom.plan_strike(twin, (0.1, 0.02), max_speed=100).recording)[:2] == pytest.approx(
        [0.1, 0.02], abs=0.002
    )


def test_a_start_state_needs_the_body_s_place(twin):
    with pytest.raises(InputError, match=r"block.x and .y in its first row"):
        carom.plan_strike(twin, (0.1, 0), start=Recording(Episode([0], {"striker_x.pos": [0]})))
