"""`gap` and `simulate` on recordings whose errors are known in closed form."""

import json

import numpy as np
import pytest

import carom
from carom import DivergenceError, Episode, InputError, Recording

G = 9.81
BALL = '<body name="ball" pos="0 0 1"><freejoint/><geom name="ball" size=".02"/></body>'
FLOOR = '<geom name="floor" type="plane" size="1 1 .1"/>'
CART = '<body name="cart"><joint name="rail" type="slide" axis="1 0 0"/><geom size=".1" mass="2"/></body>'
MOTOR = '<actuator><motor name="push" joint="rail"/></actuator>'
TIME = np.linspace(0, 0.4, 81)


def first(value, rows=TIME.size):
    return np.r_[value, np.full(rows - 1, np.nan)]


def ball(time=TIME, **columns):
    return Recording(Episode(time, {f"ball.{name}": values for name, values in columns.items()}))


@pytest.fixture
def flier(twin_of):
    return twin_of(FLOOR + BALL, "", {"ball/floor.restitution": 0.5})


def test_errors_are_means_over_time_and_values_at_the_end(flier):
    spin = {"qw": np.cos(TIME), "qx": 0 * TIME, "qy": 0 * TIME, "qz": np.sin(TIME), "wz": first(1.5)}
    spin = {
        name: values * (-1) ** np.arange(81) if name[0] == "q" else values for name, values in spin.items()
    }
    gap = carom.gap(flier, ball(x=TIME, z=1 - G / 2 * TIME**2, vx=first(0.9), vz=first(0), **spin))
    means = {name: error.mean for name, error in gap.overall.items()}
    expected = {"position": 0.02, "final_position": 0.04, "rotation": 0.1, "final_rotation": 0.2}
    assert means == pytest.approx(expected, rel=0.02)
    assert gap.over_time["position"].mean == pytest.approx(0.1 * gap.over_time["position"].time, abs=1e-6)
    assert "20.2 mm" in str(gap) or "20.3 mm" in str(gap)


def test_uneven_times_and_holes_do_not_add_error_and_an_estimated_start_is_told(flier):
    time = np.sort(np.random.default_rng(0).uniform(0, 0.4, 60))
    x = np.where(np.arange(60) % 7 == 3, np.nan, 2 * time)
    gap = carom.gap(flier, ball(time + 1e6, x=x, z=1 + time - G / 2 * time**2))
    assert gap.overall["position"].mean < 1e-6
    assert "start velocity of ball was estimated" in " ".join(gap.notes)


def test_intervals_are_over_episodes(flier):
    episodes = [
        Episode(TIME, {"ball.x": speed * TIME, "ball.vx": first(0)}, str(speed)) for speed in range(1, 10)
    ]
    gap = carom.gap(flier, Recording(episodes))
    error = gap.overall["final_position"]
    assert gap.episodes == 9
    assert (error.low, error.mean, error.high) == pytest.approx((1.28, 2, 2.72), abs=0.1)
    assert (
        json.loads(json.dumps(gap.to_dict(), allow_nan=False))["overall"]["final_position"]["mean"]
        == error.mean
    )


def test_the_velocity_error_across_an_impact(flier):
    touch = np.sqrt(2 * 0.2 / G)
    since = TIME - touch
    z = 0.02 + np.where(since < 0, 0.2 - G / 2 * TIME**2, 0.7 * G * touch * since - G / 2 * since**2)
    (impact,) = carom.gap(flier, ball(z=z, vz=first(0))).impacts
    speed = G * touch
    assert (impact.time, impact.before) == pytest.approx((touch, 0), abs=1e-3)
    assert (impact.jump, impact.after) == pytest.approx((1.7 * speed, 0.2 * speed), rel=0.01)


def test_two_rows_are_an_impact(flier):
    gap = carom.gap(flier, ball([0, 1e-4], z=[0.02, 0.02], vz=[-2, 1.5]))
    assert gap.overall["impact_velocity"].mean == pytest.approx(0.5, abs=0.002)


def test_commands_are_held_until_the_next_row(twin_of):
    recording = Recording(Episode([0, 0.1013, 0.3], {"rail.pos": [1, None, None], "push.ctrl": [4, -2, 9]}))
    (predicted,) = carom.simulate(twin_of(CART, MOTOR), recording)[0].episodes
    assert predicted.time.tolist() == [0, 0.1013, 0.3]
    assert predicted.columns["rail.vel"][-1] == pytest.approx(2 * 0.1013 - (0.3 - 0.1013))
    assert predicted.columns["rail.pos"][0] == 1


def test_a_prediction_takes_nothing_from_later_rows(flier):
    one, other = (
        carom.simulate(flier, ball(x=speed * TIME, z=1 + 0 * TIME))[0].episodes[0] for speed in (0, 5)
    )
    assert all(one.columns[name].tolist() == other.columns[name].tolist() for name in one.columns)
    assert one.columns["ball.z"] == pytest.approx(1 - G / 2 * TIME**2)


