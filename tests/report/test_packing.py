import json

import numpy as np

from carom.replay.results import Shape
from carom.report.packing import pack


def test_poses_survive_packing_and_holes_are_listed(diverged):
    data = json.loads(pack(diverged.clips, diverged.shapes))
    track = data["clips"][0]["tracks"]["real"][1]
    assert track["holes"] == list(range(50, 60))
    expected = np.delete(diverged.clips[0].real[:, 1], track["holes"], axis=0)
    changes = np.column_stack([np.pad(each, (0, len(expected) - len(each))) for each in track["changes"]])
    assert np.all(np.abs(changes.cumsum(axis=0) - expected / data["poseSteps"]) <= 0.5 + 1e-9)


def test_a_dense_mesh_is_thinned_and_keeps_its_extent():
    side = 150
    x, y = np.mgrid[0 : 1 : side * 1j, 0 : 1 : side * 1j].reshape(2, -1)
    first = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    faces = np.add(first, [0, side, 1, 1, side, side + 1]).reshape(-1, 3)
    data = json.loads(pack([], [Shape(1, np.c_[x, y, 0 * x], faces, (1, 1, 1))]))
    vertices = np.reshape(data["shapes"][0]["vertices"], (-1, 3)) * data["vertexStep"]
    a, b, c = vertices[np.reshape(data["shapes"][0]["faces"], (-1, 3))].transpose(1, 0, 2)
    assert len(a) <= 20_000 < len(faces)
    assert 0.97 < np.cross(b - a, c - a)[:, 2].sum() / 2 <= 1
