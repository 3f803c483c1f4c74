"""Shapes and poses as compact JSON, which scene.js unpacks. It holds numbers only, never a user's text."""

import json
from collections.abc import Sequence

import numpy as np

from carom.arrays import Floats, Ints
from carom.replay.results import Clip, Shape

_POSE_STEPS = np.array([1e-4] * 3 + [1e-3] * 4)
_VERTEX_STEP = 1e-5
_FARTHEST = 1e7
_TRIANGLES = 20_000


def pack(clips: Sequence[Clip], shapes: Sequence[Shape]) -> str:
    """What the replay draws, as whole multiples of the steps that it states."""
    shapes = [shape for shape in shapes if len(shape.vertices) and np.isfinite(shape.vertices).all()]
    bodies = sorted({int(shape.body) for shape in shapes})
    kept = _TRIANGLES / max(sum(len(shape.faces) for shape in shapes), _TRIANGLES)
    data = {
        "poseSteps": _POSE_STEPS.tolist(),
        "vertexStep": _VERTEX_STEP,
        "shapes": [_shape(shape, bodies.index(shape.body), kept) for shape in shapes],
        "clips": [
            {
                "time": np.round(clip.time, 5).tolist(),
                "tracks": {
                    name: [_track(poses[:, body]) for body in bodies]
                    for name, poses in (("real", clip.real), ("twin", clip.twin), ("given", clip.given))
                },
            }
            for clip in clips
        ],
    }
    return json.dumps(data, separators=(",", ":"), allow_nan=False)


def _track(poses: Floats) -> dict[str, object]:
    """One body's poses (rows, 7): its holes, and each column's changes from row to row until they end."""
    present = np.all(np.abs(poses) < _FARTHEST, axis=1)
    changes = np.diff(np.rint(poses[present] / _POSE_STEPS).astype(np.int64), axis=0, prepend=0)
    return {
        "holes": np.flatnonzero(~present).tolist(),
        "changes": [np.trim_zeros(column, "b").tolist() for column in changes.T],
    }


def _shape(shape: Shape, body: int, kept: float) -> dict[str, object]:
    vertices, faces = _thinned(shape.vertices, shape.faces, max(int(kept * len(shape.faces)), 200))
    return {
        "body": body,
        "vertices": np.rint(vertices / _VERTEX_STEP).astype(np.int64).ravel().tolist(),
        "faces": faces.ravel().tolist(),
        "colour": [round(float(channel), 2) for channel in shape.colour],
        "ground": bool(shape.ground),
    }


def _thinned(vertices: Floats, faces: Ints, most: int) -> tuple[Floats, Ints]:
    """A mesh of at most `most` triangles, by vertex clustering (Rossignac and Borrel, 1993)."""
    points, triangles = vertices, faces
    cell = max(float(np.ptp(vertices, axis=0).max()) / 128, _VERTEX_STEP)
    while len(triangles) > most:
        cluster = np.unique(np.floor((vertices - vertices.min(axis=0)) / cell), axis=0, return_inverse=True)[
            1
        ].ravel()
        sums = np.column_stack([np.bincount(cluster, column) for column in vertices.T])
        points = sums / np.bincount(cluster)[:, None]
        merged = cluster[faces]
        triangles = np.unique(merged[np.all(merged != np.roll(merged, 1, axis=1), axis=1)], axis=0)
        cell *= 1.4
    return points, triangles
