"""Arguments in, results out."""

from carom.cli.commands import main

__all__ = ["main"]
