"""Turn a MuJoCo model and a few recordings into a twin that predicts the real thing.

The names exported here are the public interface. Everything else may change between releases.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from carom.api.calibrating import calibrate
    from carom.api.demonstration import demo
    from carom.api.replaying import gap, simulate
    from carom.api.striking import plan_strike
    from carom.errors import DivergenceError, InputError
    from carom.planning.results import Rollouts, Shot
    from carom.recording import Episode, Recording
    from carom.replay.results import Gap
    from carom.twin import Batch, Twin

__all__ = [
    "Batch",
    "DivergenceError",
    "Episode",
    "Gap",
    "InputError",
    "Recording",
    "Rollouts",
    "Shot",
    "Twin",
    "calibrate",
    "demo",
    "gap",
    "plan_strike",
    "simulate",
]

# Each is imported at its first use, so that `carom --help` and a twin's first step wait for nothing else.
_HOMES = {
    "Batch": "twin",
    "DivergenceError": "errors",
    "Episode": "recording",
    "Gap": "replay.results",
    "InputError": "errors",
    "Recording": "recording",
    "Rollouts": "planning.results",
    "Shot": "planning.results",
    "Twin": "twin",
    "calibrate": "api.calibrating",
    "demo": "api.demonstration",
    "gap": "api.replaying",
    "plan_strike": "api.striking",
    "simulate": "api.replaying",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'carom' has no attribute {name!r}")
    return getattr(import_module(f"carom.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
