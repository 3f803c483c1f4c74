"""A recording in memory: episodes of named SI columns."""

from collections.abc import Mapping
from dataclasses import dataclass

from carom.arrays import Floats


@dataclass(frozen=True, eq=False)
class Episode:
    """One continuous run.

    Attributes:
        time: Seconds, shape (rows,), finite and never decreasing.
        columns: Values by column name, each of shape (rows,), with NaN for an empty cell.
        label: The value of the `episode` column, or "" where there is none.
    """

    time: Floats
    columns: Mapping[str, Floats]
    label: str = ""


@dataclass(frozen=True, eq=False)
class Recording:
    """The episodes of one file.

    Attributes:
        episodes: In the order in which they first appear.
        name: The file's path as the user gave it, for messages.
        notes: What the reader assumed or left out.
    """

    episodes: tuple[Episode, ...]
    name: str = "recording"
    notes: tuple[str, ...] = ()
