from pathlib import Path

import mujoco
import numpy as np
import pytest

from carom.errors import InputError
from carom.planning.arm import Arm, Limits

GANTRY = """<mujoco><worldbody>
  <body name="puck" pos="1 1 0"><freejoint/><geom size="0.03"/></body>
  <body name="carriage" pos="0.3 0 {height}">
    <joint name="x" type="slide" axis="1 0 0" range="-0.5 0.5"/>
    <joint name="y" type="slide" axis="0 1 0"/>
    <joint name="z" type="slide" axis="0 0 1"/>
    <geom name="ball" size="0.01" pos="0.02 0 0"/>
  </body>
</worldbody></mujoco>"""


def arm7():
    return mujoco.MjModel.from_xml_string((Path(__file__).parents[2] / "examples" / "arm7.xml").read_text())


def six_joint_urdf():
    """At its zero, the upper arm is upright, the forearm level, and the last link points down."""
    origins = ["0 0 0.1", "0 0 0.1", "0 0.05 0.4", "0.4 0 0", "0 0 -0.1", "0 0 -0.2"]
    axes = ["0 0 1", "0 1 0", "0 1 0", "0 1 0", "1 0 0", "0 0 1"]
    inertia = '<mass value="1"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/>'
    parts = [
        f'<link name="link{i + 1}"><inertial>{inertia}</inertial></link>'
        f'<joint name="j{i + 1}" type="revolute"><parent link="link{i}"/><child link="link{i + 1}"/>'
        f'<origin xyz="{origin}"/><axis xyz="{axis}"/><limit lower="-3" upper="3" effort="9" velocity="9"/>'
        "</joint>"
        for i, (origin, axis) in enumerate(zip(origins, axes, strict=True))
    ]
    return mujoco.MjModel.from_xml_string(f'<robot name="six"><link name="link0"/>{"".join(parts)}</robot>')


def strike(x, y, angle, speed, radius=0.05):
    direction, point = np.array([np.cos(angle), np.sin(angle), 0.0]), np.array([x, y, 0.015])
    return point, speed * direction, (point + 0.04 * direction, radius)


def check(model, element, limits, stroke, point, velocity, keep_out):
    """Assert all that a stroke promises. Return the tool's rotation matrices."""
    q, data = stroke.position, mujoco.MjData(model)
    np.testing.assert_allclose(np.diff(stroke.time), 1e-3)
    padded = np.pad(q, ((3, 3), (0, 0)), mode="edge")
    for order, limit in enumerate((limits.speed, limits.acceleration, limits.jerk), start=1):
        assert np.all(np.abs(np.diff(padded, order, axis=0)) / 1e-3**order <= limit)
    slack = np.max(limits.jerk) * 1e-3
    np.testing.assert_allclose(np.gradient(q, 1e-3, axis=0), stroke.velocity, atol=slack * 1e-3)
    np.testing.assert_allclose(np.gradient(stroke.velocity, 1e-3, axis=0), stroke.acceleration, atol=slack)
    assert not stroke.velocity[[0, -1]].any()
    joints = [model.joint(name) for name in stroke.joints]
    for column, joint in zip(q.T, joints, strict=True):
        assert not joint.limited[0] or joint.range[0] <= column.min() <= column.max() <= joint.range[1]

    addresses = [joint.qposadr[0] for joint in joints]
    np.testing.assert_allclose(q[0], (model.key_qpos[0] if model.nkey else model.qpos0)[addresses])
    view, tool, frames = getattr(data, element[0])(element[1]), [], []
    for row in q:
        data.qpos[addresses] = row
        mujoco.mj_kinematics(model, data)
        tool.append(view.xpos.copy())
        frames.append(view.xmat.reshape(3, 3).copy())
    tool = np.array(tool)
    np.testing.assert_allclose(stroke.tool, tool, atol=1e-12)
    np.testing.assert_allclose(stroke.tool_velocity, np.gradient(tool, 1e-3, axis=0), atol=1e-3)

    speed, touch = np.linalg.norm(velocity), round(stroke.touch * 1000)
    steady = slice(touch - int(np.ceil(10 / speed)), touch + 6)
    expected = point + np.outer(stroke.time[steady] - stroke.touch, velocity)
    np.testing.assert_allclose(tool[steady], expected, atol=1e-6)
    assert np.abs(stroke.tool_velocity[steady] - velocity).max() < 1e-4
    height = tool[:, 2] - point[2]
    on_line = np.linalg.norm(np.cross(tool - point, velocity / speed), axis=1) < 2e-4
    approach = np.flatnonzero(~on_line)[-1] + 1
    inside = np.linalg.norm((tool - keep_out[0])[:, :2], axis=1) < keep_out[1]
    assert approach <= steady.start
    assert not (inside & (height < 0.08))[: approach + 1].any()
    assert height.min() >= -0.002
    return np.array(frames)


