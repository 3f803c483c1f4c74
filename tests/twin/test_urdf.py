import mujoco
import numpy as np
import pytest

from carom.errors import InputError
from carom.twin.read import read_model

OBJ = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
BOX = '<geometry><box size=".1 .1 .1"/></geometry>'
SOLID = f"<collision>{BOX}</collision>"


def inertial(mass=1.0, moments=(0.01, 0.01, 0.01), at="0 0 0"):
    xx, yy, zz = moments
    return f"""<inertial><origin xyz="{at}"/><mass value="{mass}"/>
        <inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="0" ixz="0" iyz="0"/></inertial>"""


def link(name, content=None):
    return f'<link name="{name}">{inertial() if content is None else content}</link>'


def joint(name, parent, child, kind="revolute", at="0 0 0", axis="0 1 0", effort=50, extra=""):
    return f"""<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>
        <origin xyz="{at}"/><axis xyz="{axis}"/>
        <limit lower="-2" upper="2" effort="{effort}"/>{extra}</joint>"""


def mesh(role, filename):
    return f'<{role}><geometry><mesh filename="{filename}"/></geometry></{role}>'


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def read(folder, *parts, **options):
    source = read_model(put(folder / "robot.urdf", f'<robot name="r">{"".join(parts)}</robot>'), **options)
    return source, source.spec().compile()


def settle(model, ctrl, seconds=2.0):
    data = mujoco.MjData(model)
    data.ctrl = ctrl
    mujoco.mj_step(model, data, round(seconds / model.opt.timestep))
    return data


ARM = (
    link("base", inertial() + SOLID + f"<visual>{BOX}</visual>"),
    link("upper", inertial(2, at=".2 0 0") + SOLID),
    link("lower", inertial(1, at=".15 0 0")),
    link("tool", ""),
    joint("shoulder", "base", "upper"),
    joint("elbow", "upper", "lower", "continuous", at=".4 0 0"),
    joint("flange", "lower", "tool", "fixed", at=".3 0 0"),
)


def test_an_arm_keeps_its_frames_and_follows_its_servos(tmp_path):
    source, model = read(tmp_path, *ARM)
    assert source.servos == ("shoulder", "elbow")
    assert model.nq == 2
    assert model.body("tool").pos[0] == 0.3
    assert model.geom("base_visual1").contype == 0
    assert model.opt.integrator == mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    assert list(model.actuator("shoulder").forcerange) == [-50, 50]
    assert list(model.jnt_limited) == [True, False]
    data = settle(model, [0.5, -4.0])
    np.testing.assert_allclose(data.qpos, [0.5, -4.0], atol=0.03)
    assert data.ncon == 0
    assert any("Fixed the root link 'base'" in note for note in source.notes)


def test_saturated_servos_do_not_chatter_on_light_links(tmp_path):
    _, model = read(
        tmp_path,
        *(link("base"), link("spacer", ""), link("load", inertial(5, at=".3 0 0"))),
        joint("one", "base", "spacer", axis="0 0 1", effort=20),
        joint("two", "spacer", "load", axis="0 0 1", effort=20),
    )
    data = settle(model, [1.0, -0.5], seconds=4)
    np.testing.assert_allclose(data.qpos, [1.0, -0.5], atol=1e-3)
    np.testing.assert_allclose(data.qvel, 0, atol=1e-3)


def test_a_mimic_joint_follows_without_a_servo(tmp_path):
    mimic = '<mimic joint="left" multiplier="-2" offset="0.01"/>'
    source, model = read(
        tmp_path,
        *map(link, ("palm", "a", "b")),
        joint("left", "palm", "a", "prismatic"),
        joint("right", "palm", "b", "prismatic", extra=mimic),
    )
    assert source.servos == ("left",)
    np.testing.assert_allclose(settle(model, [0.1]).qpos, [0.1, -0.19], atol=1e-3)


@pytest.mark.parametrize(
    ("parts", "free", "nq"),
    [
        ([link("a")], (), 7),
        ([link("a", ""), link("b"), joint("j", "a", "b", "fixed")], (), 7),
        ([link("world", ""), link("a"), joint("j", "world", "a", "fixed")], ["a"], 0),
        ([link("a"), joint("j", "world", "a", "fixed")], (), 0),
        ([link("world", ""), link("a"), joint("j", "world", "a", "floating")], (), 7),
        ([link("odom", ""), link("a"), joint("j", "odom", "a", "floating")], (), 7),
        (ARM, ["base"], 9),
        (ARM, ["tool"], 2),
    ],
)
def test_the_root_is_fixed_or_free(tmp_path, parts, free, nq):
    assert read(tmp_path, *parts, free=free)[1].nq == nq


def test_missing_and_impossible_inertias(tmp_path):
    source, model = read(
        tmp_path,
        *(link("base", ""), link("shaped", SOLID), link("bare", ""), link("camera", SOLID)),
        *(link("point", inertial(2, (0, 0, 0))), link("odd", inertial(3, (0.1, 0.1, 1)))),
        *(
            joint(name, "base", name, at=f"{x} 0 0")
            for x, name in enumerate(["shaped", "bare", "point", "odd"])
        ),
        joint("mount", "odd", "camera", "fixed"),
    )
    masses = [model.body(name).mass[0] for name in ("shaped", "bare", "point", "odd", "camera")]
    assert masses == pytest.approx([1, 1e-3, 2, 3, 0])
    assert all(
        any(repr(name) in note for note in source.notes) for name in ("shaped", "bare", "point", "odd")
    )
    assert np.isfinite(settle(model, [0.3] * 4).qpos).all()


