"""A table in two forms: plain values for programs, and worded cells for people."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from uvr_nmt.util.atomic import write_lines

Row = Mapping[str, Any]

LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "×": r"$\times$", "−": "$-$"}
    | {"λ": r"$\lambda$", "Δ": r"$\Delta$", "\n": " "}
)


class Column(NamedTuple):
    heading: str
    show: Callable[[Row], str]
    kind: str = "figure"  # or `label`, `score`, `paper` or `note`


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    rows: Sequence[Row]
    columns: Sequence[Column]

    @property
    def shown(self) -> list[Column]:
        """The columns that have anything in them."""
        return [column for column in self.columns if any(map(column.show, self.rows))]

    def save(self, folder: Path) -> None:
        keys = list(self.rows[0])
        lines = ("\t".join(_plain(row[key]) for key in keys) for row in self.rows)
        write_lines(folder / f"{self.name}.tsv", ["\t".join(keys), *lines])
        write_lines(folder / f"{self.name}.tex", self._latex())

    def _latex(self) -> list[str]:
        def line(cells: Sequence[str]) -> str:
            return " & ".join(cell.translate(LATEX) for cell in cells) + r" \\"

        shown, alignments = self.shown, {"label": "l", "note": "p{12em}"}
        return [
            f"% {self.title.translate(LATEX)}",
            r"% Needs \usepackage{booktabs}",
            r"\begin{tabular}{" + "".join(alignments.get(c.kind, "r") for c in shown) + "}",
            r"\toprule",
            line([column.heading for column in shown]),
            r"\midrule",
            *(line([column.show(row) for column in shown]) for row in self.rows),
            r"\bottomrule",
            r"\end{tabular}",
        ]


def label(heading: str, key: str, kind: str = "label") -> Column:
    return Column(heading, lambda row: row[key] or "", kind)


def figure(heading: str, key: str, spec: str) -> Column:
    return Column(heading, lambda row: number(row[key], spec))


def number(value: float | None, spec: str) -> str:
    return "" if value is None else format(value, spec).replace("-", "−")


def _plain(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else str(value)
