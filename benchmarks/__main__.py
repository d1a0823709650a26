"""python -m benchmarks [NAME ...] [--json]"""

import argparse
import json
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from benchmarks.bench import ROOT, Bench, processor

NAMES = (
    "prepare",
    "retrieve",
    "features",
    "train",
    "translate",
    "quality",
    "scale",
    "unsupervised",
    "gpu",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=", ".join(NAMES))
    parser.add_argument("names", nargs="*", metavar="NAME", help="all, if none is given")
    parser.add_argument("--json", action="store_true", help="print a JSON list at the end")
    parser.add_argument("--runs", type=int, default=3, help="runs of each side, alternating")
    parser.add_argument("--case", default="", help="only the cases with this in their name")
    parser.add_argument("--data-dir", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--work", type=Path, default=ROOT / "results/benchmarks")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"unknown benchmark {unknown.pop()}. Choose from: {', '.join(NAMES)}")
    if options.names != ["gpu"] and not (options.data_dir / "multi30k").is_dir():
        parser.error(f"{options.data_dir} lacks the public data: see docs/performance.md")

    bench = Bench(options.data_dir.resolve(), options.work.resolve(), options.runs, options.case)
    text = sys.stderr if options.json else sys.stdout
    print(f"{processor()}, {bench.cores} cores", file=text)
    rows = []
    for name in options.names or NAMES:
        for row in import_module(f"benchmarks.{name}").run(bench):
            print(f"{name}: {row}", file=text, flush=True)
            rows.append({"benchmark": name, **asdict(row)})
    if options.json:
        print(json.dumps(rows, indent=2))
    if not all(row["same_result"] for row in rows):
        sys.exit("a result check failed")


if __name__ == "__main__":
    main()
