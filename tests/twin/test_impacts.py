"""The hybrid step against closed forms and conservation laws."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

G, RADIUS = 9.81, 0.02
FLOOR = '<geom name="floor" type="plane" size="1 1 .1"/>'
WEIGHTLESS = '<option gravity="0 0 0"/>'
SHAPES = {
    "sphere": 'size=".04"',
    "box": 'type="box" size=".05 .03 .02"',
    "capsule": 'type="capsule" size=".02 .04"',
    "cylinder": 'type="cylinder" size=".04 .02"',
    "ellipsoid": 'type="ellipsoid" size=".05 .03 .02"',
    "mesh": 'type="mesh" mesh="wedge"',
}
WEDGE = '<asset><mesh name="wedge" vertex="-.04 -.03 -.02 .05 -.03 -.02 0 .04 -.02 0 0 .04"/></asset>'
LAWS = {
    "newton-coulomb": {"restitution": 0.8},
    "elastic": {"restitution": 1.0, "tangential_restitution": 1.0},
    "viscoelastic": {"restitution": 0.7, "restitution_exponent": 0.3, "tangential_restitution": 0.5},
    "compliant": {"restitution": 0.9, "restitution_exponent": 0.3, "tangential_stiffness": 0.7},
    "learned": {
        "restitution": 0.95,
        "tangential_stiffness": 0.7,
        "learned": 1,
        "patch_radius": 0.005,
        "tuning_1": 4,
    },
}


def body(name, geom, pos="0 0 0"):
    return f'<body name="{name}" pos="{pos}"><freejoint/><geom name="{name}" {geom}/></body>'


def of_pair(pair, values):
    return {f"{pair}.{quantity}": value for quantity, value in values.items()}


BALL = body("ball", f'size="{RADIUS}"', "0 0 .3")


def invariants(twin, batch):
    """Each world's energy, linear momentum, and angular momentum about the origin."""
    model, data, rows = twin.model, mujoco.MjData(twin.model), []
    for data.qpos[:], data.qvel[:] in zip(batch.qpos, batch.qvel, strict=True):
        mujoco.mj_forward(model, data)
        mujoco.mj_energyPos(model, data)
        mujoco.mj_energyVel(model, data)
        mujoco.mj_subtreeVel(model, data)
        linear = model.body_subtreemass[0] * data.subtree_linvel[0]
        rows.append(
            [sum(data.energy), *linear, *data.subtree_angmom[0] + np.cross(data.subtree_com[0], linear)]
        )
    return np.hsplit(np.array(rows), [1, 4])


def in_the_air(twin, batch):
    data, clear = mujoco.MjData(twin.model), []
    for data.qpos[:] in batch.qpos:
        mujoco.mj_forward(twin.model, data)
        clear.append([data.ncon == 0])
    return clear


@pytest.mark.parametrize("restitution", [0.3, 0.6, 0.75, 0.9])
@pytest.mark.parametrize("step", [0.0005, 0.001, 0.002, 0.005, 0.01])
@pytest.mark.parametrize("stiffness", [0, 0.8])
def test_a_ball_bounces_with_its_restitution_wherever_in_the_step_it_arrives(
    twin_of, restitution, step, stiffness
):
    batch = twin_of(
        FLOOR + BALL,
        "",
        {
            "ball/floor.restitution": restitution,
            "ball/floor.tangential_stiffness": stiffness,
            "option.timestep": step,
        },
    ).batch(16)
    heights = G / 2 * (0.25 + step * np.linspace(0, 1, 16)) ** 2
    batch.qpos[:, 2] = RADIUS + heights
    batch.step(round(0.3 / step))
    assert (batch.impacts == 1).all()
    apex = batch.qpos[:, 2] - RADIUS + batch.qvel[:, 2] ** 2 / (2 * G)
    assert np.sqrt(apex / heights) == pytest.approx(restitution, abs=0.002)


def test_restitution_falls_with_speed(twin_of):
    law = {"restitution": 0.7, "restitution_exponent": 0.25}
    batch, speeds = (
        twin_of(FLOOR + BALL, WEIGHTLESS, of_pair("ball/floor", law)).batch(3),
        np.array([0.5, 1, 4]),
    )
    batch.qvel[:, 2] = -speeds
    batch.step(400)
    assert batch.qvel[:, 2] / speeds == pytest.approx(0.7 ** (speeds**0.25))


