"""The report's figures, as SVG."""

import io
from collections.abc import Mapping, Sequence

from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lymphstage.metrics.evaluation import Metric
from lymphstage.metrics.froc import FALSE_POSITIVE_RATES
from lymphstage.project.table import Cells

X_LABELS = {"froc": "False positives per slide", "auc": "False positive rate"}
HISTORY_LABELS = {"loss": "Training loss", "validation_accuracy": "Validation accuracy"}
LINE_STYLES = ("-", "--", "-.", ":")

Curve = tuple[Sequence[float], Sequence[float]]


def draw_curves(kind: str, by_experiment: Mapping[str, Metric]) -> str:
    figure, axes = _plot({name: metric.curve for name, metric in by_experiment.items()})
    axes.set(xlabel=X_LABELS[kind], ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1))
    if kind == "froc":
        axes.set_xscale("symlog", base=2, linthresh=FALSE_POSITIVE_RATES[0], linscale=0.5)
        axes.set_xticks(ticks := (0, *FALSE_POSITIVE_RATES), [f"{tick:g}" for tick in ticks])
    return _svg(figure)


def draw_history(column: str, by_experiment: Mapping[str, Sequence[Cells]]) -> str:
    values = {name: [float(epoch[column]) for epoch in history] for name, history in by_experiment.items()}
    figure, axes = _plot(
        {name: (range(1, len(each) + 1), each) if each else None for name, each in values.items()}, "."
    )
    axes.set(xlabel="Epoch", ylabel=HISTORY_LABELS[column], xlim=(0.5, max(map(len, values.values())) + 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return _svg(figure)


def _plot(curves: Mapping[str, Curve | None], marker: str = "") -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for index, (experiment, curve) in enumerate(curves.items()):
        if curve:
            # Good detectors share much of their curve, and dashes let each show through.
            style = LINE_STYLES[index % len(LINE_STYLES)]
            axes.plot(
                *curve,
                linestyle=style,
                marker=marker,
                color=colormaps["tab10"](index % 10),
                label=experiment,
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
