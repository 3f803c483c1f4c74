"""The main job on simulated recordings."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from carom.api.calibrating import with_report
from carom.api.inputs import check_options
from carom.calibration import run
from carom.calibration.budget import Budget
from carom.calibration.wishes import Wishes
from carom.errors import InputError
from carom.files import PathLike, check_writable, staged
from carom.standin import MODEL, record_tosses
from carom.twin import Twin

MODEL_FILE, TWIN, TRAIN, TEST = "block.xml", "block.twin", "train", "test"
_TRAINING, _HELD_OUT = 10, 5
_SECONDS = 30.0
_NOTE = (
    "These recordings are simulated, by a stand-in with physics that no twin shares. None is from hardware."
)


def _folder(out: PathLike | None) -> Path:
    if out is None:
        names = (Path("carom-demo" if number == 1 else f"carom-demo-{number}") for number in count(1))
        out = next(name for name in names if not name.exists())
    path = Path(out)
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path}: already exists. Name a new or empty folder.")
    check_writable(path, overwrite=True)
    return path


def demo(
    out: PathLike | None = None,
    *,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> Path:
    """Simulate tosses of a block with a stand-in for hardware, calibrate on them, and return the folder.

    It holds the model `block.xml`, the recordings `train/` and `test/`, and `block.twin/` with its report.

    Args:
        out: A new folder; by default `carom-demo`, numbered if that exists.
        seed: For the tosses and the calibration.
        threads: All cores by default.
        progress: Called now and then with the stage's name and the share done.
    """
    check_options(seed, threads)
    path, budget = _folder(out), Budget(_SECONDS, progress)
    budget.begin("Simulating tosses")
    tosses = record_tosses(_TRAINING + _HELD_OUT, seed)
    with TemporaryDirectory() as scratch:
        Path(scratch, MODEL_FILE).write_text(MODEL, encoding="utf-8")
        given = Twin.load(Path(scratch, MODEL_FILE))
    twin, calibration = run.calibrate(
        given, tosses[:_TRAINING], "auto", Wishes({}, (), {}), budget, seed, threads
    )
    twin = with_report(twin, replace(calibration, simulated=True, notes=(_NOTE, *calibration.notes)))
    with staged(_folder(path), overwrite=True) as folder:
        twin.save(folder / TWIN)
        (folder / MODEL_FILE).write_text(MODEL, encoding="utf-8")
        (folder / "README.txt").write_text(f"{_NOTE}\n", encoding="utf-8")
        for index, toss in enumerate(tosses):
            toss.save(folder / (TRAIN if index < _TRAINING else TEST) / toss.name)
    return path