def test_the_bundled_arm_rests_with_its_rod_down():
    model = arm7()
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_step(model, data, 200)
    np.testing.assert_allclose(data.site("tool").xpos, [0.45, 0, 0.15], atol=2e-3)
    assert data.site("tool").xmat[8] == pytest.approx(-1, abs=1e-4)
    assert [model.actuator(i).name for i in range(7)] == [model.joint(i).name for i in range(7)]


@pytest.mark.parametrize("x", [0.35, 0.475, 0.6])
def test_one_metre_a_second_in_every_direction(x):
    model = arm7()
    arm = Arm(model, "arm7.xml", None, Limits())
    for angle in np.arange(8) * np.pi / 4:
        wanted = strike(x, 0.0, angle, 1.0)
        frames = check(model, ("site", "tool"), Limits(), arm.stroke(*wanted), *wanted)
        assert np.degrees(np.arccos(-frames[:, 2, 2].max())) < 30


def test_slow_strokes_keep_the_tilt_and_clear_wide_objects():
    model, rng = arm7(), np.random.default_rng(0)
    limits = Limits(speed=[1.5, 1.5, 2, 2, 2.5, 2.5, 3], acceleration=8.0, jerk=150.0)
    arm = Arm(model, "arm7.xml", "tip", limits)
    for _ in range(8):
        wanted = strike(*rng.uniform([0.4, -0.2, 0, 0.2, 0.04], [0.55, 0.2, 2 * np.pi, 0.4, 0.12]))
        frames = check(model, ("geom", "tip"), limits, arm.stroke(*wanted), *wanted)
        assert np.degrees(np.arccos(-frames[:, 2, 2].max())) < 10


def test_a_six_joint_urdf_strikes_with_its_last_body():
    model = six_joint_urdf()
    arm = Arm(model, "six.urdf", None, Limits())
    for angle in range(6):
        wanted = strike(0.5, 0.1, angle, 0.7)
        check(model, ("body", "link6"), Limits(), arm.stroke(*wanted), *wanted)


def test_braking_is_close_to_the_closed_form():
    model, limits = mujoco.MjModel.from_xml_string(GANTRY.format(height=0.2)), Limits()
    wanted = strike(0.5, 0.0, 0.0, 1.0)
    stroke = Arm(model, "gantry.xml", "ball", limits).stroke(*wanted)
    check(model, ("geom", "ball"), limits, stroke, *wanted)
    shortest = 0.005 + (1 / limits.acceleration + limits.acceleration / limits.jerk) / 2
    assert shortest <= stroke.tool[-1, 0] - 0.5 <= 1.07 * shortest


def test_a_low_tool_climbs_over_the_object():
    model = mujoco.MjModel.from_xml_string(GANTRY.format(height=0.02))
    wanted = strike(0.5, 0.0, np.pi, 0.5, radius=0.1)
    stroke = Arm(model, "gantry.xml", "ball", Limits()).stroke(*wanted)
    check(model, ("geom", "ball"), Limits(), stroke, *wanted)


@pytest.mark.parametrize(("x", "speed"), [(1.5, 0.5), (0.5, 5.0), (0.5, 0.0)])
def test_impossible_strikes_have_no_stroke(x, speed):
    assert Arm(arm7(), "arm7.xml", None, Limits()).stroke(*strike(x, 0.0, 0.0, speed)) is None


def test_no_stroke_where_braking_would_leave_a_joint_range():
    arm = Arm(mujoco.MjModel.from_xml_string(GANTRY.format(height=0.2)), "gantry.xml", "ball", Limits())
    assert arm.stroke(*strike(0.765, 0.0, 0.0, 0.5)) is not None
    assert arm.stroke(*strike(0.765, 0.0, 0.0, 1.2)) is None


@pytest.mark.parametrize(
    ("tool", "limits", "message"),
    [
        ("tol", Limits(), "'tol'.*nearest are 'tool'"),
        ("base", Limits(), "no hinge or slide joint"),
        (None, Limits(speed=[1.0, 2.0]), "2 speed limits for 7 joints.*shoulder_yaw"),
        (None, Limits(jerk=0.0), "jerk limit.*positive"),
        (None, Limits(acceleration=float("nan")), "acceleration limit.*positive"),
    ],
)
def test_bad_input_names_its_cause(tool, limits, message):
    with pytest.raises(InputError, match=f"arm7.xml: .*{message}"):
        Arm(arm7(), "arm7.xml", tool, limits)
