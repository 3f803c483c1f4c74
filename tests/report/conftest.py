"""Made-up calibrations: a tossed cube, two pucks on a table box, an arm, and some awkward ones."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from carom.calibration.results import Calibration, Cause, Entry, Fitted
from carom.replay.results import Clip, Curve, Estimate, Gap, Shape, Trace

GREY = (0.5, 0.5, 0.5)
CORNERS = np.array([(x, y, z) for x in (-1.0, 1.0) for y in (-1.0, 1.0) for z in (-1.0, 1.0)])
ERRORS = {"position": 0.0612, "final_position": 0.118, "rotation": 0.71, "final_rotation": 1.02}


def solid(body, vertices, colour=GREY):
    hull = ConvexHull(vertices)
    a, b, c = vertices[hull.simplices].transpose(1, 0, 2)
    outward = np.sum(np.cross(b - a, c - a) * hull.equations[:, :3], axis=1) > 0
    return Shape(body, vertices, np.where(outward[:, None], hull.simplices, hull.simplices[:, ::-1]), colour)


def poses(*bodies):
    """World poses (rows, 1 + bodies, 7) from each body's positions and rotation vectors."""
    rows = [np.c_[xyz, Rotation.from_rotvec(turn).as_quat(scalar_first=True)] for xyz, turn in bodies]
    return np.stack([np.tile([0.0, 0, 0, 1, 0, 0, 0], (len(rows[0]), 1)), *rows], axis=1)


def clip(name, time, motion, body="cube"):
    """A clip of `motion(time, error)`, with a small error in the twin and a large one as given."""
    tracks = [motion(time, error) for error in (0.0, 0.05, 0.4)]
    traces = (
        Trace(f"{body}.{axis}", "m", *(each[:, -1, i] for each in tracks)) for i, axis in enumerate("xyz")
    )
    return Clip(name, time, *tracks, tuple(traces))


def toss(time, error):
    travel = 1 - (1 - np.minimum(time / 0.7, 1)) ** 2
    turn = np.outer(1 - travel, [0.9, -3.2, 0]) + np.outer(travel, [0, 0, 0.5 + error])
    lowest = 0.05 * np.abs(Rotation.from_rotvec(turn).as_matrix()[:, 2]).sum(axis=1)
    height = 0.2 * np.abs(np.cos(8 * time)) * np.exp(-(5 + 8 * error) * time) * (1 - travel)
    return poses(
        (np.c_[0.55 * travel * (1 + error * travel), 0.1 * travel * (1 - 4 * error), lowest + height], turn)
    )


def collision(time, error):
    since, level, still = np.maximum(time - 0.3, 0), np.full_like(time, 0.705), np.zeros((len(time), 3))
    striker = np.c_[0.8 * (time - since) + (0.3 + error) * since, -0.3 * since, level]
    struck = np.c_[0.28 + (0.5 - error) * since, 0.03 + 0.3 * since, level]
    return poses((striker, still), (struck, still))


def swing(time, error):
    shoulder = np.outer(np.sin((2 + error) * time), [0, 1, 0])
    elbow = Rotation.from_rotvec(shoulder).apply([0, 0, 0.3])
    return poses((0 * elbow, shoulder), (elbow, shoulder + np.outer(1 + np.sin(3 * time), [0, 0.7, 0])))


def gap(share):
    time = np.linspace(0, 0.8, 40)
    means = {key: share * value for key, value in ERRORS.items()}
    growth = {key: 1.6 * means[key] * np.tanh(3 * time) ** 2 for key in ("position", "rotation")}
    return Gap(
        overall={key: Estimate(mean, 0.8 * mean, 1.25 * mean) for key, mean in means.items()},
        recordings={
            f"toss_{i}.csv": {key: mean * (0.7 + 0.2 * i) for key, mean in means.items()} for i in range(4)
        },
        over_time={key: Curve(time, mean, 0.8 * mean, 1.25 * mean) for key, mean in growth.items()},
        impacts=(),
        episodes=4,
    )


