"""From a wanted strike to a joint trajectory.

The swing is found first: a posture at the touch, joint speeds that give the tool its velocity, and from
there a joint path that keeps the tool on the line of the strike. Braking along that path ends the stroke,
and braking along it backwards in time gives the run-up. The arm then needs only a way to the run-up's start.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

import mujoco
import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.optimize import lsq_linear

from carom.arrays import Floats
from carom.errors import InputError
from carom.planning.arm_chain import Chain
from carom.planning.arm_timing import STEP, backwards, coast_and_brake, travel, within

_LEAD = 0.010  # m at constant speed before the touch
_FOLLOW = 5  # rows at constant speed after it
_ABOVE = 0.08  # m over the point, from where the tool may cross the object
_BELOW = 0.002  # m that the tool may sink under the point
_GAP = 0.005  # m from the object's cylinder to the start of the run-up, at least

# The share of its speed limit that a joint may use at the touch, and how much a steady tilt matters (s/rad).
_STYLES = ((0.85, 3.0), (0.94, 0.3), (0.85, 0.0))


@dataclass(frozen=True)
class Limits:
    """Each is one value, or one for each joint of the chain; in rad (m for a slide) and s."""

    speed: float | Sequence[float] = 2.0
    acceleration: float | Sequence[float] = 12.0
    jerk: float | Sequence[float] = 500.0


@dataclass(frozen=True, eq=False)
class Stroke:
    """A trajectory from rest to rest, at 1 kHz.

    `position`, `velocity` and `acceleration` have shape (rows, joints). `tool` and `tool_velocity` have shape
    (rows, 3), in the world frame of the arm's model. At the time `touch`, a row has the tool at the point.
    """

    joints: tuple[str, ...]
    time: Floats
    position: Floats
    velocity: Floats
    acceleration: Floats
    tool: Floats
    tool_velocity: Floats
    touch: float


@dataclass(frozen=True, eq=False)
class _Strike:
    point: Floats
    direction: Floats
    speed: float
    centre: Floats
    radius: float

    def run_up(self) -> float:
        """How far behind the point the line of the strike is clear of the object."""
        offset = (self.point - self.centre)[:2]
        along = float(offset @ self.direction[:2])
        square = along**2 - offset @ offset + (self.radius + _GAP) ** 2
        return along + float(np.sqrt(square)) if square > 0 else 0.0

    def clear(self, tool: Floats) -> bool:
        """Whether these positions, of shape (rows, 3), avoid both the object and the table."""
        height = tool[:, 2] - self.point[2]
        outside = np.linalg.norm(tool[:, :2] - self.centre[:2], axis=1) >= self.radius
        return bool(np.all((height >= -_BELOW) & (outside | (height >= _ABOVE))))


def _bound(name: str, kind: str, limit: float | Sequence[float], joints: tuple[str, ...]) -> Floats:
    values = np.asarray(limit, dtype=float)
    if values.shape not in ((), (1,), (len(joints),)):
        raise InputError(
            f"{name}: {values.size} {kind} limits for {len(joints)} joints. "
            f"Give one value, or one for each of {', '.join(joints)}."
        )
    if not np.all(np.isfinite(values) & (values > 0)):
        raise InputError(f"{name}: the {kind} limit is {limit}. Give positive, finite values, in SI units.")
    return np.broadcast_to(values, len(joints))


class Arm:
    """The hinge and slide joints from the world to `tool`, a site, geom or body of `model`.

    By default the tool is the site "tool", or else the last body of the longest chain. `name` is the model's
    file, for messages. An arm keeps a working `MjData`, so it serves one thread at a time.
    """

    def __init__(self, model: mujoco.MjModel, name: str, tool: str | None, limits: Limits) -> None:
        self._chain = Chain(model, name, tool)
        self.joints = self._chain.joints
        kinds = {"speed": limits.speed, "acceleration": limits.acceleration, "jerk": limits.jerk}
        # Limits are checked at the rows. The last hundredth covers what happens between them.
        self._bounds = 0.99 * np.array([_bound(name, *item, self.joints) for item in kinds.items()])

    def stroke(self, point: Floats, velocity: Floats, keep_out: tuple[Floats, float]) -> Stroke | None:
        """Take the tool from home through `point` (m) with the horizontal `velocity` (m/s), and stop.

        Until its straight approach, the tool stays outside the vertical cylinder `keep_out` (centre, radius)
        or 8 cm over the point. None if no stroke is found, which does not prove that there is none.
        """
        speed = float(np.linalg.norm(velocity))
        if not speed > 0:
            return None
        centre, radius = keep_out
        strike = _Strike(np.asarray(point), np.asarray(velocity) / speed, speed, np.asarray(centre), radius)
        for posture in self._postures(strike.point):
            for share, steadiness in _STYLES:
                rates = self._rates(posture, strike, share, steadiness)
                if rates is None or (swing := self._swing(posture, rates, strike)) is None:
                    continue
                for way in self._ways(swing[0][0, 0], strike):
                    if stroke := self._join(way, *swing, strike):
                        return stroke
                break  # Other styles start their run-up from much the same place.
        return None

    def _postures(self, point: Floats) -> Iterator[Floats]:
        """Configurations with the tool at the point: the one nearest to home, then some around it."""
        chain = self._chain
        # An irregular but fixed pattern, so that a strike always gets the same stroke.
        nudge = np.sin(2.4 * np.arange(len(chain.home)) ** 2)
        for size in (0.0, 0.6, -0.6):
            seed = np.clip(chain.home + size * nudge, chain.lower, chain.upper)
            if (posture := chain.reach(seed, point)) is not None:
                yield posture

    def _rates(self, posture: Floats, strike: _Strike, share: float, steadiness: float) -> Floats | None:
        """Joint velocities that give the tool its velocity, small and with little change of tilt."""
        limit, velocity = self._bounds[0], strike.speed * strike.direction
        jacobian, turn = self._chain.linearise(posture)[1], self._chain.tilt(posture)[1]
        rows = np.vstack([1e4 * jacobian * limit, steadiness * turn * limit, np.eye(len(limit))])
        wanted = np.r_[1e4 * velocity, np.zeros(3 + len(limit))]
        rates: Floats = limit * lsq_linear(rows, wanted, (-share, share), method="bvls").x
        return rates if np.linalg.norm(jacobian @ rates - velocity) < 1e-3 else None

    def _line(self, posture: Floats, change: Floats, point: Floats, step: Floats, count: int) -> list[Floats]:
        """Up to `count` configurations, each with the tool one `step` on, along the straightest path."""
        nodes, weights = [posture], self._bounds[1] / self._bounds[1].max()
        for index in range(1, count + 1):
            if (node := self._chain.project(nodes[-1] + change, point + index * step, weights)) is None:
                break
            change = node - nodes[-1]
            nodes.append(node)
        return nodes[1:]

    def _swing(self, posture: Floats, rates: Floats, strike: _Strike) -> tuple[Floats, Floats] | None:
        """The motions from rest to the touch and from the touch to rest, on the line of the strike."""
        speed, bounds, run_up = strike.speed, self._bounds, strike.run_up()
        stopping = np.max(np.abs(rates) / bounds[1] + 2 * np.sqrt(np.abs(rates) / bounds[2]))
        length = 2 * _LEAD + speed * float(stopping)
        spacing = min(length / 8, 0.015)
        change, step = rates * spacing / speed, strike.direction * spacing
        ahead = self._line(posture, change, strike.point, step, ceil(length / spacing))
        behind = self._line(posture, -change, strike.point, -step, ceil((length + 1.5 * run_up) / spacing))
        if min(len(ahead), len(behind)) < 3:
            return None
        nodes = np.array([*behind[::-1], posture, *ahead])
        distance = spacing * np.arange(-len(behind), len(ahead) + 1)
        forth = make_interp_spline(distance, nodes, k=5)
        if (after := coast_and_brake(forth, speed, _FOLLOW, 0.0, bounds)) is None:
            return None
        back = make_interp_spline(-distance[::-1], nodes[::-1], k=5)
        before = coast_and_brake(back, speed, ceil(_LEAD / speed / STEP) + 1, run_up, bounds)
        return None if before is None else (backwards(before), after)

    def _routes(self, goal: Floats, strike: _Strike) -> Iterator[list[Floats]]:
        """Waypoints from home to `goal`: directly, coming down on it, and also rising first."""
        chain = self._chain
        yield [chain.home, goal]
        for height in strike.point[2] + _ABOVE * np.array([1.3, 2.2]):
            if (over_goal := chain.reach(goal, np.r_[chain.position(goal)[:2], height])) is None:
                continue
            yield [chain.home, over_goal, goal]
            x, y, z = chain.position(chain.home)
            if z < height and (over_home := chain.reach(chain.home, np.array([x, y, height]))) is not None:
                yield [chain.home, over_home, over_goal, goal]

    def _ways(self, goal: Floats, strike: _Strike) -> Iterator[Floats]:
        """Motions from home to rest at `goal` that look clear of the object at every 20th row."""
        for route in self._routes(goal, strike):
            for overlap in (0.5, 0.0) if len(route) > 2 else (0.0,):
                way = travel(route, overlap, 0.9 * self._bounds)
                tool = np.array([self._chain.position(q) for q in way[0, ::20]])
                if strike.clear(tool) and within(way, self._bounds):
                    yield way

    def _join(self, way: Floats, before: Floats, after: Floats, strike: _Strike) -> Stroke | None:
        """The three motions as one stroke, if every row of it passes."""
        chain = self._chain
        position, velocity, acceleration = np.concatenate([way, before[:, 1:], after[:, 1:]], axis=1)
        if np.any((position < chain.lower) | (position > chain.upper)):
            return None
        tool, jacobians = map(np.array, zip(*map(chain.linearise, position), strict=True))
        tool_velocity = np.einsum("rij,rj->ri", jacobians, velocity)
        start, touch = way.shape[1], len(position) - after.shape[1]
        # Near a singularity the spline leaves the line between its nodes.
        aside = np.abs(np.cross(tool[start:] - strike.point, strike.direction)).max()
        miss = np.abs(tool_velocity[touch] - strike.speed * strike.direction).max()
        if aside > 1e-4 or miss > 1e-4 or not strike.clear(tool[:start]):
            return None
        time = np.arange(len(position), dtype=np.float64) * STEP
        return Stroke(self.joints, time, position, velocity, acceleration, tool, tool_velocity, touch * STEP)
