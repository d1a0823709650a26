"""A model's learning curve, as columns."""

import csv
from pathlib import Path

from uvr_nmt.model_folder.manifest import CURVE
from uvr_nmt.reading import read_lines


def read_curve(model: Path) -> dict[str, list[float]]:
    header, *rows = csv.reader(read_lines(model / CURVE), delimiter="\t")
    return {name: [float(row[i]) for row in rows] for i, name in enumerate(header)}