def test_spin_is_in_the_world_frame(flier):
    tipped = {"qw": first(0.5**0.5), "qx": first(0.5**0.5), "qy": first(0), "qz": first(0)}
    columns = carom.simulate(flier, ball(wz=first(2), **tipped))[0].episodes[0].columns
    assert columns["ball.wz"] == pytest.approx(2)
    assert columns["ball.qz"][-1] == pytest.approx(0.5**0.5 * np.sin(0.4))


def test_a_body_on_joints_may_be_recorded_by_its_pose(twin_of):
    gap = carom.gap(twin_of(CART), Recording(Episode(TIME, {"cart.x": 3 + TIME, "cart.y": 0 * TIME})))
    assert gap.overall["position"].mean < 1e-6


def test_a_column_that_matches_nothing_is_named_with_the_nearest(flier):
    with pytest.raises(InputError, match=r"run.csv: column 'bal.x'.*nearest valid names: 'ball.x'"):
        carom.gap(flier, Recording(Episode(TIME, {"bal.x": TIME}), "run.csv"))
    gap = carom.gap(flier, Recording(Episode(TIME, {"ball.x": TIME, "humidity": TIME})))
    assert "'humidity'" in " ".join(gap.notes)


def test_a_divergence_names_the_recording(twin_of):
    twin = twin_of(CART, "", {"rail.stiffness": 1e9})
    for verb in (carom.gap, carom.simulate):
        with pytest.raises(DivergenceError, match=r"run.csv: .* diverged .*timestep"):
            verb(twin, Recording(Episode(TIME, {"rail.pos": 1 + TIME}), "run.csv"))


def test_predictions_never_replace_recordings(flier, tmp_path):
    ball(x=TIME).save(tmp_path / "run.csv")
    with pytest.raises(InputError, match="is one of the recordings"):
        carom.simulate(flier, tmp_path, out=tmp_path, overwrite=True)
    carom.simulate(flier, tmp_path, out=tmp_path / "out")
    with pytest.raises(InputError, match="--overwrite"):
        carom.simulate(flier, tmp_path, out=tmp_path / "out")
    assert carom.gap(flier, tmp_path / "out").overall["position"].mean < 1e-12


@pytest.mark.parametrize(("duration", "gap"), [(0, 0), (1e-4, 0.001), (0.002, -0.001)])
def test_a_pair_is_an_impact_however_close_its_rows_and_surfaces(flier, duration, gap):
    predicted = carom.simulate(flier, ball([0, duration], z=[0.02 + gap, None], vz=[-2, None]))[0]
    assert predicted.episodes[0].columns["ball.vz"] == pytest.approx([-2, 1 - G * duration], abs=1e-3)


def test_a_wrapped_angle_is_no_error(twin_of):
    wheel = twin_of(CART.replace('type="slide" ', ""))
    angle = (30 * TIME + np.pi) % (2 * np.pi) - np.pi
    assert carom.gap(wheel, Recording(Episode(TIME, {"rail.pos": angle}))).overall["hinge"].mean < 1e-9


def test_a_servo_holds_its_start_until_its_first_command(twin_of):
    servo = twin_of(CART, '<actuator><position name="push" joint="rail" kp="500" timeconst=".1"/></actuator>')
    recording = Recording(Episode([0, 0.3, 0.4], {"rail.pos": [1, None, None], "push.ctrl": [None, 2, 2]}))
    _, waiting, moved = carom.simulate(servo, recording)[0].episodes[0].columns["rail.pos"]
    assert waiting == pytest.approx(1)
    assert moved > 1.1


def test_a_body_that_is_seen_late_does_not_waste_the_rows_of_others(twin_of):
    twin = twin_of(BALL + CART.replace("<body", '<body pos="5 0 0"'))
    columns = {"rail.pos": TIME, "ball.x": first(0)[::-1]}
    assert carom.gap(twin, Recording(Episode(TIME, columns))).overall["slide"].mean < 1e-9


def test_a_recorded_mocap_body_follows_its_recording(tmp_path):
    paddle = '<body name="paddle" mocap="true" pos="9 0 1"><geom type="box" size=".01 .1 .1"/></body>'
    (tmp_path / "m.xml").write_text(
        f'<mujoco><option gravity="0 0 0"/><worldbody>{paddle}{BALL}</worldbody></mujoco>'
    )
    columns = (
        carom.simulate(tmp_path / "m.xml", Recording(Episode(TIME, {"paddle.x": TIME - 0.2})))[0]
        .episodes[0]
        .columns
    )
    assert columns["paddle.x"] == pytest.approx(TIME - 0.2)
    assert columns["ball.vx"][[20, -1]] == pytest.approx([0, 1], abs=0.2)
