"""Files in, SI time series out. Knows no physics engine."""

from carom.recording.recording import Episode, Recording
from carom.recording.sources import Recordings, read_recordings

__all__ = ["Episode", "Recording", "Recordings", "read_recordings"]
