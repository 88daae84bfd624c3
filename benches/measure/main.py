"""Measures redotap, and Debezium on the same input and the same Kafka, and prints a table.

Needs Linux, Maven and a JDK; give Debezium a recent one with JAVA_HOME.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from bench import Bench
from measures import MEASURES
from processes import ROOT, kafka

BUILD = ["cargo", "build", "--release", "--locked", "-p", "redotap", "-p", "redotap-oci", "-p", "redotap-feed"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(MEASURES)} (default: all)")
    parser.add_argument("--seed", type=int, default=1, help="of the recordings")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size; below 1, Debezium is not fully warm")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the recordings and Debezium's results here, and reuse them")
    parser.add_argument("--no-build", action="store_true", help="measure the release build that is there")
    arguments = parser.parse_args()
    if unknown := set(arguments.measures) - MEASURES.keys():
        parser.error(f"there is no measure {min(unknown)}")
    if arguments.scale <= 0:
        parser.error("--scale must be above 0")
    if not arguments.no_build:
        subprocess.run(BUILD, cwd=ROOT, check=True)
    with tempfile.TemporaryDirectory() as temporary, kafka() as bootstrap:
        bench = Bench(bootstrap, arguments.keep or Path(temporary), arguments.seed, arguments.scale)
        bench.work.mkdir(parents=True, exist_ok=True)
        print("| Measure | Result |\n|---|---|")
        for name in arguments.measures or MEASURES:
            for what, result in MEASURES[name](bench):
                print(f"| {what} | {result} |", flush=True)


if __name__ == "__main__":
    main()
