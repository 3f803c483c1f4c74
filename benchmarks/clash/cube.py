"""The real cube: `auto` against `engine` over draws of ten tosses, and its error against their number."""

from collections.abc import Iterator

import numpy as np

import carom
from benchmarks import plots
from benchmarks.calibrations import calibrated, quickly
from benchmarks.figures import DATA, Figure, with_interval
from carom.recording import read_recordings

DRAWS, EFFORT = 5, 15.0
COUNTS = (1, 3, 10, 30, 100)


def figures(seed: int) -> Iterator[Figure]:
    given, test = carom.Twin.load(DATA / "cube" / "model.xml"), read_recordings(DATA / "cube" / "test")
    pool = read_recordings([DATA / "cube" / "train", DATA / "cube" / "more"])

    def error(twin: carom.Twin) -> tuple[float, float]:
        errors = carom.gap(twin, test).overall
        return 1e3 * errors["position"].mean, float(np.degrees(errors["rotation"].mean))

    def draws(count: int) -> list[list[carom.Recording]]:
        """They share no toss, so there are fewer where the tosses run out."""
        return [pool[first : first + count] for first in range(0, len(pool) - count + 1, max(count, 10))][
            :DRAWS
        ]

    errors = {}
    for method in ("auto", "engine"):
        twins = [calibrated("cube", method, seed)[0]]
        twins += [carom.calibrate(given, some, method=method, seed=seed) for some in draws(10)[1:]]
        errors[method] = np.array([error(twin) for twin in twins])
        for column, (measure, unit) in enumerate((("position", "mm"), ("rotation", "deg"))):
            mean, interval = with_interval(errors[method][:, column])
            yield Figure(f"cube, ten tosses, {method}: {measure} error", mean, unit, detail=interval)
    gain, interval = with_interval(100 * (1 - errors["auto"][:, 0] / errors["engine"][:, 0]))
    yield Figure("cube, ten tosses: position error below engine's", gain, "%", at_least=15, detail=interval)

    curve = []
    for count in COUNTS:
        found = errors["auto"]
        if count != 10:
            effort = EFFORT * max(1, count / 25)
            found = np.array([error(quickly(given, some, "auto", effort, seed)) for some in draws(count)])
        curve.append(found.mean(axis=0))
        mean, interval = with_interval(found[:, 0])
        yield Figure(
            f"cube, {count} tosses: position error", mean, "mm", detail=f"{interval}; {curve[-1][1]:.3g} deg"
        )
    names, ticks = ("position, mm", "rotation, °"), {str(count): float(np.log(count)) for count in COUNTS}
    panels = {
        name: {"auto": (np.log(COUNTS), line)} for name, line in zip(names, np.array(curve).T, strict=True)
    }
    top = 10 * int(np.max(curve) // 10 + 1)
    plots.save("tosses.svg", panels, ticks, range(0, top + 1, 10), "training tosses")