def test_links_drawn_overlapping_do_not_collide(tmp_path):
    source, model = read(
        tmp_path,
        *(link("base", SOLID), link("a"), link("b", inertial() + SOLID)),
        *(joint("one", "base", "a"), joint("two", "a", "b", axis="1 0 0")),
    )
    assert settle(model, [0, 0], 0.01).ncon == 0
    assert any("overlap at rest" in note for note in source.notes)


def test_the_mujoco_element_is_honoured(tmp_path):
    put(tmp_path / "shapes/a.obj", OBJ)
    extension = """<mujoco><compiler meshdir="shapes" strippath="true"/>
        <option timestep=".001" integrator="RK4"/>
        <actuator><motor name="drive" joint="elbow"/></actuator><sensor><jointpos joint="elbow"/>
        </sensor></mujoco>"""
    parts = link("tip", mesh("collision", "old/a.obj")), joint("end", "tool", "tip", "fixed")
    source, model = read(tmp_path, extension, *ARM, *parts)
    assert (model.opt.timestep, model.opt.integrator) == (0.001, int(mujoco.mjtIntegrator.mjINT_RK4))
    assert source.servos == ("shoulder",)
    assert (model.nu, model.nsensor, model.nmesh) == (2, 1, 1)


@pytest.mark.parametrize(
    ("filename", "stored", "manifest"),
    [
        ("package://bot/m/a.obj", "ws/src/bot/m/a.obj", None),
        ("package://ws/m/a.obj", "ws/m/a.obj", None),
        ("package://bot/m/a.obj", "ws/m/a.obj", "ws"),
        ("package://bot/m/a.obj", "ws/src/bot-main/m/a.obj", "ws/src/bot-main"),
        ("package://bot/m/a.obj", "ros/stack/bot/m/a.obj", "ros/stack/bot"),
        ("package://bot/m/a.obj", "ament/share/bot/m/a.obj", None),
        ("package://bot/m/a.obj", "ws/src/here/m/a.obj", None),
        ("file://TMP/far%20away/a.obj", "far away/a.obj", None),
        ("../m/a.obj", "ws/src/here/m/a.obj", None),
        ("a.dae", "ws/src/here/urdf/a.obj", None),
    ],
)
def test_meshes_are_found(tmp_path, monkeypatch, filename, stored, manifest):
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "ros"))
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "ament"))
    put(tmp_path / stored, OBJ)
    if manifest:
        put(tmp_path / manifest / "package.xml", "<package><name>bot</name></package>")
    part = link("a", mesh("collision", filename.replace("TMP", str(tmp_path))))
    source, model = read(tmp_path / "ws/src/here/urdf", part)
    assert model.body("a").mass[0] == pytest.approx(1 / 6)
    assert str(tmp_path) not in source.xml


def test_ascii_stl(tmp_path):
    corners = ["0 0 0", "1e-1 0 0", "0 .1 0", "0 0 .1"]
    facets = "".join(
        "facet normal 0 0 0\nouter loop\n"
        + "".join(f" vertex {corners[i]}\n" for i in face)
        + "endloop\nendfacet\n"
        for face in [(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)]
    )
    put(tmp_path / "a.STL", f"solid a\n{facets}endsolid a\n")
    assert read(tmp_path, link("a", mesh("collision", "a.STL")))[1].body_mass[1] == pytest.approx(1 / 6)


def test_unusable_visuals_are_replaced_or_dropped(tmp_path):
    flat = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3\nf 1 3 4\n"
    for name, text in {"a.dae": "x", "a.obj": OBJ, "b.dae": "x", "c.stl": "junk", "flat.obj": flat}.items():
        put(tmp_path / name, text)
    visuals = "".join(mesh("visual", name) for name in ("a.dae", "b.dae", "c.stl", "d.stl", "flat.obj"))
    source, model = read(tmp_path, link("a", inertial() + visuals))
    assert model.ngeom == len(source.assets) == 2
    for phrase in (
        "a.obj in place of a.dae",
        "b.dae is not readable",
        "c.stl is not readable",
        "d.stl is missing",
    ):
        assert phrase in " ".join(source.notes)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([link("a", mesh("collision", "package://bot/a.stl"))], "is missing; looked for .*ROS_PACKAGE_PATH"),
        ([link("a", mesh("collision", "a.dae"))], "Convert it to a.stl"),
        (['<xacro:include filename="a"/>'], "xacro robot.urdf >"),
        ([link("a", inertial("${mass}"))], "xacro"),
        ([link("a", inertial("nan"))], "no finite number"),
        ([], "no links"),
        ([link("a"), link("a")], "two links are named 'a'"),
        ([link("a"), joint("j", "a", "absent")], "robot.urdf.*does not compile"),
        ([link("a"), link("b"), joint("j", "a", "b"), joint("k", "b", "a")], "robot.urdf"),
    ],
)
def test_bad_robots_are_explained(tmp_path, parts, message):
    put(tmp_path / "a.dae", "x")
    with pytest.raises(InputError, match=message):
        read(tmp_path, *parts)


def test_parser_warnings_become_notes(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    twins = f'<visual name="x">{BOX}</visual><collision name="x">{BOX}</collision>'
    source, _ = read(tmp_path, link("a", twins), link("b"), joint("j", "a", "b").replace('"-2"', '"2"'))
    assert any("limit ignored" in note for note in source.notes)
    assert capfd.readouterr() == ("", "")
    assert not (tmp_path / "MUJOCO_LOG.TXT").exists()
