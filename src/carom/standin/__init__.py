"""A simulated stand-in for hardware: a block tossed onto a table under motion capture.

Nothing here is measured. It shares no code with the twin, and has effects that no twin can represent, so
calibrating against it is a fair rehearsal.
"""

from carom.standin.model import MODEL
from carom.standin.tosses import record_tosses

__all__ = ["MODEL", "record_tosses"]
