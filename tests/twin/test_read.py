import os
import struct
import zlib
from pathlib import Path

import mujoco
import numpy as np
import pytest

from carom.errors import InputError
from carom.twin.document import MAX_XML_BYTES
from carom.twin.read import read_model
from carom.twin.source import to_xml

BALL = '<worldbody><body><freejoint/><geom size=".1"/></body></worldbody>'


def tetrahedron(length=1.0):
    return f"v 0 0 0\nv {length} 0 0\nv 0 .8 0\nv 0 0 .6\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def png(shade):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"\0" + bytes([shade] * 3 + [0] * 3) + b"\0" + bytes([9] * 6)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 2, 2, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def skin(body):
    geometry = struct.pack("<4i9f3i", 3, 0, 1, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 1, 2)
    return geometry + struct.pack("<40s7fi3i3f", body.encode(), 0, 0, 0, 1, 0, 0, 0, 3, 0, 1, 2, 1, 1, 1)


def write(folder, files):
    """Write the files and return the path of the first."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / next(iter(files))


def assert_same(one, other, atol=0.0):
    for field in dir(one):
        value = getattr(one, field)
        if isinstance(value, np.ndarray) and not any(x in field for x in ("name", "path", "_sizes")):
            np.testing.assert_allclose(value, getattr(other, field), rtol=0, atol=atol, err_msg=field)
    assert one.opt == other.opt


def assert_portable(path, tmp_path, monkeypatch, atol=0.0):
    original = mujoco.MjModel.from_xml_path(str(path))
    source = read_model(path)
    path.parent.rename(tmp_path / "gone")
    monkeypatch.chdir(tmp_path)
    assert str(tmp_path) not in source.xml
    assert all(key.startswith("assets/") and ".." not in key for key in source.assets)
    assert_same(source.spec().compile(), original, atol)
    moved = write(tmp_path / "moved", {"any.xml": source.xml, **source.assets})
    assert_same(mujoco.MjModel.from_xml_path(str(moved)), original, atol)
    return source


def test_every_kind_of_file_travels(tmp_path, monkeypatch):
    faces = " ".join(f'file{side}="sky.png"' for side in ("right", "left", "up", "down", "front", "back"))
    main = f"""<mujoco><compiler assetdir="data" texturedir="pictures"/>
      <option timestep="0.0012345678901234"/>
      <include file="parts/outer.xml"/>
      <asset>
        <mesh file="a/Part.obj"/><mesh name="other" file="b/Part.obj"/>
        <mesh name="far" file="{tmp_path}/model/elsewhere/far.obj"/>
        <texture type="2d" file="wood.png"/><texture name="sky" type="cube" {faces}/>
        <material name="wood" texture="wood"/>
        <hfield file="hills.png" size="1 1 .1 .1"/>
      </asset>
      <deformable><skin file="coat.skn"/></deformable>
      <worldbody>
        <geom type="hfield" hfield="hills" material="wood"/>
        <body name="thing" pos=".123456789012345 0 1" euler="10 20 30"><freejoint/>
          <geom type="mesh" mesh="Part"/><geom type="mesh" mesh="other"/><geom type="mesh" mesh="far"/>
        </body>
        <flexcomp name="cloth" type="mesh" file="a/Part.obj" dim="2"><edge equality="true"/></flexcomp>
      </worldbody></mujoco>"""
    files = {
        "main.xml": main,
        "parts/outer.xml": '<mujocoinclude><include file="deep/inner.xml"/></mujocoinclude>',
        "parts/deep/inner.xml": f"<mujoco>{BALL}</mujoco>",
        "data/a/Part.obj": tetrahedron(1),
        "data/b/Part.obj": tetrahedron(2),
        "elsewhere/far.obj": tetrahedron(3),
        "data/hills.png": png(200),
        "data/coat.skn": skin("thing"),
        "pictures/wood.png": png(100),
        "pictures/sky.png": png(50),
    }
    source = assert_portable(write(tmp_path / "model", files), tmp_path, monkeypatch)
    assert len(source.assets) == 7


def test_strippath_and_assets_beside_an_include(tmp_path, monkeypatch):
    files = {
        "main.xml": '<mujoco><compiler strippath="true" meshdir="m"/>'
        '<asset><mesh file="/old/a.obj"/></asset></mujoco>',
        "m/a.obj": tetrahedron(),
    }
    assert_portable(write(tmp_path / "model", files), tmp_path, monkeypatch)
    files = {
        "main.xml": '<mujoco><include file="sub/a.xml"/></mujoco>',
        "sub/a.xml": '<mujoco><asset><mesh file="a.obj"/></asset></mujoco>',
        "sub/a.obj": tetrahedron(),
    }
    assert read_model(write(tmp_path / "second", files)).spec().compile().mesh(0).name == "a"


@pytest.mark.parametrize("setting", ["", 'boundmass="500"', 'inertiafromgeom="true"'])
def test_attached_models_keep_their_own_files_and_settings(tmp_path, monkeypatch, setting):
    files = {
        "main.xml": """<mujoco><asset><mesh file="a.obj"/><model file="arm/arm.xml"/></asset><worldbody>
            <attach model="arm" body="link" prefix="left_"/>
            <frame pos="3 0 0"><attach model="arm" body="link" prefix="right_"/></frame>
            </worldbody></mujoco>""",
        "a.obj": tetrahedron(1),
        "arm/arm.xml": f"""<mujoco model="arm"><compiler meshdir="m" angle="radian" {setting}/>
            <asset><mesh file="a.obj"/></asset><worldbody><body name="link" euler=".1 .2 .3">
            <joint range="-1 1"/><geom type="mesh" mesh="a"/></body></worldbody></mujoco>""",
        "arm/m/a.obj": tetrahedron(2),
    }
    assert_portable(write(tmp_path / "model", files), tmp_path, monkeypatch, atol=1e-12)


@pytest.mark.parametrize(
    "setting", ['fitaabb="true"', 'alignfree="true"', 'alignfree="true" boundmass="9e3"']
)
def test_attached_models_keep_their_fits_and_alignment(tmp_path, monkeypatch, setting):
    files = {
        "main.xml": """<mujoco><asset><model name="part" file="part.xml"/></asset>
            <worldbody><attach model="part" body="b" prefix="p"/></worldbody></mujoco>""",
        "part.xml": f"""<mujoco><compiler {setting}/><asset><mesh file="a.obj"/></asset><worldbody>
            <body name="b"><freejoint/><geom type="box" mesh="a"/></body></worldbody></mujoco>""",
        "a.obj": tetrahedron(),
    }
    assert_portable(write(tmp_path / "model", files), tmp_path, monkeypatch, atol=1e-9)


def test_a_total_mass_is_applied_once_and_for_all(tmp_path):
    source = read_model(write(tmp_path, {"m.xml": f'<mujoco><compiler settotalmass="3"/>{BALL}</mujoco>'}))
    assert "settotalmass" not in source.xml
    assert source.spec().compile().body_mass[1] == pytest.approx(3)


def test_a_file_changed_in_place_is_not_taken_from_the_cache(tmp_path):
    xml = """<mujoco><asset><mesh file="a.obj"/></asset>
        <worldbody><body><geom type="mesh" mesh="a"/></body></worldbody></mujoco>"""
    sources = [read_model(write(tmp_path, {"m.xml": xml, "a.obj": tetrahedron(n)})) for n in (1, 2)]
    light, heavy = (source.spec().compile().body_mass[1] for source in sources)
    assert heavy == pytest.approx(2 * light)


def test_to_xml_keeps_edits_exactly(tmp_path):
    xml = """<mujoco><default><position kp="3"/></default><worldbody><geom type="plane" size="1 1 1"/>
        <body name="arm" euler="1 2 3"><joint name="hinge"/>
        <geom size=".1" type="capsule" fromto="0 0 0 1 2 3"/></body>
        </worldbody><actuator><position joint="hinge" kv="1"/></actuator></mujoco>"""
    spec = read_model(write(tmp_path, {"m.xml": xml})).spec()
    spec.add_pair(geomname1="floor", geomname2="arm", friction=[1 / 3, 1 / 3, 0.01, 0.001, 0.001])
    spec.option.timestep = 1 / 300
    model = spec.compile()
    model.body_mass[1] = np.pi
    model.dof_damping[0] = 1 / 7
    model.actuator_gainprm[0, 0] = np.e
    model.actuator_biasprm[0, :3] = 0.1, -1 / 9, -1 / 11
    spec.copy_back(model)
    loaded = mujoco.MjModel.from_xml_string(to_xml(spec))
    assert_same(loaded, spec.compile())
    assert (loaded.body_mass[1], loaded.actuator_biasprm[0, 1]) == (np.pi, -1 / 9)
    assert spec.compiler.savecompiled


def test_unnamed_elements_are_named_after_their_owners(tmp_path):
    xml = """<mujoco><worldbody><geom type="plane" size="1 1 1"/><geom size="1"/>
        <body name="cube"><freejoint/><geom size="1" contype="0" conaffinity="0"/><geom size="1"/></body>
        <body name="arm"><joint/><joint name="lift" type="slide"/><geom size="1"/><geom size="1"/>
          <geom name="arm_geom1" size="1"/><body><geom size="1"/></body></body>
        </worldbody><actuator><motor joint="lift"/></actuator></mujoco>"""
    spec = read_model(write(tmp_path, {"m.xml": xml})).spec()
    assert [body.name for body in spec.bodies] == ["world", "cube", "arm", "body1"]
    geoms = "floor world_geom1 cube_visual1 cube arm_geom2 arm_geom3 arm_geom1 body1"
    assert " ".join(geom.name for geom in spec.geoms) == geoms
    assert [joint.name for joint in spec.joints] == ["cube", "arm", "lift"]
    assert spec.actuators[0].name == "lift"


def test_forgives_what_mujoco_forgives(tmp_path):
    xml = f'\n<!-- a -- b -->\n<?xml version="1.0"?><mujoco model="R&D &amp; co">{BALL}</mujoco>'
    assert read_model(write(tmp_path, {"model.txt": xml})).spec().modelname == "R&D & co"


def test_warnings_become_notes(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    flex = '<flexcomp name="f" type="grid" count="2 2 1" spacing=".1 .1 .1" dim="2"/>'
    source = read_model(write(tmp_path, {"m.xml": f"<mujoco><worldbody>{flex}</worldbody></mujoco>"}))
    (note,) = source.notes
    assert "not rigid" in note
    assert capfd.readouterr() == ("", "")
    assert [path.name for path in tmp_path.iterdir()] == ["m.xml"]


@pytest.mark.parametrize(
    ("content", "others", "message"),
    [
        (" \n", {}, "m.xml: is empty"),
        (b"\x01\0\x02", {}, "m.xml: is a binary file"),
        ("time,x\n0,1", {}, "m.xml, line 1: is not valid XML"),
        ("<sdf/>", {}, "neither MJCF"),
        ("<a>" * 1000, {}, "limit of 400"),
        ("<mujoco>\n<!--\n-->\n<worldbody><geom/></worldbody></mujoco>", {}, "m.xml, line 4: .*size 0"),
        (
            '<mujoco><include file="a.xml"/></mujoco>',
            {"a.xml": "<mujoco>\n\n<opton/></mujoco>"},
            "a.xml, line 3",
        ),
        (
            '<mujoco><include file="a.xml"/></mujoco>',
            {"a.xml": '<mujoco><include file="m.xml"/></mujoco>'},
            r"cycle \(m.xml -> a.xml -> m.xml\)",
        ),
        ('<mujoco><asset><model file="m.xml"/></asset></mujoco>', {}, "cycle"),
        ('<mujoco><include file="a.xml"/></mujoco>', {}, "'a.xml' is missing"),
        ('<mujoco><asset><mesh file="a.stl"/></asset></mujoco>', {}, "'a.stl' is missing; looked for"),
        ('<mujoco><asset><mesh file="a.stl"/></asset></mujoco>', {"a.stl": "junk" * 50}, "/a.stl"),
        ('<mujoco><asset><mesh file="a.stl"/></asset></mujoco>', {"a.stl": "solid a"}, "damaged STL"),
    ],
)
def test_bad_models_are_explained(tmp_path, monkeypatch, capfd, content, others, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        read_model(write(tmp_path, {"m.xml": content, **others}))
    assert capfd.readouterr() == ("", "")
    assert not Path("MUJOCO_LOG.TXT").exists()


def test_bad_paths_are_explained(tmp_path):
    with pytest.raises(InputError, match=r"none\.xml: no such file"):
        read_model(tmp_path / "none.xml")
    with pytest.raises(InputError, match="is a folder"):
        read_model(tmp_path)
    huge = write(tmp_path, {"huge.xml": "<mujoco/>"})
    os.truncate(huge, MAX_XML_BYTES + 1)
    with pytest.raises(InputError, match="limit of 64 MiB"):
        read_model(huge)
