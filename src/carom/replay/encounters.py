"""The impacts of a pair of bodies in recordings, with the state just before and just after each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import mujoco
import numpy as np

from carom.arrays import Floats
from carom.replay import states
from carom.replay.columns import Layout
from carom.replay.impacts import WINDOW, velocity_beside
from carom.replay.player import Player
from carom.replay.rates import fit_slope
from carom.replay.trials import Trial, posed_rows
from carom.replay.windows import impact_times
from carom.twin import Twin
from carom.twin.pairs import Pair, nearest_points, pair_name

# Recordings place a touch only to a few milliseconds, and surfaces to a few millimetres.
_SLACK_SECONDS, _SLACK_METRES = 0.006, 0.008
_FIRST_SECONDS = 0.03
_FEWEST_ROWS = 4


@dataclass(frozen=True, eq=False)
class Encounter:
    """One impact.

    Attributes:
        clip: From the last clean state before it until the velocity after it is known.
        touch: Its time in the clip.
        qpos, before: The state at the touch.
        after: qvel just after it.
    """

    clip: Trial
    touch: float
    qpos: Floats
    before: Floats
    after: Floats


def velocity_after(layout: Layout, clip: Trial, touch: float, table: Floats) -> Floats | None:
    """qvel just after the touch, by the same fit for the clip's recorded rows or a prediction of them."""
    if len(table) == 2:
        return states.velocity(layout, table[1], states.configurations(layout, table)[1])
    return velocity_beside(clip.schedule.times, states.travel(layout, table)[1], touch, np.inf)


def _clip(layout: Layout, trial: Trial, previous: float, touch: float, following: float) -> Trial | None:
    time, posed = trial.schedule.times, posed_rows(layout, trial.seen)
    earlier = np.flatnonzero(
        posed & (time > max(previous + WINDOW[0], touch - WINDOW[1])) & (time < touch - 0.004)
    )
    later = np.flatnonzero(posed & (time > touch) & (time <= min(touch + WINDOW[1], following - WINDOW[0])))
    if len(later) < _FEWEST_ROWS:
        return None
    if touch < _FIRST_SECONDS and previous < 0:
        return trial.rows(np.flatnonzero(posed[: later[-1] + 1]))
    if len(earlier) < _FEWEST_ROWS - 1:
        return None
    first, (qpos, travel) = earlier[-1], states.travel(layout, trial.seen[earlier])
    qvel, residuals, _ = fit_slope(time[earlier] - time[first], travel, 2)
    mujoco.mj_integratePos(layout.model, qpos[-1], -residuals[-1], 1.0)
    rows = first + np.flatnonzero(posed[first : later[-1] + 1])
    began = trial.began + float(time[first])
    return replace(
        trial,
        began=began,
        qpos=qpos[-1],
        qvel=qvel,
        schedule=trial.schedule.at(time[rows]),
        seen=trial.seen[rows],
    )


def _clips(layout: Layout, trial: Trial) -> Iterator[tuple[Trial, float]]:
    if len(trial.seen) == 2:
        yield trial, 0.0
        return
    times = np.sort(np.concatenate([[], *impact_times(layout, trial)]))
    groups = np.split(times, np.flatnonzero(np.diff(times) > WINDOW[0]) + 1) if times.size else []
    touches = [-np.inf, *(float(group.mean()) for group in groups), np.inf]
    for previous, touch, following in zip(touches, touches[1:], touches[2:], strict=False):
        if clip := _clip(layout, trial, previous, touch, following):
            yield clip, touch - (clip.began - trial.began)


def encounters(twin: Twin, layout: Layout, trials: Sequence[Trial], pairs: Sequence[Pair]) -> list[Encounter]:
    """The impacts between these geoms that are clear enough of others to be measured.

    The state before is fitted to the rows before, and the twin carries it to the touch with these pairs off.
    """
    model, data, found = twin.model, mujoco.MjData(twin.model), []
    margins = {
        f"{pair_name(model, pair)}.margin": twin.value(f"{pair_name(model, pair)}.margin") for pair in pairs
    }
    ghost = Player(twin.with_parameters(dict.fromkeys(margins, -10.0)), layout, 1)
    for clip, touch in (each for trial in trials for each in _clips(layout, trial)):
        is_pair = len(clip.seen) == 2
        span = (
            (0, clip.schedule.times[1])
            if is_pair
            else (max(touch - _SLACK_SECONDS, 0), touch + _SLACK_SECONDS)
        )
        times = np.linspace(span[0], span[1], 49)
        path = ghost.play([replace(clip, schedule=replace(clip.schedule, times=times))])[0]
        gaps = np.array([nearest_points(model, data, row[: model.nq], pairs)[0] for row in path]) - max(
            margins.values()
        )
        index = int(np.argmax(gaps <= 0) if (gaps <= 0).any() else gaps.argmin())
        if not abs(gaps[index]) < _SLACK_METRES or gaps[0] <= gaps[1]:
            continue
        # Where the model's surfaces do not meet in that time, the recorded time is the better guess.
        index = index if is_pair or 0 < index < len(times) - 1 else len(times) // 2
        touch = float(times[index])
        if (after := velocity_after(layout, clip, touch, clip.seen)) is not None:
            qpos, before = np.split(path[index, : model.nq + model.nv], [model.nq])
            coasted = path[-1, model.nq : model.nq + model.nv] - before
            found.append(Encounter(clip, touch, qpos, before, after - coasted * is_pair))
    return found
