"""Chooses the parameters and laws that close the gap, and says how sure that is."""
