"""A model as one MJCF text with its assets, free of the folder that it came from."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import mujoco


@dataclass(frozen=True, eq=False)
class Source:
    """A self-contained model.

    Attributes:
        xml: MJCF without includes. It refers to files only by the keys of `assets`.
        assets: File contents by relative path, such as "assets/base.stl".
        name: The file that it came from, for messages.
        servos: Actuators that carom added to a URDF; their gains are guesses until fitted.
        notes: What was assumed or left out in reading it.
        driven: Bodies that follow their recorded motion.
    """

    xml: str
    assets: Mapping[str, bytes]
    name: str
    servos: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    driven: tuple[str, ...] = ()

    def spec(self) -> mujoco.MjSpec:
        """A new, editable specification."""
        return mujoco.MjSpec.from_string(self.xml, assets=dict(self.assets))


def to_xml(spec: mujoco.MjSpec) -> str:
    """MJCF that compiles to the same model as `spec`, to the last digit, and names the same asset files.

    Unlike `spec.to_xml()`, it does not round. Values changed in a compiled model need `spec.copy_back` first.
    """
    compiler = spec.compiler
    before = compiler.savecompiled, compiler.savecanonical
    # Only a model saved as written keeps every digit, and converting its notation would cost the last one.
    compiler.savecompiled = compiler.savecanonical = False
    try:
        with mujoco_warnings():
            return str(spec.to_xml())
    finally:
        compiler.savecompiled, compiler.savecanonical = before


@contextmanager
def mujoco_warnings() -> Iterator[list[str]]:
    """Keep MuJoCo's warnings off the console and out of MUJOCO_LOG.TXT; the list holds them after the block.

    The handlers are those of the process, so two threads must not be in such a block at once.
    """
    messages: list[str] = []
    previous = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(messages.append)
    try:
        # The compiler warns through Python, the parsers and the engine through the C handler.
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield messages
        messages.extend(str(warning.message) for warning in caught if warning.category is UserWarning)
    finally:
        mujoco.set_mju_user_warning(previous)