@pytest.mark.parametrize(
    ("friction", "tangential", "slip"),
    [(0.0, 0.5, 1.0), (0.05, 0.0, 1 - 3.5 * 0.05 * 1.5 * 2), (2.0, 0.0, 0.0), (2.0, 0.6, -0.6)],
)
def test_an_oblique_bounce_slides_grips_or_reverses_its_slip(twin_of, friction, tangential, slip):
    law = {"restitution": 0.5, "tangential_restitution": tangential, "friction": friction}
    batch = twin_of(FLOOR + BALL, WEIGHTLESS, of_pair("ball/floor", law)).batch()
    batch.qvel[0, :3] = 1, 0, -2
    batch.step(100)
    assert batch.qvel[0, 0] - RADIUS * batch.qvel[0, 4] == pytest.approx(slip, abs=2e-3)


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("step", [0.002, 0.01])
def test_energy_never_rises_in_a_toss(twin_of, law, shape, step):
    values = of_pair("floor/toy", LAWS[law] | {"friction": 0.6, "face_spread": 1}) | {"option.timestep": step}
    twin, rng = twin_of(FLOOR + body("toy", SHAPES[shape], "0 0 .3"), WEDGE, values), np.random.default_rng(0)
    batch = twin.batch(6)
    batch.qpos[:, 3:] = Rotation.random(6, rng).as_quat()
    batch.qvel[:] = rng.normal(size=(6, 6)) * [1, 1, 1, 6, 6, 6]
    energies, clear = [invariants(twin, batch)[0]], [in_the_air(twin, batch)]
    for _ in range(120):
        batch.step(round(0.01 / step))
        energies.append(invariants(twin, batch)[0])
        clear.append(in_the_air(twin, batch))
    assert batch.impacts.min() >= 1
    # A soft contact holds energy that it gives back, so a sample in one does not lower the ceiling.
    ceiling = np.minimum.accumulate(np.where(clear, energies, np.inf), axis=0)
    assert ((energies - ceiling) / energies[0]).max() < 1e-3


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("shape", SHAPES)
def test_two_free_bodies_conserve_momentum(twin_of, law, shape):
    world = body("a", SHAPES[shape], "-.13 0 0") + body("b", f'{SHAPES["box"]} density="3000"', "0 .005 0")
    twin, rng = twin_of(world, WEDGE + WEIGHTLESS, of_pair("a/b", LAWS[law])), np.random.default_rng(1)
    batch = twin.batch(8)
    batch.qpos[:, 3:7], batch.qpos[:, 10:] = (Rotation.random(8, rng).as_quat() for _ in "ab")
    batch.qvel[:, 0] = 1.5
    energy, linear, angular = invariants(twin, batch)
    batch.step(50)
    after = invariants(twin, batch)
    assert batch.impacts.min() >= 1
    assert np.abs(batch.qvel[:, 9:]).max() > 1
    assert (after[0] <= energy * 1.001).all()
    assert after[1] == pytest.approx(linear, abs=1e-10)
    assert after[2] == pytest.approx(angular, abs=1e-10)


@pytest.mark.parametrize("step", [0.001, 0.01])
def test_a_bouncing_ball_comes_to_rest(twin_of, step):
    batch = twin_of(FLOOR + BALL, "", {"ball/floor.restitution": 0.9, "option.timestep": step}).batch()
    batch.step(round(6 / step))
    assert 20 < batch.impacts[0] < 40
    assert np.abs(batch.qvel).max() < 1e-6
    assert batch.qpos[0, 2] == pytest.approx(RADIUS, abs=1e-3)


def test_a_resting_stack_stays_still(twin_of):
    boxes = "".join(
        body(name, 'type="box" size=".03 .03 .03"', f"0 0 {0.03 + 0.06 * i}") for i, name in enumerate("abc")
    )
    law = {"restitution": 0.9, "face_spread": 1}
    batch = twin_of(
        FLOOR + boxes, "", of_pair("a/floor", law) | of_pair("a/b", law) | of_pair("b/c", law)
    ).batch()
    start = batch.qpos.copy()
    batch.step(2000)
    assert batch.impacts[0] == 0
    assert batch.qpos == pytest.approx(start, abs=1.5e-3)
    assert np.abs(batch.qvel).max() < 1e-5


@pytest.mark.parametrize("step", [0.002, 0.01])
def test_a_fast_small_ball_does_not_pass_through_a_thin_wall(twin_of, step):
    world = '<geom name="wall" type="box" size=".0005 1 1"/>' + body("ball", 'size=".002"')
    batch = twin_of(world, WEIGHTLESS, {"ball/wall.restitution": 0.5, "option.timestep": step}).batch(32)
    batch.qpos[:, 0], batch.qvel[:, 0] = np.linspace(-0.5, -0.01, 32), (speeds := np.linspace(10, 100, 32))
    batch.step(round(0.1 / step))
    assert batch.qvel[:, 0] == pytest.approx(-0.5 * speeds)


