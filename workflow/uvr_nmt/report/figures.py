"""Learning curves and sweeps, as SVG."""

import base64
import io
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from uvr_nmt.report.study import Experiment, read_curve

# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = "#444444", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
LINES = "-", "--", ":"
AXES = {
    "retrieval.m": "Images for each sentence, m",
    "fusion.gate": "Fixed gate λ",
    "topics.caption_share": "Share of the captions",
}


class Chart(NamedTuple):
    caption: str
    uri: str


def charts(experiments: Sequence[Experiment]) -> Iterator[Chart]:
    for experiment in experiments:
        if experiment.swept and experiment.tests and experiment.base.on(experiment.tests[0]):
            caption = f"{experiment.swept} on {experiment.tests[0][0]}"
            yield Chart(caption, _as_uri(sweep(experiment)))
    yield Chart("Learning curves, one line for each seed", _as_uri(learning_curves(experiments)))


def sweep(experiment: Experiment) -> Axes:
    """As in the paper's Figures 4 and 5: the swept systems, with a level line for each other."""
    test, points = experiment.tests[0], []
    lines: dict[str, Any] = {}
    axes = _axes(AXES.get(experiment.swept or "", experiment.swept or ""), "bleu_tok")
    for system in experiment.systems:
        if not (scores := [result.figures["bleu_tok"] for result in system.on(test)]):
            continue
        if system.value is None:
            colour = COLOURS[len(lines) % len(COLOURS)]
            lines[system.name] = axes.axhline(fmean(scores), color=colour, ls="--", lw=1)
        else:
            points.append((system.value, fmean(scores), stdev(scores) if len(scores) > 1 else 0))
    values, means, spreads = zip(*sorted(points), strict=True)
    swept = axes.errorbar(values, means, spreads, color=COLOURS[2], marker="o")
    axes.set_xticks(values, [f"{value:g}" for value in values])
    _legend(axes, lines | {experiment.swept or "": swept})
    return axes


def learning_curves(experiments: Sequence[Experiment]) -> Axes:
    axes, lines = _axes("Updates", "Validation BLEU"), {}
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    systems = {s.name: s for each in experiments for s in each.systems if s.runs[0].model}
    for i, system in enumerate(systems.values()):
        style, colour = divmod(i, len(COLOURS))
        for curve in (read_curve(run.model) for run in system.runs if run.model):
            look: dict[str, Any] = {"color": COLOURS[colour], "ls": LINES[style % len(LINES)]}
            (lines[system.name],) = axes.plot(
                curve["update"], curve["dev_bleu"], marker=".", ms=3, lw=1, **look
            )
    _legend(axes, lines)
    return axes


def _axes(x: str, y: str) -> Axes:
    axes = Figure(figsize=(5, 3)).add_subplot(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e5e7eb")
    return axes


def _legend(axes: Axes, lines: dict[str, Any]) -> None:
    place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
    axes.legend(list(lines.values()), list(lines), frameon=False, fontsize="small", **place)


def _as_uri(axes: Axes) -> str:
    figure, svg = axes.get_figure(root=True), io.BytesIO()
    assert figure
    with matplotlib.rc_context({"svg.hashsalt": "uvr"}):  # so that equal runs give equal pages
        figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
