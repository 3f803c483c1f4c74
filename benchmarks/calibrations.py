"""Twins for the benchmarks. Those that several need are calibrated once in a run."""

import atexit
import shutil
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import carom
from benchmarks import commands
from benchmarks.figures import DATA
from carom.api.calibrating import with_report
from carom.calibration import run
from carom.calibration.budget import Budget
from carom.calibration.wishes import Wishes


@cache
def scratch() -> Path:
    path = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, path)
    return Path(path)


@cache
def calibrated(name: str, method: str, seed: int) -> tuple[carom.Twin, commands.Run]:
    """On a data set's `train`, by the command with no further option."""
    data, out = DATA / name, scratch() / f"{name}-{method}.twin"
    options = ("--out", out, "--method", method, "--seed", seed)
    ran = commands.carom("calibrate", data / "model.xml", data / "train", *options)
    return carom.Twin.load(out), ran


def quickly(
    given: carom.Twin, recordings: Sequence[carom.Recording], method: str, effort: float, seed: int
) -> carom.Twin:
    """With these seconds of planned work, which the machine's load cannot change."""
    return with_report(
        *run.calibrate(given, recordings, method, Wishes({}, (), {}), Budget(effort), seed, None)
    )
