"""A model as one MJCF text with its assets, free of the folder that it came from."""

from collections.abc import Mapping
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
    """

    xml: str
    assets: Mapping[str, bytes]
    name: str
    servos: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def spec(self) -> mujoco.MjSpec:
        """A new, editable specification."""
        return mujoco.MjSpec.from_string(self.xml, assets=dict(self.assets))
