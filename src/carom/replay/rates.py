"""Velocities and noise levels from noisy positions."""

import numpy as np

from carom.arrays import Floats

_WINDOW_SECONDS, _WINDOW_ROWS = 0.1, (4, 50)


def noise_level(time: Floats, positions: Floats) -> float:
    """The standard deviation of the noisiest column, from third differences, which smooth motion lacks."""
    if len(time) < 8:
        return 0.0
    times = np.lib.stride_tricks.sliding_window_view(time, 4)
    gaps = times[:, :, None] - times[:, None, :] + np.eye(4)
    distinct = gaps.all(axis=(1, 2))
    if not distinct.any():
        return 0.0
    weights = 1 / gaps[distinct].prod(axis=2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    windows = np.lib.stride_tricks.sliding_window_view(positions, 4, axis=0)[distinct]
    return float(1.4826 * np.median(np.abs(np.einsum("rk,rck->rc", weights, windows)), axis=0).max())


def fit_slope(time: Floats, positions: Floats, degree: int) -> tuple[Floats, Floats, float]:
    """A polynomial fit's slope at time zero, its residuals, and the slope's error per unit of noise."""
    span = max(float(np.abs(time).max()), 1e-12)
    powers = np.vander(time / span, degree + 1, increasing=True)
    solver = np.linalg.pinv(powers)
    coefficients = solver @ positions
    return coefficients[1] / span, positions - powers @ coefficients, float(np.linalg.norm(solver[1]) / span)


def start_rate(time: Floats, positions: Floats, noise: float) -> tuple[Floats, float]:
    """The velocity at time zero and its standard error, from the first rows, up to any impact in them."""
    most = min(len(time), int(np.clip(np.searchsorted(time, _WINDOW_SECONDS), *_WINDOW_ROWS)))
    slope, _, gain = fit_slope(time[:2], positions[:2], 1)
    if most == 3:
        slope, _, gain = fit_slope(time[:3], positions[:3], 2)
    for rows in range(4, most + 1):
        longer, residuals, longer_gain = fit_slope(time[:rows], positions[:rows], 2)
        if np.abs(residuals).max() > 3.5 * noise + 1e-6:
            break
        slope, gain = longer, longer_gain
    return slope, gain * noise
