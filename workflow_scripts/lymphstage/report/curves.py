"""The report's figures, as SVG."""

import io
from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lymphstage.metrics.froc import FALSE_POSITIVE_RATES
from lymphstage.project.table import Cells

AXIS_LABELS = {
    "froc": ("False positives per slide", "Sensitivity"),
    "roc": ("False positive rate", "Sensitivity"),
    "calibration": ("Mean score of a bin of slides", "Share that is positive"),
}
HISTORY_LABELS = {"loss": "Training loss", "validation_accuracy": "Validation accuracy"}
LINE_STYLES = ("-", "--", "-.", ":")

Curve = tuple[Sequence[float], Sequence[float]]


def draw_curves(kind: str, points: pd.DataFrame, experiments: Sequence[str]) -> str:
    """An experiment has the same colour in every figure, whether or not the others have a curve."""
    found = {name: [(each["x"].tolist(), each["y"].tolist())] for name, each in points.groupby("experiment")}
    figure, axes = _plot({name: found.get(name, []) for name in experiments}, "." if kind == "calibration" else "")
    axes.set(xlabel=AXIS_LABELS[kind][0], ylabel=AXIS_LABELS[kind][1], xlim=(0, 1), ylim=(0, 1))
    if kind == "froc":
        axes.set_xscale("symlog", base=2, linthresh=FALSE_POSITIVE_RATES[0], linscale=0.5)
        axes.set_xticks(ticks := (0, *FALSE_POSITIVE_RATES), [f"{tick:g}" for tick in ticks])
    if kind == "calibration":
        axes.axline((0, 0), slope=1, color="0.6", linewidth=0.8, zorder=1)
    return _svg(figure)


def draw_history(column: str, by_experiment: Mapping[str, Sequence[Sequence[Cells]]]) -> str:
    """Each of an experiment's runs has a line."""
    curves = {
        name: [(range(1, len(run) + 1), [float(epoch[column]) for epoch in run]) for run in runs]
        for name, runs in by_experiment.items()
    }
    figure, axes = _plot(curves, ".")
    epochs = max(len(run) for runs in by_experiment.values() for run in runs)
    axes.set(xlabel="Epoch", ylabel=HISTORY_LABELS[column], xlim=(0.5, epochs + 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return _svg(figure)


def _plot(curves: Mapping[str, Sequence[Curve]], marker: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for index, (experiment, lines) in enumerate(curves.items()):
        for number, line in enumerate(lines):
            axes.plot(
                *line,
                # Good detectors share much of their curve, and dashes let each show through.
                linestyle=LINE_STYLES[index % len(LINE_STYLES)],
                linewidth=0.7 if lines[1:] else 1.5,
                marker=marker,
                color=colormaps["tab10"](index % 10),
                label=None if number else experiment,
                clip_on=False,
            )
    axes.grid(color="0.9")
    axes.spines[:].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    return figure, axes


def _svg(figure: Figure) -> str:
    svg = io.StringIO()
    with rc_context({"svg.hashsalt": "lymphstage"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
