import argparse
import sys
from importlib import import_module

from benchmarks.figures import DATA, report

NAMES = ("impacts",)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Show figures beside targets.")
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not DATA.is_dir():
        print(f"{arguments.name}: skipped, as the recordings are not at {DATA}.")
        return 0
    return report(arguments.name, import_module(f"benchmarks.{arguments.name}").figures(arguments.seed))


sys.exit(main())
