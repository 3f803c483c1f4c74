"""What a strike search found, as plain data."""

from dataclasses import dataclass
from typing import Any

from carom.arrays import Floats
from carom.plain import plain
from carom.recording import Recording


@dataclass(frozen=True, eq=False)
class Rollouts:
    """What became of the struck body in several simulated shots, in the world frame.

    Attributes:
        time: Seconds from the start, shape (rows,).
        pose: x, y and heading, shape (shots, rows, 3). The heading does not wrap if the rows are close.
        speed: Of the body in the last row, shape (shots,); zero once it is at rest.
    """

    time: Floats
    pose: Floats
    speed: Floats


@dataclass(frozen=True, eq=False)
class Shot:
    """A planned strike, in metres, radians and the twin's world frame.

    Attributes:
        recording: What to play: the start state, a driven striker's path, or an arm's joint trajectory.
        touch, velocity: Where the striker's centre is as it touches, and its velocity at the start.
        target: x, y and perhaps a heading; None for a cost function.
        predicted: The body's x, y and heading at rest.
        speed: The speed that the body still has then, if it does not come to rest in time.
        miss: The mean distance of that rest from the target, over the twin's uncertainty and the execution
            noise; or the mean of the cost function.
        miss_95: What 95 % of such shots stay within.
        scatter: Their poses at rest, shape (shots, 3).
        path: The body's poses without noise, shape (rows, 3).
        outline: Its outline from above, about its origin at a heading of zero, shape (points, 2).
        screened_by: "planar kernel" or "full twin".
    """

    recording: Recording
    touch: Floats
    velocity: Floats
    target: tuple[float, ...] | None
    predicted: Floats
    speed: float
    miss: float
    miss_95: float
    scatter: Floats
    path: Floats
    outline: Floats
    screened_by: str
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """What `carom plan strike --json` prints."""
        hidden = ("recording", "scatter", "path", "outline")
        return {key: plain(value) for key, value in vars(self).items() if key not in hidden}

    def __str__(self) -> str:
        (x, y, heading), pace = self.predicted, float(self.velocity @ self.velocity) ** 0.5
        expected = f"miss: {1e3 * self.miss:.1f} mm, and under {1e3 * self.miss_95:.1f} mm in 95 % of shots"
        lines = [
            f"Strike at ({self.touch[0]:.4f}, {self.touch[1]:.4f}) m, at {pace:.3f} m/s.",
            f"Predicted rest: ({x:.4f}, {y:.4f}) m, heading {heading:.3f} rad.",
            f"Predicted {expected if self.target else f'cost: {self.miss:.4g}'}.",
        ]
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])
