"""A planned shot, drawn from above as an SVG file."""

import numpy as np

from carom.arrays import Floats
from carom.planning.results import Shot
from carom.report.markup import Html, tag

_SIZE, _MARGIN, _CAPTION = 640, 50, 76
_INK, _TWIN, _STRIKER, _TARGET, _GRID = "#1b2430", "#1668d4", "#d9730d", "#c62828", "#e3e7ec"


def _placed(outline: Floats, pose: Floats) -> Floats:
    turned = outline @ [1, 1j] * np.exp(1j * pose[2])
    return np.asarray(np.c_[turned.real, turned.imag] + pose[:2])


def draw(shot: Shot) -> str:
    """The body at its start and on its way, the striker's approach, the target, and the scatter."""
    start, end = (_placed(shot.outline, shot.path[row]) for row in (0, -1))
    way = shot.velocity / np.linalg.norm(shot.velocity)
    size = float(np.ptp(start, axis=0).max())
    tail, target = (
        shot.touch - 0.7 * size * way,
        np.array([shot.target[:2]] if shot.target else []).reshape(-1, 2),
    )
    shown = np.vstack([start, end, shot.path[:, :2], tail, target])
    middle, extent = (shown.min(axis=0) + shown.max(axis=0)) / 2, float(np.ptp(shown, axis=0).max())
    scale = (_SIZE - 2 * _MARGIN) / extent

    def pixels(points: Floats) -> Floats:
        return np.asarray((np.atleast_2d(points) - middle) * [scale, -scale] + _SIZE / 2)

    def line(points: Floats, colour: str, width: str = "1.5", fill: str = "none", dash: str = "") -> Html:
        text = " ".join(f"{x:.1f},{y:.1f}" for x, y in pixels(points))
        return tag(
            "polyline", points=text, stroke=colour, stroke_width=width, fill=fill, stroke_dasharray=dash
        )

    def label(text: str, x: float, y: float, colour: str = _INK, anchor: str = "start") -> Html:
        return tag("text", text, x=f"{x:.0f}", y=f"{y:.0f}", fill=colour, text_anchor=anchor)

    parts, half = [], _SIZE / 2 / scale
    spacing = next(s * 10.0**p for p in range(-3, 9) for s in (1, 2, 5) if s * 10.0**p > extent / 8)
    for axis in (0, 1):
        for tick in spacing * np.arange(
            np.ceil((middle[axis] - 0.9 * half) / spacing), (middle[axis] + 0.9 * half) / spacing
        ):
            ends = np.array([middle - half, middle + half])
            ends[:, axis] = tick
            x, y = pixels(ends)[0]
            text = f"{'xy'[axis]} = {tick + 0:.4g}"
            parts += [line(ends, _GRID, "1"), label(text, x + 4, y - 4, "#77808c")]

    travelled = np.r_[0, np.cumsum(np.linalg.norm(np.diff(shot.path[:, :2], axis=0), axis=1))]
    ghosts = shot.path[np.searchsorted(travelled, travelled[-1] * np.array([0.25, 0.5, 0.75]))]
    parts += [
        line(start, _INK, fill="#1b243018"),
        *(line(_placed(shot.outline, pose), "#1668d440", "1") for pose in ghosts),
    ]
    parts += [line(shot.path[:, :2], _TWIN), line(end, _TWIN, "2", "#1668d422")]
    parts += [
        tag("circle", cx=f"{x:.1f}", cy=f"{y:.1f}", r=2, fill="#1668d488")
        for x, y in pixels(shot.scatter[:, :2])
        if np.isfinite(x + y)
    ]
    barb = np.array([-way[1], way[0]]) * 6 / scale
    head = shot.touch - 14 / scale * way
    parts += [
        line(np.array([tail, shot.touch, head + barb, head - barb, shot.touch]), _STRIKER, "2", _STRIKER)
    ]
    for point in target:
        parts += [line(point + np.outer([-1, 1], arm) * 9 / scale, _TARGET, "2") for arm in np.eye(2)]
    if shot.target and len(shot.target) == 3:
        parts.append(line(_placed(shot.outline, np.array(shot.target)), _TARGET, dash="5 4"))

    legend = [
        ("start", _INK),
        ("striker's centre", _STRIKER),
        ("predicted, with scatter", _TWIN),
        ("target", _TARGET),
    ]
    parts += [
        label(text, x, 20, colour)
        for (text, colour), x in zip(legend[: 3 + len(target)], (70, 130, 260, 440), strict=False)
    ]
    parts += [label(text, 12, _SIZE + 24 + 20 * row) for row, text in enumerate(str(shot).splitlines()[:3])]
    svg = tag(
        "svg",
        tag("title", "A planned strike, from above"),
        tag("rect", width="100%", height="100%", fill="white"),
        *parts,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {_SIZE} {_SIZE + _CAPTION}",
        width=_SIZE,
        height=_SIZE + _CAPTION,
        font_family="sans-serif",
        font_size=13,
    )
    return f"{svg}\n"