@pytest.fixture(scope="session")
def cube():
    def entry(name, summary, fitted, share, outcome):
        return Entry(name, summary, fitted, Estimate(share, 0.85 * share, 1.15 * share), gap(share), outcome)

    ground = Shape(0, CORNERS[1::2] * [1, 1, 0], np.array([[0, 2, 3], [0, 3, 1]]), GREY, ground=True)
    return Calibration(
        model="cube.xml",
        recordings=tuple(gap(1).recordings),
        verdict="The twin predicts held-out position to 12.2 mm, where the model as given is off by 61.2 mm.",
        winner="newton-coulomb",
        held_out="Each recording was predicted by a fit that had not seen it.",
        before=gap(1),
        after=gap(0.2),
        contest=(
            entry("as given", "the model, untouched", 0, 1.0, "worse"),
            entry("engine", "plain MuJoCo, identified", 11, 0.31, "worse"),
            entry("newton-coulomb", "rigid impacts with friction", 7, 0.2, "winner"),
            entry("tangential", "with tangential restitution", 9, 0.19, "within noise of the best"),
        ),
        parameters={
            "cube/table.friction": Fitted(0.2213456, 0.2101, 0.2333, True, 1.0, ""),
            "cube/table.restitution": Fitted(0.234, 0.19, 0.31, True, None, ""),
            "cube.size": Fitted(0.051312, 0.05112, 0.05151, True, 0.0524, "m"),
            "cube.mass": Fitted(0.37, 0.037, 3.7, False, 0.37, "kg", "not seen in the recordings"),
        },
        diagnosis=(
            Cause("contact", "cube/table.restitution", 0.24),
            Cause("friction", "cube/table.friction", 0.49),
            Cause("inertia", "cube", 0.07),
            Cause("unexplained", "", 0.2),
        ),
        clips=(
            clip("toss_0.csv", np.linspace(0, 0.8, 121), toss),
            clip("toss_1.csv", np.linspace(0.1, 0.6, 61), toss),
        ),
        shapes=(ground, solid(1, 0.05 * CORNERS)),
        notes=("Start velocities were estimated from the first rows.",),
        seed=7,
        simulated=True,
    )


@pytest.fixture(scope="session")
def pucks(cube):
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    disc = np.array([(0.025 * np.cos(a), 0.025 * np.sin(a), z) for a in angles for z in (-0.005, 0.005)])
    table = solid(0, CORNERS * [2, 0.25, 0.02] + [0, 0, 0.68], (1.0, 0.0, 0.0))
    shapes = (cube.shapes[0], table, solid(1, disc), solid(2, disc))
    return replace(cube, shapes=shapes, clips=(clip("hit.csv", np.linspace(0, 0.7, 85), collision, "puck"),))


@pytest.fixture(scope="session")
def arm(cube):
    link = CORNERS * [0.02, 0.02, 0.16] + [0, 0, 0.15]
    shapes = (solid(0, CORNERS * [0.06, 0.06, 0.03]), solid(1, link), solid(2, link * [0.8, 0.8, 1]))
    return replace(cube, shapes=shapes, clips=(clip("swing.csv", np.linspace(0, 3, 250), swing, "hand"),))


@pytest.fixture(scope="session")
def diverged(cube):
    """Rows 50 to 59 are a hole, the model as given blows up, and the second clip has two rows."""

    def broken(time, error):
        track = toss(time, error)
        if error == 0:
            track[50:60] = np.nan
        if error > 0.1:
            track[30:, 1, :3] *= np.logspace(0, 305, len(time) - 30)[:, None]
            track[100:] = np.nan
        return track

    lost = Gap(
        overall={"position": Estimate(np.inf, np.nan, np.inf), "rotation": Estimate(np.nan, None, None)},
        recordings={"toss_0.csv": {"position": np.inf}},
        over_time={"position": Curve(np.arange(4) / 4, *np.tile([0, 1e9, np.inf, np.nan], (3, 1)))},
        impacts=(),
        episodes=1,
    )
    return replace(
        cube,
        before=lost,
        contest=(Entry("as given", "", 0, Estimate(np.inf, None, None), lost, "diverged"), *cube.contest[1:]),
        parameters={"cube.mass": Fitted(np.nan, -np.inf, np.inf, False, None, "kg")},
        clips=(clip("broken.csv", cube.clips[0].time, broken), clip("pair.csv", np.array([0, 0.01]), toss)),
    )


@pytest.fixture(scope="session")
def hostile(cube):
    """Markup in every piece of text, which is the same as its `model`."""
    text = "</script><!--<img src=x onerror=\"document.title='run'\">{{7*7}}${x}{0}&amp;" + "w" * 80
    named = replace(cube.after, recordings={text: ERRORS}, notes=(text,))
    first = cube.clips[0]
    return replace(
        cube,
        **dict.fromkeys(("model", "verdict", "winner", "held_out"), text),
        recordings=(text,),
        before=named,
        after=named,
        contest=(replace(cube.contest[0], name=text, summary=text, outcome=text),),
        parameters={text: Fitted(1, 0, 2, True, 1, text, text)},
        diagnosis=(Cause("contact", text, 1),),
        clips=(replace(first, name=text, traces=(replace(first.traces[0], name=text, unit=text),)),),
        notes=(text,),
    )
