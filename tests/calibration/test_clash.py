"""`--method clash` on the simulated rig, with a distillation a fifth of the usual size."""

from dataclasses import replace

import numpy as np
import pytest

import carom
from carom.calibration.clash import collisions, distillation
from carom.nets import clash
from carom.replay.encounters import encounters
from carom.replay.trials import prepare
from carom.standin.strikes import record_strikes
from carom.twin.pairs import pairs_between


@pytest.fixture(scope="module", autouse=True)
def small():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(distillation, "COLLISIONS", 20_000)
        patch.setattr(distillation, "STEPS", 6000)
        yield


@pytest.fixture(scope="module")
def given(rig_model):
    return rig_model("square")


@pytest.fixture(scope="module")
def subject(given):
    """The pairs, the struck body, that it is planar, and the top speed."""
    block = given.model.body("block").id
    return pairs_between(given.model, given.model.body("striker").id, block), block, True, 2.0


def distil(twin, subject):
    return distillation.distilled(twin, *subject, None, lambda stage: None)


@pytest.fixture(scope="module")
def twin(given, calibrate):
    twin, found = calibrate(given, record_strikes("square", 10, 0), seconds=8, method="clash")
    assert found.winner == "clash"
    return twin


def test_the_twin_predicts_new_strikes_and_survives_saving(given, twin, tmp_path):
    twin.save(tmp_path / "a.twin")
    held_out = record_strikes("square", 15, 1)
    before, after, saved = (
        carom.gap(t, held_out).overall["final_position"].mean for t in (given, twin, tmp_path / "a.twin")
    )
    assert saved == after < 0.35 * before


def test_identification_finds_the_teacher_s_values_and_fine_tuning_a_residual(given, subject, monkeypatch):
    network = distil(given, subject)
    monkeypatch.setattr(collisions, "FRICTION", (0.2, 0.2))
    monkeypatch.setattr(collisions, "DAMPRATIO", (0.25, 0.25))
    strikes = collisions.collide(given, *subject, 1, None, lambda share: None)[0]
    train, test = strikes[np.arange(0, 200, 20)], strikes[np.arange(200, 2000, 20)]
    contact = clash.identify(network, train)
    assert contact == pytest.approx([0.2, 0.25], rel=0.15)

    train.change[:] *= 1.15
    test.change[:] *= 1.15
    tuned, steps = clash.fine_tune(network, train, contact)
    before, after = (
        clash._errors(n.members[0], *clash._table(n, test, contact)).mean() for n in (network, tuned)
    )
    assert 0 < steps <= clash.FINE_TUNING_STEPS
    assert after < 0.7 * before


def test_in_the_step_the_network_strikes_as_mujoco_taught_it(given, subject):
    law = {"restitution": 0.5, "clash_friction": 0.1, "clash_dampratio": 0.2}
    twin = replace(given, _networks={"block/striker": distil(given, subject)})
    learned = twin.with_parameters({f"block/striker.{name}": value for name, value in law.items()})
    soft = {
        "friction": 0.1,
        "dampratio": 0.2,
        "timeconst": 4e-4,
        "friction_timeconst": 4e-5,
        "solimp_min": 0.95,
    }
    options = {"option.elliptic": 1, "option.timestep": 2e-5}
    teacher = given.with_parameters(
        {f"block/striker.{name}": value for name, value in soft.items()} | options
    )
    found = []
    for each in (learned.with_parameters(options), teacher):
        batch = each.with_parameters({"option.gravity_z": 0, "block/table.friction": 1e-5}).batch(3)
        batch.qpos[:, :2], batch.qvel[:, :2] = [[-0.047, y] for y in (0, 0.015, -0.025)], [0.9, 0.3]
        batch.step(150)
        found.append(batch.qvel[:, 2:] * [1, 1, 1, 0.03, 0.03, 0.03])
    assert np.abs(found[1]).max(axis=1).min() > 0.5
    assert found[0] == pytest.approx(found[1], abs=0.07)


def test_the_cache_serves_the_same_model_only_and_mends_itself(given, subject, rig_model, cache, monkeypatch):
    first = distil(given, subject)
    monkeypatch.setattr(distillation, "collide", lambda *arguments: 1 / 0)
    assert distil(given, subject).to_bytes() == first.to_bytes()
    for twin, other in ((rig_model("triangle"), subject), (given, (*subject[:3], 4.0))):
        with pytest.raises(ZeroDivisionError):
            distil(twin, other)
    for path in cache.iterdir():
        path.write_bytes(b"damaged")
    with pytest.raises(ZeroDivisionError):
        distil(given, subject)


def test_impacts_and_their_states_are_found_in_noisy_poses(twin_of):
    ball = '<geom name="floor" type="plane" size="1 1 .1"/>'
    ball += '<body name="ball"><freejoint/><geom size=".02"/></body>'
    twin, time, speed = twin_of(ball), np.arange(0, 0.75, 0.004), np.sqrt(2 * 9.81 * 0.4)
    since = time - speed / 9.81
    z = 0.02 + np.where(since < 0, 0.4 - 4.905 * time**2, 0.8 * speed * since - 4.905 * since**2)
    noise = np.random.default_rng(0).normal(0, 1e-4, (2, len(time)))
    layout, trials, _ = prepare(
        twin, [carom.Recording(carom.Episode(time, {"ball.x": time + noise[0], "ball.z": z + noise[1]}))]
    )
    (found,) = encounters(twin, layout, trials, [(0, 1)])
    assert found.before[:3] == pytest.approx([1, 0, -speed], abs=0.03)
    assert found.after[:3] == pytest.approx([1, 0, 0.8 * speed], abs=0.03)
