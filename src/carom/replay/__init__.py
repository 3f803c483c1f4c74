"""Replays recordings on a twin and measures the difference. The only place where an error is defined."""
