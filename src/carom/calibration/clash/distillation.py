"""A shape's distilled network, from the cache if it is there."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import mujoco
import numpy as np

from carom.calibration.clash.collisions import collide
from carom.errors import InputError
from carom.files import staged
from carom.nets import clash
from carom.twin import Twin
from carom.twin.networks import CLASH_SIZE, Network
from carom.twin.pairs import Pair

COLLISIONS, STEPS = 100_000, 25_000
_RECIPE = ("calibration/clash/collisions.py", "calibration/clash/strikes.py", "nets/clash.py", "nets/mlp.py")


def _cache() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    return Path(os.environ.get("CAROM_CACHE") or Path(home, "carom"))


def _key(twin: Twin, *settings: object) -> str:
    """Of the model with its assets, the settings, MuJoCo's version, and the code that distils."""
    code = [files("carom").joinpath(name).read_bytes() for name in _RECIPE]
    parts = [
        repr((mujoco.mj_versionString(), COLLISIONS, STEPS, twin.parameters, settings)).encode(),
        twin._source.xml.encode(),
    ]
    parts += [*code, *(data for _, data in sorted(twin._source.assets.items()))]
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def distilled(
    twin: Twin,
    pairs: Sequence[Pair],
    body: int,
    planar: bool,
    speed: float,
    threads: int | None,
    begin: Callable[[str], None],
) -> Network:
    """The network for the model as given. A cache that is damaged or cannot be written only costs time."""
    path = _cache() / f"clash-{_key(twin, tuple(pairs), body, planar, speed)}.safetensors"
    with suppress(OSError, ValueError):
        return Network.from_bytes(path.read_bytes(), CLASH_SIZE)

    def stage(name: str) -> Callable[[float], None]:
        return lambda share: begin(f"{name}, {25 * int(4 * share)} %")

    strikes, contact = collide(
        twin, pairs, body, planar, speed, COLLISIONS, threads, stage("Simulating collisions")
    )
    network = clash.distil(strikes, contact, STEPS, np.random.default_rng(0), stage("Distilling the network"))
    with suppress(InputError), staged(path, overwrite=True) as new:
        new.write_bytes(network.to_bytes())
    return network
