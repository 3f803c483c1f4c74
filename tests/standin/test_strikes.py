import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

from carom.errors import InputError
from carom.recording import Episode, Recording
from carom.standin.strikes import SHAPES, play_strikes, record_robot_strikes, record_strikes, strike_model

BASE = (0.4, -0.2, 2.0)
START = {"striker_x.pos": [-0.06], "striker_y.pos": [0.01], "striker_x.vel": [0.9], "striker_y.vel": [0.0]}


def shot(columns, time=(0,)):
    return Recording(Episode(time, columns), "shot")


def planar(recording, x, y):
    columns = recording.episodes[0].columns
    return columns[x] + 1j * columns[y]


def first_row(recording):
    return shot({name: values[:1] for name, values in recording.episodes[0].columns.items()})


@pytest.mark.parametrize("shape", SHAPES)
def test_a_recorded_start_replays_on_the_rig_and_misses_on_the_nominal_model(shape):
    recordings = record_strikes(shape, 8, 0)
    assert [recording.name for recording in recordings[:2]] == ["strike_00.csv", "strike_01.csv"]
    finals = np.array([planar(recording, "block.x", "block.y")[-1] for recording in recordings])
    played = play_strikes(shape, [first_row(recording) for recording in recordings])
    assert np.median(np.abs(played[:, :2] @ [1, 1j] - finals)) < 0.002

    model = mujoco.MjModel.from_xml_string(strike_model(shape))
    assert_allclose(model.body("block").ipos, 0, atol=1e-6)
    data, misses = mujoco.MjData(model), []
    for recording, final in zip(recordings, finals, strict=True):
        mujoco.mj_resetDataKeyframe(model, data, model.key("ready").id)
        data.qpos[:2], data.qvel[:2] = np.reshape(
            [recording.episodes[0].columns[n][0] for n in START], (2, 2)
        )
        mujoco.mj_step(model, data, 400)
        misses.append(abs(complex(*data.qpos[2:4]) - final))
    assert np.mean(misses) > 0.02


def test_the_seed_decides_the_strikes():
    runs = record_strikes("square", 2, 0), record_strikes("square", 3, 0), record_strikes("square", 2, 1)
    first, longer, other = (planar(run[1], "block.x", "block.y") for run in runs)
    assert_allclose(first, longer, atol=2e-6)
    assert np.abs(first - other).max() > 0.01


def test_the_base_moves_only_the_strikers_columns():
    (here,), (there,) = (record_robot_strikes("triangle", 1, 0, base) for base in ((0, 0, 0), BASE))
    block = planar(here, "block.x", "block.y")
    assert_allclose(planar(there, "block.x", "block.y"), block)
    assert abs(block[22] - block[0]) < 0.001 < 0.01 < abs(block[-1] - block[0])
    for kind, shift, noise in (("pos", complex(*BASE[:2]), 2e-4), ("vel", 0, 0.02)):
        capture, robot = (planar(r, f"striker_x.{kind}", f"striker_y.{kind}") for r in (here, there))
        assert_allclose(np.exp(1j * BASE[2]) * robot + shift, capture, atol=noise)


def test_a_shot_moved_with_its_block_ends_alike_but_for_the_uneven_table():
    x, y, yaw = BASE
    pose = {"x": x, "y": y, "qw": np.cos(yaw / 2), "qx": 0, "qy": 0, "qz": np.sin(yaw / 2)}
    moved = shot(START | {f"block.{name}": [value] for name, value in pose.items()})
    (here,), (there,) = play_strikes("square", [shot(START)]), play_strikes("square", [moved], base=BASE)
    assert abs(np.exp(1j * yaw) * complex(*here[:2]) + complex(x, y) - complex(*there[:2])) < 0.015
    assert abs(np.angle(np.exp(1j * (there[2] - here[2] - yaw)))) < 0.3


def test_a_slow_path_pushes_the_block_as_far_as_the_tool_goes():
    path = {"striker_x.pos": [-0.0465, -0.044], "striker_y.pos": [0, 0]}
    push = shot(path | {"striker_x.vel": [0.03, np.nan], "striker_y.vel": [0, np.nan]}, [0, 0.083])
    assert play_strikes("square", [push])[0, 0] == pytest.approx(0.002, abs=5e-4)


def test_no_shots_give_no_poses():
    assert play_strikes("square", []).shape == (0, 3)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (shot(START | {"striker_y.vel": [np.nan]}), "incomplete"),
        (shot(START | {"striker_x.pos": [0]}), "inside the block"),
        (shot(START | {"striker_x.pos": [-0.04]}), "inside the block"),
        (shot(START | {"striker_x.vel": [900]}), "900 m/s"),
        (shot({name: values * 2 for name, values in START.items()}, [0, 0]), "share a time"),
        (Recording(shot(START).episodes * 2), "2 episodes"),
    ],
)
def test_bad_shots(bad, message):
    with pytest.raises(InputError, match=message):
        play_strikes("square", [bad])


def test_bad_arguments():
    with pytest.raises(InputError, match="'triangle'"):
        strike_model("circle")
    with pytest.raises(InputError, match="Cannot simulate"):
        record_strikes("square", 0, 0)
    with pytest.raises(InputError, match="base"):
        record_robot_strikes("square", 1, 0, (0, np.nan, 0))
