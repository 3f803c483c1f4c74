from dataclasses import replace

import numpy as np
import pytest

from carom import InputError, Twin
from carom.nets import base_law, mlp
from carom.twin.laws import impulses
from carom.twin.networks import BASE_SIZE, Network, shipped_base

BALL = """<geom name="floor" type="plane" size="1 1 .1"/>
<body name="ball" pos="0 0 .03"><freejoint/><geom name="ball" size=".02"/></body>"""
LAW = {
    "restitution": 0.7,
    "tangential_stiffness": 0.8,
    "tangential_damping": 0.3,
    "friction": 0.3,
    "learned": 1,
}


@pytest.fixture(scope="module")
def lesson():
    return base_law.lesson(1500, np.random.default_rng(7))


def errors(lesson, network):
    taught = lesson.taught()
    found = impulses(lesson.impacts, {**lesson.law, "learned": 1}, network)
    return np.linalg.norm(found - taught, axis=1) / taught[:, 0]


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    member = tuple(array.astype(float) for array in mlp.initial((3, 5, 4, 2), rng))
    inputs, targets = rng.normal(size=(6, 3)), rng.normal(size=(6, 2))
    slopes, input_slopes = mlp.gradients(member, inputs, targets, 0.5)

    def loss():
        return np.sqrt(((mlp.activations(member, inputs)[-1] - targets) ** 2).sum(axis=1) + 0.25).mean()

    for array, slope in zip((*member, inputs), (*slopes, input_slopes), strict=True):
        before, way = loss(), rng.normal(size=array.shape)
        array += 1e-7 * way
        assert (loss() - before) / 1e-7 == pytest.approx((slope * way).sum(), rel=1e-3, abs=1e-7)


def test_without_friction_the_teacher_has_the_restitution_that_it_was_given(lesson):
    smooth = replace(lesson, impacts=replace(lesson.impacts, friction=np.zeros(1500)))
    assert smooth.taught()[:, 0] - 1 == pytest.approx(lesson.law["restitution"], abs=0.02)


def test_the_teacher_reverses_slip_brakes_a_twist_and_loses_energy(lesson):
    impacts, taught = lesson.impacts, lesson.taught()
    after = impacts.velocity + np.einsum("nij,nj->ni", impacts.inverse_mass, taught[:, :3])
    spin = impacts.spin + impacts.inverse_inertia * taught[:, 3]
    work = ((impacts.velocity + after) * taught[:, :3]).sum(axis=1) + (impacts.spin + spin) * taught[:, 3]
    assert work.max() < 0.01
    assert (after[:, 1] < -0.1).mean() > 0.05
    assert (np.abs(spin) < 0.99 * np.abs(impacts.spin)).mean() > 0.15


def test_the_shipped_law_is_much_nearer_its_teacher_than_the_classical_one(lesson):
    assert np.median(errors(lesson, shipped_base())) < 0.01
    assert errors(lesson, shipped_base()).mean() < 0.35 * errors(lesson, None).mean()


def test_the_command_s_recipe_learns(lesson):
    network = Network.from_bytes(base_law.distil(4000, 1500).to_bytes(), BASE_SIZE)
    assert errors(lesson, network).mean() < 0.85 * errors(lesson, None).mean()


def test_the_law_does_not_depend_on_the_tangents_or_on_units(lesson):
    turn, law = np.array([[1, 0, 0], [0, 0.6, -0.8], [0, 0.8, 0.6]]), {**lesson.law, "learned": 1}
    old = lesson.impacts
    new = replace(
        old,
        velocity=3 * old.velocity @ turn.T,
        spin=3 * old.spin,
        inverse_mass=5 * turn @ old.inverse_mass @ turn.T,
        inverse_inertia=5 * old.inverse_inertia,
    )
    before, after = (impulses(impacts, law, shipped_base())[:, :3] for impacts in (old, new))
    assert after == pytest.approx(0.6 * before @ turn.T, abs=1e-6)


def test_far_from_its_data_it_is_the_classical_law(lesson):
    law = {**lesson.law, "tangential_stiffness": 60.0, "learned": 1}
    assert impulses(lesson.impacts, law, shipped_base()).tolist() == impulses(lesson.impacts, law).tolist()


def bounce(twin, **varied):
    batch = twin.batch(
        max([1, *map(len, varied.values())]), {f"ball/floor.{name}": v for name, v in varied.items()}
    )
    batch.qvel[:] = 0.5, 0, -2, 0, 0, 50
    batch.step(10)
    return batch.qvel.copy()


@pytest.fixture
def twin(twin_of):
    return twin_of(BALL, "", {f"ball/floor.{name}": value for name, value in LAW.items()})


def test_in_the_step_it_brakes_a_twist_and_its_members_and_tuning_count(twin):
    point, patch = bounce(twin, patch_radius=[0, 0.002])[:, 5]
    assert point == pytest.approx(50)
    assert 30 < patch < 49
    assert 0 < np.ptp(bounce(twin, ensemble_member=[1, 2, 3])[:, 2]) < 0.1
    assert np.ptp(bounce(twin, tuning_1=[0, 2], tuning_2=[0, 2])[:, 2]) > 0.01


def test_a_twin_carries_its_own_weights(twin, tmp_path, monkeypatch):
    twin.save(tmp_path / "a.twin")
    monkeypatch.setattr("carom.twin.twin.shipped_base", lambda: pytest.fail("it used the shipped weights"))
    assert bounce(Twin.load(tmp_path / "a.twin")).tolist() == bounce(twin).tolist()
    (tmp_path / "a.twin" / "laws" / "0.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        Twin.load(tmp_path / "a.twin")
