"""Results to self-contained HTML. Computes nothing but layout."""

from carom.report.page import render

__all__ = ["render"]
