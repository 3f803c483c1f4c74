import mujoco
import numpy as np
import pytest

from carom.errors import InputError
from carom.twin.read import read_model

OBJECT = """<robot name="r"><link name="cube"><collision><origin xyz="0 0 {z}"/>
    <geometry><box size=".1 .1 .2"/></geometry></collision></link></robot>"""
OBJ = "v 0 0 0\nv {} 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def put(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def run(source, steps):
    model = source.spec().compile()
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, steps)
    return model, data


@pytest.mark.parametrize("scene", ["floor", "table"])
@pytest.mark.parametrize("offset", [0, 0.5, -0.3])
def test_an_object_starts_at_rest_on_the_surface(tmp_path, scene, offset):
    model, data = run(read_model(put(tmp_path / "a.urdf", OBJECT.format(z=offset)), scene), 200)
    assert model.qpos0[2] == pytest.approx(0.1 - offset, abs=1e-6)
    np.testing.assert_allclose(data.qpos, model.qpos0, atol=1e-3)
    assert model.geom("floor").pos[2] == (-0.75 if scene == "table" else 0)
    assert {model.geom(geom).name for geom in data.contact.geom.ravel()} == {"cube", scene}


def test_the_surface_ignores_the_models_defaults_and_meets_its_collision_bits(tmp_path):
    xml = """<mujoco><compiler boundmass=".01"/><default>
        <geom contype="4" conaffinity="0" friction=".2"/></default>
        <worldbody><frame euler="0 70 0"><frame euler="30 0 0"><body name="sunk"><freejoint/>
        <geom size=".1"/></body>
        </frame></frame><body name="high" pos="1 0 .3"><freejoint/><geom size=".1"/></body>
        </worldbody></mujoco>"""
    source = read_model(put(tmp_path / "a.xml", xml), "floor")
    model, data = run(source, 500)
    np.testing.assert_allclose(model.body_pos[1:], [[0, 0, 0.1], [1, 0, 0.3]], atol=1e-6)
    np.testing.assert_allclose(data.xpos[1:, 2], 0.1, atol=1e-3)
    assert model.geom("floor").friction[0] == 1
    assert "<inertial" not in source.xml
    assert source.notes == ("Moved 'sunk' by +0.1 m in z, to rest on the scene.",)


def test_a_fixed_base_does_not_fight_the_surface_but_the_hand_meets_it(tmp_path):
    xml = """<mujoco><worldbody><body name="base"><geom size=".1"/>
        <body name="turret"><joint/><geom size=".05" pos="0 0 .02"/>
        <body name="hand" pos="0 0 .2"><joint axis="0 1 0" damping=".1"/>
        <geom size=".03" pos=".4 0 0"/></body>
        </body></body></worldbody><contact><exclude body1="base" body2="turret"/></contact></mujoco>"""
    model, data = run(read_model(put(tmp_path / "a.xml", xml), "table"), 1000)
    assert {model.geom(geom).name for geom in data.contact.geom.ravel()} == {"hand", "table"}


def test_a_model_with_its_own_ground_gets_no_second_one(tmp_path):
    xml = '<mujoco><worldbody><geom type="plane" size="1 1 1"/></worldbody></mujoco>'
    source = read_model(put(tmp_path / "a.xml", xml), "floor")
    assert [geom.name for geom in source.spec().geoms] == ["floor"]
    assert "already has a plane" in source.notes[0]


def test_a_scene_file_keeps_its_names_assets_and_defaults(tmp_path):
    template = """<mujoco><option timestep="{step}"/>
        <default><joint damping="{value}"/><position kp="{value}"/><default class="part">
        <geom friction="{value}"/></default></default>
        <asset><mesh name="{name}" file="a.obj"/></asset>
        <worldbody><body name="{name}" pos="{value} 0 0"><joint name="{name}"/>
        <geom class="part" type="mesh" mesh="{name}"/></body></worldbody>
        <actuator><position joint="{name}"/></actuator><keyframe>
        <key name="{name}" qpos="{value}"/></keyframe></mujoco>"""
    paths = []
    for name, value, step in (("robot", 1, 0.001), ("door", 2, 0.01)):
        put(tmp_path / name / "a.obj", OBJ.format(value))
        paths.append(put(tmp_path / name / "m.xml", template.format(name=name, value=value, step=step)))
    model = read_model(*paths).spec().compile()
    assert model.opt.timestep == 0.001
    for name, value in (("robot", 1), ("door", 2)):
        assert model.geom(name).friction[0] == model.joint(name).damping[0] == value
        assert model.actuator(name).gainprm[0] == model.key(name).qpos[value - 1] == value
        assert model.body(name).mass[0] == pytest.approx(value * 10 / 6)


def test_bad_scenes_are_explained(tmp_path):
    robot = put(tmp_path / "a.urdf", OBJECT.format(z=0))
    clash = put(tmp_path / "clash.xml", '<mujoco><worldbody><body name="cube"/></worldbody></mujoco>')
    broken = put(tmp_path / "broken.xml", "<mujoco>\n<worldbody><geom/></worldbody></mujoco>")
    for scene, message in [
        (clash, "clash.xml: .*bodies 'cube'"),
        (broken, "broken.xml, line 2: does not compile"),
        (robot, "is not MJCF"),
        ("flor", "flor: no such file.*'floor', 'table'"),
    ]:
        with pytest.raises(InputError, match=message):
            read_model(robot, scene)