@pytest.mark.parametrize("stiffness", [0, 0.8])
def test_a_box_that_lands_flat_rebounds_without_turning(twin_of, stiffness):
    batch = twin_of(
        FLOOR + body("box", SHAPES["box"], "0 0 .1"),
        WEIGHTLESS,
        {"box/floor.restitution": 0.6, "box/floor.tangential_stiffness": stiffness},
    ).batch()
    batch.qvel[0, 2] = -1
    batch.step(100)
    assert batch.qvel[0] == pytest.approx([0, 0, 0.6, 0, 0, 0], abs=1e-5)


def test_pucks_that_meet_along_a_line_stay_in_their_plane(twin_of):
    puck = 'type="cylinder" size=".025 .005"'
    batch = twin_of(body("a", puck) + body("b", puck, ".1 0 0"), WEIGHTLESS, {"a/b.restitution": 0.8}).batch()
    batch.qpos[0, 5], batch.qvel[0, 0] = 1e-4, 1
    batch.step(50)
    assert batch.qvel[0, [0, 6]] == pytest.approx([0.1, 0.9], abs=1e-3)
    assert np.abs(batch.qvel[0, [4, 10]]).max() < 0.05


def test_a_jointed_body_strikes_with_its_effective_mass(twin_of):
    bat = """<body name="bat"><joint name="swing" axis="0 0 1" armature=".01"/>
        <geom name="bat" size=".02" pos=".2 0 0" mass=".25"/></body>"""
    world = bat + body("ball", 'size=".02" mass=".1"', ".2 .0401 0")
    batch = twin_of(world, WEIGHTLESS, {"ball/bat.restitution": 0.5, "ball/bat.friction": 0}).batch()
    batch.qvel[0, 0] = 10
    batch.step(5)
    mass = (0.01 + 0.25 * (0.2**2 + 0.4 * 0.02**2)) / 0.2**2
    assert batch.qvel[0, 2] == pytest.approx(1.5 * 2 * mass / (mass + 0.1), rel=1e-3)


def test_a_sliding_box_stops_where_coulomb_says(twin_of):
    law = {"friction": 0.3, "face_spread": 1, "restitution": 0.5}
    batch = twin_of(FLOOR + body("box", SHAPES["box"], "0 0 .02"), "", of_pair("box/floor", law)).batch()
    batch.qvel[0, :2] = 0.6, 0.8
    batch.step(400)
    assert batch.qpos[0, :2] == pytest.approx(np.array([0.6, 0.8]) / (2 * 0.3 * G), rel=0.02)
    assert batch.impacts[0] == 0


def test_a_spinning_disc_has_the_friction_of_its_whole_face(twin_of):
    disc = body("disc", 'type="cylinder" size=".05 .005"', "0 0 .005")
    batch = twin_of(FLOOR + disc, "", {"disc/floor.friction": 0.2, "disc/floor.face_spread": 1}).batch()
    batch.step(100)
    batch.qvel[0, 5] = 20
    batch.step(100)
    # The torque is two thirds of that of friction at the rim.
    assert (20 - batch.qvel[0, 5]) / 0.2 == pytest.approx(4 * 0.2 * G / (3 * 0.05), rel=0.01)


@pytest.mark.parametrize("stiffness", [0.1, 0.3, 0.8])
def test_a_compliant_contact_that_grips_swings_like_a_spring(twin_of, stiffness):
    law = {"restitution": 1, "tangential_stiffness": stiffness, "friction": 100}
    batch = twin_of(FLOOR + BALL, WEIGHTLESS, of_pair("ball/floor", law)).batch()
    batch.qvel[0, :3] = 0.5, 0, -2
    batch.step(100)
    # The normal spring makes half a swing, and a solid ball is 3.5 times lighter across it.
    slip = batch.qvel[0, 0] - RADIUS * batch.qvel[0, 4]
    assert slip == pytest.approx(0.5 * np.cos(np.pi * np.sqrt(3.5 * stiffness)), abs=0.03)


def test_sliding_friction_may_grow_with_speed(twin_of):
    law = {"friction": 0.2, "face_spread": 1, "friction_slope": 0.5}
    batch = twin_of(FLOOR + body("box", SHAPES["box"], "0 0 .02"), "", of_pair("box/floor", law)).batch()
    batch.qvel[0, 0] = 2
    batch.step(600)
    assert batch.qpos[0, 0] == pytest.approx((1 - np.log(2)) / (0.2 * G * 0.5**2), rel=0.02)
