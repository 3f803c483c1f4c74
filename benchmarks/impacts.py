"""Twins of the cube, the pucks and the strikes from ten recordings each, scored on `test`."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import carom
from benchmarks.calibrations import calibrated
from benchmarks.figures import DATA, Figure
from carom.arrays import Floats
from carom.recording import read_recordings

CUBE_EDGE = 0.1048
SHAPES = ("semi-cylinder", "square", "triangle")


def _error(twin: carom.Twin, name: str, measure: str, factor: float) -> tuple[float, str]:
    error = carom.gap(twin, DATA / name / "test").overall[measure]
    assert error.low is not None
    assert error.high is not None
    return error.mean * factor, f"95 %: {error.low * factor:.3g} to {error.high * factor:.3g}"


def _cube(twin: carom.Twin, engine: carom.Twin) -> Iterator[Figure]:
    for measure, factor, unit, target in (
        ("position", 100 / CUBE_EDGE, "%", 13.5),
        ("rotation", 180 / np.pi, "deg", 16.5),
    ):
        ours, interval = _error(twin, "cube", measure, factor)
        theirs, _ = _error(engine, "cube", measure, factor)
        yield Figure(f"cube: {measure} error", ours, unit, at_most=target, detail=interval)
        yield Figure(
            f"cube: {measure} error over engine's", ours / theirs, at_most=1, detail=f"engine {theirs:.3g}"
        )


def _puck_paths(episode: carom.Episode) -> Floats:
    return np.stack([episode.columns[f"puck_{puck}.{axis}"] for puck in "ab" for axis in "xy"], axis=1)


def _puck_error(twin: carom.Twin) -> float:
    """In mm/s. Both paths are fitted over the same rows, 7 to 80 ms after the recorded touch."""
    recordings, errors = read_recordings(DATA / "pucks" / "test"), []
    for recording, prediction in zip(recordings, carom.simulate(twin, recordings), strict=True):
        real, predicted = _puck_paths(recording.episodes[0]), _puck_paths(prediction.episodes[0])
        since = recording.episodes[0].time
        since = since - since[np.linalg.norm(real[:, :2] - real[:, 2:], axis=1).argmin()]
        rows = (since >= 0.007) & (since <= 0.080 + 1e-9)
        miss = np.polyfit(since[rows], (predicted - real)[rows], 2)[1]
        errors.append(np.linalg.norm(miss.reshape(2, 2), axis=1).mean())
    return 1e3 * float(np.mean(errors))


def _below(name: str, ours: float, theirs: float, target: float) -> Figure:
    return Figure(
        f"{name} below engine's",
        100 * (1 - ours / theirs),
        "%",
        at_least=target,
        detail=f"engine {theirs:.3g}",
    )


def _pucks(twin: carom.Twin, engine: carom.Twin) -> Iterator[Figure]:
    yield Figure("pucks: after-impact velocity error", ours := _puck_error(twin), "mm/s")
    yield _below("pucks: after-impact velocity error", ours, _puck_error(engine), 25)


def _strikes(name: str, twin: carom.Twin, engine: carom.Twin) -> Iterator[Figure]:
    ours, interval = _error(twin, name, "final_position", 1e3)
    label = f"{name} (simulated): final error"
    yield Figure(label, ours, "mm", at_most=12, detail=interval)
    yield _below(label, ours, _error(engine, name, "final_position", 1e3)[0], 35)


def _gap_scaling(twin: carom.Twin) -> Figure:
    def seconds(files: list[Path]) -> float:
        began = time.perf_counter()
        carom.gap(twin, files, threads=2)
        return time.perf_counter() - began

    files = sorted((DATA / "cube" / "test").glob("*.csv"))
    tenth = np.mean([min(seconds(files[first::10]) for _ in range(3)) for first in range(10)])
    return Figure(
        "gap: time on ten times the recordings",
        min(seconds(files) for _ in range(3)) / float(tenth),
        "x",
        at_most=12,
    )


def figures(seed: int) -> Iterator[Figure]:
    runs = []
    for name in ("cube", "pucks", *(f"strikes/{shape}" for shape in SHAPES)):
        twin, run = calibrated(name, "auto", seed)
        engine, engine_run = calibrated(name, "engine", seed)
        runs += [run, engine_run]
        detail = f"winner {run.result['winner']}; engine took {engine_run.seconds:.0f} s"
        yield Figure(f"{name}: calibration", run.seconds, "s", detail=detail)
        if name == "cube":
            yield from _cube(twin, engine)
            yield _gap_scaling(twin)
        else:
            yield from _pucks(twin, engine) if name == "pucks" else _strikes(name, twin, engine)
    yield Figure("slowest calibration", max(run.seconds for run in runs), "s", at_most=120)
    yield Figure("largest calibration", max(run.megabytes for run in runs), "MB", at_most=1000)


PARTS = {"impacts": figures}
