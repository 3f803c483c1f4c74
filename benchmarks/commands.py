"""Runs carom as a user would, on two cores, and measures the process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Run:
    result: dict[str, Any]
    seconds: float
    megabytes: float


def carom(*arguments: object) -> Run:
    command = [sys.executable, "-m", "carom", *map(str, arguments), "--threads", "2", "--json"]
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{err.read().decode()}")
        return Run(json.load(out), seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
