"""The figures of the CLASH paper, and ours beyond it."""

from benchmarks.clash import cube, planning, shares

PARTS = {"shares": shares.figures, "planning": planning.figures, "cube": cube.figures}
