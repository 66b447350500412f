"""Time curvesmith beside its peers, check that the answers agree, and print the ratios."""

import argparse
import importlib
import os
import subprocess
import sys
import warnings

from benchmarks.harness import report

SUITES = (
    "targets",
    "features",
    "lab",
    "regression",
    "first_run",
    "commands",
    "large",
    "scaling",
    "workbench",
)
# These would slow NumPy's linear algebra, or every import, for us and for the peers.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--only", default="", help="run only the rows whose name holds this text")
    arguments = parser.parse_args()
    if any(name in os.environ for name in HANDICAPS):
        environment = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
        return subprocess.call([sys.executable, "-m", "benchmarks", *sys.argv[1:]], env=environment)

    warnings.simplefilter("ignore")
    all_agree = True
    for name in arguments.suites or SUITES:
        suite = importlib.import_module(f"benchmarks.{name}")
        print(f"\n### {suite.__doc__.splitlines()[0].rstrip('.')}\n")
        if hasattr(suite, "races"):
            all_agree &= report(race for race in suite.races() if arguments.only in race.name)
        if hasattr(suite, "extra"):
            suite.extra()
    return 0 if all_agree else "Some answers disagree."


sys.exit(main())
