import mujoco
import numpy as np
import pytest

from carom.replay.shapes import MAX_TRIANGLES, shapes

BALL_MESH = '<mesh name="ball" builtin="sphere" params="4" scale=".1 .2 .3"/>'
VISUAL = 'contype="0" conaffinity="0"'


def draw(world, assets=""):
    xml = f"<mujoco><asset>{assets}</asset><worldbody>{world}</worldbody></mujoco>"
    return shapes(mujoco.MjModel.from_xml_string(xml))


def normals(shape):
    a, b, c = shape.vertices[shape.faces].transpose(1, 0, 2)
    return np.cross(b - a, c - a)


@pytest.mark.parametrize(
    ("geom", "volume"),
    [
        ('type="box" size=".1 .2 .3"', 0.048),
        ('type="sphere" size=".1"', 4 / 3 * np.pi * 1e-3),
        ('type="ellipsoid" size=".1 .2 .3"', 4 / 3 * np.pi * 6e-3),
        ('type="cylinder" size=".1 .2"', np.pi * 4e-3),
        ('type="capsule" size=".1 .2"', np.pi * (4e-3 + 4e-3 / 3)),
        ('type="mesh" mesh="ball"', 4 / 3 * np.pi * 6e-3),
        ('type="sdf" mesh="coarse"', None),
    ],
)
def test_solids_face_outward_in_their_bodys_frame(geom, volume):
    assets = BALL_MESH + '<mesh name="coarse" builtin="sphere" params="0"/>'
    (shape,) = draw(f'<body pos="5 5 5"><geom {geom} pos="1 2 3" euler="10 20 30"/></body>', assets)
    corners = shape.vertices[shape.faces] - [1, 2, 3]
    assert shape.body == 1
    assert ((normals(shape) * corners[:, 0]).sum(axis=1) > 0).all()
    if volume:
        assert np.linalg.det(corners).sum() / 6 == pytest.approx(volume, rel=0.1)


def test_grounds_face_up():
    field = '<hfield name="h" nrow="100" ncol="60" size="2 1 .5 .1"/>'
    plane, terrain = draw('<geom type="plane" size="0 0 1"/><geom type="hfield" hfield="h"/>', field)
    assert (plane.ground, len(plane.vertices), terrain.ground) == (True, 4, False)
    assert (normals(plane)[:, 2] > 0).all()
    assert (normals(terrain)[:, 2] > 0).all()
    assert len(terrain.faces) <= 800
    np.testing.assert_allclose(terrain.vertices.max(axis=0), [2, 1, 0])


def test_a_large_flat_mesh_is_drawn():
    sheet = '<mesh name="sheet" builtin="plate" params="30 30" inertia="shell" scale="1 1 1e-9"/>'
    (shape,) = draw(f'<geom type="mesh" mesh="sheet" {VISUAL}/>', sheet)
    assert np.linalg.norm(normals(shape), axis=1).sum() / 2 == pytest.approx(8, rel=0.15)


def test_a_robot_of_many_meshes_stays_within_the_budget():
    drawn = draw('<body><geom type="mesh" mesh="ball"/><geom size=".1"/></body>' * 60, BALL_MESH)
    assert len(drawn) == 120
    assert sum(len(shape.faces) for shape in drawn) <= MAX_TRIANGLES


def test_visuals_replace_their_collision_geoms_but_markers_do_not():
    red, blue = 'rgba="1 0 0 1"', 'rgba="0 0 1 1"'
    drawn = draw(
        f"""<body><geom size=".1" {red}/><geom size=".1" {VISUAL} {blue}/></body>
        <body><geom size=".1" {red}/><geom size=".01" {VISUAL} {blue}/></body>
        <body><geom size=".1" group="3" {red}/></body>
        <body><geom size=".1" material="green"/><geom size="1" group="3"/>
        <geom size="1" rgba="1 1 1 0"/></body>""",
        '<material name="green" rgba="0 1 0 1"/>',
    )
    expected = [(1, (0, 0, 1)), (2, (1, 0, 0)), (2, (0, 0, 1)), (3, (1, 0, 0)), (4, (0, 1, 0))]
    assert [(shape.body, shape.colour) for shape in drawn] == expected


def test_an_empty_model_has_no_shapes():
    assert draw("") == ()
